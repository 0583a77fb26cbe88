"""Finds the frame that the ground asks for: the camera's next, or a recorded one that shows a place."""

import math
import threading
from array import array
from concurrent.futures import Future
from contextlib import suppress
from pathlib import Path

import numpy as np

from overfly.onboard.frame import Frame
from overfly.onboard.pipeline.pipeline import Result
from overfly.onboard.recorder import Recorder
from overfly.onboard.recorder.channels import Capture
from overfly.onboard.teaching.recorded_votes import image_at, recorded_images, vote_of
from overfly.shared.errors import OverflyError
from overfly.shared.geo.earth import wrap
from overfly.shared.imaging.images import read_header
from overfly.shared.imaging.jpeg import encode_jpeg
from overfly.shared.link.packets import FullFrame

_QUALITY = 90
_BRIEFLY, _AT_LENGTH = 2.0, 15.0  # seconds to wait for the camera, with and without a recorded frame instead
_CARD = 30.0  # seconds to wait for the card
_TRIES = 5  # frames to look for, since a full card drops some
_FIELDS = 10  # of a footprint: its record's time, its ground resolution, and four corners


class FullFrames:
    """The frame loop `offer`s each frame that is recorded or `wanted`, and any thread may `find` one."""

    def __init__(self, recorder: Recorder) -> None:
        self._recorder = recorder
        self._restarted = recorder.carried_state is not None  # so the flight has frames that were not offered
        self._lock = threading.Lock()
        self._wanted: list[Future[tuple[Frame, float]]] = []
        self._footprints = array("d")  # of the recorded frames: under 600 kB an hour
        self._newest: tuple[float, float] | None = None  # a recorded frame's time and ground resolution

    @property
    def wanted(self) -> bool:
        """Whether anyone is waiting for the camera's next frame."""
        return bool(self._wanted)

    def offer(self, frame: Frame, result: Result, recorded: float | None) -> None:
        """`frame` states what it was flown with, and `recorded` is the time of its record, if it has one."""
        resolution = view.ground_resolution if (view := result.view) else 0.0
        with self._lock:
            while self._wanted:
                self._wanted.pop().set_result((frame, resolution))
            if recorded is not None:
                self._newest = recorded, resolution
                if result.footprint:
                    self._footprints.extend([recorded, resolution, *np.ravel(result.footprint)])

    def new_flight(self) -> None:
        """Forget the recorded frames."""
        with self._lock:
            self._footprints, self._newest, self._restarted = array("d"), None, False

    def find(self, place: tuple[float, float] | None) -> FullFrame:
        """The frame that best shows this longitude and latitude, or the latest. Raises OverflyError."""
        if place is None:
            found = self._next(_BRIEFLY) or (self._newest and self._recorded(*self._newest))
            if found := found or self._next(_AT_LENGTH):
                return found
            raise OverflyError("The camera gives no frames, and none is recorded.")
        if not self._recorder.keeps_frames:
            raise OverflyError("The aircraft records no frames, so only the latest can be taught on.")
        for time, resolution in self._showing(place)[:_TRIES]:
            if found := self._recorded(time, resolution):
                return found
        if self._restarted and (found := self._searched(place)):
            return found
        raise OverflyError("No recorded frame shows that place. Choose another.")

    def _next(self, patience: float) -> FullFrame | None:
        """None is held in between, since a camera has few buffers."""
        wanted = Future[tuple[Frame, float]]()
        with self._lock:
            self._wanted.append(wanted)
        with suppress(TimeoutError):
            wanted.result(patience)
        with self._lock:
            if not wanted.done():
                self._wanted.remove(wanted)
                return None
        frame, resolution = wanted.result()
        return _full_frame(encode_jpeg(frame.pixels, _QUALITY), frame, resolution)

    def _folder(self) -> Path | None:
        try:
            return self._recorder.written().result(_CARD)
        except TimeoutError:
            raise OverflyError("The aircraft's card does not answer. Teach on the latest frame.") from None

    def _recorded(self, time: float, resolution: float) -> FullFrame | None:
        image = image_at(folder, time) if (folder := self._folder()) else None
        return _full_frame(image.data, image.capture, resolution) if image else None

    def _searched(self, place: tuple[float, float]) -> FullFrame | None:
        """By reading the card, which is slow: the best of the first run of frames to show the place."""
        best, least = None, math.inf
        for _, image, solved, _ in recorded_images(folder) if (folder := self._folder()) else ():
            if solved:
                size = read_header(image.data, "A recorded frame").size
                view = vote_of(solved, size, image.capture.orientation).view
                off_centre = np.abs(view.pixels_of(np.array([place])) / size - 0.5).max()
                if off_centre < least:
                    best, least = _full_frame(image.data, image.capture, view.ground_resolution), off_centre
                elif best:
                    break
        return best

    def _showing(self, place: tuple[float, float]) -> list[list[float]]:
        """The time and ground resolution of each frame that shows a place, the best first."""
        with self._lock:
            rows = np.array(self._footprints).reshape(-1, _FIELDS)
        x, y = wrap(rows[:, 2:].reshape(-1, 4, 2) - place).T
        # Each side makes a triangle with the place. The smallest is largest, a quarter, in the middle.
        triangles = x * np.roll(y, 1, axis=0) - y * np.roll(x, 1, axis=0)
        with np.errstate(invalid="ignore", divide="ignore"):
            depth = np.nan_to_num((triangles / triangles.sum(axis=0)).min(axis=0))
        order = np.argsort(-depth)
        return rows[order[depth[order] > 0], :2].tolist()


def _full_frame(jpeg: bytes, facts: Frame | Capture, resolution: float) -> FullFrame:
    return FullFrame(
        jpeg=jpeg,
        frame=facts.index,
        name=facts.name and facts.name.encode(errors="replace").decode(),
        pose=facts.pose,
        lens=facts.lens,
        ground_resolution=resolution or facts.ground_resolution,
        orientation=facts.orientation,
        scale=facts.scale,
    )
