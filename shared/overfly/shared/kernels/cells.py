"""Colour and texture features of every 16 px cell of a frame (docs/internals/method.md lists them).

Rows pass once through small ring buffers: colour conversion, a three-level pyramid, per-pixel maps and
their sums all happen while the rows are in cache. Beyond its edges the frame is mirrored.
"""

from typing import Any

import numpy as np
from numba import types

from overfly.shared.kernels.jit import PLANE, aligned_empty, kernel, only_for
from overfly.shared.kernels.simd import (
    REGISTER_BYTES,
    add_capped,
    average,
    cast,
    every,
    excess,
    fold,
    gap,
    load,
    maximum,
    minimum,
    pair_products,
    pair_sums,
    prefetch,
    sqrt,
    store,
    view,
)

CELL = 16
FEATURES = 61
MIN_WIDTH = 64  # narrower frames are mirrored out by the caller

_MIN_CHROMA = MIN_WIDTH // 2
_LUMA_MAPS, _CHROMA_MAPS = 12, 4
_CHROMA = 3 * _LUMA_MAPS  # the first chroma map
_COLOUR = _CHROMA + 4 * _CHROMA_MAPS  # the first colour moment

_BYTES = REGISTER_BYTES  # lanes of a vector
_HALF, _TWICE, _THRICE = _BYTES // 2, _BYTES * 2, _BYTES * 3
_LINES = -(-_THRICE // 64)  # of cache, for a vector of BGR pixels
_LEFT = 64  # ring columns before the frame's first
_RING = 7 * 32
# Each plane has 32 rows of the ring. The digit is the pyramid level.
_Y0, _Y1, _Y2, _U1, _U2, _V1, _V2 = range(0, _RING, 32)


@kernel
def mirror(index: int, size: int) -> int:
    """Where `index` falls in a row of `size` that is mirrored beyond its ends."""
    index %= 2 * size
    return index if index < size else 2 * size - 1 - index


@kernel
def _row(plane: int, y: int) -> int:
    """Where a plane's row is in the ring. Shifted by one, so that `_luma_maps` can count up from there."""
    return plane + (y - 1 & 31)


@kernel
def _to_bytes(values: Any) -> Any:
    return cast(minimum(maximum(values, 0), 255), np.uint8)


@kernel
def _luma_of_bgr(source: np.ndarray, row: int, x: int, ring: np.ndarray, ring_row: int) -> Any:
    """Store a vector of BT.601 luma. Returns B − Y and R − Y, summed over pairs of pixels."""
    bgr = load(source, row, 3 * x, _THRICE)
    b, g, r = (
        view(every(bgr, 0, 3), np.uint16),
        view(every(bgr, 1, 3), np.uint16),
        view(every(bgr, 2, 3), np.uint16),
    )
    even = ((b & 255) * 29 + (g & 255) * 150 + (r & 255) * 77 + 128) >> 8
    odd = ((b >> 8) * 29 + (g >> 8) * 150 + (r >> 8) * 77 + 128) >> 8
    store(ring, ring_row, _LEFT + x, view(even | (odd << 8), np.uint8))
    luma = even + odd
    return view((b & 255) + (b >> 8) - luma, np.int16), view((r & 255) + (r >> 8) - luma, np.int16)


@kernel
def _luma_of_video(luma: Any, black: int, gain: int, tint: Any) -> Any:
    pairs = view(luma, np.uint16)
    even, odd = view(pairs & 255, np.int16) - black, view(pairs >> 8, np.int16) - black
    even = minimum(maximum(even + ((even * gain + tint) >> 7), 0), 255)
    odd = minimum(maximum(odd + ((odd * gain + tint) >> 7), 0), 255)
    return view(even | (odd << 8), np.uint8)


@kernel
def _read_pair(planes: Any, colour: np.ndarray, width: int, pair: int, ring: np.ndarray) -> None:
    """Two rows of the frame into the ring, as full-range BT.601 luma and one row of chroma."""
    source, source_u, source_v = planes
    height = source.shape[0] & ~1
    upper, lower = mirror(2 * pair, height), mirror(2 * pair + 1, height)
    top, bottom, chroma = _row(_Y0, 2 * pair), _row(_Y0, 2 * pair + 1), _row(0, pair)
    if len(colour) == 0:
        for start in range(0, width, _BYTES):
            x = min(start, width - _BYTES)
            blue, red = _luma_of_bgr(source, upper, x, ring, top)
            blue_below, red_below = _luma_of_bgr(source, lower, x, ring, bottom)
            store(ring, _U1 + chroma, _LEFT + x // 2, _to_bytes((((blue + blue_below) * 18 + 64) >> 7) + 128))
            store(ring, _V1 + chroma, _LEFT + x // 2, _to_bytes((((red + red_below) * 23 + 64) >> 7) + 128))
        return
    black, yy, yu, yv = colour[0], colour[1], colour[2], colour[3]
    uu, uv, vu, vv = colour[4], colour[5], colour[6], colour[7]
    if black | yy | yu | yv | uu | uv | vu | vv == 0:  # as a Pi's camera and JPEG give it
        for start in range(0, width, MIN_WIDTH):
            x = min(start, width - MIN_WIDTH)
            store(ring, top, _LEFT + x, load(source, upper, x, MIN_WIDTH))
            store(ring, bottom, _LEFT + x, load(source, lower, x, MIN_WIDTH))
            store(ring, _U1 + chroma, _LEFT + x // 2, load(source_u, upper // 2, x // 2, _MIN_CHROMA))
            store(ring, _V1 + chroma, _LEFT + x // 2, load(source_v, upper // 2, x // 2, _MIN_CHROMA))
        return
    for start in range(0, width, _BYTES):
        x = min(start, width - _BYTES)
        u = cast(load(source_u, upper // 2, x // 2, _HALF), np.int16) - 128
        v = cast(load(source_v, upper // 2, x // 2, _HALF), np.int16) - 128
        tint = u * yu + v * yv + 64
        store(ring, top, _LEFT + x, _luma_of_video(load(source, upper, x, _BYTES), black, yy, tint))
        store(ring, bottom, _LEFT + x, _luma_of_video(load(source, lower, x, _BYTES), black, yy, tint))
        store(ring, _U1 + chroma, _LEFT + x // 2, _to_bytes(u + ((u * uu + v * uv + 64) >> 7) + 128))
        store(ring, _V1 + chroma, _LEFT + x // 2, _to_bytes(v + ((u * vu + v * vv + 64) >> 7) + 128))


@kernel
def _mirror_ends(ring: np.ndarray, row: int, width: int, padded: int) -> None:
    ring[row, _LEFT - 1] = ring[row, _LEFT]
    for x in range(padded - width):
        ring[row, _LEFT + width + x] = ring[row, _LEFT + width - 1 - x]


@kernel
def _halve(ring: np.ndarray, plane: int, into: int, row: int, width: int) -> None:
    """One row of the next pyramid level: the rounded means of 2 × 2 pixels."""
    top, bottom, target = _row(plane, 2 * row), _row(plane, 2 * row + 1), _row(into, row)
    for x in range(0, width, _BYTES):
        upper, lower = load(ring, top, _LEFT + 2 * x, _TWICE), load(ring, bottom, _LEFT + 2 * x, _TWICE)
        store(ring, target, _LEFT + x, cast((pair_sums(upper) + pair_sums(lower) + 2) >> 2, np.uint8))
    ring[target, _LEFT - 1] = ring[target, _LEFT]


@kernel
def _read_quad(planes: Any, colour: np.ndarray, width: int, padded: int, quad: int, ring: np.ndarray) -> None:
    """Four rows of the frame into every level of the pyramid."""
    for pair in range(2 * quad, 2 * quad + 2):
        _read_pair(planes, colour, width, pair, ring)
        for row in range(2 * pair, 2 * pair + 2):
            _mirror_ends(ring, _row(_Y0, row), width, padded)
        for plane in (_U1, _V1):
            _mirror_ends(ring, _row(plane, pair), width // 2, padded // 2)
        _halve(ring, _Y0, _Y1, pair, padded // 2)
    for plane in (_Y1, _U1, _V1):
        _halve(ring, plane, plane + 32, quad, padded // 4)


@kernel
def _three(ring: np.ndarray, row: int, x: int) -> Any:
    """A vector of pixels, between its neighbours to the west and east."""
    return (
        load(ring, row, _LEFT + x - 1, _BYTES),
        load(ring, row, _LEFT + x, _BYTES),
        load(ring, row, _LEFT + x + 1, _BYTES),
    )


@kernel
def _luma_maps(
    ring: np.ndarray,
    plane: int,
    top: int,
    side: int,
    width: int,
    sums: np.ndarray,
    at: int,
    source: np.ndarray,
    channels: int,
) -> None:
    """Twelve maps of a pixel's 3 × 3 neighbourhood, summed down `side` rows. A column's sum stops at 255."""
    ahead = 0
    for x in range(0, width, _BYTES):
        nw, n, ne = _three(ring, _row(plane, top - 1), x)
        w, c, e = _three(ring, _row(plane, top), x)
        ridge = valley = peak = pit = light_line = dark_line = c & 0
        bend = bright = dark = busy = edge = chequer = c & 0
        for below in range(_row(plane, top + 1), _row(plane, top + 1) + side):
            # Memory is idle during these sums: have it bring the source's rows for the next cells.
            for part in range(_LINES):
                prefetch(source, top + CELL + 4, ahead + part * (channels * _BYTES // _LINES))
            ahead += channels * _BYTES
            sw, s, se = _three(ring, below, x)
            # Four lines cross the pixel. Each has a higher and a lower end.
            high1, high2, high3, high4 = maximum(w, e), maximum(n, s), maximum(nw, se), maximum(ne, sw)
            low1, low2, low3, low4 = minimum(w, e), minimum(n, s), minimum(nw, se), minimum(ne, sw)
            highest = maximum(maximum(high1, high2), maximum(high3, high4))
            lowest = minimum(minimum(low1, low2), minimum(low3, low4))
            least_high = minimum(minimum(high1, high2), minimum(high3, high4))
            most_low = maximum(maximum(low1, low2), maximum(low3, low4))
            over, under, line = excess(c, least_high), excess(most_low, c), excess(most_low, least_high)
            ridge, valley = add_capped(ridge, over), add_capped(valley, under)
            peak = add_capped(peak, excess(c, highest))
            pit = add_capped(pit, excess(lowest, c))
            light_line = add_capped(light_line, minimum(over, line))
            dark_line = add_capped(dark_line, minimum(under, line))
            across, down = average(w, e), average(n, s)
            slanted = minimum(gap(c, average(nw, se)), gap(c, average(ne, sw)))
            bend = add_capped(bend, minimum(minimum(gap(c, across), gap(c, down)), slanted))
            around = average(across, down)
            bright = bright + minimum(excess(c, around), 2)
            dark = dark + minimum(excess(around, c), 2)
            spread = highest - lowest
            busy = busy + minimum(spread, 4)
            edge = add_capped(edge, excess(spread, 40))
            chequer = add_capped(chequer, gap(average(c, se), average(e, s)))
            nw, n, ne, w, c, e = w, c, e, sw, s, se
        maps = (ridge, valley, peak, pit, light_line, dark_line, bend, bright, dark, busy, edge, chequer)
        for i in range(_LUMA_MAPS):
            store(sums, at + i, x, maps[i])


@kernel
def _relief(plane: np.ndarray, north: int, row: int, south: int, x: int) -> Any:
    """How far each pixel is above, and below, the mean of its four neighbours."""
    w, c, e = _three(plane, row, x)
    n, s = load(plane, north, _LEFT + x, _BYTES), load(plane, south, _LEFT + x, _BYTES)
    around = average(average(w, e), average(n, s))
    return excess(c, around), excess(around, c)


@kernel
def _with_relief(maps: Any, own: Any, luma: Any) -> Any:
    (above, below, along, against), (more, less), (bright, dark) = maps, own, luma
    along = add_capped(along, maximum(minimum(more, bright), minimum(less, dark)))
    against = add_capped(against, maximum(minimum(more, dark), minimum(less, bright)))
    return add_capped(above, more), add_capped(below, less), along, against


@kernel
def _chroma_maps(
    ring: np.ndarray, level: int, top: int, side: int, width: int, sums: np.ndarray, at: int
) -> None:
    """Each chroma plane's relief, and how much of it goes with, and against, that of luma."""
    y, u, v = ring[_Y0 + 32 * level :], ring[_U1 + 32 * (level - 1) :], ring[_V1 + 32 * (level - 1) :]
    for x in range(0, width, _BYTES):
        nothing = load(ring, 0, 0, _BYTES) & 0
        blue = red = (nothing, nothing, nothing, nothing)
        north, row = _row(0, top - 1), _row(0, top)
        for south in range(_row(0, top + 1), _row(0, top + 1) + side):
            luma = _relief(y, north, row, south, x)
            blue = _with_relief(blue, _relief(u, north, row, south, x), luma)
            red = _with_relief(red, _relief(v, north, row, south, x), luma)
            north, row = row, south
        for i in range(_CHROMA_MAPS):
            store(sums, at + i, x, blue[i])
            store(sums, at + _CHROMA_MAPS + i, x, red[i])


@kernel
def _about_128(ring: np.ndarray, row: int, x: int) -> Any:
    return cast(view(load(ring, row, _LEFT + x, _BYTES) ^ 128, np.int8), np.int16)


@kernel
def _colour_moments(ring: np.ndarray, top: int, width: int, sums: np.ndarray) -> None:
    """Sums of level 1's Y, U and V about 128, and of their products, over pairs of pixel columns."""
    for x in range(0, width, _BYTES):
        y1 = u1 = v1 = _about_128(ring, 0, 0) & 0
        yy = uu = vv = yu = yv = uv = pair_sums(y1)
        for down in range(top, top + CELL // 2):
            row = _row(0, down)
            y, u, v = (
                _about_128(ring, _Y1 + row, x),
                _about_128(ring, _U1 + row, x),
                _about_128(ring, _V1 + row, x),
            )
            y1, u1, v1 = y1 + y, u1 + u, v1 + v
            yy, uu, vv = yy + pair_products(y, y), uu + pair_products(u, u), vv + pair_products(v, v)
            yu, yv, uv = yu + pair_products(y, u), yv + pair_products(y, v), uv + pair_products(u, v)
        moments = (pair_sums(y1), pair_sums(u1), pair_sums(v1), yy, uu, vv, yu, yv, uv)
        for i in range(9):
            store(sums, _COLOUR + i, 2 * x, view(moments[i], np.uint8))


@kernel
def _log2(values: Any) -> Any:
    """Within 0.01 of log2, from a float's own bits: libraries' logarithms differ between CPUs."""
    bits = view(values, np.int32)
    fraction = cast(bits & 0x7FFFFF, np.float32) * 2.0**-23
    return cast((bits >> 23) - 127, np.float32) + fraction * (fraction * -0.34375 + 1.34375)


@kernel
def _mean(sums: np.ndarray, moment: int, x: int) -> Any:
    pairs = view(load(sums, _COLOUR + moment, 16 * x, 256), np.int32)
    return cast(fold(fold(pairs)), np.float32) * (1 / 64)


@kernel
def _finish(sums: np.ndarray, columns: int, features: np.ndarray) -> None:
    """Logarithms and ratios, which turn a change of exposure into little more than a shift."""
    for row in range(_COLOUR):
        level = row // _LUMA_MAPS if row < _CHROMA else 1 + (row - _CHROMA) // (2 * _CHROMA_MAPS)
        for x in range(0, columns, 16):
            if level == 0:
                cells = fold(fold(fold(pair_sums(load(sums, row, 16 * x, 256)))))
            elif level == 1:
                cells = fold(fold(pair_sums(load(sums, row, 8 * x, 128))))
            else:
                cells = fold(pair_sums(load(sums, row, 4 * x, 64)))
            # The floor hides the difference between no texture and a trace of noise.
            store(features, row, x, _log2(cast(cells + (32 >> 2 * level), np.float32)))
    for x in range(0, columns, 16):
        y, u, v = _mean(sums, 0, x), _mean(sums, 1, x), _mean(sums, 2, x)
        yy = _mean(sums, 3, x) - y * y + 0.5
        uu = _mean(sums, 4, x) - u * u + 0.5
        vv = _mean(sums, 5, x) - v * v + 0.5
        colours = (
            _log2(y + 132),
            u / (y + 144),
            v / (y + 144),
            _log2(yy),
            _log2(uu),
            _log2(vv),
            (_mean(sums, 6, x) - y * u) / sqrt(yy * uu),
            (_mean(sums, 7, x) - y * v) / sqrt(yy * vv),
            (_mean(sums, 8, x) - u * v) / sqrt(uu * vv),
        )
        for i in range(9):
            store(features, _COLOUR + i, x, colours[i])


def scratch(columns: int) -> np.ndarray:
    """Room for the ring and the sums. Rows are an odd number of cache lines long, so they share no set."""
    return aligned_empty((_RING + FEATURES, (columns * CELL + 5 * 64) // 64 * 64 | 64), np.uint8)


@kernel
def _keep_halves(ring: np.ndarray, top: int, halves: np.ndarray) -> None:
    """Copy a row of cells' Y, U and V at level 1 out of the ring."""
    for i, plane in enumerate((_Y1, _U1, _V1)):
        out = halves[i]
        for y in range(top, top + CELL // 2):
            for x in range(0, out.shape[1], 64):
                store(out, y, x, load(ring, _row(plane, y), _LEFT + x, 64))


@kernel
def describe_row(
    planes: Any,
    colour: np.ndarray,
    columns: int,
    row: int,
    first: int,
    room: np.ndarray,
    features: np.ndarray,
    halves: np.ndarray,
) -> None:
    """Fill features[feature, column] for one row of cells. Call it for each row in turn, from `first` on.

    `planes` starts with rows of BGR bytes when `colour` is empty. Otherwise they are Y, U and V, and `colour`
    is `pixels.colour_terms`. An odd last row or column is ignored. The last axis of `features` is `columns`
    rounded up to a multiple of 16, and `room` is from `scratch`. Unless `halves` is empty, it gets these
    cells' part of the frame's three planes at half size; its width is a multiple of 64.
    """
    source, span = planes[0], columns * CELL
    width = (source.shape[1] // 3 if len(colour) == 0 else source.shape[1]) & ~1
    ring, sums = room[:_RING], room[_RING:]
    for quad in range(4 * row + (-1 if row == first else 1), 4 * row + 5):
        _read_quad(planes, colour, width, span + 4, quad, ring)
    for level in range(3):
        side, channels = CELL >> level, 0 if level else 1 if len(colour) else 3
        plane, at = _Y0 + 32 * level, level * _LUMA_MAPS
        _luma_maps(ring, plane, row * side, side, span >> level, sums, at, source, channels)
    for level in range(1, 3):
        side, at = CELL >> level, _CHROMA + (level - 1) * 2 * _CHROMA_MAPS
        _chroma_maps(ring, level, row * side, side, span >> level, sums, at)
    _colour_moments(ring, row * (CELL // 2), span // 2, sums)
    _finish(sums, columns, features)
    if len(halves):
        _keep_halves(ring, row * (CELL // 2), halves)


@kernel
def _describe(
    y: np.ndarray,
    u: np.ndarray,
    v: np.ndarray,
    colour: np.ndarray,
    columns: int,
    room: np.ndarray,
    halves: np.ndarray,
    first: int,
    features: np.ndarray,
) -> None:
    """Fill features[row, feature, column] for the rows of cells from `first` on."""
    for row in range(len(features)):
        describe_row((y, u, v), colour, columns, first + row, first, room, features[row], halves)


# The types of the arguments that `Cells.source` gives.
SOURCE = PLANE, PLANE, PLANE, types.int16[::1], types.int64, types.uint8[:, ::1], types.uint8[:, :, ::1]
compiled = only_for(_describe, (*SOURCE, types.int64, types.float32[:, :, ::1]))
