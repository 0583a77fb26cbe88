"""How the station's page copes with many zones, as a ratio to a page with few.

    python benchmarks/station.py [ZONES]

The maps are synthetic and come over a real link, with 20 zones changing each second. Chromium is headless
and paints without a GPU, so its frames cost more than on a laptop.
"""

import statistics
import sys
import threading
import time
from pathlib import Path

from overfly.onboard.link.publisher import Publisher
from overfly.onboard.recorder import RecorderOptions
from overfly.shared.geo.zones import MapChanges
from overfly.station.page.live import LiveFlight
from overfly.station.page.server import Page

sys.path.insert(0, str(Path(__file__).parents[1]))
from tests.support.browser import chromium, visiting
from tests.support.maps import dotted

FRAMES = 180
CLASSES = "water", "forest", "road", "grass", "roof"
# Each runs once a frame, through the events that a user's hand would cause.
ACTIONS = {
    "pan": "canvas.dispatchEvent(new KeyboardEvent('keydown', "
    "{key: i % 12 < 6 ? 'ArrowLeft' : 'ArrowRight'}))",
    "zoom": "canvas.dispatchEvent(new WheelEvent('wheel', "
    "{deltaY: i % 180 < 90 ? -12 : 12, clientX: 480, clientY: 420}))",
    "scroll": "document.querySelector('#list').scrollTop = i % 60 * 45",
}
LOOP = """async () => {
    const [canvas, times] = [document.querySelector('#map'), []];
    for (let i = 0; i <= %d; i++) { times.push(await new Promise(requestAnimationFrame)); %s }
    return times.slice(1).map((time, i) => time - times[i]);
}"""


def keep_changing(publisher: Publisher, count: int, stop: threading.Event) -> None:
    maps, revision = [dotted(count, CLASSES, radius=radius) for radius in (9, 12)], 1
    while not stop.wait(1):
        revision += 1
        other, some = maps[revision % 2], slice(revision % 20, None, count // 20)
        publisher.map(MapChanges(revision=revision, zones=other.zones[some], patches=other.patches[some]))


def measure(browser, count: int) -> dict[str, float]:
    stop, figures = threading.Event(), {}
    with (
        Publisher.open("tcp://127.0.0.1:0") as publisher,
        LiveFlight(publisher.address, RecorderOptions(enabled=False)) as flight,
        Page(flight, port=0) as site,
    ):
        publisher.map(dotted(count, CLASSES))
        while len(flight.at().map.zones) < count or flight.at().catching_up:
            time.sleep(0.1)
        changer = threading.Thread(target=keep_changing, args=(publisher, count, stop))
        changer.start()
        with visiting(browser, site.url, 1440, 900) as page:
            page.wait_for_selector(f"#count:text('{count:,} zones')")
            page.wait_for_selector("#map[aria-busy=false]")
            figures["open, ms"] = page.evaluate("() => performance.now()")
            session = page.context.new_cdp_session(page)
            session.send("Performance.enable", {"timeDomain": "threadTicks"})

            def metric(name: str) -> float:
                metrics = session.send("Performance.getMetrics")["metrics"]
                return next(m["value"] for m in metrics if m["name"] == name)

            for name, action in ACTIONS.items():
                before = metric("TaskDuration")
                gaps = page.evaluate(LOOP % (FRAMES, action))
                figures[f"{name}, CPU ms a frame"] = (metric("TaskDuration") - before) / FRAMES * 1000
                figures[f"{name}, median ms between frames"] = statistics.median(gaps)
                figures[f"{name}, 95th percentile"] = statistics.quantiles(gaps, n=20)[-1]
        stop.set()
        changer.join()
    return figures


if __name__ == "__main__":
    many = int(sys.argv[1]) if sys.argv[1:] else 5000
    with chromium() as browser:
        few, lots = measure(browser, 100), measure(browser, many)
    print(f"{'zones':36}{100:>8}{many:>8}{'ratio':>8}")
    for name in few:
        print(f"{name:36}{few[name]:8.1f}{lots[name]:8.1f}{lots[name] / few[name]:8.2f}")
