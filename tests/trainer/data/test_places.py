"""Footprints, holding out by place, and classes that rest on one object."""

from dataclasses import replace

import numpy as np
import pytest
from tests.support.flights import HOME, ground_in_view, to_degrees

from overfly.trainer.data.dataset import UNLABELLED, Dataset, Example
from overfly.trainer.data.held_out import hold_out_places
from overfly.trainer.data.places import on_one_object

SIZE = 120, 80
CORNERS = [0, 0, -1, -1], [0, -1, -1, 0]


def ground(east, north):
    """Grass, a house at 0 m, and a tree at 200 m and at 400 m."""
    trees = np.minimum(np.hypot(east - 200, north), np.hypot(east - 400, north)) < 6
    return np.select([np.hypot(east, north) < 6, trees], [1, 2], 0).astype(np.uint8)


def photo(east, yaw=0, error=0, home=HOME):
    x, y = ground_in_view(east, 0, 40, (yaw, 0, 0), SIZE)
    mask = ground(x, y)
    footprint = np.column_stack(to_degrees(x[*CORNERS] + error, y[*CORNERS], home))
    return Example(
        f"{east}", SIZE, np.bincount(mask.ravel(), minlength=3), None, lambda: mask, None, footprint
    )


def farm(home=HOME):
    return [
        photo(east + aside, yaw, error, home)
        for east in (0, 200, 400)
        for aside, yaw, error in ((-5, 0, 0), (8, 90, 3))
    ]


@pytest.mark.parametrize("home", [HOME, (179.998, -17.0)])
@pytest.mark.parametrize("seed", range(3))
def test_every_photo_of_a_place_is_held_out_together(seed, home):
    held = hold_out_places(farm(home), 0.15, np.random.default_rng(seed))
    assert np.flatnonzero(held.which).tolist() in ([2, 3], [4, 5])
    assert (sum(example.areas for example in held.test) > 0).tolist() == [True, False, True]


def test_ground_that_a_training_photo_shows_is_not_scored():
    examples = [replace(e, areas=e.areas[:1]) for e in map(photo, range(50, 170, 30))]
    held = hold_out_places(examples, 0.15, np.random.default_rng(0))
    taught = [float(e.name) for e, out in zip(examples, held.which, strict=True) if not out]
    assert held.test
    for example in held.test:
        east = ground_in_view(float(example.name), 0, 40, (0, 0, 0), SIZE)[0]
        scored = east[example.read_mask() != UNLABELLED]
        assert example.areas.sum() == len(scored) > 0
        assert np.abs(scored[:, None] - taught).min() > 25.7  # half a footprint


def test_photos_of_one_place_give_no_scores_unless_their_place_is_unknown():
    examples = [photo(k) for k in range(4)]
    examples = [replace(example, areas=example.areas[:2]) for example in examples]
    assert not hold_out_places(examples, 0.15, np.random.default_rng(0)).test
    held = hold_out_places([replace(e, footprint=None) for e in examples], 0.15, np.random.default_rng(0))
    assert len(held.test) == 1 and held.region is None


def test_a_house_in_two_photos_is_one_object_and_two_trees_are_not():
    classes = "grass", "house", "tree"
    assert on_one_object(Dataset(classes, tuple(farm()))) == ("house",)
    unplaced = [replace(example, footprint=None) for example in farm()]
    assert on_one_object(Dataset(classes, tuple(unplaced))) == ()
    assert on_one_object(Dataset(classes, tuple(unplaced[1:]))) == ("house",)
