"""Chooses the frames that vote on the map, and those of them whose pictures are searched for tie points."""

import math
from collections.abc import Callable
from operator import mul
from typing import NamedTuple

from overfly.onboard.pipeline.fusion.evidence import FrameTiles
from overfly.onboard.pipeline.geometry.exposure import Exposure
from overfly.onboard.pipeline.geometry.view import View
from overfly.shared.pixels import Bytes

_INDEPENDENT = 0.5  # seconds; frames closer than this repeat each other's mistakes, and share one vote


class _Spacing(NamedTuple):
    """A frame is due when any one of these has passed since the last."""

    seconds: float
    travel: float  # in short sides of the footprint
    degrees: float


_VOTES, _KEYFRAMES = _Spacing(0.45, 0.15, 10), _Spacing(0.9, 0.3, 25)


class Sample(NamedTuple):
    """A frame that votes, for itself and for those passed over since the last."""

    exposure: Exposure
    tiles: FrameTiles
    frames: int
    weight: float
    grey: Bytes | None = None  # of a keyframe


class Sampler:
    """Frames go in one at a time, in order. Every photo is a keyframe."""

    def __init__(self) -> None:
        self._keyframe: Exposure | None = None
        self._voter: Exposure | None = None
        self._passed: tuple[Exposure, Callable[[], FrameTiles], Bytes | None] | None = None
        self._frames = 0  # since the last sample

    def is_keyframe(self, exposure: Exposure, view: View, photo: bool) -> bool:
        """`view` is the best so far. A yes is final: the frame must be given to `take` with its picture."""
        due = photo or _due(self._keyframe, exposure, view, _KEYFRAMES)
        self._keyframe = exposure if due else self._keyframe
        return due

    def take(
        self, exposure: Exposure, view: View, tiles: Callable[[], FrameTiles], grey: Bytes | None, photo: bool
    ) -> list[Sample]:
        """The samples that this frame completes: none, or itself, or also the one before it.

        `tiles` is called only if it votes.
        """
        samples = self.flush() if self._passed and self._passed[0].lacks != exposure.lacks else []
        self._passed, self._frames = (exposure, tiles, grey), self._frames + 1
        if photo or grey is not None or _due(self._voter, exposure, view, _VOTES):
            samples += self.flush()
        return samples

    def flush(self) -> list[Sample]:
        """The last frame, if it was passed over."""
        if self._passed is None:
            return []
        exposure, tiles, grey = self._passed
        interval = exposure.time - self._voter.time if self._voter else math.inf
        weight = max(interval / _INDEPENDENT, 0.01) if 0 < interval < _INDEPENDENT else 1.0
        sample = Sample(exposure, tiles(), self._frames, weight, grey)
        self._voter, self._passed, self._frames = exposure, None, 0
        return [sample]


def _due(last: Exposure | None, now: Exposure, view: View, spacing: _Spacing) -> bool:
    if last is None or not 0 < now.time - last.time < spacing.seconds or last.lacks != now.lacks:
        return True
    side = min(view.optics.size) * view.height / view.optics.focal_length
    cosine = (sum(map(mul, last.view.rotation.ravel().tolist(), now.view.rotation.ravel().tolist())) - 1) / 2
    travel = math.hypot(*last.view.offset_of(now.view))
    return travel >= spacing.travel * side or cosine < math.cos(math.radians(spacing.degrees))
