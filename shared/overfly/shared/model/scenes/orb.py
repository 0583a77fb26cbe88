"""ORB keypoints, with the colours about them."""

import math
from collections.abc import Sequence
from itertools import pairwise, product
from operator import attrgetter
from typing import Any

import numpy as np

from overfly.shared.kernels.keypoints import COLOUR_WORDS, colour_bits
from overfly.shared.kernels.layouts import LEVELS
from overfly.shared.model.scenes.found import Found
from overfly.shared.pixels import Bytes, Pixels, resized, size_of, to_bgr

WINDOW = 400  # the side of the square that `spread` gives its count of keypoints
_SUBJECT_EDGE = 31  # ORB's own, which keeps coarse keypoints off the background at the rim
_EDGE = 16
_CONTRAST = 10
_CANDIDATES = 8  # for each keypoint that is kept
_MARGIN = 56  # what the coarsest level needs about a window
_CELLS = 24 * 1.2 ** np.arange(LEVELS)  # each holds one keypoint of its level


def zoom_to(side: float, size: tuple[int, int]) -> float:
    """The zoom that gives a picture of this width and height the area of a square of this side."""
    return side / math.sqrt(size[0] * size[1])


def zoomed(pixels: Pixels, zoom: float) -> Bytes:
    """The picture as BGR, enlarged `zoom` times."""
    width, height = size_of(pixels)
    size = (max(round(width * zoom), 1), max(round(height * zoom), 1))
    return to_bgr(pixels if size == (width, height) else resized(pixels, size))


def strongest(bgr: Bytes, count: int, colour: bool = True) -> Found:
    """The `count` strongest ORB keypoints of a picture. They gather on its subject, which is sharpest."""
    orb, grey = _detector(bgr, count, _SUBJECT_EDGE)
    keypoints, descriptors = orb.detectAndCompute(grey, None) if orb else ((), None)
    return _described(bgr, keypoints, descriptors, colour)


def spread(bgr: Bytes, count: int, zoom: float = 1.0) -> Found:
    """About `count` keypoints a window, spread evenly so that one tree cannot take them all.

    It works a window at a time, so that memory does not grow with the frame.
    """
    across, down = (
        np.linspace(0, side, max(round(side / WINDOW), 1) + 1).astype(int).tolist() for side in size_of(bgr)
    )
    parts = []
    for (top, bottom), (left, right) in product(pairwise(down), pairwise(across)):
        x, y = max(left - _MARGIN, 0), max(top - _MARGIN, 0)
        share = max(round(count * (right - left) * (bottom - top) / WINDOW**2), 1)
        window = bgr[y : bottom + _MARGIN, x : right + _MARGIN]
        parts.append(_in_window(window, (left - x, top - y), (right - x, bottom - y), share))
        parts[-1].points[:, :2] += (x, y)
    return Found.joined(parts, zoom)


def _in_window(bgr: Bytes, start: tuple[int, int], stop: tuple[int, int], count: int) -> Found:
    orb, grey = _detector(bgr, _CANDIDATES * count, _EDGE)
    if not (candidates := orb.detect(grey) if orb else ()):
        return _described(bgr, (), None, True)
    places, levels = _places(candidates), _field(candidates, "octave").astype(int)
    order = np.argsort(-_field(candidates, "response"), kind="stable")
    order = order[((places[order] >= start) & (places[order] < stop)).all(axis=1)]
    column, row = (places[order] // _CELLS[levels[order], None]).T
    _, firsts = np.unique((column * 4096 + row) * LEVELS + levels[order], return_index=True)
    kept = [candidates[i] for i in order[np.sort(firsts)[:count]].tolist()]
    keypoints, descriptors = orb.compute(grey, kept)
    return _described(bgr, keypoints, descriptors, True)


def _detector(bgr: Bytes, count: int, edge: int) -> tuple[Any, Bytes]:
    """None for a picture that is all edge."""
    import cv2

    orb = cv2.ORB.create(count, nlevels=LEVELS, edgeThreshold=edge, fastThreshold=_CONTRAST)
    return orb if min(size_of(bgr)) > 2 * edge else None, cv2.cvtColor(bgr, cv2.COLOR_BGR2GRAY)


def _described(bgr: Bytes, keypoints: Sequence[Any], descriptors: Bytes | None, colour: bool) -> Found:
    import cv2

    points = np.empty((len(keypoints), 4), np.int32)
    if descriptors is None or not keypoints:
        return Found(np.empty((0, 4 + COLOUR_WORDS * colour), np.uint64), points[:0])
    points[:, :2] = _places(keypoints).round()
    points[:, 2] = (_field(keypoints, "angle") * (256 / 360)).round() % 256
    points[:, 3] = _field(keypoints, "octave")
    words = descriptors.view(np.uint64)
    return Found(np.hstack([words, colour_bits(cv2.integral(bgr), points)]) if colour else words, points)


def _places(keypoints: Sequence[Any]) -> np.ndarray:
    import cv2

    return np.asarray(cv2.KeyPoint.convert(keypoints))


def _field(keypoints: Sequence[Any], name: str) -> np.ndarray:
    return np.fromiter(map(attrgetter(name), keypoints), np.float32, len(keypoints))
