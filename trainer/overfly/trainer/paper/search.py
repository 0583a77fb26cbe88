"""The search for the base class, the tolerance and the containers, at one tile size."""

from dataclasses import dataclass

import numpy as np

from overfly.shared.kernels.bits import tolerance_bits
from overfly.shared.kernels.jit import kernel
from overfly.shared.kernels.simd import popcount
from overfly.shared.model.containers import Containers
from overfly.shared.model.rings import Rings
from overfly.trainer import criterion
from overfly.trainer.fit import Curve

MAX_DELTA = 127  # half the range of brightness


@dataclass(frozen=True, slots=True)
class Tolerance:
    """The best δ about one base class."""

    description: Rings
    by_delta: Curve
    working: int  # classes that have a working area at that δ
    criterion: float  # the class mean of E there; a class without a working area counts 0
    plateau: int  # how many values of δ do as well

    @property
    def merit(self) -> tuple[int, float]:
        """A score for a setting, in which keeping a class in the working area outweighs any gain in E."""
        return self.working, round(self.criterion, 9)


def best_tolerance(classes: list[np.ndarray]) -> Tolerance:
    """Try each class (tiles × features) as the base. A tie goes to the one least sensitive to δ."""
    tried = (_about(np.rint(tiles.mean(axis=0)).astype(np.int32), classes) for tiles in classes)
    return max(tried, key=lambda tolerance: (tolerance.merit, tolerance.plateau))


def _about(base: np.ndarray, classes: list[np.ndarray]) -> Tolerance:
    peaks = peaks_by_delta(base, classes)[1:]
    means, working = peaks.mean(axis=1), np.count_nonzero(peaks, axis=1)
    deltas, most = np.arange(1, MAX_DELTA + 1), working == working.max()
    delta = int(criterion.best_of(deltas, means, most).chosen)
    best = float(means[delta - 1])
    by_delta = Curve(deltas, means, working == len(classes), delta)
    plateau = int((most & np.isclose(means, best, rtol=0)).sum())
    return Tolerance(Rings(base, delta), by_delta, int(working.max()), best, plateau)


def peaks_by_delta(base: np.ndarray, classes: list[np.ndarray]) -> np.ndarray:
    """δ × classes: the best E over each class's radii, for δ from 0 to MAX_DELTA."""
    deviations = np.abs(np.concatenate(classes) - base).astype(np.uint8)
    starts = np.cumsum([0, *map(len, classes)])
    labels = np.repeat(np.arange(len(classes)), np.diff(starts))
    own, neighbour, gaps = _sweep(deviations, deviations.argsort(axis=None, kind="stable"), starts, labels)
    return criterion.peaks(own.cumsum(axis=2), neighbour.cumsum(axis=2), gaps)


@kernel
def _sweep(
    deviations: np.ndarray, order: np.ndarray, starts: np.ndarray, labels: np.ndarray
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """For every δ and class: histograms of its own and its neighbour's tiles' distances, and their gap.

    As δ grows a bit only ever turns on, so taking the bits in `order` of deviation codes all δ at once.
    Class c has the tiles from starts[c] up to starts[c + 1], and `labels` gives each tile's class.
    """
    count, bits = deviations.shape
    classes, words = len(starts) - 1, (bits + 63) // 64
    codes, centres = np.zeros((count, words), np.uint64), np.zeros((classes, words), np.uint64)
    ones = np.zeros((classes, bits), np.int32)
    own = np.zeros((MAX_DELTA + 1, classes, bits + 1), np.int32)
    neighbour = np.zeros((MAX_DELTA + 1, classes, bits + 1), np.int32)
    gaps = np.zeros((MAX_DELTA + 1, classes), np.int32)
    taken = 0
    for delta in range(MAX_DELTA + 1):
        while taken < len(order):
            i, j = order[taken] // bits, order[taken] % bits
            if deviations[i, j] > delta:
                break
            c, bit = labels[i], np.uint64(1) << np.uint64(j & 63)
            codes[i, j >> 6] |= bit
            ones[c, j] += 1
            if 2 * ones[c, j] > starts[c + 1] - starts[c]:
                centres[c, j >> 6] |= bit
            taken += 1
        for c in range(classes):
            nearest, gap = 0, bits + 1
            for other in range(classes):
                if other != c and _distance(centres, other, centres, c) < gap:
                    nearest, gap = other, _distance(centres, other, centres, c)
            gaps[delta, c] = gap
            for i in range(starts[c], starts[c + 1]):
                own[delta, c, _distance(codes, i, centres, c)] += 1
            for i in range(starts[nearest], starts[nearest + 1]):
                neighbour[delta, c, _distance(codes, i, centres, c)] += 1
    return own, neighbour, gaps


@kernel
def _distance(codes: np.ndarray, i: int, centres: np.ndarray, c: int) -> int:
    distance = 0
    for w in range(codes.shape[1]):
        distance += popcount(codes[i, w] ^ centres[c, w])
    return distance


def containers_for(
    description: Rings, classes: list[np.ndarray]
) -> tuple[Containers, list[Curve], list[int]]:
    """The containers, measured by the kernels that fly; each class's E by radius; and its neighbour."""
    bits, owners = description.bits, np.arange(len(classes), dtype=np.uint8)
    inside = [np.abs(tiles - description.base) <= description.delta for tiles in classes]
    majority = np.array([2 * tiles.sum(axis=0) > len(tiles) for tiles in inside], np.uint8)
    centres = tolerance_bits(majority, np.ones(bits, np.int32), np.ones(bits, np.int32))
    unsized = Containers(centres, owners, np.zeros(len(classes), np.int32))
    gaps = unsized.distances(centres) + (bits + 1) * np.eye(len(classes), dtype=int)
    neighbours = gaps.argmin(axis=1).tolist()
    distances = [unsized.distances(description.code_features(tiles)) for tiles in classes]
    curves = [
        criterion.radius_curve(
            criterion.cumulative(distances[c][:, c], bits),
            criterion.cumulative(distances[other][:, c], bits),
            gaps[c, other],
        )
        for c, other in enumerate(neighbours)
    ]
    radii = np.array([curve.chosen for curve in curves], np.int32)
    return Containers(centres, owners, radii), curves, neighbours
