"""The learned method, on synthetic covers that share one mean colour, so that only texture tells them."""

import cv2
import numpy as np
import pytest
from benchmarks.peers.sets import without_class

from overfly.shared import Recognizer
from overfly.shared.errors import DataError
from overfly.shared.model import model_file
from overfly.shared.model.grid import UNKNOWN
from overfly.trainer.data.dataset import UNLABELLED, Dataset, Example
from overfly.trainer.data.scale import to_one_scale
from overfly.trainer.data.split import hold_out
from overfly.trainer.fit import silent
from overfly.trainer.learned import network, sizes
from overfly.trainer.learned.batches import Batches
from overfly.trainer.learned.familiarity.views import block_views
from overfly.trainer.learned.pool import gather
from overfly.trainer.training import train

CLASSES = ("blotched", "furrowed", "smooth")
SIDE = 160


def cover(label, rng, angle=0, side=SIDE):
    y, x = np.indices((side, side))
    texture = [
        cv2.GaussianBlur(rng.normal(0, 140, (side, side)), (0, 0), 2),
        25 * np.sin(x * np.cos(angle) + y * np.sin(angle)),
        0 * x,
    ][label]
    return ((texture + rng.normal(0, 2, x.shape))[..., None] + (70, 100, 85)).clip(0, 255).astype(np.uint8)


def example(image, mask, **fields):
    areas = np.bincount(mask.ravel(), minlength=3)[:3]
    return Example("made up", mask.shape[::-1], areas, lambda: image, lambda: mask, **fields)


def sparse_photos(rare=True):
    """Four photos. A rare class has one small patch, and unlabelled ground is of the other classes."""
    rng, examples = np.random.default_rng(0), []
    for index in range(4):
        image = np.hstack([cover(label, rng) for label in range(3)])
        mask = np.full(image.shape[:2], UNLABELLED, np.uint8)
        mask[20:140, 20:140], mask[20:140, 340:460] = 0, 2
        if not rare:
            mask[20:140, 180:300] = 1
        elif index == 0:
            mask[70:90, 230:250] = 1
        examples.append(example(image, mask))
    return Dataset(CLASSES, tuple(examples))


def chips(count, classes=3):
    rng = np.random.default_rng(0)
    images = [(label, cover(label % 3, rng, side=32)) for label in range(classes) for _ in range(count)]
    examples = [
        Example("chip", (32, 32), np.eye(classes, dtype=int)[c] * 1024, lambda i=i: i, None)
        for c, i in images
    ]
    return Dataset(tuple(f"cover {c}" for c in range(classes)), tuple(examples))


@pytest.fixture(scope="module")
def trained():
    return train(sparse_photos(), interest=["SMOOTH"])


@pytest.fixture(scope="module")
def well_labelled():
    """A patch smaller than a tile teaches its class at any embedding, but in other light only by luck."""
    return train(sparse_photos(rare=False))


def test_new_ground_at_any_heading_from_one_small_patch(trained):
    assert_knows_new_ground(trained.model, 1)


@pytest.mark.parametrize("gains", [0.5, 2, (0.85, 1, 1.15), (1.15, 1, 0.85)], ids=str)
def test_new_ground_at_any_heading_and_in_other_light(well_labelled, gains):
    assert_knows_new_ground(well_labelled.model, gains)


def assert_knows_new_ground(model, gains):
    rng, recognizer = np.random.default_rng(1), Recognizer(model)
    unknown = []
    for label in range(3):
        for angle in (0, 0.5, 1.57, 2.3):
            image = (cover(label, rng, angle) * np.array(gains, float)).clip(0, 255).astype(np.uint8)
            assert (recognizer.classify(image, best_guess=True).labels == label).mean() >= 0.9, (label, angle)
            unknown.append(recognizer.classify(image).labels == UNKNOWN)
    assert np.mean(unknown) <= 0.1


def test_noise_is_no_ground(trained):
    noise = np.random.default_rng(1).integers(0, 256, (480, 640, 3), np.uint8)
    assert (Recognizer(trained.model).classify(noise).labels == UNKNOWN).all()


def test_it_says_which_class_it_could_not_score(trained):
    assert trained.model.interest == ("smooth",)
    assert trained.model.image_size == (3 * SIDE, SIDE)
    assert (trained.trial.scores.support > 0).tolist() == [True, False, True]
    assert any("Too few images show furrowed" in note for note in trained.notes)


def test_a_seed_gives_one_model_and_ten_classes_fit_the_limit():
    data = chips(3, classes=10)
    first, again, other = (model_file.encode(train(data, tile=32, seed=seed).model) for seed in (1, 1, 2))
    assert first == again != other
    centres = len(model_file.decode(first).containers.owners)
    assert len(first) + (480 - centres) * 33 < 128_000  # with as many centres as it can have


def test_the_trial_learns_nothing_from_held_out_images():
    data = chips(7)
    trial = train(data, tile=32).trial
    held = [score.example for score in trial.scores.images]
    for chip in held:
        chip.read_image()[:] = 255 - chip.read_image()
    assert held and model_file.encode(train(data, tile=32).trial.model) == model_file.encode(trial.model)


def test_unlabelled_pixels_give_no_samples():
    rng = np.random.default_rng(0)
    pool = gather(sparse_photos().examples[:1], 1, rng, silent)
    assert (pool.labels == UNLABELLED).all(axis=1).mean() > 0.3
    batch = next(Batches(pool, np.array([True])).draw(1, True, rng))
    assert (pool.labels[batch.cells[0]] != UNLABELLED).any(axis=1).all()


@pytest.mark.parametrize("span", [1, 2, 4, 6])
def test_a_blended_tile_has_half_the_cells_and_the_classes_of_those(span):
    rng = np.random.default_rng(0)
    pool = gather(chips(1).examples, 1, rng, silent)
    batches = Batches(pool, np.full(pool.classes, True))
    plain, blended = (next(batches.draw(span, False, rng, blend)) for blend in (False, True))
    assert len(blended.cells) == max(len(plain.cells) // 2, 1)
    shown = (pool.labels[blended.cells][..., None] == np.arange(pool.classes + 1)).any(axis=(0, 2))
    np.testing.assert_array_equal(blended.targets > 0, shown)
    np.testing.assert_allclose(blended.targets.sum(axis=1), 1, rtol=1e-5)
    assert (plain.targets.max(axis=1) == 1).all()
    assert (blended.targets.max(axis=1) < 1).any() == (span > 1)


@pytest.mark.parametrize("surroundings", [True, False])
def test_gradients_match_finite_differences(monkeypatch, surroundings):
    monkeypatch.setattr(network, "NOISE", 0)
    rng = np.random.default_rng(0)
    batches = Batches(gather(sparse_photos().examples[:1], 1, rng, silent), np.array([True]))
    net, batch = network.Network(batches, surroundings, rng), next(batches.draw(2, surroundings, rng))

    def loss():
        embeddings = net.embeddings(batch).astype(float)
        bits = np.tanh(net.now.tolerances - abs(embeddings @ net.directions() - net.now.middles))
        bits = bits[:, : net.design.named]
        bars = network.NO_CLASS * (1 - 1.5 * batch.targets[:, -1:])
        logits = net.design.temperature * (bits @ np.sign(net.now.centres).T / bits.shape[1] - bars)
        logits = np.pad(logits, ((0, 0), (0, 1)))
        named = np.log(np.exp(logits).sum(axis=1)) - (logits * batch.targets).sum(axis=1)
        if not surroundings:
            return named.mean() + network.RECALL * recall_error(embeddings)
        loose = bits[:, network.STEERED :]
        crowd = network.SPREAD_TEMPERATURE * loose @ loose.T / loose.shape[1]
        return (named + network.SPREAD * (np.log(np.exp(crowd).sum(axis=1)) - crowd.diagonal())).mean()

    def recall_error(embeddings):
        features = (batches.pool.features[batch.cells].mean(axis=0) - net._mean) @ net._whiten
        features /= np.linalg.norm(features, axis=1, keepdims=True)
        ridge = (network.RIDGE * len(embeddings)) ** 0.5 * np.eye(network.EMBEDDING, network.EMBEDDING + 1)
        given = np.vstack([np.pad(embeddings, ((0, 0), (0, 1)), constant_values=1), ridge])
        wanted = np.pad(features, ((0, network.EMBEDDING), (0, 0)))
        return np.linalg.lstsq(given, wanted, rcond=None)[1].sum() / len(embeddings)

    net.learn(batch, 1, rng)
    # Centres are signs, and have no true slope.
    for values, slope in zip(
        *([*each[:4], *each.tile_layers] for each in (net.now, net._slopes)), strict=True
    ):
        step = 0.003 * slope / np.linalg.norm(slope)
        values += step
        above = loss()
        values -= 2 * step
        assert (above - loss()) / 0.006 == pytest.approx(np.linalg.norm(slope), rel=0.03)
        values += step


def test_holding_out_takes_a_share_of_each_class_but_never_most_of_one():
    rng = np.random.default_rng(0)
    examples = chips(20).examples[:41]
    held = hold_out(examples, 0.15, rng)
    assert (held[:20].sum(), held[20:40].sum(), held[40]) == (3, 3, False)


def test_images_from_another_height_are_brought_to_the_usual_scale():
    mask = np.zeros((40, 60), np.uint8)
    image = np.zeros((40, 60, 3), np.uint8)
    data = Dataset(CLASSES, tuple(example(image, mask, ground_resolution=r) for r in (0.1, 0.05, 0.1, None)))
    data, resolution = to_one_scale(data)
    assert resolution == 0.1
    assert [e.read_image().shape[:2] for e in data.examples] == [(40, 60), (20, 30), (40, 60), (40, 60)]
    assert data.examples[1].read_mask().shape == (20, 30)


def test_another_tile_size_must_be_clearly_better():
    assert sizes.winner({32: 0.60, 16: 0.61}, 0) == 32
    assert sizes.winner({32: 0.60, 16: 0.65}, 0) == 16
    assert sizes.winner({32: 0.60, 16: 0.65}, 20) == 32


@pytest.mark.parametrize(
    ("options", "told"), [({"interest": ["lava"]}, "lava.*cover 0"), ({"tile": 2}, "2 px")]
)
def test_bad_options_are_named(options, told):
    with pytest.raises(DataError, match=told):
        train(chips(1), **options)


def test_a_cover_that_was_seen_but_never_labelled_is_unknown():
    recognizer = Recognizer(train(without_class(sparse_photos(rare=False), 1), tile=32).model)
    rng = np.random.default_rng(1)
    shares = [recognizer.classify(cover(label, rng, 0.5)).unrecognised for label in range(3)]
    assert shares[1] >= 0.9 and max(shares[0], shares[2]) <= 0.1


def test_a_known_texture_in_another_sites_colour_is_unknown_and_spares_the_ground_beside_it(well_labelled):
    rng, recognizer = np.random.default_rng(1), Recognizer(well_labelled.model)
    home, away = cover(0, rng, side=480), cover(0, rng, side=480)[..., [2, 0, 1]] + np.uint8([0, 0, 30])
    grid = recognizer.classify(np.hstack([home, away]))
    assert (grid.labels[:, :8] == 0).mean() >= 0.9 and (grid.labels[:, 18:] == UNKNOWN).all()


def test_a_thin_stroke_labels_the_blocks_that_it_crosses():
    mask = np.full((SIDE, SIDE), UNLABELLED, np.uint8)
    mask[78:82] = 1
    stroke = example(cover(1, np.random.default_rng(0)), mask)
    views = block_views([stroke], 1000, 1, np.zeros_like, np.random.default_rng(0), silent)
    assert all(set(view.labels.ravel()) == {1, UNLABELLED} for view in views)
