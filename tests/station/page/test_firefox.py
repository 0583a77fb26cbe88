"""Playback in headless Firefox, at a laptop's size and a phone's."""

import io

import pytest
from PIL import Image
from tests.support.browser import pixel_of
from tests.support.firefox import FIREFOX, firefox
from tests.support.recordings import SURVEYED, record_survey
from tests.support.waiting import until

from overfly.shared.imaging.overlay import class_colours
from overfly.station.page.recorded import RecordedFlight
from overfly.station.page.server import Page

pytestmark = [pytest.mark.slow, pytest.mark.skipif(not FIREFOX, reason="needs firefox on PATH")]


@pytest.mark.parametrize("size", [(1280, 800), (390, 844)])
def test_a_recording_is_panned_tapped_and_stepped(tmp_path, size):
    zone = SURVEYED.zones[3]

    def spot():
        return tuple(pixel_of(tab, zone.longitude, zone.latitude).values())

    def colour_beside():
        (x, y), top = spot(), tab.evaluate("() => document.querySelector('#map').getBoundingClientRect().y")
        return Image.open(io.BytesIO(tab.screenshot())).getpixel((x + 9, top + y + 18))[:3]

    (record_survey(tmp_path / "flight") / "segment-0002.mcap").unlink()
    with (
        RecordedFlight(tmp_path / "flight") as survey,
        Page(survey, port=0) as site,
        firefox(tmp_path / "profile") as tab,
    ):
        tab.open(site.url, *size)
        until(
            lambda: (
                tab.text("#count") == "4 zones"
                and tab.evaluate("() => document.querySelector('.gap') !== null")
            )
        )
        tab.click("#problems .close")
        tab.click("#theme")
        x, y = spot()
        tab.click("#map", (150, 150), (130, 160), (110, 170))
        assert spot() == pytest.approx((x - 40, y + 20))
        tab.click("#map", spot())
        until(lambda: "DJI_0013.JPG" in tab.text("#chosen"))
        until(lambda: colour_beside() == class_colours(SURVEYED.classes)[1])
        tab.click("#chosen .photos button")
        tab.click("#forward")
        until(lambda: tab.text("#caption") == "DJI_0013.JPG, 0.0 s old")
        assert tab.evaluate("() => document.querySelector('#picture').decode().then(() => true)")
        assert tab.evaluate("() => document.body.scrollWidth") == size[0]
