"""A camera that costs nothing, for measuring the daemon: it flies north over one picture, repeated."""

import math
import time
from collections.abc import Generator

import cv2
import numpy as np

from overfly.onboard.frame import Frame
from overfly.onboard.sources import Source
from overfly.shared.geo.earth import metres_per_degree
from overfly.shared.geo.lens import Lens
from overfly.shared.geo.pose import Attitude, Pose
from overfly.shared.pixels import Bytes, Yuv420

LATITUDE, LONGITUDE, HEIGHT = 47.0, 8.0, 50.0


class SyntheticCamera(Source):
    """A source of frames with pose and lens, which are views of one YUV420 buffer as a Pi camera's are."""

    kind = "stream"
    live = True

    def __init__(
        self,
        picture: Bytes,
        resolution: float,
        rate: float | None,
        speed: float,
        set_off: float | None = None,
    ) -> None:
        """Frames have the picture's size, whose sides are even. With no `rate`, one is always ready."""
        super().__init__("a synthetic camera")
        self._height, width = picture.shape[:2]
        y, v, u = cv2.split(cv2.cvtColor(picture, cv2.COLOR_BGR2YCrCb))
        self._planes = [np.vstack([plane, plane[::-1], plane]) for plane in (y, u[::2, ::2], v[::2, ::2])]
        self._lens = Lens.of_focal_length(HEIGHT / resolution, width)
        self._resolution, self._rate, self._speed = resolution, rate, speed
        self._set_off = time.monotonic() if set_off is None else set_off

    def _frames(self) -> Generator[Frame, None, None]:
        self.state = "running"
        first, index = time.monotonic(), -1
        while True:
            now = time.monotonic()
            if self._rate:  # as from a real sensor: the newest exposure, or else the next
                index = max(index + 1, math.floor((now - first) * self._rate))
                exposure = first + index / self._rate
                time.sleep(max(0.0, exposure - now))
            else:
                index, exposure = index + 1, now
            yield self.frame_at(exposure, index)

    def frame_at(self, exposure: float, index: int) -> Frame:
        north = self._speed * (exposure - self._set_off)
        top = -round(north / self._resolution / 2) % self._height  # in rows of chroma
        y, u, v = self._planes
        rows = slice(top, top + self._height // 2)
        latitude = LATITUDE + north / metres_per_degree(LATITUDE)[1]
        pose = Pose(latitude=latitude, longitude=LONGITUDE, height=HEIGHT, attitude=Attitude(0.0))
        pixels = Yuv420(y[2 * top : 2 * top + self._height], u[rows], v[rows])
        return Frame(pixels, exposure, index, lens=self._lens, pose=pose)
