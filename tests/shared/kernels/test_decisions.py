"""The kernels from features to labels and masks, each against a slow twin."""

import numpy as np
from hypothesis import given
from hypothesis import strategies as st
from tests.support.learned import random_model

from overfly.shared.kernels import bits
from overfly.shared.model.cells import Cells
from overfly.shared.model.grid import UNKNOWN, TileGrid

seeds = st.integers(0, 2**32 - 1)


def unpacked(codes):
    return np.unpackbits(codes.view(np.uint8), axis=-1, bitorder="little").astype(bool)


def slow_margins(description, image, span):
    """δ − |w·x − c| of every bit of every tile."""

    def mix(values, layer):
        return values @ layer[:-1].astype(float) + layer[-1]

    cells = Cells(image)
    features = cells.features(0, cells.rows)[:, :, : cells.columns].transpose(0, 2, 1)
    activations = mix(features, description.cell_layer).clip(0)
    tiles = np.array(
        [
            [activations[y : y + span, x : x + span].mean(axis=(0, 1)) for x in range(0, cells.columns, span)]
            for y in range(0, cells.rows, span)
        ]
    )
    margins = np.empty((*tiles.shape[:2], description.bits))
    for y, x in np.ndindex(tiles.shape[:2]):
        means = [
            tiles[max(y - n, 0) : y + n + 1, max(x - n, 0) : x + n + 1].mean(axis=(0, 1)) for n in (0, 1, 2)
        ]
        mixed = mix(np.concatenate(means)[: len(description.tile_layer) - 1], description.tile_layer).clip(
            -1, 1
        )
        margins[y, x] = description.tolerances - abs(
            mix(mixed / np.linalg.norm(mixed), description.bit_layer)
        )
    return margins


@given(st.integers(1, 220), st.integers(1, 220), st.integers(1, 3), st.booleans(), seeds)
def test_learned_codes_in_floating_point(height, width, span, surroundings, seed):
    rng = np.random.default_rng(seed)
    contrast = rng.random((height // 16 + 1, width // 16 + 1, 3)).repeat(16, axis=0).repeat(16, axis=1)
    image = (rng.integers(0, 256, (height, width, 3)) * contrast[:height, :width]).astype(np.uint8)
    description = random_model(surroundings=surroundings, seed=seed, floats=True).description
    margins = slow_margins(description, image, span)
    clear = abs(margins) > 1e-4  # the twin rounds differently
    assert clear.mean() > 0.98
    np.testing.assert_array_equal(
        unpacked(description.code(image, 16 * span).codes)[clear], margins[clear] > 0
    )


@given(st.integers(0, 9), st.integers(1, 200), seeds)
def test_tolerance_bits(count, length, seed):
    rng = np.random.default_rng(seed)
    values = rng.integers(0, 9, (count, length), np.uint8)
    lower, upper = rng.integers(0, 9, (2, length), np.int32)
    found = unpacked(bits.tolerance_bits(values, lower, upper))
    np.testing.assert_array_equal(found[:, :length], (lower <= values) & (values <= upper))
    assert not found[:, length:].any()


@given(st.integers(1, 70), st.integers(1, 9), st.integers(1, 5), seeds)
def test_class_distances(count, words, classes, seed):
    rng = np.random.default_rng(seed)
    codes, centres = (rng.integers(0, 2**64, (n, words), np.uint64) for n in (count, 3 * classes))
    codes[0] = ~centres[0]
    owners = rng.permutation(np.arange(3 * classes, dtype=np.uint8) % classes)
    apart = (unpacked(codes)[:, None] != unpacked(centres)).sum(axis=2)
    expected = np.stack([apart[:, owners == c].min(axis=1) for c in range(classes)], axis=1)
    np.testing.assert_array_equal(bits.class_distances(codes, centres, owners, classes), expected)


@given(st.integers(1, 6), st.booleans(), seeds)
def test_decide(classes, best_guess, seed):
    rng = np.random.default_rng(seed)
    distances, radii = rng.integers(0, 8, (30, classes), np.int32), rng.integers(0, 8, classes, np.int32)
    labels, memberships = bits.decide(distances, radii, best_guess)
    for row, label, found in zip(distances, labels, memberships, strict=True):
        expected = [1 - d / r if r else bits.NEVER for d, r in zip(row, radii, strict=True)]
        np.testing.assert_allclose(found, expected, atol=1e-6)
        assert label == (np.argmax(expected) if best_guess or max(expected) > 0 else UNKNOWN)


@given(st.integers(1, 30), st.integers(1, 30), st.sampled_from([1, 2.5, 4, 7]), st.booleans(), seeds)
def test_masks(width, height, tile, best_guess, seed):
    rows, columns = int(np.ceil(height / tile)), int(np.ceil(width / tile))
    memberships = np.random.default_rng(seed).normal(0, 1, (rows, columns, 3)).astype(np.float32)
    mask = TileGrid(np.zeros((rows, columns), np.uint8), memberships, tile, (width, height)).mask(best_guess)
    assert mask.shape == (height, width)
    for y, x in np.ndindex(height, width):
        down, across = (y + 0.5) / tile, (x + 0.5) / tile
        along = [
            [np.interp(across - 0.5, range(columns), row[:, c]) for row in memberships] for c in range(3)
        ]
        expected = [np.interp(down - 0.5, range(rows), values) for values in along]
        if best_guess or memberships[int(down), int(across)].max() > 0:
            assert expected[mask[y, x]] > max(expected) - 1e-5
        else:
            assert mask[y, x] == UNKNOWN
