import cv2
import numpy as np
import pytest

from overfly.station.simulator.landscape import render


def test_a_seed_gives_the_same_ground_and_another_gives_other_ground():
    first, again, other = (render(seed, 480, 400) for seed in (1, 1, 2))
    np.testing.assert_array_equal(first.image, again.image)
    assert (first.truth == other.truth).mean() < 0.6


@pytest.mark.parametrize("seed", range(3))
def test_every_cover_is_there_and_the_roads_meet(seed):
    land = render(seed, 900, 700)
    assert land.image.shape == (*land.truth.shape, 3) == (700, 900, 3)
    assert np.bincount(land.truth.ravel(), minlength=len(land.classes)).min() > 0.02 * land.truth.size
    _, _, pieces, _ = cv2.connectedComponentsWithStats((land.truth == land.classes.index("road")).view("u1"))
    areas = pieces[1:, cv2.CC_STAT_AREA]
    assert areas.max() > 0.8 * areas.sum()


def test_colour_alone_does_not_tell_the_covers_apart():
    land = render(0)
    colours = (cv2.blur(land.image, (9, 9)) >> 4).reshape(-1, 3) @ (256, 16, 1)
    counts = np.bincount(5 * colours + land.truth.ravel(), minlength=5 * 4096).reshape(-1, 5)
    assert counts.max(axis=1).sum() < 0.92 * counts.sum()  # the best that any table of colours can do
