"""What two overlapping pictures say of their headings, given where they were taken."""

import cmath
import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import lru_cache

import cv2
import numpy as np

from overfly.onboard.pipeline.geometry.view import View
from overfly.shared.geo.earth import wrap
from overfly.shared.pixels import Pixels, Yuv420, size_of

_SIDE = 480  # pixels along the picture that is searched
_FEATURES = 800
_LEAST_MATCHES = 12
_SPIN = math.radians(20)  # how well ORB knows which way a landmark points
_SPREAD = math.radians(3)  # how nearly parallel the landmarks must move
_TRIALS = np.radians(np.arange(-12, 12.1, 0.75))


@dataclass(frozen=True, slots=True, eq=False)
class Landmarks:
    view: View
    # Metres north + i × east of the camera, if its stated heading is right: an angle is then a bearing.
    places: np.ndarray
    pointings: np.ndarray  # the way each one faces on the ground, in the same form
    descriptors: np.ndarray


@dataclass(frozen=True, slots=True)
class Verdict:
    """Degrees to add to each picture's heading, and one standard deviation of them."""

    first: float
    second: float
    error: float


def thumbnail(pixels: Pixels) -> tuple[np.ndarray, int]:
    """A grey copy of every nth pixel, and n. It is all that the frame loop does for the check."""
    step = max(1, max(size_of(pixels)) // (2 * _SIDE))
    plane = pixels.y if isinstance(pixels, Yuv420) else pixels[..., 1] if pixels.ndim == 3 else pixels
    return plane[::step, ::step].copy(), step


def landmarks(grey: np.ndarray, step: int, view: View) -> Landmarks:
    shrink = 2 if max(grey.shape) >= 1.5 * _SIDE and min(grey.shape) > 1 else 1
    small = cv2.resize(grey, None, fx=1 / shrink, fy=1 / shrink, interpolation=cv2.INTER_AREA)
    # Frames a few metres apart have one scale, so no pyramid is needed.
    orb = cv2.ORB.create(_FEATURES, nlevels=1, edgeThreshold=16, fastThreshold=10)
    points, descriptors = orb.detectAndCompute(small, None) if min(small.shape) > 32 else ((), None)
    if descriptors is None:
        return Landmarks(view, np.empty(0, complex), np.empty(0, complex), np.empty((0, 32), np.uint8))
    pixels = (np.asarray(cv2.KeyPoint.convert(points), float) + 0.5) * shrink * step
    angles = np.radians([point.angle for point in points])
    ahead = pixels + np.column_stack([np.cos(angles), np.sin(angles)])
    places, tips = (view.offsets(np.concatenate([pixels, ahead])) @ (1j, 1)).reshape(2, -1)
    near = np.isfinite(places + tips)
    return Landmarks(view, places[near], (tips - places)[near], descriptors[near])


def compare(first: Landmarks, second: Landmarks) -> Verdict | None:
    """None unless the pictures overlap and moved about as far as the positions say.

    Treetops move further than the ground, but in the same direction: only the direction has to agree.
    """
    rough, here, there = _match(first, second)
    a, b = first.view, second.view
    flown = complex(*a.offset_of(b)[::-1])
    # For the right turn between the pictures, every landmark gives the second camera's place in the first.
    turns = rough + _TRIALS
    seen = here - np.exp(1j * turns)[:, None] * there
    plausible = (abs(seen) > 0.5 * abs(flown)) & (abs(seen) < 2.5 * abs(flown))
    trials = [_commonest(np.angle(moves[kept]), _SPREAD) for moves, kept in zip(seen, plausible, strict=True)]
    support = np.array([len(agreeing) for _, agreeing in trials])
    # In a frozen picture a wrong turn makes some landmarks seem to move, but the right one stills more.
    still = (abs(seen) <= 0.5 * abs(flown)).sum(axis=1).max()
    if support.max() < max(_LEAST_MATCHES, still + 1):
        return None
    leading = np.flatnonzero(support >= 0.95 * support.max())
    best = leading[len(leading) // 2]
    turn = math.degrees(cmath.phase(flown) - trials[best][0])
    # Much of the error in position and tilt is the same from one second to the next.
    slip = math.hypot(a.position_error, b.position_error, a.tilt_error * a.height) / 2
    error = math.degrees(math.atan2(slip, abs(flown)))
    return Verdict(wrap(turn), wrap(turn + math.degrees(turns[best])), error)


def turn_between(first: Landmarks, second: Landmarks) -> float | None:
    """Degrees that the camera turned, beyond what is stated, between two pictures from about one place."""
    fit = _similarity(first, second)
    return None if fit is None else math.degrees(math.atan2(fit[1, 0], fit[0, 0]))


def travel_between(first: Landmarks, second: Landmarks) -> float | None:
    """Metres between the cameras by the pictures alone, if the stated height and lens are right."""
    fit = _similarity(first, second)
    return None if fit is None else math.hypot(*fit[:, 2])


def _similarity(first: Landmarks, second: Landmarks) -> np.ndarray | None:
    """The 2 × 3 matrix that takes places in the second picture to those in the first."""
    _, here, there = _match(first, second)
    if len(here) < _LEAST_MATCHES:
        return None
    source, target = (np.column_stack([places.real, places.imag]) for places in (there, here))
    fit, agree = cv2.estimateAffinePartial2D(source, target, ransacReprojThreshold=0.03 * first.view.height)
    return None if fit is None or agree.sum() < _LEAST_MATCHES else fit


@lru_cache(maxsize=1)  # each pair is asked for its heading and then for its travel
def _match(first: Landmarks, second: Landmarks) -> tuple[float, np.ndarray, np.ndarray]:
    """Roughly the turn between the pictures, and where each shows the landmarks that turned by as much."""
    pairs: Sequence[Sequence[cv2.DMatch]] = ()
    if min(len(first.places), len(second.places)) >= _LEAST_MATCHES:
        pairs = cv2.BFMatcher(cv2.NORM_HAMMING).knnMatch(second.descriptors, first.descriptors, k=2)
    # A landmark that resembles two others, as in rows of crops, says nothing.
    matches = {a.trainIdx: a.queryIdx for a, b in pairs if a.distance < 0.9 * b.distance}
    ours, theirs = np.array([list(matches), list(matches.values())], int)
    rough, alike = _commonest(np.angle(first.pointings[ours] / second.pointings[theirs]), _SPIN)
    return rough, first.places[ours[alike]], second.places[theirs[alike]]


def _commonest(angles: np.ndarray, within: float) -> tuple[float, np.ndarray]:
    """The mean and the indices of the largest group of angles that lie `within` of one direction."""
    if not len(angles):
        return 0.0, np.empty(0, int)
    order = angles.argsort()
    circle = np.concatenate([angles[order], angles[order] + 2 * math.pi])
    ends = circle.searchsorted(circle[: len(order)] + 2 * within)
    start = (ends - np.arange(len(order))).argmax()
    return float(circle[start : ends[start]].mean()), order[np.arange(start, ends[start]) % len(order)]
