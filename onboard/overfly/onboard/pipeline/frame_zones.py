"""Joins a frame's tiles of interest into zones."""

from collections.abc import Sequence
from functools import lru_cache

import numpy as np

from overfly.shared.geo.zones import FrameZone
from overfly.shared.kernels.regions import join, measure, trace
from overfly.shared.model.grid import TileGrid

_ALONE = np.array([[[-1, -1, -1], [-1, 0, -1], [-1, -1, -1]]])
_ORIGIN = np.zeros((1, 2), np.int64)


def frame_zones(grid: TileGrid, classes: Sequence[str], interest: Sequence[str]) -> list[FrameZone]:
    """In reading order of their first tiles."""
    rows, columns = grid.labels.shape
    xs, ys = _edges(columns, grid.tile, grid.size[0]), _edges(rows, grid.tile, grid.size[1])
    regions, count = join(grid.labels, _wanted(tuple(classes), tuple(interest)))
    corners, rings = trace(regions[None], _ALONE, _ORIGIN, False)
    labels, areas, memberships = measure(regions, count, grid.labels, grid.memberships, xs, ys, corners)
    points = list(zip(*corners.T.tolist(), strict=True))
    measures = zip(labels.tolist(), areas.tolist(), memberships.tolist(), strict=True)
    zones: list[FrameZone] = []
    start = 0
    for region, end, outer in rings.tolist():  # a region's outer ring is met before its holes
        if outer:
            label, area, membership = next(measures)
            zones.append(FrameZone(classes[label], area, membership, points[start:end], []))
        else:
            zones[region - 1].holes.append(points[start:end])
        start = end
    return zones


@lru_cache(maxsize=16)
def _edges(tiles: int, tile: float, length: int) -> np.ndarray:
    edges = np.minimum(np.ceil(np.arange(tiles + 1) * tile), length).astype(np.int64)
    edges[-1] = length
    return edges


@lru_cache(maxsize=4)
def _wanted(classes: tuple[str, ...], interest: tuple[str, ...]) -> np.ndarray:
    wanted = np.zeros(256, np.bool_)
    wanted[[classes.index(name) for name in interest]] = True
    return wanted
