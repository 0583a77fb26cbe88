import math

import numpy as np
import pytest
from tests.support.learned import random_model

from overfly.shared import Recognizer
from overfly.shared.errors import FrameError
from overfly.shared.model.grid import UNKNOWN, TileGrid
from overfly.shared.pixels import Yuv420, resized


def frame(width, height):
    rng = np.random.default_rng(0)
    blocks = rng.integers(0, 256, (height // 20 + 1, width // 20 + 1, 3), np.uint8)
    return np.asarray(resized(blocks, (width, height)))


@pytest.mark.parametrize("tile", [4, 10, 16, 47, 300])
@pytest.mark.parametrize("scale", [1, 0.23, 0.5, 1.7])
@pytest.mark.parametrize(("width", "height"), [(1, 1), (160, 94), (141, 33)])
def test_tiles_cover_the_frame(tile, scale, width, height):
    grid = Recognizer(random_model(tile)).classify(frame(width, height), scale=scale)
    assert grid.labels.shape == (math.ceil(height * scale / tile), math.ceil(width * scale / tile))
    assert (grid.tile, grid.size, grid.mask().shape) == (tile / scale, (width, height), (height, width))


def test_threads_change_nothing():
    image = frame(1000, 1300)
    one, *many = (Recognizer(random_model(), threads).classify(image) for threads in (1, 2, 5))
    assert len(np.unique(one.memberships)) > 20
    for grid in many:
        np.testing.assert_array_equal(grid.memberships, one.memberships)


def test_scale_undoes_an_enlargement():
    image, recognizer = frame(128, 96), Recognizer(random_model())
    larger = image.repeat(4, axis=0).repeat(4, axis=1)
    np.testing.assert_array_equal(
        recognizer.classify(larger, scale=0.25).memberships, recognizer.classify(image).memberships
    )
    assert recognizer.classify(larger).labels.shape == (12, 16)  # its shape alone says nothing


def test_scale_comes_from_ground_resolution():
    recognizer = Recognizer(random_model(ground_resolution=0.04))
    assert [recognizer.scale_for(metres) for metres in (0.02, 0.041, None)] == [0.5, 1, 1]
    assert Recognizer(random_model()).scale_for(0.02) == 1


PLANE = np.zeros((8, 8), np.uint8)


@pytest.mark.parametrize(
    ("pixels", "scale", "told"),
    [
        (None, 1, "NoneType"),
        (PLANE, 1, r"\(8, 8\)"),
        (np.zeros((8, 8, 4), np.uint8), 1, "BGR"),
        (np.zeros((8, 8, 3)), 1, "float64"),
        (np.zeros((0, 8, 3), np.uint8), 1, "empty"),
        (Yuv420(PLANE, PLANE[:3, :4], PLANE[:4, :4]), 1, r"\(3, 4\)"),
        (frame(8, 8), 0, "positive"),
        (frame(8, 8), math.nan, "positive"),
        (frame(8, 8), 1e5, "limit"),
    ],
)
def test_bad_frames_are_refused(pixels, scale, told):
    with pytest.raises(FrameError, match=told):
        Recognizer(random_model()).classify(pixels, scale=scale)


def test_a_whole_image_pools_its_tiles_by_area():
    memberships = np.array([[[0.5, 0.3], [-0.5, 0.9]]], np.float32)
    sliver, whole = (
        TileGrid(np.array([[0, 1]], np.uint8), memberships, 10, (width, 10)) for width in (11, 20)
    )
    assert (sliver.label(), whole.label()) == (0, 1)
    strange = TileGrid(whole.labels, memberships - 1, 10, (20, 10))
    assert (strange.label(), strange.label(best_guess=True)) == (None, 1)


@pytest.mark.parametrize("level", [0, 12, 255])
def test_a_blank_frame_is_unknown_even_to_a_model_that_takes_in_everything(level):
    model = random_model()
    model.containers.radii[:] = model.description.bits
    blank, recognizer = np.full((64, 64, 3), level, np.uint8), Recognizer(model)
    for pixels in (blank, Yuv420(blank[..., 0], *np.full((2, 32, 32), 128, np.uint8))):
        grid = recognizer.classify(pixels)
        assert (grid.labels == UNKNOWN).all() and (grid.mask() == UNKNOWN).all() and grid.label() is None
        assert (recognizer.classify(pixels, best_guess=True).labels != UNKNOWN).all()
    blank[32:] = 100
    assert (recognizer.classify(blank).labels != UNKNOWN).all()
