"""The kernels from features to doubt and certainty, each against a slow twin."""

import msgspec
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from tests.formats.frames import picture
from tests.support.learned import random_model

from overfly.shared import Recognizer
from overfly.shared.kernels.learned import familiarity as kernels
from overfly.shared.model.cells import Cells
from overfly.shared.model.grid import UNKNOWN


def slow_doubts(familiarity, image, memberships, span):
    cells = Cells(image)
    features = cells.features(0, cells.rows)[:, :, : cells.columns].transpose(0, 2, 1).astype(float)
    features = np.pad(features, [(0, cells.rows % 2), (0, -cells.columns % 16), (0, 0)], "symmetric")
    hidden, output = familiarity.hidden.astype(float), familiarity.output.astype(float)
    scores = np.empty((-(-cells.rows // 2), -(-cells.columns // 2), 3))
    for y, x in np.ndindex(scores.shape[:2]):
        block = features[2 * y : 2 * y + 2, 2 * x : 2 * x + 2].mean(axis=(0, 1))
        strip = features[2 * y : 2 * y + 2, x // 8 * 16 :][:, :16].mean(axis=(0, 1))
        unlabelled, miscoloured, *known = (block @ hidden[:-1] + hidden[-1]).clip(0) @ output[:-1] + output[
            -1
        ]
        given = memberships[2 * y // span, 2 * x // span].argmax()
        odds = np.array([max(unlabelled, miscoloured), miscoloured]) - [max(known), known[given]]
        squares = (strip @ familiarity.axes + familiarity.offsets).reshape(-1, 32) ** 2
        scores[y, x] = *odds.clip(-4, 6), min(squares.mean(axis=1).min() ** 0.25, 2.5)
    doubts = np.empty(scores.shape[:2])
    for y, x in np.ndindex(doubts.shape):
        nearby, wide = (
            (
                scores[max(y - n, 0) : y + n + 1, max(x - n, 0) : x + n + 1].mean(axis=(0, 1))
                - familiarity.usual
            )
            / (familiarity.limits - familiarity.usual)
            for n in (kernels.NEARBY, kernels.WIDE)
        )
        site = max(*wide[1:], familiarity.together * sum(wide[1:]))
        doubts[y, x] = max(0, nearby[0], min(site, 1 + max(nearby[1:])))
    return [
        [
            doubts[y // 2 : (y + span + 1) // 2, x // 2 : (x + span + 1) // 2].mean()
            for x in range(0, cells.columns, span)
        ]
        for y in range(0, cells.rows, span)
    ]


def speckled(height, width, rng):
    contrast = rng.random((height // 48 + 1, width // 48 + 1, 3)).repeat(48, axis=0).repeat(48, axis=1)
    return (rng.integers(0, 256, (height, width, 3)) * contrast[:height, :width]).astype(np.uint8)


def both_doubts(height, width, span, seed, threads=1, together=0.0):
    rng, description = np.random.default_rng(seed), random_model(seed=seed, familiar=True).description
    familiarity = msgspec.structs.replace(description.familiarity, together=together)
    description = msgspec.structs.replace(description, familiarity=familiarity)
    image = speckled(height, width, rng)
    codes, evidence, _ = description.code(image, 16 * span, threads)
    memberships = rng.random((*codes.shape[:2], 3), np.float32)
    return evidence.doubts(memberships, span), slow_doubts(familiarity, image, memberships, span)


@settings(max_examples=25)
@given(
    st.integers(1, 200), st.integers(1, 400), st.integers(1, 4), st.integers(0, 2**32 - 1), st.floats(0, 1)
)
def test_doubts(height, width, span, seed, together):
    found = both_doubts(height, width, span, seed, together=together)
    np.testing.assert_allclose(*found, atol=1e-3)  # scores are in 1024ths


def test_colour_and_texture_add_up_to_more_doubt_than_either():
    apart, _ = both_doubts(200, 400, 2, 0)
    joined, expected = both_doubts(200, 400, 2, 0, together=0.8)
    np.testing.assert_allclose(joined, expected, atol=1e-3)
    assert (joined >= apart).all()
    assert (joined > apart + 0.05).any()


@pytest.mark.parametrize("span", [1, 2, 3])
def test_bands_and_threads_change_no_doubt(span):
    alone, expected = both_doubts(530, 4100, span, 0)
    np.testing.assert_allclose(alone, expected, atol=1e-3)
    np.testing.assert_array_equal(both_doubts(530, 4100, span, 0, threads=2)[0], alone)


@pytest.mark.parametrize("best_guess", [False, True])
def test_certainty_falls_with_doubt_and_with_membership(best_guess):
    doubts = np.array([0, 0.5, 0.99, 1.5, 9, 0, 0], np.float32)
    memberships = np.array([[0.1, 0.7]] * 5 + [[0.1, 0.25], [-0.5, -0.25]], np.float32)
    labels = np.array([1] * 6 + [1 if best_guess else UNKNOWN], np.uint8)
    certainty = kernels.weigh(doubts, labels, memberships, best_guess)
    assert certainty.tolist() == [255, 192, 129, 64, 1, 192, 64]
    assert (labels == UNKNOWN).tolist() == ((certainty < 128) & (not best_guess)).tolist()
    np.testing.assert_allclose(memberships[:, 1], [0.7, 0.7, 0.7, -0.25, -4, 0.25, -0.25])
    np.testing.assert_allclose(memberships[:5, 1] - memberships[:5, 0], 0.6, atol=1e-6)


def test_doubt_leaves_the_best_guess_alone_and_a_first_version_model_is_always_sure():
    old, new = (Recognizer(random_model(familiar=familiar)) for familiar in (False, True))
    before, after, guessed = (
        old.classify(picture(0)),
        new.classify(picture(0)),
        new.classify(picture(0), best_guess=True),
    )
    assert (before.certainty == 255).all()
    assert before.unrecognised < after.unrecognised == guessed.unrecognised < 1
    assert after.unrecognised == (after.labels == UNKNOWN).mean()
    np.testing.assert_array_equal(guessed.labels, old.classify(picture(0), best_guess=True).labels)
    np.testing.assert_array_equal(after.mask(best_guess=True), before.mask(best_guess=True))
