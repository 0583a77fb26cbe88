"""What an operator does with the page, on a laptop and on a phone, in headless Chromium."""

import threading
from contextlib import contextmanager

import cv2
import msgspec
import numpy as np
import pytest
import rasterio
from playwright.sync_api import expect
from rasterio.transform import Affine
from tests.support.browser import CHROMIUM, chromium, colour_at, inside, pixel_of, visiting
from tests.support.maps import HEADER, dotted, status
from tests.support.recordings import SURVEYED, frame_over, record_survey
from tests.support.waiting import until

from overfly.shared.geo.zones import MapGrid
from overfly.shared.messages import Preview
from overfly.station.page.moment import Moment
from overfly.station.page.photos import FrameIndex
from overfly.station.page.recorded import RecordedFlight
from overfly.station.page.server import Page

pytestmark = [pytest.mark.slow, pytest.mark.skipif(not CHROMIUM, reason="needs chromium on PATH")]
expect.set_options(timeout=120_000)
PHONE = {"width": 390, "height": 844, "has_touch": True, "is_mobile": True}


@pytest.fixture(scope="module")
def browser():
    with chromium() as browser:
        yield browser


class Scripted:
    """A live flight that is whatever the test last said."""

    name, duration = "scripted", None

    def __init__(self, **fields):
        self.answering, self._fields = (
            threading.Event(),
            {"link": "live", "status": status(), "status_age": 0.2},
        )
        self.answering.set()
        self.become(**fields)

    def become(self, **fields):
        self._fields |= fields
        self._moment = Moment(**self._fields)

    def at(self, seconds):
        self.answering.wait(120)
        return self._moment

    def thumbnail(self, zone):
        return None


@contextmanager
def showing(browser, flight, background=None, **options):
    with Page(flight, port=0, background=background) as site, visiting(browser, site.url, **options) as page:
        expect(page.locator("#count")).not_to_have_text("No zones")
        yield page


@pytest.fixture
def survey(tmp_path):
    """With a segment lost."""
    (record_survey(tmp_path / "flight-0007") / "segment-0002.mcap").unlink()
    with RecordedFlight(tmp_path / "flight-0007") as flight:
        yield flight


def uncovered(page, selector):
    """Whether its middle is on the screen, with nothing over it."""
    return page.locator(selector).evaluate("""element => {
        const {x, y, width, height} = element.getBoundingClientRect();
        return element.contains(document.elementFromPoint(x + width / 2, y + height / 2));
    }""")


def test_playback_steps_jumps_marks_and_keeps_its_place(browser, survey):
    with showing(browser, survey) as page:
        expect(page.locator("#caption")).to_have_text("DJI_0015.JPG, 70 s old")
        expect(page.locator("#model")).to_contain_text("b2b2b2b2b2b2")
        expect(page.locator("#marks .gap")).to_have_attribute("title", "Nothing from 0:09 to 0:20")
        page.click("#list li:has(.id:text-is('#4')) .choose")
        expect(page.locator("#chosen .photos bdi")).to_have_text(["DJI_0012.JPG", "DJI_0013.JPG"])
        page.click("#chosen button:has-text('Best photo')")
        expect(page.locator("#caption")).to_have_text("DJI_0013.JPG, 0.0 s old")
        expect(page.locator("#chosen .quality")).to_have_text("Not on the map at this time")
        page.click("#forward")
        expect(page.locator("#chosen .quality")).to_contain_text("Seen in 3 frames")
        for _ in range(2):
            page.keyboard.press(",")
        page.reload()
        expect(page.locator("#caption")).to_have_text("DJI_0012.JPG, 0.0 s old")

        page.click("#export summary")
        with page.expect_download() as download:
            page.click("[data-suffix=csv]")
        assert download.value.suggested_filename == "flight-0007_2023-11-14_221344_UTC.csv"

        page.press("#slider", "Home")  # before the first status
        expect(page.locator("#caption")).to_contain_text("DJI_0000.JPG")
        expect(page.locator("#link-state")).to_have_text("Playback")


def test_rows_stay_under_the_pointer_and_a_zone_that_goes_says_so(browser):
    flight = Scripted(map=(before := dotted(4)))
    with showing(browser, flight, permissions=["clipboard-read", "clipboard-write"]) as page:
        page.click("#list li:has(.id:text-is('#2')) .choose")
        page.hover("#list li:has(.id:text-is('#4')) .place")
        grown = [
            msgspec.structs.replace(z, area_dm2=z.id * 10**4) for z in dotted(9).zones[4:6] + before.zones[2:]
        ]
        flight.become(map=msgspec.structs.replace(before, zones=tuple(grown)))
        expect(page.locator("#chosen .quality")).to_contain_text("No longer on the map")
        expect(page.locator("#list .id")).to_have_text(["#3", "#1", "#4", "#2", "#5", "#6"])
        page.mouse.down()
        page.mouse.up()
        copied = f"{before.zones[3].latitude:.6f}, {before.zones[3].longitude:.6f}"
        until(lambda: page.evaluate("() => navigator.clipboard.readText()") == copied)
        page.hover("h1")
        expect(page.locator("#list .id")).to_have_text(["#6", "#5", "#4", "#3"])


def test_one_class_alone_and_a_fresh_start_at_another_site(browser):
    flight = Scripted(map=dotted(6, ("water", "forest", "road")))
    with showing(browser, flight) as page:
        for selector, names in (
            (".only", ["road"] * 2),
            (".only", ["road", "water", "forest"] * 2),
            (".show", ["water", "forest"] * 2),
        ):
            page.click(f".chip:has-text('road') {selector}")
            until(lambda names=names: sorted(page.locator("#list .name").all_inner_texts()) == sorted(names))
        page.click("#list .choose >> nth=0")
        flight.become(map=(elsewhere := dotted(9, ("water", "road"), MapGrid(10.0, 20.0, 1.0))))
        expect(page.locator("#count")).to_have_text("9 zones")
        expect(page.locator("#chosen")).to_be_hidden()
        assert all(inside(page, f"map.view.shows([{z.longitude}, {z.latitude}])") for z in elsewhere.zones)


def test_a_lost_link_sounds_and_an_export_gives_up_on_a_hung_station(browser):
    flight = Scripted(map=dotted(1))
    with showing(browser, flight) as page:
        page.evaluate("""() => {
            const start = OscillatorNode.prototype.start;
            window.notes = [];
            OscillatorNode.prototype.start = function (time) {
                notes.push(this.frequency.value);
                start.call(this, time);
            };
        }""")
        page.click("h1")
        expect(page.locator("#sound")).to_have_attribute("aria-pressed", "true")
        flight.become(link="lost", status_age=6.0)
        notes = until(lambda: page.evaluate("() => notes.splice(0)"))
        assert notes[0] > notes[-1]
        page.click("#sound")
        page.evaluate("() => notes.splice(0)")
        flight.become(link="late", status_age=0.4, delay=4.2)
        expect(page.locator("#link")).to_have_text("Delayeddata up to 4.2 s old")
        assert not page.evaluate("() => notes")

        flight.answering.clear()
        page.click("#export summary")
        page.click("[data-suffix=csv]")
        expect(page.locator("#export-result")).to_have_text("The station is not answering.")
        flight.answering.set()


def test_notices_can_be_dismissed_and_a_far_background_is_one(browser, tmp_path):
    place = Affine(1, 0, 423_950, 0, -1, 5_205_700)  # the flight's, but in zone 32
    with rasterio.open(tmp_path / "ortho.tif", "w", "GTiff", 99, 99, 1, "EPSG:32633", place, "uint8") as file:
        file.write(np.full((1, 99, 99), 70, np.uint8))
    flight = Scripted(map=dotted(1), notices=("Silent for 3 s.",))
    with showing(browser, flight, tmp_path / "ortho.tif") as page:
        expect(page.locator("#problems li").last).to_contain_text("ortho.tif lies about 456 km")
        page.click("#problems .close >> nth=0")
        flight.become(notices=("Silent for 4 s.", "News."))
        expect(page.locator("#problems li").first).to_have_text("News.")
        page.click("#dismissed")
        expect(page.locator("#problems li").first).to_have_text("Silent for 4 s.")


def test_the_theme_follows_the_device_until_one_is_chosen(browser):
    bare = SURVEYED.grid.to_degrees(-2, 2)
    with showing(browser, Scripted(map=SURVEYED), color_scheme="dark") as page:
        until(lambda: colour_at(page, *bare) == (58, 71, 83))
        page.click("#theme")
        until(lambda: colour_at(page, *bare) == (255, 255, 255))
        page.reload()
        expect(page.locator("html")).to_have_attribute("data-theme", "light")


def test_on_a_phone_the_link_and_the_map_stay_in_view(browser):
    photos, zone, snapshot = FrameIndex(), SURVEYED.zones[0], SURVEYED
    jpeg = cv2.imencode(".jpg", np.full((40, 40, 3), 90, np.uint8))[1].tobytes()
    grid = {"size": (40, 40), "tile": 40.0, "shape": (1, 1), "labels": b"\0", "classes": ("water",)}
    for number in range(2):
        photos.add(frame_over(zone, number, 30 * number), number)
        photos.keep(latest := Preview(**HEADER, **grid, frame=number, jpeg=jpeg))
    flight = Scripted(map=snapshot, photos=photos, picture=latest, picture_age=7.0, link="lost")
    with showing(browser, flight, **PHONE) as page:
        page.tap("#list .choose >> nth=-1")
        assert all(uncovered(page, part) for part in ("#link", "#alarm", "#map", "#chosen"))
        page.tap("#chosen .close")
        page.tap("#fit")
        page.tap("#map", position=pixel_of(page, zone.longitude, zone.latitude))
        page.tap("#chosen button:has-text('First photo')")
        expect(page.locator("#caption")).to_have_text("Frame 0, from earlier")
        assert all(uncovered(page, part) for part in ("#link", "#alarm", "#picture"))
        page.tap("#frame .close")
        expect(page.locator("#caption")).to_have_text("Frame 1, 7.0 s old")
        assert page.evaluate("() => [document.body.scrollWidth, document.body.scrollHeight]") == [390, 844]


def test_on_a_tablet_a_tap_neither_reaches_the_card_nor_leaves_its_zone_under_it(browser):
    snapshot = dotted(36)
    with showing(browser, Scripted(map=snapshot), width=700, height=1000, has_touch=True) as page:
        page.evaluate(
            "() => document.querySelector('#chosen').addEventListener('click', () => (window.hit = true))"
        )
        zone = snapshot.zones[1]  # at the bottom left
        page.tap("#map", position=pixel_of(page, zone.longitude, zone.latitude))
        expect(page.locator("#chosen .id")).to_have_text("#2")
        below = page.locator("#map").bounding_box()["y"] + pixel_of(page, zone.longitude, zone.latitude)["y"]
        assert below < page.locator("#chosen").bounding_box()["y"] and not page.evaluate("() => window.hit")


def test_on_a_phone_the_slider_is_as_wide_as_the_screen(browser, survey):
    with showing(browser, survey, **PHONE) as page:
        assert page.locator("#slider").bounding_box()["width"] > 350
        assert page.locator("#player").bounding_box()["height"] < 100
        assert all(uncovered(page, part) for part in ("#back", "#play", "#forward", "#speed", "#export"))
