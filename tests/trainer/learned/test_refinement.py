"""Training the refiner, on synthetic ground with tracks that are narrower than a tile."""

from dataclasses import replace

import cv2
import numpy as np
import pytest

from overfly.shared import Recognizer
from overfly.shared.model.grid import TileGrid
from overfly.shared.model.refiner import FineTiles
from overfly.trainer import learned
from overfly.trainer.data.dataset import UNLABELLED, Dataset, Example
from overfly.trainer.fit import silent
from overfly.trainer.learned import refinement, sizes
from overfly.trainer.learned.pool import gather
from overfly.trainer.learned.refinement.network import SHARPNESS, FineNetwork
from overfly.trainer.scoring.evaluation import evaluate
from overfly.trainer.training import train

SIDE = 256


def tracks(count, seed, labelled=SIDE):
    """Images of which the first `labelled` rows are labelled."""
    rng, examples = np.random.default_rng(seed), []
    for index in range(count):
        mask = np.zeros((SIDE, SIDE), np.uint8)
        for start, end in rng.integers(SIDE, size=(8, 2, 2)).tolist():
            cv2.line(mask, start, end, 1, 8)
        image = np.array([(60, 120, 70), (130, 130, 140)])[mask] + rng.normal(0, 6, (SIDE, SIDE, 1))
        image, mask[labelled:] = image.astype(np.uint8), UNLABELLED
        areas = np.bincount(mask.ravel())[:2]
        examples.append(Example(str(index), (SIDE, SIDE), areas, lambda i=image: i, lambda m=mask: m))
    return Dataset(("field", "track"), tuple(examples))


@pytest.fixture(scope="module", autouse=True)
def briefly():
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(refinement, "LEAST_CELLS", 100)
        patch.setattr(refinement, "FEWEST_STEPS", 150)
        patch.setattr(learned.familiarity, "fits", lambda *_: (None, None))
        yield


@pytest.fixture(scope="module")
def plain():
    return train(tracks(6, 0), tile=16, teacher=False)


@pytest.mark.slow
def test_whole_masks_teach_it_to_follow_tracks_unless_a_size_is_given(plain):
    result, others = train(tracks(6, 0), teacher=False), tracks(3, 1)
    coarse, fine = (evaluate(Recognizer(each.model), others, best_guess=True) for each in (plain, result))
    assert fine.miou > coarse.miou + 0.08
    assert (plain.model.split, result.trial.model.split) == (1, 2)
    assert result.model.kind.unit(result.model.tile) == "tiles of 16 px, refined to 8 px"


def is_refined(fit, dataset):
    tuning = np.arange(len(dataset.examples)) == 0
    fits = refinement.refined(dataset, ~tuning, tuning, (fit, fit), np.random.default_rng(0), silent)
    return any(each.description.refiner for each in fits)


@pytest.mark.slow
def test_sparse_labels_get_no_refiner(plain):
    assert not is_refined(plain.fit, tracks(4, 2, labelled=SIDE // 4))


@pytest.mark.slow
def test_a_refiner_that_does_harm_is_left_out(plain, monkeypatch):
    learn = FineNetwork.learn
    monkeypatch.setattr(FineNetwork, "learn", lambda self, x, labels, w: learn(self, x, labels ^ 1, w))
    assert not is_refined(plain.fit, tracks(4, 2))


def test_detailed_masks_keep_the_smallest_tiles_unless_another_size_is_far_better():
    rng, narrow = np.random.default_rng(0), tracks(1, 0).examples[0]
    halves = np.repeat(np.uint8([0, 1]), SIDE * SIDE // 2).reshape(SIDE, SIDE)
    broad = replace(narrow, read_mask=lambda: halves)
    found = [sizes.detailed(gather([example], 1, rng, silent)) for example in (narrow, broad)]
    assert found == [True, False]
    assert [sizes.winner({32: score, 16: 0.6}, 0, finest=True) for score in (0.63, 0.7)] == [16, 32]


@pytest.mark.parametrize(("gap", "shown"), [(0, True), (2, True), (12, False)])
def test_large_polygons_that_stop_short_of_each_other_show_no_borders(gap, shown):
    mask = np.zeros((SIDE, SIDE), np.uint8)
    mask[:, 129:], mask[:, 129 : 129 + gap] = 1, UNLABELLED
    examples = [replace(tracks(1, 0).examples[0], read_mask=lambda: mask)]
    assert sizes.show_borders(examples) == (64 in sizes.candidates(examples)) == shown


def test_the_gradient_is_that_of_the_loss():
    rng = np.random.default_rng(0)
    inputs = rng.integers(0, 256, (40, 6, 5, 48 + 3), np.uint8)
    labels = rng.choice(np.uint8([0, 1, 2, UNLABELLED]), (40, 12, 10))
    network, weights = FineNetwork(inputs, rng), np.pad(np.float32([1, 2, 0.5]), (0, 253))
    network.values[-33 * 3 :] *= 30
    network.learn(inputs.astype(np.float32), labels, weights)
    gradient, start = network.gradient.copy(), network.values.copy()
    for part in np.array_split(np.arange(len(start)), 12):
        step = np.zeros_like(start)
        step[part] = 0.003 * gradient[part] / np.linalg.norm(gradient[part])
        losses = []
        for sign in (1, -1):
            network.values[:] = start + sign * step
            losses.append(network.learn(inputs.astype(np.float32), labels, weights))
        assert (losses[0] - losses[1]) / 2 == pytest.approx(step @ gradient, rel=0.03)


def test_whole_numbers_give_the_loss_of_the_network_that_was_trained():
    rng = np.random.default_rng(0)
    memberships = rng.normal(0, 0.1, (16, 16, 3)).astype(np.float32)
    grid = TileGrid(np.zeros((16, 16), np.uint8), memberships, 16, (SIDE, SIDE))
    fine = FineTiles(grid, rng.integers(0, 256, (3, SIDE // 2, SIDE // 2), np.uint8), grid.size, 16)
    inputs = fine.inputs()[None, ..., : 48 + 3]
    network, weights = FineNetwork(inputs, rng), np.pad(np.ones(3, np.float32), (0, 253))
    network.values[-33 * 3 :] *= 50
    fine.refine(network.refiner(inputs), 0, fine.rows)
    logits = cv2.resize(fine.grid().memberships * SHARPNESS, None, fx=2, fy=2)
    flown = np.log(np.exp(logits - logits.max(axis=2, keepdims=True)).sum(axis=2)).mean()
    labels = logits.argmax(axis=2).astype(np.uint8)[None]
    assert flown < 0.6, "too dull to compare"
    assert network.learn(inputs.astype(np.float32), labels, weights) == pytest.approx(flown, abs=0.01)
