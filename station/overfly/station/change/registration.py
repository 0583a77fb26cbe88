"""Finds the shift, turn and scale between two maps of a site, from their shared borders."""

import itertools
from typing import NamedTuple

import cv2
import numpy as np

from overfly.station.finished.raster import NOT_SEEN, UNRECOGNISED

_SAMPLES, _ROUGH_SAMPLES = 60_000, 3000
_STEPS = 20  # of the first search, each way
_MOST_TURN = 0.03  # radians, or share of the scale
_LEAST_GAIN = 0.02  # in the share of border cells that agree; less is chance
_SHIFT_COST, _TURN_COST = (
    0.01,
    0.03,
)  # of that share, at their limits; so along a straight road nothing slides


class Registration(NamedTuple):
    """What lies at p on the first map lies at middle + factor × (p − middle) + shift on the second.

    Places are complex: column + i × row.
    """

    middle: complex = 0j
    shift: complex = 0j
    factor: complex = 1 + 0j

    def undone(self, cells: np.ndarray) -> np.ndarray:
        """The second map's cells, moved onto the first's."""
        a, b = self.factor, self.middle * (1 - self.factor) + self.shift
        matrix = np.array([[a.real, -a.imag, b.real], [a.imag, a.real, b.imag]])
        flags = cv2.INTER_NEAREST | cv2.WARP_INVERSE_MAP
        return cv2.warpAffine(cells, matrix, cells.shape[::-1], flags=flags, borderValue=(NOT_SEEN,))


def register(first: np.ndarray, second: np.ndarray, most: float) -> Registration:
    """For two class rasters on one grid: the shift of up to `most` cells each way, and the slight turn and
    scale, at which most cells near the first's borders agree. Changed ground agrees at none, and has no say.
    """
    rough_step = max(most / _STEPS, 1.0)
    band = np.ones((2 * round(max(3 * rough_step, 4)) + 1,) * 2, np.uint8)
    known = first < UNRECOGNISED
    highest, lowest = cv2.dilate(first * known, band), cv2.erode(first, band)
    rows, columns = np.nonzero(known & (highest != lowest))
    if not (len(rows) and most):
        return Registration()
    chosen = np.random.default_rng(0).choice(len(rows), min(_SAMPLES, len(rows)), replace=False)
    places, values = columns[chosen] + 1j * rows[chosen], first[rows[chosen], columns[chosen]]
    middle, padded = complex(places.mean()), np.pad(second, 1, constant_values=NOT_SEEN)
    arms = places - middle
    radius = float(arms.std()) + 1

    def seen_at(shift: complex, turn: complex, count: int | None) -> np.ndarray:
        there = places[:count] + (shift + 1.5 + 1.5j) + turn * arms[:count]
        y, x = there.imag.clip(0, len(padded) - 1), there.real.clip(0, padded.shape[1] - 1)
        return padded[y.astype(np.intp), x.astype(np.intp)]

    # Ground that the second map lacks counts as chance would, so that neither more overlap nor less pays.
    chance = float(((np.bincount(values) / len(values)) ** 2).sum())

    def score(shift: complex, turn: complex = 0j, count: int | None = None) -> float:
        found = seen_at(shift, turn, count)
        agreed = np.count_nonzero(found == values[:count]) + chance * np.count_nonzero(found >= UNRECOGNISED)
        overlap = max(np.count_nonzero(found < UNRECOGNISED) / len(found), 0.1)
        cost = _SHIFT_COST * abs(shift) / most + _TURN_COST * abs(turn) / _MOST_TURN
        return (agreed / len(found) - chance) / overlap - cost

    offsets = np.linspace(-most, most, 2 * round(most / rough_step) + 1)
    shift = max(
        map(complex, *zip(*itertools.product(offsets, offsets), strict=True)),
        key=lambda s: score(s, 0j, _ROUGH_SAMPLES),
    )
    turn, step, best = 0j, rough_step, score(shift)
    while step > 0.1:
        moves = [(shift + way * step, turn) for way in (1, -1, 1j, -1j)]
        moves += [(shift, turn + way * step / radius) for way in (1, -1, 1j, -1j)]
        allowed = [(s, t) for s, t in moves if max(abs(s.real), abs(s.imag)) <= most and abs(t) <= _MOST_TURN]
        scores = [score(*move) for move in allowed]
        if max(scores, default=best) > best:
            best, (shift, turn) = max(scores), allowed[int(np.argmax(scores))]
        else:
            step /= 2
    return Registration(middle, shift, 1 + turn) if best > score(0j) + _LEAST_GAIN else Registration()
