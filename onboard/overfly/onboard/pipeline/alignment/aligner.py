"""Frames in, in order; out come their views, again whenever later frames move them."""

import math
from bisect import bisect_left, bisect_right
from dataclasses import replace
from typing import NamedTuple

from overfly.onboard.pipeline.alignment.corrections import Corrections, correction_of
from overfly.onboard.pipeline.alignment.features import Features, find_features
from overfly.onboard.pipeline.alignment.findings import Fault, faults_of
from overfly.onboard.pipeline.alignment.keyframes import Keyframe
from overfly.onboard.pipeline.alignment.network import GLITCH, KeyframeGraph
from overfly.onboard.pipeline.geometry.exposure import Exposure
from overfly.onboard.pipeline.geometry.view import Unlocated, View
from overfly.shared.memory import copies_apart
from overfly.shared.pixels import Bytes

_FASTEST, _FIX_ERROR = 100.0, 500.0  # metres a second, and metres: together, the farthest between two frames
_WILD, _ALIKE = 2.5, 1.3  # ratios of heights


class Placement(NamedTuple):
    """Where a frame is now thought to lie, and which of its stated facts that overrules."""

    frame: int  # its index
    view: View | Unlocated
    aligned: bool = False
    gap: float | None = None  # of a keyframe
    faults: tuple[tuple[Fault, float], ...] = ()
    linked_to: int | None = None  # the first frame of an aligned keyframe's block

    @property
    def block(self) -> int:
        """A number that the frames which are linked together share."""
        return self.frame if self.linked_to is None else self.linked_to


class Aligner:
    """Writes its solution into `corrections`. Only the last `memory` keyframes, if given, can still move."""

    def __init__(self, corrections: Corrections, memory: int | None) -> None:
        self._corrections, self._network = corrections, KeyframeGraph(memory)
        self._exposures: list[Exposure] = []
        self._keyframes: dict[int, Keyframe] = {}
        self._given = -1  # the index of the last frame whose placement was given out

    def add(self, exposure: Exposure, grey: Bytes | None) -> None:
        """With a picture, from `grey_of`, the frame becomes a keyframe."""
        self._exposures.append(exposure)
        if grey is not None:
            features = find_features(grey, exposure.view.optics.size)
            self._keyframes[exposure.index] = self._network.add(exposure, Features(*copies_apart(features)))

    def finish(self) -> None:
        """Solve all that is remembered as a whole. More frames may follow."""
        self._network.finish()

    def correct(self, newest: bool = False) -> list[tuple[float, float]]:
        """Bring `corrections` up to date; with `newest`, only for the frames to come."""
        solved = list(self._network.keyframes)[-1:] if newest else self._network.take_solved()
        return [self._corrections.put(k.exposure.index, correction_of(k)) for k in solved]

    def placements(self, everything: bool = False) -> list[Placement]:
        """Of the frames that have moved since the last call, and of new ones, in order.

        Unless `everything` is asked for, a new frame waits for the next keyframe; and the first few of a
        block wait for each other, so that a wrong heading or height is found out before it is mapped.
        """
        spans, keyframes, ready = self.correct(), self._network.keyframes, self._given
        if everything and self._exposures:
            ready = self._exposures[-1].index
        elif keyframes and len(keyframes) > (
            wait := 0 if len(keyframes[-1].block.keyframes) > GLITCH else GLITCH
        ):
            ready = max(ready, keyframes[-1 - wait].exposure.index)
        chosen: set[int] = set()
        for before, after in [*spans, (self._given, math.inf)]:
            start = bisect_right(self._exposures, before, key=_index)
            chosen.update(range(start, bisect_left(self._exposures, min(after, ready + 1), key=_index)))
        self._given = ready
        return [self._placement(self._exposures[at]) for at in sorted(chosen)]

    def forget(self) -> list[int]:
        """Drop the frames that can no longer move, and return their indices."""
        count = 0
        while old := self._network.forget():
            del self._keyframes[old.exposure.index]
            self._corrections.forget(old.exposure.index)
            count = bisect_right(self._exposures, old.exposure.index, key=_index)
        dropped, self._exposures[:count] = self._exposures[:count], []
        return [exposure.index for exposure in dropped]

    def _placement(self, exposure: Exposure) -> Placement:
        index, keyframe = exposure.index, self._keyframes.get(exposure.index)
        _, own = self._corrections.around(index)
        if keyframe and own and own.exposure is exposure:
            found, first = faults_of(exposure, own.view, keyframe.block), keyframe.block.keyframes[0]
            return Placement(index, own.view, True, own.gap, found, first.exposure.index)
        others = _neighbours(keyframe) if keyframe else []
        if len(others) == 2 and all(_too_far(exposure, other) for other in others) and not _too_far(*others):
            distance = math.hypot(*exposure.view.offset_of(others[0].view))
            return Placement(index, Unlocated.STRAY, faults=((Fault.POSITION, distance),))
        stated, heights = exposure, sorted(other.view.height for other in others if not other.lacks)
        steady = len(heights) == 2 and heights[1] < _ALIKE * heights[0] and not exposure.lacks
        if steady and not heights[0] / _WILD < exposure.view.height < heights[1] * _WILD:
            exposure = replace(
                exposure, height=others[0].height, view=replace(exposure.view, height=heights[0])
            )
        view, aligned = self._corrections.view(exposure)
        faults = faults_of(stated, view, None) if isinstance(view, View) else ()
        return Placement(index, view, aligned and not keyframe, None, faults)


def _index(exposure: Exposure) -> int:
    return exposure.index


def _neighbours(keyframe: Keyframe) -> list[Exposure]:
    """The keyframes before and after it; at an end of the flight, the two next to it."""
    before, after = keyframe.previous, keyframe.next
    others = before or (after and after.next), after or (before and before.previous)
    return [other.exposure for other in others if other]


def _too_far(one: Exposure, other: Exposure) -> bool:
    return math.hypot(*one.view.offset_of(other.view)) > _FIX_ERROR + _FASTEST * abs(one.time - other.time)
