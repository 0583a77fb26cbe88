"""The learned network in whole numbers, from features to codes, against a slow twin."""

from functools import cache

import numpy as np
from hypothesis import given
from hypothesis import strategies as st
from tests.formats.frames import picture
from tests.support.learned import random_model

from overfly.shared.model.cells import Cells

model = cache(random_model)


def unpacked(codes):
    return np.unpackbits(codes.view(np.uint8), axis=-1, bitorder="little").astype(bool)


def through(layers, rows):
    for layer in layers:
        rows = ((rows @ layer.weights.astype(int) + layer.biases) >> layer.shifts).clip(0, 255)
    return rows


def mean(block):
    count = block.shape[0] * block.shape[1]
    found = (block.sum(axis=(0, 1)) * (2**23 // count) + 2**22) >> 23
    assert abs(found - block.mean(axis=(0, 1))).max() < 0.51
    return found


def slow_bits(description, image, span):
    cells = Cells(image)
    features = cells.features(0, cells.rows)[:, :, : cells.columns].transpose(0, 2, 1).astype(float)
    octets = np.rint(features * description.gains + description.zeros).clip(0, 255).astype(int)
    active = through(description.cell_layers, np.pad(octets, [(0, 0), (0, 0), (0, 3)], "edge"))
    down, across = range(0, cells.rows, span), range(0, cells.columns, span)
    tiles = np.array([[mean(active[y : y + span, x : x + span]) for x in across] for y in down])
    bits = np.empty((*tiles.shape[:2], description.bits), bool)
    for y, x in np.ndindex(tiles.shape[:2]):
        means = [mean(tiles[max(y - n, 0) : y + n + 1, max(x - n, 0) : x + n + 1]) for n in (0, 1, 2)]
        inputs = np.concatenate(means)[: len(description.tile_layers[0].weights)]
        embedding = through(description.tile_layers, inputs) - 128
        gain = np.float32(160) / np.sqrt(np.float32(embedding @ embedding + 1))
        embedding = (np.rint(embedding.astype(np.float32) * gain) + 128).clip(0, 255).astype(int)
        bits[y, x] = abs(through([description.bit_layer], embedding) - 128) <= description.tolerances
    return bits


@given(
    st.integers(1, 220),
    st.integers(1, 330),
    st.integers(1, 5),
    st.booleans(),
    st.booleans(),
    st.integers(0, 99),
)
def test_codes(height, width, span, surroundings, deep, seed):
    rng = np.random.default_rng(seed)
    contrast = rng.random((height // 16 + 1, width // 16 + 1, 3)).repeat(16, axis=0).repeat(16, axis=1)
    image = (rng.integers(0, 256, (height, width, 3)) * contrast[:height, :width] ** 3).astype(np.uint8)
    description = model(surroundings=surroundings, deep=deep).description
    found = unpacked(description.code(image, 16 * span).codes)
    np.testing.assert_array_equal(found, slow_bits(description, image, span))


def test_whole_numbers_change_few_bits_of_the_network_that_was_trained():
    whole, floats = (unpacked(model(floats=f).description.code(picture(3), 32).codes) for f in (False, True))
    assert floats.std(axis=(0, 1)).mean() > 0.05, "too dull to compare"
    assert (whole != floats).mean() < 0.02
