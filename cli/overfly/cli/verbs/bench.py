import json
import re
from typing import Annotated

from typer import Option

from overfly.cli.link_options import ConfigFile, ModelFile, SourceSpec
from overfly.shared.errors import OverflyError

_ROWS = (
    ("Frames", "{size[0]} × {size[1]} YUV420, {picture}; {threads} thread(s) on {machine}"),
    ("Classify", "{classify_ms} ms a frame, with {unknown_share:.0%} of it unknown"),
    ("Capture to publish", "{latency_ms} ms, at worst {worst_latency_ms} ms"),
    ("Whole daemon", "{frame_rate} of {camera_rate:g} frames a second, on {cores_used} cores"),
    ("Its processor time", "{cpu_ms} ms a frame, over all threads and the subscriber"),
    ("Flat out", "{highest_frame_rate} frames a second"),
    ("Memory", "{resident_mb} MiB resident, {heap_mb} of it heap; the benchmark's own included"),
)


def bench(
    config: ConfigFile = None,
    model: ModelFile = None,
    source: SourceSpec = None,
    size: Annotated[
        str | None, Option(metavar="WxH", help="The frame size. Default: the configured one, or 1920x1080.")
    ] = None,
    threads: Annotated[int | None, Option(help="Threads that share each frame.")] = None,
    seconds: Annotated[
        float, Option(min=0.3, max=3600, help="How long to run. A long run shows any slowing from heat.")
    ] = 12,
    as_json: Annotated[bool, Option("--json", help="Print JSON.")] = False,
) -> None:
    """Measure how fast this board runs a model."""
    from overfly.onboard.daemon.process import set_up

    set_up()
    from overfly.onboard.config import load

    sides = re.fullmatch(r"(\d{1,5})[x×](\d{1,5})", size.lower()) if size else None
    if size and not sides:
        raise OverflyError(f"--size is {size}; expected a width and a height, such as 1280x720.")
    given = {"model": model, "source": source, "threads": threads}
    settings = load(config, given | {"camera.size": sides and [int(sides[1]), int(sides[2])]})
    from overfly.onboard.daemon.status import board_problem
    from overfly.station.bench.measure import measure

    found = measure(settings, seconds)
    if as_json:
        print(json.dumps(found))
        return
    for name, form in _ROWS:
        print(f"{name:<19} {form.format(**found)}")
    if found["temperature"] is not None:
        problem = board_problem(found["temperature"], found["throttled"]) or ""
        print(f"{'Board':<19} {found['temperature']} °C. {problem}")
