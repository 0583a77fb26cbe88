"""The page in headless Chromium, served by `overfly station`."""

import json
import threading
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import cv2
import numpy as np
import pytest
import rasterio
from playwright.sync_api import expect
from rasterio.transform import Affine
from tests.support.browser import CHROMIUM, chromium, colour_at, inside, pixel_of, visiting
from tests.support.daemons import ANY_PORT, started
from tests.support.flights import GRASS, WATER, photograph, pose_at, save_photo, to_degrees
from tests.support.maps import dotted, status
from tests.support.models import save_flat_model
from tests.support.proxy import Proxy, free_port
from tests.support.waiting import until

from overfly.onboard.link.options import LinkOptions
from overfly.onboard.link.publisher import Publisher
from overfly.onboard.recorder import Recorder, RecorderOptions, Recording
from overfly.shared.geo.zones import MapGrid
from overfly.shared.imaging.overlay import class_colours
from overfly.shared.messages import UNSENT, Status
from overfly.station import Subscriber
from overfly.station.page.recorded import RecordedFlight
from overfly.station.page.server import Page

pytestmark = [pytest.mark.slow, pytest.mark.skipif(not CHROMIUM, reason="needs chromium on PATH")]
expect.set_options(timeout=120_000)  # a first run compiles the daemon's kernels
BLUE = class_colours(["water"])[0]
MARKUP = '<img src=x onerror="throw 1">&amp;'


@pytest.fixture(scope="module")
def browser():
    with chromium() as browser:
        yield browser


@contextmanager
def station(*arguments, cwd):
    with started("station", *arguments, "--port", 0, cwd=cwd) as process:
        url = process.stdout.readline().strip()
        assert url, process.stderr.read()
        yield url
        process.terminate()
        assert process.wait(60) == 0 and "Traceback" not in process.stderr.read()


@contextmanager
def other_site(content, kind):
    """A server of our own on loopback, which gives one answer to everything."""

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            self.send_response(200)
            self.send_header("Content-Type", kind)
            self.end_headers()
            self.wfile.write(content)

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=(0.05,), daemon=True).start()
        yield f"http://127.0.0.1:{server.server_port}"
        server.shutdown()


def recorded(folder, snapshot, **fields):
    with Recorder(RecorderOptions(folder=str(folder))) as recorder:
        recorder.map(snapshot)
        recorder.message("status", status(**fields))
    return folder


def download(page, suffix):
    page.click("#export summary")
    with page.expect_download() as started_download:
        page.click(f"[data-suffix={suffix}]")
    return started_download.value.path().read_bytes()


def zones_on(page):
    return {zone["id"]: zone for zone in inside(page, "[...store.zones.values()]")}


def hold_the_view(page):
    """Until the user moves it, any update may fit it anew."""
    page.click("#zoom-out")
    page.click("#zoom-in")


def ponds(east, north):
    """One every 40 m, beside the track."""
    return np.where(np.hypot(east - 12, north % 40 - 20) < 7, WATER, GRASS)


def test_a_flight_live_through_a_lost_link_and_then_played_back(browser, tmp_path):
    photos, endpoint = tmp_path / "photos", f"tcp://127.0.0.1:{free_port()}"
    photos.mkdir()
    views = [photograph(ponds, 0, 8 * i, size=(240, 160)) for i in range(25)]  # the ground repeats at 200 m
    for i in range(400):  # far more than are flown, so that a slow machine does not see the end
        save_photo(photos / f"{i:03}.jpg", views[i % 25], pose_at(0, 8 * i), second=i)
    model = save_flat_model(tmp_path / "model.ofm", interest=["water"], tile=8)
    run = "run", "--model", model, "--source", photos, "--publish", endpoint, "--photo-rate", 3
    first_pond = tuple(map(float, to_degrees(15, 17)))

    with (
        Subscriber(endpoint) as witness,
        Proxy(endpoint) as radio,
        station(radio.endpoint, cwd=tmp_path) as url,
        visiting(browser, url, permissions=["clipboard-read", "clipboard-write"]) as page,
        started(*run, cwd=tmp_path) as daemon,
    ):
        expect(page.locator("#link-state")).to_have_text("Live")
        expect(page.locator("#list .name").first).to_have_text("water")
        expect(page.locator("#health")).to_contain_text("Height40 m")
        for picture in ("#picture", "#list img:visible"):
            until(lambda p=picture: page.locator(p).first.evaluate("image => image.naturalWidth"))
        assert len(inside(page, "store.footprint")) == 4

        radio.mode = "swallow"
        expect(page.locator("#alarm")).to_contain_text("Link lost")
        assert "LINK LOST" in page.title() and float(page.inner_text("#link-age").split()[1]) > 4
        before, track = zones_on(page), inside(page, "store.track.length")
        missed = until(lambda: len(new := witness.map.zones.keys() - before.keys()) > 1 and new)
        radio.mode = "pass"
        expect(page.locator("#alarm")).to_be_hidden()
        until(lambda: missed <= zones_on(page).keys() and inside(page, "store.track.length") > track + 10)

        daemon.terminate()
        expect(page.locator("#link-state")).to_have_text("Ended")
        daemon.wait(60)
        aircraft = Recording(tmp_path / "overfly/recordings").map_at()
        final = {number: zone.properties() for number, zone in aircraft.zones.items()}
        until(lambda: zones_on(page) == final)
        exported = download(page, "geojson")
        assert {f["id"]: f["properties"] for f in json.loads(exported)["features"]} == final

        page.select_option("#order", "id")
        newest = final[max(final)]
        page.click(f"#list li:has(.id:text-is('#{newest['id']}')) .place")
        copied = f"{newest['latitude']:.6f}, {newest['longitude']:.6f}"
        until(lambda: page.evaluate("() => navigator.clipboard.readText()") == copied)
        assert all(address.startswith((url, "data:", "blob:")) for address in page.requested)

    for folder in ("received", "recordings"):
        with station(tmp_path / "overfly" / folder, cwd=tmp_path) as url, visiting(browser, url) as page:
            expect(page.locator("#count")).to_have_text(f"{len(final)} zones")
            expect(page.locator("#picture")).to_be_visible()
            expect(page.locator("#list img:visible").first).to_be_visible()
            assert download(page, "geojson") == exported
            page.press("#slider", "Home")
            expect(page.locator("#count")).to_have_text("No zones")
            assert not json.loads(download(page, "geojson"))["features"]
            page.select_option("#speed", "4")
            page.click("#play")
            until(lambda: 0 < len(zones_on(page)) < len(final))
            page.select_option("#speed", "16")
            expect(page.locator("#play")).to_have_text("Play")
            until(lambda: zones_on(page) == final)
            hold_the_view(page)
            page.click("#map", position=pixel_of(page, *first_pond))
            expect(page.locator("#chosen .id")).to_have_text(f"#{aircraft.piece_at(*first_pond).zone}")


def test_5000_zones_across_the_antimeridian_with_markup_for_a_name(browser, tmp_path):
    snapshot = dotted(5000, ("water", MARKUP), MapGrid(-16.8, 179.99, 1.0))
    folder = recorded(tmp_path / "card", snapshot, problems=[MARKUP])
    with station(folder, cwd=tmp_path) as url, visiting(browser, url) as page:
        expect(page.locator("#count")).to_have_text("5,000 zones")
        expect(page.locator("#problems li")).to_have_text([MARKUP])
        expect(page.locator("#classes .name")).to_have_text(["water", MARKUP])
        assert page.locator("#list li").count() < 40
        until(lambda: inside(page, "store.patches.size") == len(snapshot.patches))  # each part moves the view
        west, east = (snapshot.zones[71 * 30 + column] for column in (0, 70))
        assert west.longitude > 0 > east.longitude
        until(lambda: all(colour_at(page, z.longitude, z.latitude) == BLUE for z in (west, east)))

        page.click("#map", position=pixel_of(page, east.longitude, east.latitude))
        expect(page.locator("#list [aria-current=true] .id")).to_have_text(f"#{east.id}")
        page.click(".chip:has-text('water') .show")
        expect(page.locator("#count")).to_have_text("2,500 of 5,000 zones")
        until(lambda: colour_at(page, west.longitude, west.latitude) == (255, 255, 255))
        page.click("#list li:nth-child(6) .choose")
        expect(page.locator("#chosen .name")).to_have_text(MARKUP)
        assert not page.locator("img[src=x]").count()
        assert len(download(page, "csv").splitlines()) == 5001


def test_backgrounds_gestures_and_every_export_on_a_tablet(browser, tmp_path):
    snapshot, place = dotted(4), Affine(1e-5, 0, 8.0, 0, -1e-5, 47.0005)
    with rasterio.open(
        tmp_path / "ortho.tif", "w", "GTiff", 100, 100, 1, "EPSG:4326", place, "uint8"
    ) as file:
        file.write(np.full((1, 100, 100), 70, np.uint8))
    red = cv2.imencode(".png", np.full((256, 256, 3), (0, 0, 200), np.uint8))[1].tobytes()
    with other_site(red, "image/png") as tiles:
        options = "--background", "ortho.tif", "--tiles", tiles + "/{z}/{x}/{y}.png", "--credit", MARKUP
        with (
            station(recorded(tmp_path / "card", snapshot), *options, cwd=tmp_path) as url,
            visiting(browser, url, 820, 1180, has_touch=True) as page,
        ):
            expect(page.locator("#count")).to_have_text("4 zones")
            expect(page.locator("#credit")).to_have_text(MARKUP)
            page.tap("#zoom-out")
            until(lambda: colour_at(page, 8.0005, 47.0) == (70, 70, 70))
            until(lambda: colour_at(page, 7.9995, 47.0) == (200, 0, 0))

            scale, touch = inside(page, "map.view.scale"), page.context.new_cdp_session(page)
            for kind, spread in (("touchStart", 50), ("touchMove", 75), ("touchMove", 100), ("touchEnd", 0)):
                fingers = [{"x": 400 + spread * side, "y": 300, "id": side + 1} for side in (-1, 1) if spread]
                touch.send("Input.dispatchTouchEvent", {"type": kind, "touchPoints": fingers})
            until(lambda: inside(page, "map.view.scale") == pytest.approx(2 * scale))
            assert page.evaluate("() => document.documentElement.scrollWidth") == 820

            for suffix, start in (
                ("gpkg", b"SQLite"),
                ("kml", b"<?xml"),
                ("tif", b"II*"),
                ("png", b"\x89PNG"),
            ):
                assert download(page, suffix).startswith(start)


def test_another_site_in_the_same_browser_gets_nothing(browser, tmp_path):
    attempts = """async (url) => {
        const outcome = (target, good) => new Promise((say) => {
            target[good] = () => say("read");
            target.onerror = () => say("refused");
        });
        return Promise.all([
            fetch(url + "export/csv").then(() => "read", () => "refused"),
            outcome(new WebSocket(url.replace("http", "ws") + "updates"), "onmessage"),
            outcome(Object.assign(new Image(), {src: url + "shared/icon.svg"}), "onload"),
        ]);
    }"""
    with station(recorded(tmp_path / "card", dotted(1)), cwd=tmp_path) as url:
        with visiting(browser, url) as page:
            assert page.evaluate(attempts, url) == ["read"] * 3
        with other_site(b"<p>Another site", "text/html") as site, visiting(browser, site) as page:
            assert page.evaluate(attempts, url) == ["refused"] * 3


def test_the_page_works_under_its_secret_and_nowhere_else(browser, tmp_path, monkeypatch):
    with RecordedFlight(recorded(tmp_path, dotted(2))) as flight:
        with monkeypatch.context() as patch:
            patch.setattr("ipaddress.IPv4Address.is_loopback", False)  # as with a --host on the Wi-Fi
            site = Page(flight, port=0)
        with site, visiting(browser, site.url) as page:
            expect(page.locator("#count")).to_have_text("2 zones")
            assert len(download(page, "csv").splitlines()) == 3
            assert page.evaluate("async () => (await fetch('/export/csv')).status") == 403


def test_a_paired_aircraft_that_dials_out_and_a_station_that_stops(browser, tmp_path):
    with started("pair", cwd=tmp_path) as pair:
        assert pair.wait(60) == 0
    keys = str(tmp_path / "overfly")
    with (
        started(
            "station", ANY_PORT, "--listen", "--keys", keys, "--no-record", "--port", 0, cwd=tmp_path
        ) as ground,
        visiting(browser, ground.stdout.readline().strip()) as page,
    ):
        expect(page.locator("#empty")).to_contain_text("Waiting for the aircraft")
        with Publisher.open(LinkOptions(dial=page.inner_text("#name"), keys=keys)) as aircraft:
            aircraft.map(dotted(3))
            expect(page.locator("#count")).to_have_text("3 zones")
            aircraft.status(Status(**UNSENT, state="stalled"))
            expect(page.locator("#alarm")).to_contain_text("Camera stalled")
            ground.kill()
            expect(page.locator("#alarm")).to_contain_text("Station not answering")
    assert not (tmp_path / "overfly/received").exists()
