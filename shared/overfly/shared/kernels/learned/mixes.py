"""The learned network's layers: cell features to activations, to tile embeddings, to tolerance bits.

Every sum runs in one fixed order with fused multiply-adds, so the bits are the same on any CPU, at
any vector width and however the rows are shared among threads.
"""

import numpy as np

from overfly.shared.kernels.jit import kernel
from overfly.shared.kernels.simd import REGISTER_BYTES, fma, load, maximum, minimum, store, within

WIDTH_STEP = 32  # every layer's width is a multiple of this
NEAR, FAR = 1, 2  # how many tiles the two surroundings reach to each side

# Six rows of this many sums fill the registers without spilling.
_LANES = 32 if REGISTER_BYTES == 64 else 16


@kernel
def mix(inputs: np.ndarray, layer: np.ndarray, floor: float, ceiling: float, out: np.ndarray) -> None:
    """out = clip(inputs @ layer[:-1] + layer[-1], floor, ceiling)"""
    rows, terms = inputs.shape
    for column in range(0, layer.shape[1], _LANES):
        for r0 in range(0, rows, 6):
            last = rows - 1
            r1, r2, r3, r4, r5 = (
                min(r0 + 1, last),
                min(r0 + 2, last),
                min(r0 + 3, last),
                min(r0 + 4, last),
                min(r0 + 5, last),
            )
            s0 = s1 = s2 = s3 = s4 = s5 = load(layer, terms, column, _LANES)
            for i in range(terms):
                weights = load(layer, i, column, _LANES)
                s0, s1 = fma(weights, inputs[r0, i], s0), fma(weights, inputs[r1, i], s1)
                s2, s3 = fma(weights, inputs[r2, i], s2), fma(weights, inputs[r3, i], s3)
                s4, s5 = fma(weights, inputs[r4, i], s4), fma(weights, inputs[r5, i], s5)
            store(out, r0, column, minimum(maximum(s0, floor), ceiling))
            store(out, r1, column, minimum(maximum(s1, floor), ceiling))
            store(out, r2, column, minimum(maximum(s2, floor), ceiling))
            store(out, r3, column, minimum(maximum(s3, floor), ceiling))
            store(out, r4, column, minimum(maximum(s4, floor), ceiling))
            store(out, r5, column, minimum(maximum(s5, floor), ceiling))


@kernel
def pool_cells(features: np.ndarray, columns: int, layer: np.ndarray, span: int, tiles: np.ndarray) -> None:
    """tiles[row, column] = the mean activations of its span × span cells, or of those that the frame has."""
    width = layer.shape[1]
    activations = np.empty((columns, width), np.float32)
    for row in range(len(tiles)):
        top, bottom = row * span, min((row + 1) * span, len(features))
        sums = tiles[row]
        for cell_row in range(top, bottom):
            mix(features[cell_row, :, :columns].T, layer, 0.0, np.inf, sums if span == 1 else activations)
            for column in range(len(sums) if span > 1 else 0):
                left, right = column * span, min((column + 1) * span, columns)
                share = np.float32(1) / np.float32(
                    (bottom - top) * (right - left) if cell_row == bottom - 1 else 1
                )
                for i in range(0, width, _LANES):
                    total = load(activations, left, i, _LANES)
                    for cell in range(left + 1, right):
                        total = total + load(activations, cell, i, _LANES)
                    if cell_row > top:
                        total = total + load(sums, column, i, _LANES)
                    store(sums, column, i, total * share)


@kernel
def _surroundings(
    tiles: np.ndarray, row: int, reach: int, strip: np.ndarray, out: np.ndarray, at: int
) -> None:
    """The mean of the frame's tiles within `reach` of each tile of a row."""
    rows, columns, width = tiles.shape
    top, bottom = max(row - reach, 0), min(row + reach + 1, rows)
    flat = tiles.reshape(rows, columns * width)
    for i in range(0, columns * width, _LANES):
        total = load(flat, top, i, _LANES)
        for y in range(top + 1, bottom):
            total = total + load(flat, y, i, _LANES)
        store(strip, 0, i, total)
    for column in range(columns):
        left, right = max(column - reach, 0), min(column + reach + 1, columns)
        share = np.float32(1) / np.float32((bottom - top) * (right - left))
        for i in range(0, width, _LANES):
            total = load(strip, 0, left * width + i, _LANES)
            for x in range(left + 1, right):
                total = total + load(strip, 0, x * width + i, _LANES)
            store(out, column, at + i, total * share)


@kernel
def _normalise(rows: np.ndarray) -> None:
    """Each row to length 1: what tells ground apart is its direction."""
    sums = np.empty((len(rows), 4), np.float32)
    for row in range(len(rows)):
        squares = load(rows, row, 0, 4) * load(rows, row, 0, 4)
        for i in range(4, rows.shape[1], 4):
            squares = fma(load(rows, row, i, 4), load(rows, row, i, 4), squares)
        store(sums, row, 0, squares)
    for row in range(len(rows)):
        square = (sums[row, 0] + sums[row, 1]) + (sums[row, 2] + sums[row, 3])
        inverse = np.float32(1) / np.sqrt(square + np.float32(1e-12))
        for i in range(0, rows.shape[1], _LANES):
            store(rows, row, i, load(rows, row, i, _LANES) * inverse)


@kernel
def code_tiles(
    tiles: np.ndarray,
    tile_layer: np.ndarray,
    bit_layer: np.ndarray,
    tolerances: np.ndarray,
    first: int,
    codes: np.ndarray,
) -> None:
    """Fill `codes` for the rows of tiles from `first` on: bit j is |output j of `bit_layer`| ≤ tolerances[j].

    A `tile_layer` with three inputs a channel takes the near and far surroundings after the tile itself.
    """
    _, columns, width = tiles.shape
    inputs = np.empty((columns, len(tile_layer) - 1), np.float32)
    strip = np.empty((1, columns * width), np.float32)
    mixed = np.empty((columns, tile_layer.shape[1]), np.float32)
    offsets = np.empty((columns, bit_layer.shape[1]), np.float32)
    limits = tolerances.reshape(1, -1)
    for row in range(first, first + len(codes)):
        for part, reach in enumerate((0, NEAR, FAR)):
            if part * width < inputs.shape[1]:
                _surroundings(tiles, row, reach, strip, inputs, part * width)
        mix(inputs, tile_layer, -1.0, 1.0, mixed)
        _normalise(mixed)
        mix(mixed, bit_layer, -np.inf, np.inf, offsets)
        for column in range(columns):
            for word in range(codes.shape[2]):
                bits = np.uint64(0)
                for bit in range(0, 64, _LANES):
                    j = 64 * word + bit
                    bits |= within(load(offsets, column, j, _LANES), load(limits, 0, j, _LANES)) << np.uint64(
                        bit
                    )
                codes[row - first, column, word] = bits
