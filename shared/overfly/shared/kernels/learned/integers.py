"""The steps between the learned network's layers. Cells and tiles are rows of bytes, in reading order."""

from typing import Any

import numpy as np

from overfly.shared.kernels.cells import FEATURES
from overfly.shared.kernels.jit import kernel
from overfly.shared.kernels.learned.mixes import FAR, NEAR
from overfly.shared.kernels.simd import (
    at_most,
    cast,
    fma,
    gap,
    interleave,
    load,
    maximum,
    minimum,
    pair_products,
    store,
    store_rows,
    total,
    view,
)

FEATURE_BYTES = 64  # the last feature is repeated to fill them
LENGTH = 160  # of an embedding, whose values lie about 128

SPARE = _CELLS = 16  # turned to bytes at once; `Cells` pads its rows to a multiple
_WHOLE = 1 << 23
_WIDE = 32  # every layer's width is a multiple of this
# Adding this to a float rounds it to a whole number, which is then the difference between their bits.
_ROUNDER, _ROUNDER_BITS = 1.5 * 2**23, 0x4B400000
_EXCESS = _ROUNDER_BITS * 0x01010101 % 2**32  # what four such floats add to a word


@kernel
def _word(features: np.ndarray, x: int, first: int, gains: np.ndarray, zeros: np.ndarray) -> Any:
    """Four features' bytes to a word, for a vector of cells."""
    nothing = view(load(features, 0, x, _CELLS), np.int32) & 0
    word = nothing - _EXCESS
    for byte in range(4):
        i = np.uint64(min(first + byte, FEATURES - 1))
        start = view(nothing + (zeros[i] + _ROUNDER_BITS), np.float32)
        rounded = view(fma(load(features, i, x, _CELLS), gains[i], start), np.int32)
        word = word + (minimum(maximum(rounded, _ROUNDER_BITS), _ROUNDER_BITS + 255) << 8 * byte)
    return word


@kernel
def feature_bytes(
    cells: np.ndarray, columns: int, gains: np.ndarray, zeros: np.ndarray, out: np.ndarray
) -> None:
    """Each cell's clip(round(feature × gain + zero), 0, 255), from one row's features × columns.

    `out` needs SPARE rows after those of the cells.
    """
    for x in range(0, columns, _CELLS):
        for i in range(0, FEATURE_BYTES, 16):
            even = interleave(_word(cells, x, i, gains, zeros), _word(cells, x, i + 8, gains, zeros))
            odd = interleave(_word(cells, x, i + 4, gains, zeros), _word(cells, x, i + 12, gains, zeros))
            store_rows(out, x, i, view(interleave(even, odd), np.uint8), 16)


@kernel
def _mean(sums: Any, share: int) -> Any:
    """Within a little over a half of sums / count, where `share` is _WHOLE // count."""
    return cast((sums * share + _WHOLE // 2) >> 23, np.uint8)


@kernel
def pool_bytes(cells: np.ndarray, columns: int, span: int, tiles: np.ndarray) -> None:
    """Each tile's mean of its span × span cells, or of those that the frame has."""
    rows, tile = len(cells) // columns, 0
    for top in range(0, rows, span):
        for left in range(0, columns, span):
            height, width = min(span, rows - top), min(span, columns - left)
            for i in range(0, cells.shape[1], _WIDE):
                nothing = cast(load(cells, 0, 0, _WIDE), np.uint16) & 0
                sums = cast(nothing, np.uint32)
                for y in range(top, top + height):
                    line = nothing
                    for x in range(left, left + width):
                        line = line + cast(load(cells, y * columns + x, i, _WIDE), np.uint16)
                    sums = sums + cast(line, np.uint32)
                store(tiles, tile, i, _mean(sums, _WHOLE // (height * width)))
            tile += 1


@kernel
def add_surroundings(tiles: np.ndarray, columns: int, first: int, sums: np.ndarray, out: np.ndarray) -> None:
    """For the rows of tiles from `first` on: each tile, then the means of the frame's within NEAR and FAR.

    `sums` is zeros of uint16, with FAR rows more than `columns` at each end, and twice as wide as a tile.
    """
    rows, width = len(tiles) // columns, tiles.shape[1]
    shares = np.empty(2 * FAR + 2, np.uint32)  # by how many columns are within reach
    for row in range(first, first + len(out) // columns):
        done = (row - first) * columns
        for column in range(columns):
            tile = row * columns + column
            for i in range(0, width, _WIDE):
                own = load(tiles, tile, i, _WIDE)
                store(out, done + column, i, own)
                down = cast(own, np.uint16)
                for reach in range(1, FAR + 1):
                    if row >= reach:
                        down = down + cast(load(tiles, tile - reach * columns, i, _WIDE), np.uint16)
                    if row + reach < rows:
                        down = down + cast(load(tiles, tile + reach * columns, i, _WIDE), np.uint16)
                    store(sums, FAR + column, (reach - NEAR) * width + i, down)
        for reach in range(NEAR, FAR + 1):
            height, at = min(row, reach) + 1 + min(rows - 1 - row, reach), (reach - NEAR) * width
            for across in range(1, len(shares)):
                shares[across] = _WHOLE // (height * across)
            for i in range(0, width, _WIDE):
                running = load(sums, FAR, at + i, _WIDE)
                for column in range(1, reach):
                    running = running + load(sums, FAR + column, at + i, _WIDE)
                for column in range(columns):
                    running = running + load(sums, FAR + column + reach, at + i, _WIDE)
                    share = shares[np.uint64(min(column, reach) + 1 + min(columns - 1 - column, reach))]
                    store(out, done + column, width + at + i, _mean(cast(running, np.uint32), share))
                    running = running - load(sums, FAR + column - reach, at + i, _WIDE)


@kernel
def normalise(rows: np.ndarray) -> None:
    """Bring each row, taken about 128, to LENGTH: what tells ground apart is its direction."""
    for row in range(len(rows)):
        square = 1
        for i in range(0, rows.shape[1], _WIDE):
            values = cast(load(rows, row, i, _WIDE), np.int16) - 128
            square += total(pair_products(values, values))
        gain = np.float32(LENGTH) / np.sqrt(np.float32(square))
        for i in range(0, rows.shape[1], _WIDE):
            floats = cast(cast(load(rows, row, i, _WIDE), np.int16) - 128, np.float32)
            rounded = view(floats * gain + _ROUNDER, np.int32) - (_ROUNDER_BITS - 128)
            store(rows, row, i, cast(minimum(maximum(rounded, 0), 255), np.uint8))


@kernel
def within_tolerances(mixes: np.ndarray, tolerances: np.ndarray, codes: np.ndarray) -> None:
    """Bit j of each row's code is |mixes[row, j] − 128| ≤ tolerances[0, j]."""
    for word in range(codes.shape[1]):
        limits = load(tolerances, 0, 64 * word, 64)
        for row in range(len(mixes)):
            codes[row, word] = at_most(gap(load(mixes, row, 64 * word, 64), 128), limits)
