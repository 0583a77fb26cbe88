"""Finds a reference view among a picture's keypoints: the same words, laid out the same way.

Points are complex numbers, so that one product turns and scales them. Every sum runs in one order, and
the tables are rounded, so the result is the same on any CPU.
"""

import numpy as np

from overfly.shared.kernels.jit import kernel

STEP = 4  # pixels to a unit of a mark's position
LEVELS = 8  # of ORB's pyramid
_TURNS = np.round(4096 * np.exp(2j * np.pi * np.arange(256) / 256)) / 4096
_ZOOMS = np.round(4096 * 1.2 ** np.arange(-LEVELS, LEVELS + 1)) / 4096
_MOST_LEVELS = 4  # between a mark and its keypoint: twice or half the size
_SECTORS = 16  # of the turn between them
_MOST_MARKS = 8  # of one word in a view; only a pattern that repeats has more
_REACH = 200  # pixels across, and ...
_MOST_WITNESSES = 512  # ... pairs, within which a pair looks for support
_SEEDS = 12
_TOLERANCES = (30.0, 20.0, 12.0, 10.0)  # pixels of the reference, as the fit improves
_SPOT = 16  # pixels; ORB finds one corner at several levels, and that is one piece of evidence


@kernel
def _square(z: complex) -> float:
    return z.real * z.real + z.imag * z.imag


@kernel
def _pairs(
    points: np.ndarray, found: np.ndarray, neurons: int, words: np.ndarray, marks: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Each keypoint with each mark of its word, by sector, then left to right; and each sector's start.

    The six rows are the real and imaginary parts of the mark, the keypoint and the similarity between them.
    """
    by_word, counts = np.empty((neurons, _MOST_MARKS), np.int32), np.zeros(neurons, np.int32)
    for m in range(len(words)):
        if counts[words[m]] < _MOST_MARKS:
            by_word[words[m], counts[words[m]]] = m
            counts[words[m]] += 1
    starts, filled = np.zeros(_SECTORS + 1, np.int64), np.zeros(_SECTORS, np.int64)
    pairs = np.empty((6, 0), np.float32)
    for filling in (False, True):
        for k in range(len(points)):
            for n in range(counts[found[k]]):
                m = by_word[found[k], n]
                turn, levels = (points[k, 2] - marks[m, 2]) & 255, points[k, 3] - marks[m, 3]
                if abs(levels) > _MOST_LEVELS:
                    continue
                sector = turn * _SECTORS >> 8
                if filling:
                    i, similarity = starts[sector] + filled[sector], _TURNS[turn] * _ZOOMS[LEVELS + levels]
                    pairs[0, i], pairs[1, i] = STEP * marks[m, 0], STEP * marks[m, 1]
                    pairs[2, i], pairs[3, i] = points[k, 0], points[k, 1]
                    pairs[4, i], pairs[5, i] = similarity.real, similarity.imag
                filled[sector] += 1
        if not filling:
            for sector in range(_SECTORS):
                starts[sector + 1], filled[sector] = starts[sector] + filled[sector], 0
            pairs = np.empty((6, starts[-1]), np.float32)
    return pairs, starts


@kernel
def _witness(pairs: np.ndarray, i: int, first: int, stop: int, slack: float, support: np.ndarray) -> int:
    """Count, and credit, the pairs in a range that lie where pair i's rough similarity expects them."""
    mx, my, px, py, sx, sy = pairs[0, i], pairs[1, i], pairs[2, i], pairs[3, i], pairs[4, i], pairs[5, i]
    alike, loose, count = np.float32(0.16) * (sx * sx + sy * sy), np.float32(slack), 0
    for j in range(np.uint64(first), np.uint64(stop)):
        dx, dy = pairs[0, j] - mx, pairs[1, j] - my
        ex, ey = sx * dx - sy * dy, sx * dy + sy * dx
        x, y, u, v = pairs[2, j] - px - ex, pairs[3, j] - py - ey, pairs[4, j] - sx, pairs[5, j] - sy
        agrees = (x * x + y * y < np.float32(0.06) * (ex * ex + ey * ey) + loose) & (u * u + v * v < alike)
        support[j] += agrees
        count += agrees
    return count


@kernel
def _support(pairs: np.ndarray, starts: np.ndarray) -> np.ndarray:
    """How many pairs nearby, in its own sector and the two beside it, agree with each."""
    support = np.zeros(pairs.shape[1], np.int32)
    for sector in range(_SECTORS):
        for other in (sector, (sector + 1) % _SECTORS):
            left = right = starts[other]
            for i in range(starts[sector], starts[sector + 1]):
                while right < starts[other + 1] and pairs[2, right] <= pairs[2, i] + _REACH:
                    right += 1
                while left < right and (
                    left <= i if other == sector else pairs[2, left] < pairs[2, i] - _REACH
                ):
                    left += 1
                count = _witness(pairs, i, left, min(right, left + _MOST_WITNESSES), 0.0, support)
                support[i] += count
    return support


@kernel
def _refine(near: np.ndarray, inside: np.ndarray) -> tuple[int, complex]:
    """Fit a similarity to the pairs `inside`, ever more strictly: the spots left, and their middle."""
    middle = 0j
    for tolerance in _TOLERANCES:
        count, origin, middle, product, spread = 0, 0j, 0j, 0j, 0.0
        for i in range(len(near)):
            if inside[i]:
                count, origin, middle = count + 1, origin + near[i, 0], middle + near[i, 1]
        origin, middle = origin * (1 / max(count, 1)), middle * (1 / max(count, 1))
        for i in range(len(near)):
            if inside[i]:
                product += (near[i, 1] - middle) * (near[i, 0] - origin).conjugate()
                spread += _square(near[i, 0] - origin)
        similarity = product * (1 / max(spread, 1.0))
        size = _square(similarity)
        for i in range(len(near)):
            error = _square(near[i, 1] - middle - similarity * (near[i, 0] - origin))
            inside[i] = (
                error < tolerance * tolerance * size and _square(near[i, 2] - similarity) < 0.16 * size
            )
    spots, taken = 0, np.empty(len(near), np.complex128)
    for i in range(len(near)):
        if inside[i]:
            for j in range(spots):
                if _square(near[i, 0] - taken[j]) < _SPOT * _SPOT:
                    break
            else:
                taken[spots] = near[i, 0]
                spots += 1
    return spots, middle


@kernel
def match_layout(
    points: np.ndarray, found: np.ndarray, neurons: int, words: np.ndarray, marks: np.ndarray
) -> tuple[int, complex]:
    """The most spots of a view that one similarity lays on keypoints of their words, and where they lie.

    Points, from left to right, have the words `found`; marks have `words`. Both are rows of x, y, angle
    in 256ths of a turn, and level.
    """
    pairs, starts = _pairs(points, found, neurons, words, marks)
    support = _support(pairs, starts)
    best, place = 0, 0j
    near, inside = np.empty((len(support), 3), np.complex128), np.empty(len(support), np.bool_)
    for _ in range(min(_SEEDS, len(support))):
        seed = int(support.argmax())
        if not support[seed]:
            break
        support[seed], sector, count = 0, 0, 0
        while starts[sector + 1] <= seed:
            sector += 1
        agreement = np.zeros(len(support), np.int32)  # 1 for roughly, 2 for well
        for turn in range(sector - 1, sector + 2):
            first, stop = starts[turn % _SECTORS], starts[turn % _SECTORS + 1]
            for slack in (1.0, 60.0**2):
                _witness(pairs, seed, first, stop, slack, agreement)
            for j in range(first, stop):
                if agreement[j]:
                    for part in range(3):
                        near[count, part] = complex(pairs[2 * part, j], pairs[2 * part + 1, j])
                    inside[count], count = agreement[j] == 2, count + 1
        spots, middle = _refine(near[:count], inside)
        if spots > best:
            best, place = spots, middle
    return best, place
