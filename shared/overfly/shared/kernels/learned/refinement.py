"""The steps round the layers that refine tiles (docs/internals/method.md). Fine tiles are rows of bytes.

A tile's *closeness* to a class is 255 for its likeliest, and STEPS less for each unit of membership less.
"""

from typing import Any

import numpy as np

from overfly.shared.kernels import UNKNOWN
from overfly.shared.kernels.jit import kernel
from overfly.shared.kernels.learned.dots import INPUT_STEP, dense
from overfly.shared.kernels.simd import cast, interleave, largest, load, store, store_rows, view

FINE = 8  # a fine tile's side, in pixels
PIXEL_BYTES = 48  # its Y, U and V at half size, each 4 × 4 in reading order
CHANNELS = 32
SPARE = 16  # fine tiles whose pixels are laid out at once
STEPS, CORRECTION_STEPS = 128, 64  # of a closeness, and of the last layer's bytes, in a unit of membership

_CLASSES = 8  # decided at once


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
def fine_inputs(
    halves: np.ndarray, closeness: np.ndarray, split: int, first: int, count: int, out: np.ndarray
) -> None:
    """For rows of `count` fine tiles from row `first` on: each one's pixels, then its closeness, bilinearly.

    `halves` is the three planes as words of four pixels. A tile is `split` fine tiles a side. `out` has
    SPARE rows more than there are fine tiles.
    """
    rows, columns, width = closeness.shape
    places, line = np.empty((3, count), np.int64), np.empty((columns, width), np.uint16)
    for x in range(count):
        places[0, x], places[1, x], places[2, x] = _between(x, split, columns)
    for y in range(first, first + (len(out) - SPARE) // count):
        done = (y - first) * count
        for plane in range(3):
            words = halves[plane]
            for x in range(0, count, SPARE):
                even = interleave(load(words, 4 * y, x, SPARE), load(words, 4 * y + 2, x, SPARE))
                odd = interleave(load(words, 4 * y + 1, x, SPARE), load(words, 4 * y + 3, x, SPARE))
                store_rows(out, done + x, 16 * plane, view(interleave(even, odd), np.uint8), 16)
        above, below, down = _between(y, split, rows)
        upper, lower = closeness[above], closeness[below]
        for i in range(0, width, INPUT_STEP):
            for column in range(columns):
                high, low = load(upper, column, i, INPUT_STEP), load(lower, column, i, INPUT_STEP)
                store(line, column, i, _blend(cast(high, np.uint16), cast(low, np.uint16), down))
            for x in range(count):
                left, right = load(line, places[0, x], i, INPUT_STEP), load(line, places[1, x], i, INPUT_STEP)
                near = (_blend(left, right, places[2, x]) + 128) >> 8
                store(out, done + x, PIXEL_BYTES + i, cast(near, np.uint8))


@kernel
def convolve(
    active: np.ndarray, down: int, across: int, layer: np.ndarray, has_dot: bool, out: np.ndarray
) -> None:
    """A layer on each fine tile between those that are `down` and `across` before and after it.

    Beyond the edges there are zeros.
    """
    rows, columns, _ = active.shape
    three = np.empty((columns, 3 * CHANNELS), np.uint8)
    for y in range(rows):
        for tap in range(3):
            row, shift = y + (tap - 1) * down, (tap - 1) * across
            source, at = active[min(max(row, 0), rows - 1)], tap * CHANNELS
            start = min(max(-shift, 0), columns)
            stop = max(columns - max(shift, 0), start) if 0 <= row < rows else start
            nothing = load(source, 0, 0, CHANNELS) & 0
            for x in range(start):
                store(three, x, at, nothing)
            for x in range(start, stop):
                store(three, x, at, load(source, x + shift, 0, CHANNELS))
            for x in range(stop, columns):
                store(three, x, at, nothing)
        dense(three, layer, has_dot, out[y])


@kernel
def _scores(inputs: np.ndarray, corrections: np.ndarray, x: int, c: int) -> Any:
    near = cast(load(inputs, x, PIXEL_BYTES + c, _CLASSES), np.uint16)
    return near + cast(load(corrections, x, c, _CLASSES), np.uint16) * (STEPS // CORRECTION_STEPS)


@kernel
def decide_fine(
    inputs: np.ndarray,
    corrections: np.ndarray,
    best: np.ndarray,
    tile_labels: np.ndarray,
    split: int,
    first: int,
    labels: np.ndarray,
    memberships: np.ndarray,
) -> None:
    """For the rows of fine tiles from `first` on: the first class whose corrected closeness is highest.

    That class gets its tile's `best` membership and the others less, so unknown ground stays unknown.
    """
    rows, count, classes = memberships.shape
    # A key is a score above a class's number, counted down. Lanes past the last class get 0.
    ranks, real = np.empty((1, 64), np.uint16), np.empty((1, 64), np.uint16)
    for c in range(64):
        ranks[0, c], real[0, c] = 63 - c, 0xFFFF if c < classes else 0
    keys, tiles = np.empty(count, np.uint16), np.empty(count, np.uint64)
    for x in range(count):
        tiles[x] = x // split
    line = np.empty((1, count * classes + _CLASSES), np.float32)
    for y in range(rows):
        near, more, found = inputs[y], corrections[y], labels[y]
        tops, known = best[(first + y) // split], tile_labels[(first + y) // split]
        keys[:] = 0
        for c in range(0, classes, _CLASSES):
            rank, mask = load(ranks, 0, c, _CLASSES), load(real, 0, c, _CLASSES)
            for x in range(count):
                keys[x] = max(keys[x], largest(((_scores(near, more, x, c) << 6) | rank) & mask))
        for x in range(count):
            found[x] = UNKNOWN if known[tiles[x]] == UNKNOWN else 63 - (keys[x] & 63)
            for c in range(0, classes, _CLASSES):  # what spills over is replaced by the next fine tile's
                behind = cast(view(_scores(near, more, x, c) - (keys[x] >> 6), np.int16), np.float32)
                store(line, 0, x * classes + c, behind * (1 / STEPS) + tops[tiles[x]])
        flat = memberships[y].reshape(-1)
        for i in range(len(flat)):
            flat[i] = line[0, i]
