"""Finds the tie points of two pictures: spots that look alike, and that moved alike."""

import math

import cv2
import numpy as np

from overfly.onboard.pipeline.alignment.features import Features
from overfly.shared.kernels.bits import two_nearest
from overfly.shared.kernels.jit import kernel

FEWEST, MOST = 10, 20  # tie points of a pair
_RATIO = 0.87  # a spot that looks nearly as like a second one, as in rows of crops, says nothing
_SPIN = math.radians(25)  # how well a spot's angle is known
_LEVEL = math.cos(_SPIN)
# In widths of the picture. Hills and trees move otherwise than flat ground, so these are generous.
_LOOSE, _TIGHT, _STILL = 0.05, 0.015, 0.0008
_NARROW = 0.012  # matches along a line narrower than this cannot hold two pictures together
_TRIED = 48  # of the best matches, every two suggest a movement
_UNIQUE = 0.4  # with a smaller share of unique spots the ground repeats, and may have matched rows away
_FITTED = 40  # matches that are enough to fit perspective to
_RIVAL = 0.6  # another movement with this share of the support makes the pair ambiguous


def tie_points(
    first: Features, second: Features, width: float, travelled: bool
) -> tuple[np.ndarray, np.ndarray] | None:
    """The pixels at which each picture shows the same few spots, or None if no overlap is proven.

    When the camera has `travelled`, a spot that stayed put is dirt, a propeller or a frozen picture.
    """
    if min(len(first.angles), len(second.angles)) < FEWEST:
        return None
    nearest, distance, next_distance = two_nearest(first.descriptors, second.descriptors)
    ratios = distance / np.maximum(next_distance, 0.5)
    ours = np.flatnonzero((ratios < _RATIO) & (next_distance > 0))
    ours = ours[ratios[ours].argsort(kind="stable")]
    ours = ours[np.sort(np.unique(nearest[ours], return_index=True)[1])]  # each spot's best suitor only
    here, there = first.pixels[ours], second.pixels[nearest[ours]]
    a, b = (points.view(np.complex64)[:, 0].astype(complex) / width for points in (here, there))
    turns = np.exp(1j * (second.angles[nearest[ours]] - first.angles[ours]).astype(float))
    usable = abs(a - b) > _STILL if travelled else np.full(len(a), True)
    agreed = consensus(a, b, turns, usable)
    if agreed.sum() < FEWEST - 2:
        return None
    loose = agreed
    spun = (turns * turns[agreed].sum().conjugate()).real > math.cos(2 * _SPIN) * abs(turns[agreed].sum())
    # Perspective bends what a shift and a turn cannot follow: fit it, and let the agreement spread.
    for tolerance in _LOOSE / 2, _TIGHT, _TIGHT:
        some = np.flatnonzero(agreed)
        some = some[:: len(some) // _FITTED + 1]
        fit = cv2.findHomography(here[some], there[some])[0] if len(some) >= 5 else None
        if fit is None:
            return None
        misses = np.hypot(*(cv2.perspectiveTransform(here[None], fit)[0] - there).T)
        agreed, before = usable & spun & (misses < tolerance * width), agreed
        if tolerance == _TIGHT and (agreed == before).all():  # the same fit would follow
            break
    count = int(agreed.sum())
    if count < FEWEST or _breadth(a[agreed]) < _NARROW:
        return None
    others = usable & ~agreed & ~loose & (misses > _LOOSE * width)
    if others.sum() > _RIVAL * count and consensus(a, b, turns, others).sum() > _RIVAL * count:
        return None
    kept = np.flatnonzero(agreed)
    if (first.unique[ours[kept]] & second.unique[nearest[ours[kept]]]).sum() < _UNIQUE * count:
        return None
    kept = kept[_spread(a[kept], MOST)]
    return here[kept], there[kept]


def _breadth(places: np.ndarray) -> float:
    """The standard deviation of these complex places across their longest axis."""
    centred = places - places.mean()
    return math.sqrt(max(np.vdot(centred, centred).real - abs(centred @ centred), 0) / (2 * len(places)))


@kernel
def consensus(here: np.ndarray, there: np.ndarray, turns: np.ndarray, usable: np.ndarray) -> np.ndarray:
    """The largest set of usable matches that one shift, turn and change of scale explains, of those that two
    of the first few suggest. Places and each match's own turn are complex numbers."""
    matches, count = np.empty(len(usable), np.int64), 0
    for match in range(len(usable)):
        matches[count] = match
        count += usable[match]
    matches = matches[:count]
    parts = np.empty((6, count), np.float32)  # side by side, so that many are tried at once
    for k in range(count):
        for row, value in enumerate((here[matches[k]], there[matches[k]], turns[matches[k]])):
            parts[2 * row, k], parts[2 * row + 1, k] = value.real, value.imag
    best, agreed, most = np.zeros(len(here), np.bool_), np.empty(count, np.bool_), 0
    for second in range(1, min(count, _TRIED)):
        for first in range(second):
            i, j = matches[first], matches[second]
            if (best[i] and best[j] and first % 4) or _size(here[j] - here[i]) < _LOOSE:
                continue
            factor = (there[j] - there[i]) / (here[j] - here[i])
            if not 0.5 < _size(factor) < 2:
                continue
            back = factor.conjugate() / _size(factor)
            if (turns[i] * back).real < _LEVEL or (turns[j] * back).real < _LEVEL:
                continue
            shift, support = there[i] - factor * here[i], 0
            a, b = np.float32(factor.real), np.float32(factor.imag)
            x, y, level = np.float32(shift.real), np.float32(shift.imag), np.float32(_LEVEL * _size(factor))
            for k in range(count):
                across = parts[2, k] - x - a * parts[0, k] + b * parts[1, k]
                down = parts[3, k] - y - b * parts[0, k] - a * parts[1, k]
                near = across * across + down * down < np.float32(_LOOSE * _LOOSE)
                agreed[k] = agrees = near & (a * parts[4, k] + b * parts[5, k] >= level)
                support += agrees
            if support > most:
                most = support
                for k in range(count):
                    best[matches[k]] = agreed[k]
    return best


@kernel
def _size(value: complex) -> float:
    """`abs`, without its slow care for overflow."""
    return math.sqrt(value.real * value.real + value.imag * value.imag)


@kernel
def _spread(places: np.ndarray, most: int) -> np.ndarray:
    """The indices of up to `most` places: the first, and then always the one furthest from those taken."""
    taken, gaps = np.zeros(min(most, len(places)), np.int64), np.empty(len(places))
    for k in range(1, len(taken)):
        widest = 0.0
        for i in range(len(places)):
            apart = places[i] - places[taken[k - 1]]
            gaps[i] = min(gaps[i] if k > 1 else np.inf, apart.real**2 + apart.imag**2)
            if gaps[i] > widest:
                taken[k], widest = i, gaps[i]
    return taken
