"""Refines a frame's tiles into fine tiles, by a small convolutional network (docs/internals/method.md).

A tile's *closeness* to a class is 255 for its likeliest, and STEPS less for each unit of membership less.
"""

from typing import Any

import numpy as np

from overfly.shared.kernels import UNKNOWN
from overfly.shared.kernels.jit import kernel
from overfly.shared.kernels.learned.dots import INPUT_STEP, OUTPUT_STEP, dense
from overfly.shared.kernels.simd import cast, interleave, largest, load, store, store_rows, view

FINE = 8  # a fine tile's side, in pixels
PIXEL_BYTES = 48  # its Y, U and V at half size, each 4 × 4 in reading order
CHANNELS, SHARED = 32, 8  # a fine tile's activations, and how many of them its neighbours read
# For each middle layer, how far down and across each neighbour is. The first is the highest.
NEIGHBOURS = np.array(
    [
        [(-1, 0), (0, -1), (0, 1), (1, 0)],
        [(-2, 0), (0, -2), (0, 2), (2, 0)],
        [(-1, -1), (-1, 1), (1, -1), (1, 1)],
    ]
)
GATHERED = CHANNELS + 4 * SHARED  # a middle layer's inputs
REACH = 4  # fine tiles, through all of those layers
STEPS, CORRECTION_STEPS = 128, 64  # of a closeness, and of the last layer's bytes, in a unit of membership
SPARE = 16  # fine tiles whose pixels are laid out at once

_RING, _EDGE = 5, 2  # rows kept of each layer, and fine tiles of zeros at each end of them
_CLASSES = 8  # decided at once
# A key is a score above its class's rank, so that the largest key names the first of the best classes.
_RANKS = np.arange(63, -1, -1, dtype=np.uint16)[None].copy()


@kernel
def to_closeness(memberships: np.ndarray, closeness: np.ndarray, best: np.ndarray) -> None:
    """From tiles × classes of memberships: each tile's closeness to each class, and its best membership."""
    for tile in range(len(memberships)):
        top = memberships[tile, 0]
        for c in range(1, memberships.shape[1]):
            top = max(top, memberships[tile, c])
        best[tile] = top
        for c in range(memberships.shape[1]):
            behind = (top - memberships[tile, c]) * np.float32(STEPS) + np.float32(0.5)
            closeness[tile, c] = 255 - np.int32(min(behind, np.float32(255)))


@kernel
def _between(fine: int, split: int, count: int) -> tuple[int, int, int]:
    """The tiles whose centres are either side of a fine tile's, and the second one's weight in 16ths."""
    place = min(max((16 * fine + 8) // split - 8, 0), 16 * (count - 1))
    return place >> 4, min((place >> 4) + 1, count - 1), place & 15


@kernel
def _blend(one: Any, other: Any, weight: int) -> Any:
    return one * (16 - weight) + other * weight


@kernel
def between_columns(count: int, split: int, columns: int) -> np.ndarray:
    """`_between` for each of so many fine tiles across: 3 × count."""
    places = np.empty((3, count), np.int64)
    for x in range(count):
        places[0, x], places[1, x], places[2, x] = _between(x, split, columns)
    return places


@kernel
def fine_inputs(
    halves: np.ndarray, closeness: np.ndarray, split: int, places: np.ndarray, y: int, out: np.ndarray
) -> None:
    """For row `y` of fine tiles: each one's pixels, then its closeness to each class, bilinearly.

    `halves` is the three planes as words of four pixels. A tile is `split` fine tiles a side, and `places` is
    from `between_columns`. `out` has SPARE rows more than there are fine tiles across.
    """
    (rows, columns, width), count = closeness.shape, places.shape[1]
    for plane in range(3):
        words = halves[plane]
        for x in range(0, count, SPARE):
            even = interleave(load(words, 4 * y, x, SPARE), load(words, 4 * y + 2, x, SPARE))
            odd = interleave(load(words, 4 * y + 1, x, SPARE), load(words, 4 * y + 3, x, SPARE))
            store_rows(out, x, 16 * plane, view(interleave(even, odd), np.uint8), 16)
    above, below, down = _between(y, split, rows)
    upper, lower, line = closeness[above], closeness[below], np.empty((columns, INPUT_STEP), np.uint16)
    for i in range(0, width, INPUT_STEP):
        for column in range(columns):
            high, low = load(upper, column, i, INPUT_STEP), load(lower, column, i, INPUT_STEP)
            store(line, column, 0, _blend(cast(high, np.uint16), cast(low, np.uint16), down))
        for x in range(count):
            left, right = load(line, places[0, x], 0, INPUT_STEP), load(line, places[1, x], 0, INPUT_STEP)
            store(out, x, PIXEL_BYTES + i, cast((_blend(left, right, places[2, x]) + 128) >> 8, np.uint8))


@kernel
def _gather(ring: np.ndarray, y: int, neighbours: np.ndarray) -> None:
    """Put after each fine tile's activations in row `y` those that its neighbours share."""
    own = ring[y % _RING]
    for i in range(0, len(neighbours), 2):
        one, other = ring[(y + neighbours[i, 0]) % _RING], ring[(y + neighbours[i + 1, 0]) % _RING]
        left, right = neighbours[i, 1], neighbours[i + 1, 1]
        for x in range(_EDGE, len(own) - _EDGE):
            pair = interleave(
                view(load(one, x + left, 0, SHARED), np.uint64),
                view(load(other, x + right, 0, SHARED), np.uint64),
            )
            store(own, x, CHANNELS + i * SHARED, view(pair, np.uint8))


@kernel
def _scores(inputs: np.ndarray, corrections: np.ndarray, x: int, c: int) -> Any:
    near = cast(load(inputs, x, PIXEL_BYTES + c, _CLASSES), np.uint16)
    return near + cast(load(corrections, x, c, _CLASSES), np.uint16) * (STEPS // CORRECTION_STEPS)


@kernel
def _decide(
    inputs: np.ndarray,
    corrections: np.ndarray,
    split: int,
    best: np.ndarray,
    tile_labels: np.ndarray,
    labels: np.ndarray,
    memberships: np.ndarray,
) -> None:
    """For a row of fine tiles: the first class whose corrected closeness is highest.

    That class gets its tile's `best` membership and the others less, so unknown ground stays unknown.
    """
    count = len(labels)
    classes = len(memberships) // count
    keys, line = np.zeros(count, np.uint16), np.empty((1, count * classes + _CLASSES), np.float32)
    for c in range(0, classes, _CLASSES):
        ranks = load(_RANKS, 0, c, _CLASSES)
        real = view(view(ranks, np.int16) * -1 + (63 - classes) >> 15, np.uint16)  # 0 past the last class
        for x in range(count):
            keys[x] = max(keys[x], largest((_scores(inputs, corrections, x, c) << 6 | ranks) & real))
    for tile in range(len(best)):
        top, unknown = best[tile], tile_labels[tile] == UNKNOWN
        for x in range(tile * split, min((tile + 1) * split, count)):
            key = keys[np.uint64(x)]
            labels[np.uint64(x)] = UNKNOWN if unknown else 63 - (key & 63)
            for c in range(0, classes, _CLASSES):  # what spills over is replaced by the next fine tile's
                behind = cast(view(_scores(inputs, corrections, x, c) - (key >> 6), np.int16), np.float32)
                store(line, 0, x * classes + c, behind * (1 / STEPS) + top)
    for i in range(len(memberships)):
        memberships[i] = line[0, i]


@kernel
def refine_rows(
    halves: np.ndarray,
    closeness: np.ndarray,
    best: np.ndarray,
    tile_labels: np.ndarray,
    split: int,
    layers: tuple[np.ndarray, ...],
    has_dot: bool,
    first: int,
    stop: int,
    labels: np.ndarray,
    memberships: np.ndarray,
) -> None:
    """Fill these rows of the frame's fine `labels`, and of its `memberships`, whose rows are flat.

    Rows pass once through small rings, each layer a little behind the one before. Beyond the frame's edges
    the activations are 0.
    """
    (rows, count), last = labels.shape, len(layers) - 1
    places = between_columns(count, split, best.shape[1])
    inputs = np.empty((_RING, count + SPARE, PIXEL_BYTES + closeness.shape[2]), np.uint8)
    rings = np.zeros((last, _RING, count + 2 * _EDGE, GATHERED), np.uint8)
    corrections = np.empty((count, len(layers[last]) * OUTPUT_STEP), np.uint8)
    for newest in range(max(first - REACH, 0), stop + REACH):
        y = newest
        for k in range(last + 1):
            y += NEIGHBOURS[k - 1, 0, 0] if 0 < k < last else 0
            out = rings[k, y % _RING, _EDGE : _EDGE + count] if k < last else corrections
            if y >= rows:
                out[:] = 0
            elif y >= (first if k == last else 0):
                if k == 0:
                    fine_inputs(halves, closeness, split, places, y, inputs[y % _RING])
                    source = inputs[y % _RING, :count]
                else:
                    if k < last:
                        _gather(rings[k - 1], y, NEIGHBOURS[k - 1])
                    source = rings[k - 1, y % _RING, _EDGE : _EDGE + count]
                dense(source, layers[k], has_dot, out)
        if y >= first:
            tile = y // split
            _decide(
                inputs[y % _RING],
                corrections,
                split,
                best[tile],
                tile_labels[tile],
                labels[y],
                memberships[y],
            )
