import math

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from overfly.shared.errors import ModelError
from overfly.shared.kernels.bits import words_for
from overfly.shared.model import model_file
from overfly.shared.model.containers import Containers
from overfly.shared.model.model import MAX_TILE, Model
from overfly.shared.model.rings import Rings, describe, feature_count
from overfly.shared.pixels import Yuv420, to_bgr


def slow_describe(image, tile):
    centre, ring_width = (tile - 1) / 2, math.ceil(tile / 90)
    y, x = np.mgrid[:tile, :tile]
    rings = np.hypot(y - centre, x - centre) // ring_width

    def features(part):
        part = part[y % part.shape[0], x % part.shape[1]]
        return np.concatenate([np.floor(part[rings == k].mean(axis=0) + 0.5) for k in np.unique(rings)])

    return [
        [features(image[top : top + tile, left : left + tile]) for left in range(0, image.shape[1], tile)]
        for top in range(0, image.shape[0], tile)
    ]


@given(
    tile=st.integers(1, 12) | st.sampled_from([47, 90, 91]),
    rows=st.floats(0.01, 3),
    columns=st.floats(0.01, 3),
    padding=st.integers(0, 5),
    threads=st.integers(1, 3),
)
def test_kernel_matches_its_slow_twin(tile, rows, columns, padding, threads):
    height, width = math.ceil(rows * tile), math.ceil(columns * tile)
    buffer = np.random.default_rng(tile).integers(0, 256, (height, 3 * width + padding), np.uint8)
    image = buffer[:, : 3 * width].reshape(height, width, 3)
    np.testing.assert_array_equal(describe(image, tile, threads), slow_describe(image, tile))


@pytest.mark.parametrize(("tile", "threads"), [(7, 1), (16, 2), (91, 1)])
def test_a_tall_frame_of_planes_reads_like_its_bgr(tile, threads):
    rng = np.random.default_rng(tile)
    planes = Yuv420(*(rng.integers(0, 256, shape, np.uint8) for shape in [(401, 23), (201, 12), (201, 12)]))
    np.testing.assert_array_equal(describe(planes, tile, threads), slow_describe(to_bgr(planes), tile))


def test_rings_of_a_worked_tile():
    # In a 3 px tile the centre is ring 0, and the eight pixels at 1 and 1.41 px are ring 1.
    image = np.zeros((3, 3, 3), np.uint8)
    image[1, 1], image[0, 0] = (10, 20, 30), (80, 4, 3)
    assert describe(image, 3).tolist() == [[[10, 20, 30, 10, 1, 0]]]


@pytest.mark.parametrize("view", [np.s_[::-1], np.s_[:, ::-1], np.s_[::2, ::2], np.s_[..., ::-1]])
def test_any_view_reads_like_its_copy(view):
    image = np.random.default_rng(0).integers(0, 256, (21, 30, 3), np.uint8)[view]
    np.testing.assert_array_equal(describe(image, 8), slow_describe(image, 8))


def test_the_largest_tile_does_not_overflow():
    assert (describe(np.full((MAX_TILE, MAX_TILE, 3), 255, np.uint8), MAX_TILE) == 255).all()


def test_a_bit_is_set_up_to_and_including_the_tolerance():
    rings = Rings(np.full(3, 100, np.int32), delta=10)
    codes = rings.code(np.array([[(90, 110, 111), (89, 255, 100)]], np.uint8), tile=1).codes
    assert codes.tolist() == [[[0b011], [0b100]]]


@pytest.mark.parametrize("tile", [1, 47, 90, 990, MAX_TILE])
def test_ten_classes_make_a_small_blob(tile):
    bits = feature_count(tile)
    centres = np.zeros((10, words_for(bits)), np.uint64)
    containers = Containers(centres, np.arange(10, dtype=np.uint8), np.ones(10, np.int32))
    rings = Rings(np.zeros(bits, np.int32), 5)
    model = Model(
        classes=tuple("abcdefghij"), interest=(), tile=tile, description=rings, containers=containers
    )
    assert len(model_file.encode(model)) < 2000


@pytest.mark.parametrize(("features", "value", "delta"), [(3, 0, 5), (6, 256, 5), (6, 0, -1), (6, 0, 2**40)])
def test_a_description_out_of_bounds_is_refused(features, value, delta):
    with pytest.raises(ModelError):
        Rings(np.full(features, value, np.int32), delta).validate(tile=3, containers=None)
