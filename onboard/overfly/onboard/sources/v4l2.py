"""A USB or other Video4Linux camera, through OpenCV, which the aircraft has loaded anyway."""

import os
import threading
import time
from collections.abc import Generator

import cv2

from overfly.onboard.frame import Frame
from overfly.onboard.sources.live import LiveSource
from overfly.onboard.sources.source import SourceError

TYPICAL_LATENCY = 0.03  # seconds: a USB camera is stamped as its data starts to arrive, about a frame late


class V4l2Camera(LiveSource):
    """Frames from a USB or other V4L2 camera's device file."""

    kind = "v4l2"
    remedy = "Check the cable, that the user is in the group `video`, and `v4l2-ctl --list-devices`."

    def _capture(self, given_up: threading.Event) -> Generator[Frame, None, None]:
        # Resolved on every attempt: a /dev/v4l/by-id link follows a camera that comes back as another number.
        camera = cv2.VideoCapture(os.path.realpath(self.name), cv2.CAP_V4L2)
        try:
            if not camera.isOpened():
                raise SourceError("it cannot be opened as a camera")
            # USB 2 carries 1080p at full rate only as MJPEG. A camera without it keeps its own format.
            camera.set(cv2.CAP_PROP_FOURCC, cv2.VideoWriter.fourcc(*"MJPG"))
            camera.set(cv2.CAP_PROP_FRAME_WIDTH, self.options.size[0])
            camera.set(cv2.CAP_PROP_FRAME_HEIGHT, self.options.size[1])
            camera.set(cv2.CAP_PROP_FPS, self.options.frame_rate)
            latency, error = self.options.delay(TYPICAL_LATENCY)
            while not given_up.is_set():
                if not camera.grab():
                    raise SourceError("it stopped answering")
                now, index = time.monotonic(), next(self._indices)
                stamped = camera.get(cv2.CAP_PROP_POS_MSEC) / 1e3  # by the driver, usually on our clock
                decoded, pixels = camera.retrieve()
                if not decoded or pixels is None:
                    self.failed += 1
                    continue
                taken = stamped if 0 <= now - stamped < self.options.deadline else now
                yield Frame(pixels, taken - latency, index, time_error=error)
        finally:
            camera.release()
