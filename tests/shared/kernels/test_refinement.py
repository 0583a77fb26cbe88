"""The refiner, from a frame's tiles to its fine tiles, against a slow twin."""

from functools import cache

import msgspec
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from tests.formats.frames import picture
from tests.support.learned import random_model, random_refiner

from overfly.shared import Recognizer
from overfly.shared.errors import ModelError
from overfly.shared.model import model_file
from overfly.shared.model.grid import UNKNOWN, TileGrid
from overfly.shared.model.refiner import FineTiles

refiner_for = cache(random_refiner)


def through(layer, rows):
    return ((rows @ layer.weights.astype(int) + layer.biases) >> layer.shifts).clip(0, 255)


def interpolation(fine, split, count):
    """Fine tiles × tiles of weights, in 16ths."""
    places = np.floor(((np.arange(fine) + 0.5) / split - 0.5) * 16 + 1e-9).clip(0, 16 * (count - 1))
    return (16 - abs(places[:, None] - 16 * np.arange(count))).clip(0).astype(int)


def slow_grid(refiner, grid, halves, rows, columns, split):
    best, classes = grid.memberships.max(axis=2, keepdims=True), grid.memberships.shape[2]
    closeness = 255 - ((best - grid.memberships) * 128 + np.float32(0.5)).clip(0, 255).astype(int)
    down, across = interpolation(rows, split, len(best)), interpolation(columns, split, best.shape[1])
    near = (np.einsum("yr,xc,rck->yxk", down, across, closeness, optimize=True) + 128) >> 8
    pixels = halves[:, : 4 * rows, : 4 * columns].reshape(3, rows, 4, columns, 4).transpose(1, 3, 0, 2, 4)
    inputs = np.dstack(
        [pixels.reshape(rows, columns, 48), near, np.zeros((rows, columns, -classes % 16), int)]
    )
    active = through(refiner.first, inputs)
    cross, corners = np.array([(-1, 0), (0, -1), (0, 1), (1, 0)]), [(-1, -1), (-1, 1), (1, -1), (1, 1)]
    for layer, neighbours in zip(refiner.middle, [cross, 2 * cross, corners], strict=True):
        padded = np.pad(active, [(2, 2), (2, 2), (0, 0)])
        shared = [padded[2 + y :, 2 + x :][:rows, :columns, :8] for y, x in neighbours]
        active = through(layer, np.dstack([active, *shared]))
    scores = near + 2 * through(refiner.last, active)[..., :classes]
    parents = np.ix_(np.arange(rows) // split, np.arange(columns) // split)
    labels = np.where(grid.labels[parents] == UNKNOWN, UNKNOWN, scores.argmax(axis=2))
    behind = (scores - scores.max(axis=2, keepdims=True)).astype(np.float32) / 128
    return labels, behind + best[parents], grid.certainty[parents]


@given(
    st.integers(1, 150),
    st.integers(1, 300),
    st.integers(1, 4),
    st.sampled_from([2, 5, 8, 9, 17, 64]),
    st.integers(0, 99),
)
def test_fine_tiles(height, width, span, classes, seed):
    rng, tile = np.random.default_rng(seed), 16 * span
    shape = -(-height // tile), -(-width // tile)
    memberships = rng.normal(0, rng.choice([0.01, 0.3, 2]), (*shape, classes)).astype(np.float32)
    labels = np.where(rng.random(shape) < 0.2, UNKNOWN, memberships.argmax(axis=2)).astype(np.uint8)
    grid = TileGrid(labels, memberships, tile, (width, height), rng.integers(1, 256, shape, np.uint8))
    halves = rng.integers(0, 256, (3, -(-height // 16) * 8, -(-width // 128) * 64), np.uint8)
    fine = FineTiles(grid, halves, grid.size, tile)
    cut = int(rng.integers(fine.rows + 1))
    fine.refine(refiner_for(classes), cut, fine.rows)
    fine.refine(refiner_for(classes), 0, cut)
    found = fine.grid()
    expected = slow_grid(refiner_for(classes), grid, halves, -(-height // 8), -(-width // 8), 2 * span)
    for one, other in zip((found.labels, found.memberships, found.certainty), expected, strict=True):
        np.testing.assert_array_equal(one, other)
    assert (found.tile, found.size) == (8, grid.size)


@pytest.mark.parametrize(("tile", "scale"), [(16, 1), (32, 1), (20, 1.3)])
def test_it_changes_classes_but_never_what_is_unknown(tile, scale):
    plain, refined = (Recognizer(random_model(tile, familiar=True, refined=r)) for r in (False, True))
    split = refined.model.split
    for best_guess in (False, True):
        tiles, fine = (
            each.classify(picture(0), scale=scale, best_guess=best_guess) for each in (plain, refined)
        )
        assert fine.tile == tiles.tile / split
        assert fine.labels.shape == tuple(np.ceil(np.divide(fine.size, fine.tile))[::-1])
        parents = np.ix_(*(np.arange(count) // split for count in fine.labels.shape))
        np.testing.assert_array_equal(fine.labels == UNKNOWN, tiles.labels[parents] == UNKNOWN)
        np.testing.assert_array_equal(fine.memberships.max(axis=2), tiles.memberships.max(axis=2)[parents])
        assert 0 < fine.unrecognised < 1 and (fine.labels != tiles.labels[parents]).any()
    assert (refined.classify(picture(0) * 0).labels == UNKNOWN).all()


def test_threads_and_the_file_change_nothing():
    model, frame = random_model(16, refined=True), np.tile(picture(1), (5, 4, 1))
    whole = Recognizer(model).classify(frame)
    shared = Recognizer(model_file.decode(model_file.encode(model)), threads=3).classify(frame)
    np.testing.assert_array_equal(shared.memberships, whole.memberships)
    np.testing.assert_array_equal(shared.labels, whole.labels)


@pytest.mark.parametrize(
    ("floats", "refiner", "message"),
    [
        (False, refiner_for(17), "first layer's weights"),
        (False, msgspec.structs.replace(refiner_for(3), middle=refiner_for(3).middle[:2]), "outputs"),
        (False, msgspec.structs.replace(refiner_for(3), last=refiner_for(64).last), "outputs"),
        (True, refiner_for(3), "whole numbers"),
    ],
)
def test_a_refiner_that_does_not_fit_is_refused(floats, refiner, message):
    model = random_model(floats=floats)
    description = msgspec.structs.replace(model.description, refiner=refiner)
    with pytest.raises(ModelError, match=message):
        msgspec.structs.replace(model, description=description).__post_init__()
