"""What two overlapping pictures say of their headings, given where they were taken."""

import math
from dataclasses import dataclass

import cv2
import numpy as np

from overfly.onboard.locate import View
from overfly.shared.earth import wrap
from overfly.shared.pixels import Pixels, Yuv420, size_of

_SIDE = 480  # pixels along the picture that is searched
_FEATURES = 500
_LEAST_MATCHES = 12


@dataclass(frozen=True, slots=True)
class Landmarks:
    view: View
    offsets: np.ndarray  # metres east and north of the camera, if its stated heading is right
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
    # Frames a few metres apart have one scale, so two pyramid levels do.
    orb = cv2.ORB.create(_FEATURES, nlevels=2, edgeThreshold=16, fastThreshold=10)
    points, descriptors = orb.detectAndCompute(small, None) if min(small.shape) > 32 else ((), None)
    if descriptors is None:
        return Landmarks(view, np.empty((0, 2)), np.empty((0, 32), np.uint8))
    offsets = view.offsets((np.asarray(cv2.KeyPoint.convert(points), float) + 0.5) * shrink * step)
    near = np.isfinite(offsets[:, 0])
    return Landmarks(view, offsets[near], descriptors[near])


def compare(first: Landmarks, second: Landmarks) -> Verdict | None:
    """None unless the pictures overlap and moved about as far as the positions say."""
    if min(len(first.offsets), len(second.offsets)) < _LEAST_MATCHES:
        return None
    pairs = cv2.BFMatcher(cv2.NORM_HAMMING).knnMatch(second.descriptors, first.descriptors, k=2)
    # A landmark that resembles two others, as in rows of crops, says nothing.
    matches = np.array([(a.queryIdx, a.trainIdx) for a, b in pairs if a.distance < 0.8 * b.distance])
    if len(matches) < _LEAST_MATCHES:
        return None
    a, b = first.view, second.view
    tolerance = 0.015 * a.ground_resolution * max(a.optics.size)  # treetops move further than the ground
    fit, agree = cv2.estimateAffinePartial2D(
        second.offsets[matches[:, 0]], first.offsets[matches[:, 1]], ransacReprojThreshold=tolerance
    )
    if fit is None or len(set(matches[agree.ravel() > 0, 1].tolist())) < _LEAST_MATCHES:
        return None
    # The fit puts the second camera, and its north, in the first one's picture of the ground.
    seen, flown = fit[:, 2], a.offset_of(b)
    distance = math.hypot(*flown)
    if not (0.75 < math.hypot(*fit[:, 0]) < 1.33 and 0.5 * distance < math.hypot(*seen) < 2 * distance):
        return None
    turn = math.degrees(math.atan2(*flown) - math.atan2(*seen))
    between = math.degrees(math.atan2(*fit[:, 1]))
    # Most of a receiver's error is the same from one second to the next.
    slip = math.hypot(a.position_error / 2, b.position_error / 2, a.tilt_error * a.height)
    return Verdict(wrap(turn), wrap(turn + between), math.degrees(math.atan2(slip, distance)))
