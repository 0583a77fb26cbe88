import socket
import threading
import time
from contextlib import suppress
from itertools import pairwise
from typing import ClassVar

import cv2
import numpy as np
import pytest
from tests.support.cameras import draining
from tests.support.models import paint
from tests.support.rtsp import rtsp_camera
from tests.support.waiting import until

from overfly.onboard.sources import SourceOptions, open_source
from overfly.shared.pixels import to_bgr

SCENE = paint([["grass", "water", "road"], ["soil", None, "grass"]], 32)


def shows_the_scene(frame):
    return np.abs(to_bgr(frame.pixels).astype(int) - SCENE)[16::32, 16::32].max() <= 6


def test_rtsp_frames_are_on_our_clock():
    with rtsp_camera(SCENE) as camera, open_source(camera.url) as source:
        before = time.monotonic()
        frame = next(iter(source))
        assert source.live
        assert shows_the_scene(frame)
        assert before - 1 < frame.time < time.monotonic()


def test_a_stream_that_stalls_and_returns_resumes():
    options = SourceOptions(deadline=0.3)
    with rtsp_camera(SCENE) as camera, open_source(camera.url, options) as source, draining(source) as seen:
        until(lambda: seen)
        camera.flowing.clear()
        until(
            lambda: (
                (now := source.health()).state == "stalled" and "no frame came in time" in (now.problem or "")
            )
        )
        count = len(seen)
        camera.flowing.set()
        until(lambda: len(seen) > count + 3 and source.health().state == "running")
    assert all(a.index < b.index and a.time < b.time for a, b in pairwise(seen))


def test_shutdown_does_not_wait_for_a_stalled_stream():
    options = SourceOptions(deadline=600)  # far longer than `draining` waits
    with rtsp_camera(SCENE) as camera, open_source(camera.url, options) as source, draining(source) as seen:
        until(lambda: seen)
        camera.flowing.clear()
        time.sleep(0.1)
    assert source.health().state == "ended"


def test_a_wrong_password_is_reported_but_never_shown(caplog):
    with rtsp_camera(SCENE) as camera:
        url = camera.url.replace("s3cret", "hunter2") + "?token=hunter2"
        with open_source(url) as source, draining(source):
            problem = until(lambda: source.health().problem)
    assert "401" in problem
    assert "hunter2" not in problem + source.name + caplog.text


@pytest.mark.parametrize("form", ["y4m", "mjpeg"])
def test_bare_pictures_over_tcp_from_a_server_that_starts_late(form):
    head, picture = b"", cv2.imencode(".jpg", SCENE)[1].tobytes()
    if form == "y4m":
        head = b"YUV4MPEG2 W96 H64 F30:1 Ip A1:1 C420jpeg XCOLORRANGE=LIMITED\n"
        picture = b"FRAME\n" + cv2.cvtColor(SCENE, cv2.COLOR_BGR2YUV_I420).tobytes()

    def serve():
        until(lambda: source.health().state == "stalled")
        server.listen()
        with server.accept()[0] as viewer, suppress(OSError):
            viewer.sendall(head)
            while True:
                viewer.sendall(picture)
                time.sleep(0.02)

    with socket.socket() as server:
        server.bind(("127.0.0.1", 0))
        with open_source(f"tcp://127.0.0.1:{server.getsockname()[1]}") as source:
            threading.Thread(target=serve, daemon=True).start()
            assert shows_the_scene(next(iter(source)))


class UsbCamera:
    """Stands in for cv2.VideoCapture. The first one blocks in the driver at its fourth frame."""

    opened: ClassVar[list] = []
    unplugged = threading.Event()

    def __init__(self, device, backend):
        assert backend == cv2.CAP_V4L2
        self.settings, self.frames = {}, 0
        self.opened.append(self)

    def isOpened(self):
        return True

    def set(self, name, value):
        self.settings[name] = value

    def grab(self):
        self.frames += 1
        if self is self.opened[0] and self.frames == 4:
            return not self.unplugged.wait()
        time.sleep(0.01)
        self.stamp = time.monotonic() - 0.03
        self.settings.setdefault("stamps", []).append(self.stamp)
        return True

    def get(self, name):
        assert name == cv2.CAP_PROP_POS_MSEC
        return self.stamp * 1e3

    def retrieve(self):
        return True, SCENE

    def release(self):
        self.settings["released"] = True


def test_a_usb_camera_that_blocks_is_abandoned_and_opened_again(monkeypatch):
    monkeypatch.setattr(cv2, "VideoCapture", UsbCamera)
    with open_source("/dev/video0", SourceOptions(deadline=0.3)) as source, draining(source) as seen:
        until(lambda: seen and seen[-1].index > 6)
        UsbCamera.unplugged.set()
        until(lambda: UsbCamera.opened[0].settings.get("released"))
    assert source.stalls >= 1
    assert UsbCamera.opened[1].settings[cv2.CAP_PROP_FRAME_WIDTH] == 1920
    stamps = [stamp for camera in UsbCamera.opened for stamp in camera.settings.get("stamps", [])]
    assert any(abs(frame.time + 0.03 - stamp) < 1e-6 for frame in seen for stamp in stamps)


def test_a_stall_never_shows_before_its_reason(monkeypatch):
    states = []
    with open_source("/dev/v4l/by-id/no-such-camera") as source:
        monkeypatch.setattr(
            "overfly.onboard.sources.source.log.warning", lambda *_: states.append(source.state)
        )
        with draining(source):
            until(lambda: source.state == "stalled")
    assert states[0] == "starting"


def test_a_missing_usb_camera_is_reported():
    with open_source("/dev/v4l/by-id/no-such-camera") as source, draining(source):
        assert "cannot be opened" in until(lambda: source.health().problem)
