import numpy as np
import pytest

from overfly.trainer.criterion import best_of, cumulative, kullback, peak, radius_curve


def curve(own, neighbour, limit=None):
    return radius_curve(cumulative(np.array(own, int), 12), cumulative(np.array(neighbour, int), 12), limit)


# Worked with bc: (100 - S) / 100 * l((200 - S + .01) / (S + .01)) / l(20001)
@pytest.mark.parametrize(
    ("missed", "admitted", "expected"),
    [(0, 0, 1), (0.01, 0, 0.528152), (0.04, 0.06, 0.267495), (0.25, 0.25, 0.055459), (0.5, 0.5, 0)],
)
def test_worked_values(missed, admitted, expected):
    assert kullback(missed, admitted) == pytest.approx(expected, abs=1e-6)


def test_the_radius_is_the_middle_of_the_plateau():
    # Radius 3 is the first to hold distance 2, and radius 9 the last to leave out distance 9.
    found = curve([0, 1, 2, 2], [9, 10, 12])
    assert found.x[found.criterion == 1].tolist() == [3, 4, 5, 6, 7, 8, 9]
    assert (found.chosen, peak(found)) == (6, 1)


def test_radii_stop_at_the_neighbours_centre():
    assert curve([0, 1, 2, 2], [9, 10, 12], limit=5).chosen == 4
    assert curve([0], [0], limit=0).chosen == 0


def test_an_inverted_classifier_scores_high_but_does_not_work():
    found = curve([9, 10], [0, 1])
    assert found.criterion.max() == pytest.approx(1)
    assert (found.working.any(), found.chosen, peak(found)) == (False, 0, 0)


def test_an_error_rate_of_exactly_a_half_does_not_work():
    assert curve([0, 12], [12]).chosen == curve([0], [0, 12]).chosen == 0


def test_the_size_of_a_class_does_not_matter():
    own, neighbour = [0, 1, 2, 3, 7], [3, 6, 8, 9]
    np.testing.assert_allclose(curve(own, neighbour * 50).criterion, curve(own, neighbour).criterion)


def test_a_class_without_tiles_gets_no_radius():
    assert curve([], [5]).chosen == 0


def test_of_two_plateaus_the_wider_is_chosen_and_never_the_dip_between():
    values = np.array([0.9, 0.1, 0.1, 0.1, 0.9, 0.9, 0.9, 1.0])
    assert best_of(np.arange(10, 18), values, values < 1).chosen == 15
