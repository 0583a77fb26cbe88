"""The solved keyframes, and from them the best view of any frame."""

import math
import threading
from bisect import bisect_left
from dataclasses import dataclass, replace
from functools import cached_property

import cv2
import numpy as np

from overfly.onboard.pipeline.alignment.keyframes import Keyframe, LensFit, twist
from overfly.onboard.pipeline.geometry.exposure import Exposure
from overfly.onboard.pipeline.geometry.optics import corrected
from overfly.onboard.pipeline.geometry.projection import ground_at
from overfly.onboard.pipeline.geometry.view import MIN_HEIGHT, Unlocated, View
from overfly.shared.geo.earth import metres_per_degree, wrap
from overfly.shared.geo.pose import Attitude
from overfly.shared.geo.terrain import FLAT

_NEAR, _JUST_AFTER = 2.5, 1.5  # seconds for which errors stay alike: between two keyframes, and beyond one
_NINE_IN_TEN = 1.5  # times a root-mean-square distance
_JUMP = 5.0  # metres; corrections that differ by more have a jump of the fix between them
SAME_LEG, _STEADY, _MISHEADED = np.radians([30, 20, 20])
# Solved over stated height. Woods and hills give such ratios, and say nothing of the ground beyond them.
_LIKELY = 0.5, 1.5


@dataclass(frozen=True)
class Correction:
    """An aligned keyframe: as stated, and as solved."""

    exposure: Exposure
    view: View
    lens: LensFit
    gap: float  # metres by which it and its neighbours still disagree

    @cached_property
    def shift(self) -> complex:
        """Metres east + i × north from the stated place to the solved one."""
        return complex(*self.exposure.view.offset_of(self.view))

    @cached_property
    def turn(self) -> np.ndarray:
        return self.view.rotation @ self.exposure.view.rotation.T

    @cached_property
    def level(self) -> float:
        """The camera's height above the terrain's own level."""
        return self.view.height + ground_at(self.view.terrain, self.view.longitude, self.view.latitude)


def correction_of(keyframe: Keyframe) -> Correction | None:
    """None unless it is linked, and its track or its stated facts tell where its block lies."""
    if not keyframe.links or (keyframe.exposure.lacks and not keyframe.block.placed):
        return None
    stated, (longitude, latitude) = keyframe.exposure.view, keyframe.place.tolist()
    height = keyframe.z - ground_at(keyframe.terrain, longitude, latitude)
    if not (MIN_HEIGHT <= height < math.inf and math.isfinite(keyframe.error)):
        return None
    lens = LensFit(round(keyframe.lens.zoom * 2000) / 2000, round(keyframe.lens.bend * 2000) / 2000)
    gap = sorted(link.gap for link in keyframe.links)[len(keyframe.links) // 2]
    # Half of the variance of a receiver's error is taken to be shared by the whole flight.
    error = _NINE_IN_TEN * math.hypot(stated.position_error, keyframe.error)
    camera = height, keyframe.rotation, corrected(stated.optics, *lens)
    view = View(latitude, wrap(longitude), *camera, error, gap / height, 0.0, keyframe.terrain)
    return Correction(keyframe.exposure, view, lens, gap)


class Corrections:
    """Written by one thread, and read by any."""

    def __init__(self) -> None:
        self.forgotten = -1  # the index of the last frame whose correction may have been dropped
        self._lock = threading.Lock()
        self._indices: list[int] = []
        self._corrections: list[Correction] = []

    def put(self, index: int, correction: Correction | None) -> tuple[float, float]:
        """Set or remove a keyframe's. Returns the indices between which frames may now have other views."""
        with self._lock:
            at = bisect_left(self._indices, index)
            end = at + (self._indices[at : at + 1] == [index])
            before = self._indices[at - 1] if at else -math.inf
            after = self._indices[end] if end < len(self._indices) else math.inf
            if correction is None and end == at:
                return index - 1, index + 1
            self._indices[at:end] = [index] if correction else []
            self._corrections[at:end] = [correction] if correction else []
        return before, after

    def forget(self, index: int) -> None:
        """Drop those before this frame, but for the last, which later frames may still go by."""
        with self._lock:
            count = max(bisect_left(self._indices, index) - 1, 0)
            del self._indices[:count], self._corrections[:count]
            self.forgotten = index

    def around(self, index: int) -> tuple[Correction | None, Correction | None]:
        """The nearest before this frame, and the nearest at or after it."""
        with self._lock:
            at = bisect_left(self._indices, index)
            known = self._corrections
            return known[at - 1] if at else None, known[at] if at < len(known) else None

    def view(self, exposure: Exposure) -> tuple[View | Unlocated, bool]:
        """The frame's best view, or why it has none; and whether it is aligned."""
        before, after = self.around(exposure.index)
        if after and after.exposure.index == exposure.index:
            return after.view, True
        sides = [
            side for side in (before, after) if side and side.exposure.view.optics is exposure.view.optics
        ]
        if not sides:
            return exposure.stated, False
        near, far = abs(sides[0].exposure.time - exposure.time), abs(sides[-1].exposure.time - exposure.time)
        if far < near:
            sides, near, far = sides[::-1], far, near
        if len(sides) == 2 and near + far <= _NEAR:
            return _between(exposure, sides[0], sides[1], near / max(near + far, 1e-9)), True
        if near <= _JUST_AFTER:
            return _between(exposure, sides[0], sides[0], 0.0), True
        return _from_afar(exposure, sides), False


class FrameView:
    """A frame's view, which improves for as long as its neighbours are being solved."""

    def __init__(self, exposure: Exposure, corrections: Corrections) -> None:
        self.exposure, self._corrections = exposure, corrections
        self._view = corrections.view(exposure)[0]
        self.first = self._view  # as it was known when the frame was taken

    def latest(self) -> View | None:
        if self.exposure.index > self._corrections.forgotten:
            self._view = self._corrections.view(self.exposure)[0]
        return self._view if isinstance(self._view, View) else None


def _between(exposure: Exposure, near: Correction, far: Correction, share: float) -> View | Unlocated:
    """With corrections that are this share of the way from the near keyframe's to the far one's."""
    if abs(far.shift - near.shift) < _JUMP:
        start, move = exposure.view, near.shift + share * (far.shift - near.shift)
    else:
        start, move = near.view, share * complex(*near.view.offset_of(far.view))
    east, north = metres_per_degree(start.latitude)
    longitude, latitude = wrap(start.longitude + move.real / east), start.latitude + move.imag / north
    solved, turn, height = near.view, near.turn, _height(exposure, near, longitude, latitude)
    if share:
        turn = cv2.Rodrigues(share * cv2.Rodrigues(far.turn @ turn.T)[0])[0] @ turn
        height += share * (_height(exposure, far, longitude, latitude) - height)
    if height < MIN_HEIGHT:
        return Unlocated.LOW
    errors = solved.position_error, solved.tilt_error, solved.heading_error
    return View(
        latitude, longitude, height, turn.dot(exposure.view.rotation), solved.optics, *errors, solved.terrain
    )


def _height(exposure: Exposure, side: Correction, longitude: float, latitude: float) -> float:
    """Above the ground at this place, by the keyframe's terrain and the climb that the two frames state."""
    theirs = side.exposure.height
    climb = 0.0 if exposure.height is None or theirs is None else exposure.height - theirs
    return side.level + climb - ground_at(side.view.terrain, longitude, latitude)


def _from_afar(exposure: Exposure, sides: list[Correction]) -> View | Unlocated:
    """As stated, but for what the nearest aligned frames show to be wrong throughout."""
    view, near = exposure.view, sides[0]
    was = near.exposure.view
    ratio = near.view.ground_resolution / was.ground_resolution
    lacks = set(exposure.lacks) - {Unlocated.HEADING}
    if lacks or view.terrain is not FLAT or not _LIKELY[0] < ratio < _LIKELY[1]:
        if Unlocated.LOW in lacks or (lacks and not near.exposure.lacks):
            return exposure.lacks[0]
        side = replace(near, view=replace(near.view, terrain=view.terrain))
        height = _height(exposure, side, view.longitude, view.latitude)
        if height < MIN_HEIGHT:
            return Unlocated.LOW
        view = replace(view, height=height, optics=near.view.optics)
    turns, turn = [float(twist(side.turn)) for side in sides], 0.0
    if Unlocated.HEADING in exposure.lacks:
        change = math.remainder(turns[-1] - turns[0], math.tau)
        if len(sides) < 2 or abs(change) > _STEADY or Unlocated.HEADING not in near.exposure.lacks:
            return Unlocated.HEADING
        gone, left = (abs(side.exposure.time - exposure.time) for side in sides)
        turn = turns[0] + change * gone / (gone + left)
    else:
        legs = [abs(twist(side.exposure.view.rotation @ view.rotation.T)) < SAME_LEG for side in sides]
        alike = [angle for angle, same in zip(turns, legs, strict=True) if same]
        turn = alike[0] if alike and min(map(abs, alike)) > _MISHEADED else 0.0
    # It is no better placed than its neighbours stated themselves to be.
    error = max(view.position_error, abs(near.shift))
    return replace(view, rotation=Attitude(math.degrees(turn)).matrix() @ view.rotation, position_error=error)
