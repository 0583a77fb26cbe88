"""Solves a large linear least-squares problem whose equations each tie together a few nearby unknowns.

The equations are halved by place, again and again. An unknown that only one half mentions is eliminated
there, so dense matrices are needed only for those along the cuts (nested dissection).
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from overfly.shared.kernels.jit import kernel

LEAF, LEAF_SITES = 4000, 200  # equations and sites, on average, that are put into one dense matrix
_DAMPING = 1e-9  # keeps an unknown that nothing determines where it is


class Equations(NamedTuple):
    """Each values[i, j] · x[columns[i]] + residuals[i, j] should be 0. A column of −1 is unused.

    A row i holds one equation, or two in the same unknowns.
    """

    columns: np.ndarray  # int32
    values: np.ndarray  # float32
    residuals: np.ndarray
    sites: np.ndarray  # an index into the places; the equations of one site stay together


class _Front(NamedTuple):
    """x[done] = −(last column of `solved`) − (its other columns) · x[kept]"""

    done: np.ndarray
    kept: np.ndarray
    solved: np.ndarray
    inverse: np.ndarray  # of the normal matrix of `done`
    halves: list["_Front"]


class Solution:
    """`x` holds the `count` unknowns that fit the equations best. `places` has an x and y for each site.

    Raises LinAlgError if there are none.
    """

    def __init__(self, parts: Sequence[Equations], places: np.ndarray, count: int) -> None:
        self._parts, self._count = parts, count
        sizes = sum(np.bincount(part.sites, minlength=len(places)) * part.values.shape[1] for part in parts)
        leaves = _leaves(np.arange(len(places)), places, np.asarray(sizes))
        leaf_of = np.empty(len(places), np.int64)
        for number, sites in enumerate(leaves):
            leaf_of[sites] = number
        self._first, self._last = np.full(count, len(leaves)), np.full(count, -1)
        self._rows = []
        for part in parts:
            leaf = leaf_of[part.sites]
            _spans(part.columns, leaf, self._first, self._last)
            order = leaf.argsort(kind="stable")
            self._rows.append(np.split(order, np.bincount(leaf, minlength=len(leaves)).cumsum()[:-1]))
        self._root, _ = self._eliminate(0, len(leaves))
        self.x = np.zeros(count)
        fronts = [self._root]
        for front in fronts:
            self.x[front.done] = -front.solved @ np.append(self.x[front.kept], 1.0)
            fronts += front.halves
        if not np.isfinite(self.x).all():
            raise np.linalg.LinAlgError("The equations have no solution.")

    def covariances(self, count: int, size: int) -> np.ndarray:
        """Of the first `count` runs of `size` unknowns. Each run must be eliminated together."""
        found = np.zeros((count, size, size))
        fronts = [(self._root, np.zeros((0, 0)))]
        while fronts:
            front, outer = fronts.pop()
            across = -front.solved[:, :-1] @ outer
            inner = front.inverse - across @ front.solved[:, :-1].T
            runs = np.flatnonzero(front.done < count * size).reshape(-1, size)
            found[front.done[runs[:, 0]] // size] = inner[runs[:, :, None], runs[:, None, :]]
            if not front.halves:
                continue
            whole, unknowns = (
                np.block([[inner, across], [across.T, outer]]),
                np.append(front.done, front.kept),
            )
            order = unknowns.argsort()
            for half in front.halves:
                at = order[unknowns.searchsorted(half.kept, sorter=order)]
                fronts.append((half, whole[np.ix_(at, at)]))
        return found

    def _eliminate(self, start: int, end: int) -> tuple[_Front, np.ndarray]:
        """The front of these leaves, and the normal equations that are left for its kept unknowns."""
        middle = (start + end) // 2
        halves = [self._eliminate(start, middle), self._eliminate(middle, end)] if end - start > 1 else []
        used = np.zeros(self._count + 1, np.bool_)
        for half, _ in halves:
            used[half.kept] = True
        own = (
            []
            if halves
            else [(part, rows[start]) for part, rows in zip(self._parts, self._rows, strict=True)]
        )
        for part, rows in own:
            used[part.columns[rows]] = True
        unknowns = np.flatnonzero(used[:-1])
        inside = (self._first[unknowns] >= start) & (self._last[unknowns] < end)
        done, kept = unknowns[inside], unknowns[~inside]
        local, n = np.empty(self._count, np.int64), len(done)
        local[done], local[kept] = np.arange(n), np.arange(n, len(unknowns))
        normal = np.zeros((len(unknowns), len(unknowns) + 1))  # the last column is the gradient
        for half, left in halves:
            _add_front(normal, local[half.kept], left)
        for part, rows in own:
            _add_equations(normal, local, part.columns, part.values, part.residuals, rows)
        diagonal = np.arange(n)
        normal[diagonal, diagonal] += _DAMPING
        inverse = np.linalg.inv(normal[:n, :n])
        solved = inverse @ normal[:n, n:]
        front = _Front(done, kept, solved, inverse, [half for half, _ in halves])
        return front, normal[n:, n:] - normal[n:, :n] @ solved


def _leaves(sites: np.ndarray, places: np.ndarray, sizes: np.ndarray) -> list[np.ndarray]:
    """2ⁿ groups of sites, in the order of a tree that cuts each group across its longer side."""
    groups = [sites]
    wanted = max(sizes.sum() / LEAF, len(sites) / LEAF_SITES)
    while len(groups) < wanted and min(map(len, groups)) > 1:
        halves = []
        for group in groups:
            ordered = group[places[group, np.ptp(places[group], axis=0).argmax()].argsort(kind="stable")]
            running = sizes[ordered].cumsum()
            halves += np.split(ordered, [np.clip(running.searchsorted(running[-1] / 2), 1, len(group) - 1)])
        groups = halves
    return groups


@kernel
def _spans(columns: np.ndarray, leaves: np.ndarray, first: np.ndarray, last: np.ndarray) -> None:
    """Widen each unknown's first and last leaf to take in the rows that mention it."""
    for row in range(len(columns)):
        for column in columns[row]:
            if column >= 0:
                first[column], last[column] = min(first[column], leaves[row]), max(last[column], leaves[row])


@kernel
def _add_equations(
    normal: np.ndarray,
    local: np.ndarray,
    columns: np.ndarray,
    values: np.ndarray,
    residuals: np.ndarray,
    rows: np.ndarray,
) -> None:
    places, last = np.empty(columns.shape[1], np.uint64), values.shape[1] - 1
    ones, twos = np.empty(columns.shape[1]), np.empty(columns.shape[1])  # `twos` is 0 without a second
    for row in rows:
        count = 0
        for k in range(columns.shape[1]):
            if columns[row, k] >= 0:
                places[count] = local[columns[row, k]]
                ones[count], twos[count] = values[row, 0, k], last * values[row, last, k]
                count += 1
        for i in range(count):
            line, one, two = normal[places[i]], ones[i], twos[i]
            line[-1] += one * residuals[row, 0] + two * residuals[row, last]
            for j in range(count):
                line[places[j]] += one * ones[j] + two * twos[j]


@kernel
def _add_front(normal: np.ndarray, places: np.ndarray, left: np.ndarray) -> None:
    for i in range(len(places)):
        line = normal[places[i]]
        line[-1] += left[i, -1]
        for j in range(len(places)):
            line[np.uint64(places[j])] += left[i, j]
