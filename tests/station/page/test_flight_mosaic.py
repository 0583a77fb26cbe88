import json
from types import SimpleNamespace
from urllib.request import urlopen

import cv2
import msgspec
import numpy as np
import pytest
from tests.support.browser import CHROMIUM, chromium, colour_at, visiting
from tests.support.flights import pose_at, to_degrees
from tests.support.recordings import SURVEYED, record_survey
from tests.support.waiting import until

from overfly.onboard.recorder import Recording, channels
from overfly.onboard.recorder.segment import Segment
from overfly.shared.geo.lens import Lens
from overfly.shared.messages import UNSENT, Preview
from overfly.station.page.backgrounds.pictures import of_recording
from overfly.station.page.moment import Moment
from overfly.station.page.recorded import RecordedFlight
from overfly.station.page.server import Page

RED, BLUE = (200, 40, 40), (40, 40, 200)


def preview(frame, east):
    """40 m square, and red in its upper half."""
    picture = np.array([RED, BLUE], np.uint8)[:, None, ::-1].repeat(32, 0).repeat(64, 1)
    corners = [to_degrees(east + x, y) for x, y in ((-20, 20), (20, 20), (20, -20), (-20, -20))]
    jpeg, tiles = cv2.imencode(".jpg", picture)[1].tobytes(), {"tile": 8, "shape": (0, 0), "labels": b""}
    return Preview(**UNSENT, frame=frame, jpeg=jpeg, size=(64, 64), classes=(), footprint=corners, **tiles)


def state_of(page):
    with urlopen(page.url + "mosaic") as answer:
        return json.load(answer)


def near(colour, expected):
    return colour is not None and np.abs(np.subtract(colour, expected)).max() < 20


@pytest.mark.slow
@pytest.mark.skipif(not CHROMIUM, reason="needs Chromium")
def test_the_live_page_paints_its_previews_as_they_come(monkeypatch):
    monkeypatch.setattr("overfly.station.page.backgrounds.flight_mosaic._PAUSE", 0.1)
    monkeypatch.setattr("overfly.station.page.backgrounds.flight_mosaic._REST", 0)
    moment = Moment(link="live", track=[to_degrees(-30, -30), to_degrees(90, 30)])
    flight = SimpleNamespace(name="live", duration=None, at=lambda _: moment, thumbnail=lambda _: None)
    moment.photos.keep(preview(0, 0))
    moment.photos.keep(msgspec.structs.replace(preview(1, 30), jpeg=b"damaged"))
    with (
        Page(flight, port=0, mosaic=True) as served,
        chromium() as browser,
        visiting(browser, served.url) as page,
    ):
        until(lambda: near(colour_at(page, *to_degrees(0, 12)), RED), 120)
        assert "a quick look" in page.inner_text("#credit") and not near(
            colour_at(page, *to_degrees(70, -12)), BLUE
        )
        moment.photos.keep(preview(2, 70))
        until(lambda: near(colour_at(page, *to_degrees(70, -12)), BLUE), 120)


def test_playback_paints_the_recorded_frames_once(tmp_path):
    with RecordedFlight(record_survey(tmp_path / "flight")) as flight:
        with Page(flight, port=0) as plain:
            assert state_of(plain) == {"number": 0, "finest": None, "coming": False}
        with Page(flight, port=0, mosaic=True) as page:
            until(lambda: not state_of(page)["coming"], 120)
            zoom, zone = state_of(page)["finest"], SURVEYED.zones[0]
            down = 0.5 - np.arcsinh(np.tan(np.radians(zone.latitude))) / (2 * np.pi)
            x, y = (int(share * 256 * 2**zoom) for share in ((zone.longitude + 180) / 360, down))
            with urlopen(f"{page.url}mosaic/{zoom}/{x // 256}/{y // 256}") as answer:
                tile = cv2.imdecode(np.frombuffer(answer.read(), np.uint8), cv2.IMREAD_COLOR)
            assert near(tile[y % 256, x % 256], (90, 90, 90))


def test_a_recorded_frame_lies_where_it_was_last_solved(tmp_path):
    segment, jpeg = Segment(tmp_path / "segment-0001.mcap"), preview(0, 0).jpeg
    images = [
        (
            "camera",
            channels.Image(
                timestamp=channels.Stamp(0, 0), data=jpeg, capture=channels.Capture(time=0, index=n)
            ),
        )
        for n in (3, 4)
    ]
    solved = [
        (
            channels.SOLVED,
            channels.Solved([channels.SolvedFrame(4, pose_at(east, 0), Lens(field_of_view=60))]),
        )
        for east in (10, 25)
    ]
    for second, (topic, record) in enumerate([*images, *solved], 1):
        segment.add(topic, second * 10**9, msgspec.json.encode(record))
    segment.close(last=True)
    placed, jpegs = of_recording(Recording(tmp_path), lambda: False)
    assert list(placed) == [1] and placed[1].beneath == pytest.approx(to_degrees(25, 0), abs=1e-7)
    assert list(jpegs(placed)) == [(1, jpeg)]
