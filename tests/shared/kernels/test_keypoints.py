"""The keypoint kernels against slow, obvious twins."""

import cmath
import math

import cv2
import numpy as np
import pytest

from overfly.shared.kernels.bits import two_nearest, winners
from overfly.shared.kernels.keypoints import ONE, bit_counts, colour_bits, pooled, weighed
from overfly.shared.kernels.layouts import STEP, match_layout


def words(rng, count, width):
    return rng.integers(0, 1 << 64, (count, width), np.uint64)


def unpacked(rows):
    return np.unpackbits(rows.view(np.uint8), axis=1, bitorder="little").astype(int)


@pytest.mark.parametrize(("count", "neurons", "width"), [(0, 3, 4), (1, 1, 4), (33, 129, 6), (70, 300, 7)])
def test_winners_are_the_first_nearest(count, neurons, width):
    rng = np.random.default_rng(count)
    descriptors, centres = words(rng, count, width), words(rng, neurons, width)
    centres[neurons // 2 :] = centres[: neurons - neurons // 2]  # ties
    descriptors[:1] = ~centres[:1]  # the greatest distance
    apart = (unpacked(descriptors)[:, None] != unpacked(centres)).sum(axis=2)
    found, distances = winners(descriptors, centres)
    assert found.tolist() == apart.argmin(axis=1).tolist()
    assert distances.tolist() == apart.min(axis=1).tolist()
    second = np.sort(np.column_stack([apart, np.full(count, 511)]), axis=1)[:, 1]
    assert two_nearest(descriptors, centres)[2].tolist() == second.tolist()


@pytest.mark.parametrize("count", [1, 37, 400])
def test_pooling_and_weighing(count):
    rng = np.random.default_rng(count)
    descriptors, found = words(rng, count, 6), rng.integers(0, 20, count, np.int32)
    bits = unpacked(descriptors)
    assert bit_counts(descriptors, found, 20).tolist() == [
        bits[found == g].sum(axis=0).tolist() for g in range(20)
    ]
    roots = [math.isqrt(int((found == word).sum()) * ONE**2 // count) for word in range(20)]
    features = pooled(descriptors, found, 20)
    assert features.tolist() == [*roots, *(bits.sum(axis=0) * ONE // count), ONE]
    weights = rng.integers(-32767, 32768, (3, len(features)), np.int16)
    weights[0] = 32767
    assert weighed(features, weights).tolist() == (weights.astype(object) @ features.astype(object)).tolist()


def slow_colour(bgr, x, y, level):
    patch, samples = round(31 * 1.2**level), []
    for radius in (205, 430):
        for eighth in range(8):
            offset = cmath.rect(radius, eighth * math.pi / 4)
            u = np.clip(x + (round(offset.real) * patch + 512) // 1024, 0, bgr.shape[1] - 1)
            v = np.clip(y + (round(offset.imag) * patch + 512) // 1024, 0, bgr.shape[0] - 1)
            r = patch // 14
            samples.append(
                bgr[max(v - r, 0) : v + r + 1, max(u - r, 0) : u + r + 1].mean(axis=(0, 1)).astype(int)
            )
    bits = []
    for blue, green, red in np.reshape(sorted(samples, key=sum), (4, 4, 3)).sum(axis=1).tolist():
        light = blue + green + red
        for value, low, high, count in (
            (1000 * (red - green) // (light + 160), -120, 400, 12),
            (1000 * (green - blue) // (light + 160), -100, 330, 12),
            (light, 300, 2700, 8),
        ):
            bits += [(value - low) * (count - 1) >= step * (high - low) for step in range(count)]
    return bits


def test_colour_bits_at_the_edges_too():
    rng = np.random.default_rng(0)
    bgr = rng.integers(0, 256, (9, 12, 3), np.uint8).repeat(8, axis=0).repeat(8, axis=1)
    points = rng.integers(0, (97, 73, 256, 8), (60, 4), np.int32)
    expected = [slow_colour(bgr, x, y, level) for x, y, _, level in points.tolist()]
    assert unpacked(colour_bits(cv2.integral(bgr), points)).tolist() == expected


def planted(rng, kept):
    """Marks 24 px apart; `kept` of them turned, scaled and moved among 1,500 stray keypoints."""
    spots = rng.permutation(256)[:120]
    marks = np.column_stack([spots % 16 * 6, spots // 16 * 6, rng.integers(0, (256, 4), (120, 2))])
    turn, levels = int(rng.integers(256)), int(rng.integers(0, 3))
    similarity = cmath.rect(1.2**levels, turn * math.pi / 128)
    places = (marks[:kept, 0] + 1j * marks[:kept, 1]) * STEP * similarity + (900 + 900j)
    angles = (marks[:kept, 2] + turn + rng.integers(-3, 4, kept)) % 256
    true = np.column_stack([places.real, places.imag, angles, marks[:kept, 3] + levels]).round()
    points = np.vstack([true, rng.integers(0, (1800, 1800, 256, 8), (1500, 4))]).astype(np.int32)
    found = np.append(np.arange(kept), rng.integers(0, 200, 1500)).astype(np.int32)
    order = points[:, 0].argsort()
    arguments = points[order], found[order], 200, np.arange(120, dtype=np.int16), marks.astype(np.uint8)
    return arguments, similarity


def slow_match(points, found, _, marked, marks, similarity):
    """Told the similarity, it only has to count."""
    expected = (marks[:, 0] + 1j * marks[:, 1]) * STEP * similarity + (900 + 900j)
    places = points[:, 0] + 1j * points[:, 1]
    hits = [z for word, z in zip(marked, expected, strict=True) if (abs(places[found == word] - z) < 1).any()]
    return len(hits), np.mean(hits)


@pytest.mark.parametrize("seed", range(12))
def test_a_layout_is_found_at_any_turn_among_strays(seed):
    arguments, similarity = planted(np.random.default_rng(seed), kept=15 + 4 * seed)
    (spots, middle), (count, centre) = match_layout(*arguments), slow_match(*arguments, similarity)
    assert count <= spots <= count + 1  # a stray may fall in place
    assert abs(middle - centre) < 25


def test_strays_and_repeats_are_no_layout():
    (points, found, neurons, marked, marks), _ = planted(np.random.default_rng(0), kept=0)
    assert match_layout(points, found, neurons, marked, marks)[0] <= 4
    assert match_layout(points[:0], found[:0], neurons, marked, marks)[0] == 0
    assert match_layout(points * 0, found * 0, neurons, marked * 0, marks * 0)[0] <= 1
