"""A scene model beside the tile model: the daemon, replay and the station."""

import json
import threading
import time

import numpy as np
import pytest
from tests.support.browser import CHROMIUM, chromium, colour_at, visiting
from tests.support.commands import failure_of
from tests.support.daemons import ANY_PORT, first, flying, started
from tests.support.flights import ground_in_view, pose_at, save_photo, stated_view, to_metres
from tests.support.landmarks import field_with, ground, places_model
from tests.support.models import save_flat_model
from tests.support.waiting import until

from overfly.onboard.frame import Frame
from overfly.onboard.link.publisher import Publisher
from overfly.onboard.pipeline.alignment.corrections import Correction, Corrections, FrameView
from overfly.onboard.pipeline.alignment.keyframes import LensFit
from overfly.onboard.pipeline.geometry.exposure import exposure_of
from overfly.onboard.pipeline.geometry.view import Camera
from overfly.onboard.pipeline.pipeline import Result
from overfly.onboard.pipeline.scenes import LandmarkTracker
from overfly.shared import Recognizer
from overfly.shared.geo.lens import Lens
from overfly.shared.messages import UNSENT, Landmark, Scene, Status, Zones
from overfly.shared.model import model_file
from overfly.station import Subscriber
from overfly.station.client.lines import as_text
from overfly.station.client.push import push
from overfly.station.page.recorded import RecordedFlight
from overfly.station.page.updates import Updates


@pytest.fixture
def scenes(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("XDG_CONFIG_HOME", str(tmp_path))
    save_flat_model("model.ofm")
    model_file.save(places_model(), tmp_path / "scenes.ofm")
    return str(tmp_path / "scenes.ofm")


def test_replay_puts_a_landmark_on_the_ground(scenes, tmp_path, capsys):
    (tmp_path / "flight").mkdir()
    save_photo(tmp_path / "flight/0.jpg", ground(50, 720, 480), pose_at(0, 0))
    save_photo(tmp_path / "flight/1.jpg", field_with(0, (380, 20), 720, 480), pose_at(0, 90), second=9)
    command = "replay", "flight", "--model", "model.ofm", "--scene-model", scenes, "--no-check-heading"
    assert not failure_of(*command, "--json")
    (seen,) = json.loads(capsys.readouterr().out)["landmarks"]
    truth = np.reshape([axis[180, 540] for axis in ground_in_view(0, 90, 40, (0, 0, 0), (720, 480))], 2)
    assert (seen["name"], seen["frame"]) == ("pad", 1)
    assert np.allclose(to_metres(*seen["position"]), truth, atol=3)


def test_a_landmark_moves_when_its_frame_does():
    tracker, corrections = LandmarkTracker(Recognizer(places_model()), 1), Corrections()

    def frame_of(bgr, index, yaw=0):
        return Frame(bgr, 10.0 * index, index, lens=Lens(field_of_view=65), pose=pose_at(0, 0, yaw=yaw))

    def look(frame):
        place = FrameView(exposure_of(frame, frame.pose, Camera()), corrections)
        (seen,) = tracker.look(frame, Result(None, [], frame.pose, None, None, place)).landmarks
        return np.array(to_metres(*seen.position))

    def solve(frame, yaw):
        solved = stated_view(frame_of(frame.pixels, frame.index, yaw))
        corrections.put(
            frame.index, Correction(exposure_of(frame, frame.pose, Camera()), solved, LensFit(), 0)
        )

    first, second = frame_of(field_with(0, (300, 0), 640, 400), 0), frame_of(ground(9), 1)
    before = look(first)
    solve(first, 180)
    assert before[0] > 5 and np.allclose(look(second), -before, atol=0.1)
    solve(second, 90)
    assert np.allclose(look(second), -before, atol=0.1)  # another frame's correction is its own


@pytest.mark.parametrize("command", ["replay .", "run --source . --no-record", "bench", "suggest"])
def test_a_scene_model_is_no_tile_model(scenes, command):
    rest = [scenes, ".", "-o", "out"] if command == "suggest" else ["--model", scenes]
    assert "expected a tile model" in failure_of(*command.split(), *rest)


def test_a_tile_model_is_no_scene_model(scenes):
    assert "expected a scene model" in failure_of(
        "replay", ".", "--model", "model.ofm", "--scene-model", "model.ofm"
    )


@pytest.mark.slow
def test_the_daemon_publishes_records_and_swaps_scenes(scenes, tmp_path):
    with (
        flying(tmp_path, {"scenes.model": scenes, "scenes.rate": 5}, picture=ground(0), speed=1) as daemon,
        Subscriber(daemon.publisher.address) as subscriber,
    ):
        scene = first(subscriber, Scene, lambda message: message.label)
        assert scene.label == "pad" and scene.pose and "pad at" in as_text(scene, 0)
        assert [each.name for each in scene.landmarks] == ["pad"]
        assert "scene model" in push(model_file.encode(places_model()), daemon.publisher.address)
        pushed = time.monotonic()
        status = first(subscriber, Status, lambda status: status.time > pushed)
        assert status.model.classes != places_model().classes
    with RecordedFlight(next((tmp_path / "card").glob("*/"))) as flight:
        until(lambda: flight.overview.read == np.inf)
        assert Updates().to(flight.at(1e9))["landmarks"][0][0] == "pad"


@pytest.mark.slow
def test_frames_go_on_while_the_scene_model_hangs_or_fails(scenes, tmp_path, monkeypatch):
    entered, release = threading.Event(), threading.Event()

    def stuck(*_):
        entered.set()
        release.wait(60)
        raise MemoryError("no room")

    monkeypatch.setattr("overfly.onboard.pipeline.scenes.LandmarkTracker.look", stuck)
    with (
        flying(tmp_path, {"scenes.model": scenes}) as daemon,
        Subscriber(daemon.publisher.address) as subscriber,
    ):
        assert entered.wait(60)
        reached = daemon.meter.offered
        first(subscriber, Zones, lambda zones: zones.frame > reached + 5)
        release.set()
        first(subscriber, Status, lambda status: any("no room" in problem for problem in status.problems))


@pytest.mark.slow
@pytest.mark.skipif(not CHROMIUM, reason="needs chromium on PATH")
def test_the_page_shows_the_scene_and_its_landmark(tmp_path):
    place = (8.5, 47.4)
    fields = {
        "label": "<b>pad",
        "membership": 0.5,
        "keypoints": 9,
        "landmarks": (Landmark("<b>pad", 0.5, 0, place),),
    }
    with (
        Publisher.open(ANY_PORT) as aircraft,
        started("station", aircraft.address, "--no-record", "--port", 0, cwd=tmp_path) as station,
        chromium() as browser,
    ):
        aircraft.status(Status(**UNSENT, state="running", pose=pose_at(6, 6)))
        aircraft.scene(Scene(**UNSENT, frame=0, name=None, utc=None, **fields), 0.0)
        with visiting(browser, station.stdout.readline().strip()) as page:
            page.get_by_text("<b>pad").wait_for()
            until(lambda: colour_at(page, *place) == (255, 210, 63))
