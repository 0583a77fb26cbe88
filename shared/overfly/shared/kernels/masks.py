"""Tile memberships to a class for every pixel."""

import numpy as np

from overfly.shared.kernels import UNKNOWN
from overfly.shared.kernels.jit import kernel


@kernel
def _between(pixel: int, tile: float, count: int) -> tuple[int, int, np.float32]:
    """The tiles whose centres are either side of a pixel's, and the second one's weight."""
    place = min(max((pixel + 0.5) / tile - 0.5, 0.0), count - 1.0)
    before = int(place)
    return before, min(before + 1, count - 1), np.float32(place - before)


@kernel
def pixel_classes(
    memberships: np.ndarray, known: np.ndarray, tile: float, width: int, height: int
) -> np.ndarray:
    """The class of highest bilinear membership, or UNKNOWN in a tile that is not `known`."""
    rows, columns, classes = memberships.shape
    mask = np.empty((height, width), np.uint8)
    stretched = np.empty((2, classes, width), np.float32)  # two rows of tiles at the frame's width
    held = np.full(2, -1)
    best = np.empty(width, np.float32)
    places = [_between(x, tile, columns) for x in range(width)]
    for y in range(height):
        above, below, down = _between(y, tile, rows)
        for row in (above, below):
            if held[row % 2] != row:
                held[row % 2] = row
                for x, (left, right, across) in enumerate(places):
                    for c in range(classes):
                        start = memberships[row, left, c]
                        stretched[row % 2, c, x] = start + (memberships[row, right, c] - start) * across
        labels = mask[y]
        best[:] = -np.inf
        for c in range(classes):
            upper, lower, label = stretched[above % 2, c], stretched[below % 2, c], np.uint8(c)
            for x in range(width):
                value, so_far, was = upper[x] + (lower[x] - upper[x]) * down, best[x], labels[x]
                labels[x] = label if value > so_far else was
                best[x] = max(value, so_far)
        tiles = known[min(int((y + 0.5) / tile), rows - 1)]
        if not tiles.all():
            for x in range(width):
                if not tiles[min(int((x + 0.5) / tile), columns - 1)]:
                    labels[x] = UNKNOWN
    return mask
