"""The cell kernel against a slow twin in whole-array NumPy."""

import cv2
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from overfly.shared.model.cells import Cells
from overfly.shared.pixels import Yuv420, colour_terms, to_bgr

sides = st.integers(1, 150)
seeds = st.integers(0, 2**32 - 1)


def picture(shape, seed):
    """From nearly flat to full-range noise, so that both the floors and the caps are reached."""
    rng = np.random.default_rng(seed)
    return rng.normal(rng.uniform(0, 255), rng.choice([1, 6, 30, 200]), shape).clip(0, 255).astype(np.uint8)


def even(plane):
    height, width = plane.shape[:2]
    plane = plane[: max(height & ~1, 1), : max(width & ~1, 1)]
    return plane.repeat(1 + (height == 1), axis=0).repeat(1 + (width == 1), axis=1).astype(int)


def fours(plane):
    return plane[::2, ::2] + plane[1::2, ::2] + plane[::2, 1::2] + plane[1::2, 1::2]


def planes_of_bgr(bgr):
    b, g, r = even(bgr).transpose(2, 0, 1)
    y = (29 * b + 150 * g + 77 * r + 128) >> 8
    return y, *((128 + ((fours(c - y) * k + 64) >> 7)).clip(0, 255) for c, k in ((b, 18), (r, 23)))


def planes_of_yuv(frame):
    black, yy, yu, yv, uu, uv, vu, vv = colour_terms(frame.full_range, frame.matrix).tolist()
    y = even(frame.y) - black
    u, v = (plane[: len(y) // 2, : y.shape[1] // 2].astype(int) - 128 for plane in (frame.u, frame.v))
    tint = (u * yu + v * yv + 64).repeat(2, axis=0).repeat(2, axis=1)
    planes = (
        y + ((y * yy + tint) >> 7),
        u + 128 + ((u * uu + v * uv + 64) >> 7),
        v + 128 + ((u * vu + v * vv + 64) >> 7),
    )
    return [plane.clip(0, 255) for plane in planes]


def slow_features(y, u, v, rows, columns):
    def mirrored(plane, cell):
        more = (rows * cell + cell // 4 - len(plane), columns * cell + cell // 4 - plane.shape[1])
        return np.pad(plane, [(cell // 4, n) for n in more], "symmetric")

    def around(plane, level):
        edge, cell = 4 >> level, 16 >> level
        return lambda dy, dx: plane[edge + dy :, edge + dx :][: rows * cell, : columns * cell]

    def total(pixel_map, level, cap=255):
        cell = 16 >> level
        return pixel_map.reshape(rows, cell, columns, cell).sum(axis=1).clip(None, cap or 2**31).sum(axis=2)

    def mean(a, b):
        return (a + b + 1) // 2

    def relief(at):
        return at(0, 0) - mean(mean(at(0, -1), at(0, 1)), mean(at(-1, 0), at(1, 0)))

    pyramid = {"y0": mirrored(y, 16), "u1": mirrored(u, 8), "v1": mirrored(v, 8)}
    for name, source in (("y1", "y0"), ("y2", "y1"), ("u2", "u1"), ("v2", "v1")):
        pyramid[name] = (fours(pyramid[source]) + 2) // 4
    at = {name: around(plane, int(name[1])) for name, plane in pyramid.items()}

    features = []
    for level in range(3):
        p = at[f"y{level}"]
        c, ends = (
            p(0, 0),
            np.array([[p(dy, dx), p(-dy, -dx)] for dy, dx in ((0, 1), (1, 0), (1, 1), (1, -1))]),
        )
        least_high, most_low = ends.max(axis=1).min(axis=0), ends.min(axis=1).max(axis=0)
        highest, lowest = ends.max(axis=(0, 1)), ends.min(axis=(0, 1))
        maps = [
            c - least_high,
            most_low - c,
            c - highest,
            lowest - c,
            np.minimum(c, most_low) - least_high,
            most_low - np.maximum(c, least_high),
            abs(c - mean(ends[:, 0], ends[:, 1])).min(axis=0),
            np.minimum(relief(p), 2),
            np.minimum(-relief(p), 2),
            np.minimum(highest - lowest, 4),
            highest - lowest - 40,
            abs(mean(c, p(1, 1)) - mean(p(0, 1), p(1, 0))),
        ]
        features += [np.log2(total(m.clip(0), level) + (32 >> 2 * level)) for m in maps]
    for name in ("u1", "v1", "u2", "v2"):
        level = int(name[1])
        own, luma = relief(at[name]), relief(at[f"y{level}"])
        both = np.minimum(abs(own), abs(luma))
        maps = [own, -own, both * (own * luma > 0), both * (own * luma < 0)]
        features += [np.log2(total(m.clip(0), level) + (32 >> 2 * level)) for m in maps]

    y, u, v = (at[name](0, 0) - 128 for name in ("y1", "u1", "v1"))

    def average(values):
        return total(values, 1, None) / 64

    def covariance(a, b):
        return average(a * b) - average(a) * average(b) + 0.5 * (a is b)

    features += [np.log2(average(y) + 132), average(u) / (average(y) + 144), average(v) / (average(y) + 144)]
    features += [np.log2(covariance(a, a)) for a in (y, u, v)]
    features += [
        covariance(a, b) / np.sqrt(covariance(a, a) * covariance(b, b)) for a, b in ((y, u), (y, v), (u, v))
    ]
    return np.stack(features, axis=1)


def features(pixels):
    cells = Cells(pixels)
    return cells.features(0, cells.rows)[:, :, : cells.columns]


def assert_twin(pixels, planes):
    fast = features(pixels)
    # The kernel's logarithm is a parabola, good to 0.01.
    np.testing.assert_allclose(fast, slow_features(*planes, len(fast), fast.shape[2]), atol=0.012)
    cells = Cells(pixels, halves=True)
    cells.features(0, cells.rows)
    y, u, v = planes
    np.testing.assert_array_equal(cells.halves[:, : len(u), : u.shape[1]], [(fours(y) + 2) >> 2, u, v])


@given(sides, sides, seeds)
def test_bgr_matches_the_twin(height, width, seed):
    bgr = picture((height, width, 3), seed)
    assert_twin(bgr, planes_of_bgr(bgr))


@given(sides, sides, seeds, st.booleans(), st.sampled_from(["bt601", "bt709"]))
def test_yuv_matches_the_twin(height, width, seed, full_range, matrix):
    half = ((height + 1) // 2, (width + 1) // 2)
    frame = Yuv420(
        picture((height, width), seed), picture(half, seed ^ 1), picture(half, seed ^ 2), full_range, matrix
    )
    assert_twin(frame, planes_of_yuv(frame))


def test_layout_in_memory_changes_nothing():
    bgr = picture((70, 135, 3), 5)
    padded = np.pad(bgr, ((0, 0), (0, 9), (0, 0)), constant_values=200)[:, :135]
    frozen = bgr.copy()
    frozen.flags.writeable = False
    layouts = padded, frozen, np.asfortranarray(bgr), bgr[::-1].copy()[::-1], bgr[..., ::-1].copy()[..., ::-1]
    for layout in layouts:
        np.testing.assert_array_equal(features(layout), features(bgr))


def test_any_band_of_rows_equals_that_part_of_the_whole():
    cells = Cells(picture((200, 100, 3), 7))
    np.testing.assert_array_equal(cells.features(3, 9)[..., :7], cells.features(0, cells.rows)[3:9, :, :7])


@pytest.mark.parametrize("full_range", [True, False])
@pytest.mark.parametrize(("matrix", "red", "blue"), [("bt601", 0.299, 0.114), ("bt709", 0.2126, 0.0722)])
def test_every_colour_space_shows_the_same_colours(full_range, matrix, red, blue):
    colours = np.random.default_rng(0).integers(10, 246, (3, 5, 3))
    b, g, r = colours.transpose(2, 0, 1)
    y = red * r + (1 - red - blue) * g + blue * b
    black, luma, chroma = (0, 1, 1) if full_range else (16, 219 / 255, 224 / 255)
    planes = black + y * luma, 128 + (b - y) / (2 - 2 * blue) * chroma, 128 + (r - y) / (2 - 2 * red) * chroma

    def blown_up(plane, times):
        return cv2.resize(
            np.rint(plane).astype(np.uint8), None, fx=times, fy=times, interpolation=cv2.INTER_NEAREST
        )

    frame = Yuv420(*map(blown_up, planes, (16, 8, 8)), full_range, matrix)
    bgr = blown_up(colours, 16)
    assert abs(to_bgr(frame).astype(int) - bgr).max() <= 3
    np.testing.assert_allclose(
        features(frame)[:, 52:55], features(bgr)[:, 52:55], atol=0.06
    )  # a level in the dark


@given(st.integers(1, 40), st.integers(1, 40), seeds)
def test_to_bgr_matches_opencv(height, width, seed):
    half = ((height + 1) // 2, (width + 1) // 2)
    frame = Yuv420(picture((height, width), seed), picture(half, seed ^ 1), picture(half, seed ^ 2))
    u, v = (plane.repeat(2, axis=0).repeat(2, axis=1)[:height, :width] for plane in (frame.u, frame.v))
    expected = cv2.cvtColor(np.dstack([frame.y, v, u]), cv2.COLOR_YCrCb2BGR)
    assert abs(to_bgr(frame).astype(int) - expected).max() <= 1
