"""A class raster as connected parts and the sides between them, and the joining of slivers."""

import heapq
from typing import NamedTuple, Self

import numpy as np

from overfly.shared.geo.zones import PATCH
from overfly.shared.kernels.jit import kernel
from overfly.shared.kernels.regions import join, root
from overfly.station.finished.cells import MapCells
from overfly.station.finished.raster import NO_ZONE, NOT_SEEN, ClassRaster

_FAIR = 4  # a class with under a quarter of the longest border is no candidate to take a sliver


class Parts(NamedTuple):
    """Cells of one value that share sides within one sheet. Part 0 is all the ground not seen."""

    numbers: np.ndarray  # each cell's part, in the shape of the sheets
    values: np.ndarray
    sizes: np.ndarray  # in cells
    firsts: np.ndarray  # the index of each one's first cell among all the sheets'
    ids: np.ndarray
    totals: np.ndarray  # parts × 3: its cells' confidence, sightings and uncertainty, summed
    # A row for each cell side between two parts: the column and row of its top or left end, 1 if it runs
    # across and 0 if down, and the two parts.
    sides: np.ndarray

    @classmethod
    def of(cls, cells: MapCells) -> Self:
        raster = cells.raster
        apart = np.pad(raster.sheets, [(0, 0), (0, 1), (0, 0)], constant_values=NOT_SEEN)
        stacked, count = join(apart.reshape(-1, PATCH), np.arange(256) != NOT_SEEN)
        numbers = stacked.reshape(apart.shape)[:, :PATCH]
        sizes, firsts, totals = _tally(numbers, count + 1, cells.source, cells.sources)
        values = np.append(np.uint8(NOT_SEEN), raster.sheets.ravel()[firsts[1:]])
        ids = np.append(0, cells.sources[cells.source.ravel()[firsts[1:]], 0])
        return cls(numbers, values, sizes, firsts, ids, totals, _sides(numbers, raster))

    def joined(self, least: float) -> tuple[np.ndarray, np.ndarray]:
        """The region of each part, named by one of its parts, and each part's value in that region.

        A region of under `least` cells takes a neighbour's value, the smallest region first. Of the classes
        with a fair length of its border, the one that has lost the largest share of its area so far takes it.
        """
        pairs = self.sides[(self.sides[:, 3] > 0) & (self.sides[:, 4] > 0), 3:]
        return _join(self.values.copy(), self.sizes.copy(), pairs.ravel(), float(least))


def _sides(numbers: np.ndarray, raster: ClassRaster) -> np.ndarray:
    found = []
    for across, lines in enumerate((numbers, numbers.swapaxes(1, 2))):
        step = np.array([1 - across, across]) * PATCH
        before, after = (raster.sheet_at(*(raster.corners + way * step).T) for way in (-1, 1))
        edges = np.where(before[:, None] < 0, 0, lines[before, :, -1]), lines[:, :, -1] * (after < 0)[:, None]
        padded = np.concatenate([edges[0][..., None], lines, (lines[:, :, -1] - edges[1])[..., None]], axis=2)
        sheet, line, place = np.nonzero(padded[..., 1:] != padded[..., :-1])
        x, y = (line, place) if across else (place, line)
        ends = raster.corners[sheet, 0] + x, raster.corners[sheet, 1] + y, np.full(len(x), across)
        found.append(np.column_stack([*ends, padded[sheet, line, place], padded[sheet, line, place + 1]]))
    return np.concatenate(found)


@kernel
def _tally(
    numbers: np.ndarray, count: int, source: np.ndarray, sources: np.ndarray
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    sizes, firsts = np.zeros(count, np.int64), np.zeros(count, np.int64)
    totals = np.zeros((count, 3), np.int64)
    for sheet in range(len(numbers)):
        for y in range(PATCH):
            for x in range(PATCH):
                part = numbers[sheet, y, x]
                if not sizes[part]:
                    firsts[part] = (sheet * PATCH + y) * PATCH + x
                sizes[part] += 1
                for i in range(3):
                    totals[part, i] += sources[source[sheet, y, x], i + 1]
    return sizes, firsts, totals


@kernel
def _join(
    values: np.ndarray, sizes: np.ndarray, ends: np.ndarray, least: float
) -> tuple[np.ndarray, np.ndarray]:
    """Side k lies between the parts ends[2k] and ends[2k + 1]."""
    count = len(values)
    # Each region's ends are a ring, so that two regions' are joined by one swap. Part p starts at item p.
    parent, following = np.empty(count, np.int64), np.empty(count + len(ends), np.int64)
    found, lost, borders = np.zeros(256), np.zeros(256), np.zeros(256, np.int64)
    for part in range(count):
        parent[part] = following[part] = part
        found[values[part]] += sizes[part]
    for end in range(len(ends)):
        following[count + end], following[ends[end]] = following[ends[end]], count + end
    for end in range(0, len(ends), 2):
        if values[ends[end]] == values[ends[end + 1]]:
            _unite(parent, sizes, following, ends[end], ends[end + 1])
    slivers = [(sizes[p], p) for p in range(1, count) if parent[p] == p and sizes[p] < least]
    heapq.heapify(slivers)
    while slivers:
        size, sliver = heapq.heappop(slivers)
        if parent[sliver] != sliver or sizes[sliver] != size:
            continue
        neighbours = []
        last, item = sliver, following[sliver]
        while item != sliver:
            other = root(parent, ends[(item - count) ^ 1]) if item >= count else sliver
            if other == sliver:
                following[last] = following[item]  # inside the region now, and not worth another visit
            else:
                neighbours.append(other)
                borders[values[other]] += 1
                last = item
            item = following[item]
        longest, taker, best = 0, NO_ZONE, (-np.inf, 0, 0)
        for other in neighbours:
            longest = max(longest, borders[values[other]])
        for other in neighbours:
            value = int(values[other])
            claim = (lost[value] / max(found[value], 1.0), borders[value], value)
            if borders[value] * _FAIR >= longest and claim > best:
                taker, best = value, claim
        lost[values[sliver]] += size
        lost[taker] -= size
        values[sliver] = taker
        for other in neighbours:
            borders[values[other]] = 0
            if values[other] == taker:
                sliver = _unite(parent, sizes, following, sliver, other)
        if size < sizes[sliver] < least:
            heapq.heappush(slivers, (sizes[sliver], sliver))
    for part in range(count):
        parent[part] = root(parent, part)
        values[part] = values[parent[part]]
    return parent, values


@kernel
def _unite(parent: np.ndarray, sizes: np.ndarray, following: np.ndarray, one: int, other: int) -> int:
    one, other = root(parent, one), root(parent, other)
    if one != other:
        one, other = min(one, other), max(one, other)
        parent[other] = one
        sizes[one] += sizes[other]
        following[one], following[other] = following[other], following[one]
    return one
