"""Scene models: what they say of a frame, and what their files may hold."""

import numpy as np
import pytest
from msgspec.structs import force_setattr, replace
from tests.support.landmarks import PLACES, cut, field_with, ground, places_model

from overfly.onboard.daemon.precompile import blank_models
from overfly.shared import Recognizer
from overfly.shared.errors import FrameError, ModelError
from overfly.shared.model import model_file
from overfly.shared.model.grid import UNKNOWN
from overfly.shared.model.scenes.classic import frequencies, majority

BLANKS = {model.description.variant: model for model in blank_models() if model.is_scene}


@pytest.fixture(scope="module")
def recognizer():
    return Recognizer(model_file.decode(model_file.encode(places_model())))


@pytest.mark.parametrize(("seed", "degrees", "zoom"), [(0, 33, 1), (1, 170, 0.8), (2, 265, 1.3)])
def test_a_place_is_known_at_any_turn(recognizer, seed, degrees, zoom):
    grid = recognizer.classify(cut(ground(seed), (150, 170), degrees, 220, zoom))
    assert grid.labels.shape == (1, 1) and recognizer.model.classes[grid.label()] == PLACES[seed]


def test_each_place_in_a_frame_is_pointed_out(recognizer):
    frame = field_with(0, (600, 40))
    frame[300:620, 40:360] = ground(2)
    points = {recognizer.model.classes[c]: point for c, point in recognizer.recognise(frame).points.items()}
    assert points.keys() == {"pad", "barn"}
    assert np.allclose([points["pad"], points["barn"]], [(760, 200), (200, 460)], atol=40)


def test_other_ground_is_unknown_but_can_be_guessed(recognizer):
    for frame in (ground(7), ground(0)[:, ::-1], ground(8, 960, 640)):
        assert recognizer.recognise(frame).label is None
    guess = recognizer.recognise(ground(7), best_guess=True)
    assert guess.label is not None and guess.point is None


@pytest.mark.parametrize("variant", BLANKS)
@pytest.mark.parametrize("shape", [(1, 1), (1, 3000), (40, 33), (200, 300)])
def test_no_keypoints_is_unknown_even_as_a_guess(variant, shape):
    frame = np.full((*shape, 3), 90, np.uint8)
    assert Recognizer(BLANKS[variant]).classify(frame, best_guess=True).labels.tolist() == [[UNKNOWN]]


def test_bad_frames(recognizer):
    with pytest.raises(FrameError, match="BGR"):
        recognizer.recognise(ground(0)[..., 0])
    with pytest.raises(FrameError, match="scale"):
        recognizer.recognise(ground(0), scale=float("nan"))


def test_the_papers_centre_and_convolution():
    descriptors = np.zeros((4, 4), np.uint64)
    descriptors[:, 0] = 0b0111, 0b0011, 0b0001, 0b0001
    assert frequencies(descriptors)[:4].tolist() == [4096, 2048, 1024, 0]
    assert majority(descriptors).tolist() == [[0b0011, 0, 0, 0]]


def with_view(**fields):
    return lambda network: replace(network, views=(replace(network.views[0], **fields), network.views[1]))


@pytest.mark.parametrize(
    ("variant", "damage"),
    [
        ("places", with_view(words=np.array([0, 2], np.int16))),
        ("places", with_view(words=np.array([0, -1], np.int16))),
        ("places", with_view(marks=np.full((2, 4), 8, np.uint8))),
        ("places", with_view(marks=np.zeros((1, 4), np.uint8))),
        ("places", with_view(owner=2)),
        ("places", lambda network: replace(network, zoom=float("nan"))),
        ("places", lambda network: replace(network, views=network.views * 200)),
        ("kinds", lambda network: replace(network, weights=network.weights[:, 1:])),
        ("kinds", lambda network: replace(network, usual_miss=-1)),
        ("c", lambda network: replace(network, weights=network.weights - 1)),
        ("c", lambda network: replace(network, letter="e")),
    ],
)
def test_a_file_that_would_mislead_a_kernel_is_refused(variant, damage):
    model = model_file.decode(model_file.encode(BLANKS[variant]))
    force_setattr(model.description, "network", damage(model.description.network))
    with pytest.raises(ModelError, match="not a valid model"):
        model_file.decode(model_file.encode(model))
