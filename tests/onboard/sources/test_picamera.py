import json
import math
import sys
from itertools import islice

import cv2
import numpy as np
import pytest
from tests.support import footage
from tests.support.cameras import FAKE_PI, draining
from tests.support.models import flat_model, paint
from tests.support.waiting import until

from overfly.onboard.sources import SourceError, SourceOptions, open_source
from overfly.shared.geo.pose import Pose
from overfly.shared.pixels import to_bgr
from overfly.shared.recognizer import Recognizer

CELLS = [[0, 1, 2], [3, 255, 0]]
SCENE = paint(np.array(CELLS), 32)


@pytest.fixture
def camera(monkeypatch, tmp_path):
    def open_camera(script=None, deadline=60, **options):
        monkeypatch.setenv(
            "FAKE_CAMERA", json.dumps({"picture": str(tmp_path / "scene.png"), **(script or {})})
        )
        options = {"size": (96, 64), "frame_rate": 240, "deadline": deadline} | options
        return open_source("picamera2", SourceOptions(**options))

    cv2.imwrite(str(tmp_path / "scene.png"), SCENE)
    monkeypatch.syspath_prepend(FAKE_PI)
    yield open_camera
    sys.modules.pop("picamera2", None)


def hardware():
    return sys.modules["picamera2"].opened


def first(source):
    with source:
        return next(iter(source))


@pytest.mark.parametrize("adjust", [None, "YUV420", "NV12"])
def test_the_same_scene_as_jpeg_video_and_camera_buffer_gives_the_same_classes(camera, tmp_path, adjust):
    recognizer = Recognizer(flat_model(tile=32))
    photo = footage.write_photo(tmp_path / "a.jpg", SCENE)
    video = footage.write_video(tmp_path / "a.mp4", [SCENE], matrix="bt709")
    for source in open_source(photo), open_source(video), camera({"adjust": adjust}):
        pixels = first(source).pixels
        assert recognizer.classify(pixels).labels.tolist() == CELLS
        assert np.abs(to_bgr(pixels).astype(int) - SCENE)[16::32, 16::32].max() <= 5


def test_a_half_width_crop_halves_the_footprint(camera):
    whole = first(camera()).lens.field_of_view
    half = first(camera({"crop": (820, 616, 1640, 1232)})).lens.field_of_view
    assert whole == pytest.approx(62.2)
    assert math.tan(math.radians(half / 2)) == pytest.approx(math.tan(math.radians(whole / 2)) / 2)


@pytest.mark.parametrize(("model", "degrees"), [("imx708_wide_noir", 102), ("imx500", 66)])
def test_raspberry_pis_own_modules_need_no_lens(camera, model, degrees):
    assert first(camera({"model": model})).lens.field_of_view == pytest.approx(degrees)


def test_an_interchangeable_lens_is_not_guessed(camera):
    assert first(camera({"model": "imx477"})).lens is None
    assert first(camera({"model": "imx477"}, sensor_field_of_view=50)).lens.field_of_view == pytest.approx(50)


def test_the_time_is_the_middle_of_the_exposure(camera):
    frame = first(camera({"block_at": 1}, deadline=0.2))
    assert frame.time == pytest.approx(
        hardware()[0].last_metadata["SensorTimestamp"] / 1e9 - 0.0005, abs=1e-6
    )


def test_buffers_stay_valid_while_referred_to_and_go_back_afterwards(camera):
    with camera() as source:
        frames = iter(source)
        corners = [frame.pixels.v[4:8, 4:8] for frame in islice(frames, 20)]  # more than there are buffers
        assert corners[0].any()
        assert all(np.array_equal(corner, corners[0]) for corner in corners)
        corners.clear()
        for _ in islice(frames, 5):
            pass
        # Frames are views of the camera's own memory again, not copies.
        assert any(not frame.pixels.y.base.flags.owndata for frame in islice(frames, 50))
        assert len(hardware()) == 1


@pytest.mark.parametrize(("frame_rate", "mode"), [(30, (1640, 1232)), (15, (3280, 2464)), (60, (1640, 1232))])
def test_1080p_sees_the_whole_width_of_the_sensor(camera, frame_rate, mode):
    assert first(camera(size=(1920, 1080), frame_rate=frame_rate)).lens.field_of_view == pytest.approx(62.2)
    assert hardware()[0].camera_config["sensor"] == {"output_size": mode, "bit_depth": 10}


def test_exposure_locks_in_the_air_and_stays_locked_across_a_stall(camera):
    with camera(lock_exposure=True, deadline=1) as source, draining(source):
        until(lambda: source.read and hardware()[-1].frames > 35)
        assert "ColourGains" not in hardware()[-1].controls
        source.pose_at = lambda moment: Pose(latitude=47, longitude=8, height=60)
        until(lambda: "ColourGains" in hardware()[-1].controls)
        hardware()[-1].script.block_at = sum(device.frames for device in hardware()) + 20
        count = len(hardware())
        until(lambda: len(hardware()) > count and hardware()[-1].frames)
        assert hardware()[-1].controls["ExposureTime"] == 1000
        assert hardware()[-1].controls["ColourGains"] == (1.7, 1.6)


def test_in_poor_light_the_shutter_stays_short(camera):
    with camera({"light": 12_000}) as source, draining(source):
        until(lambda: source.read > 3)
        assert hardware()[0].last_metadata["ExposureTime"] == 2000


def test_a_library_that_does_not_import_is_not_blamed_on_the_cable(camera, tmp_path, monkeypatch):
    (tmp_path / "picamera2.py").write_text("raise ValueError('numpy.dtype size changed')")
    monkeypatch.syspath_prepend(tmp_path)
    with camera() as source, draining(source):
        until(lambda: source.problem)
    assert "numpy.dtype size changed" in source.problem and "system's numpy" in source.problem
    assert "cable" not in source.problem


def test_a_camera_that_blocks_on_frame_50_is_reported_and_resumes(camera, caplog):
    with camera({"block_at": 50}, deadline=0.3) as source, draining(source) as seen:
        until(lambda: seen and seen[-1].index > 55 and source.health().problem is None)
        assert source.health().stalls >= 1
        assert "picamera2:0 gives no frames" in caplog.text
        assert hardware()[0].frames <= 50
        assert not hardware()[0].started


def test_a_camera_that_hangs_in_the_kernel_neither_hides_it_nor_holds_up_shutdown(camera):
    with camera({"block_at": 3, "hang_in_kernel": True}, deadline=0.2) as source, draining(source):
        until(lambda: "did not complete" in (source.health().problem or ""))
        assert source.health().state == "stalled"
    assert source.health().state == "ended"


def test_without_the_library_the_remedy_is_given(monkeypatch):
    monkeypatch.setitem(sys.modules, "picamera2", None)
    with pytest.raises(SourceError, match="apt install python3-picamera2"):
        open_source("picamera2:1")
