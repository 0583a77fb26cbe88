import math

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from overfly.shared import Recognizer
from overfly.shared.errors import DataError
from overfly.shared.model import model_file
from overfly.shared.model.model import Model
from overfly.shared.model.rings import describe
from overfly.trainer import paper
from overfly.trainer.criterion import peak
from overfly.trainer.data.dataset import UNLABELLED, Dataset, Example
from overfly.trainer.fit import silent
from overfly.trainer.paper import samples, search

COVERS = {"forest": (40, 85, 45), "road": (140, 140, 145), "sand": (140, 195, 220), "water": (150, 90, 40)}


def photograph(mask, rng):
    blotches = rng.normal(0, 5, (len(mask) // 4, mask.shape[1] // 4, 1)).repeat(4, 0).repeat(4, 1)
    image = np.array([*COVERS.values()])[mask] + blotches + rng.normal(0, 10, (*mask.shape, 3))
    return image.clip(0, 255).astype(np.uint8)


def masked(image, mask, classes=4):
    areas = np.bincount(mask.ravel(), minlength=256)[:classes]
    return Example("image", mask.shape[::-1], areas, lambda: image, lambda: mask)


def chip(label, rng, side=32):
    image = photograph(np.full((side, side), label), rng)
    return Example("chip", (side, side), side * side * np.eye(4, dtype=int)[label], lambda: image, None)


def quadrants(side):
    return np.array([[0, 1], [2, 3]], np.uint8).repeat(side, 0).repeat(side, 1)


def model_of(fit):
    parts = {"tile": fit.tile, "description": fit.description, "containers": fit.containers}
    return Model(classes=tuple(COVERS), interest=(), **parts)


def brute_force(base, classes, delta):
    """Each class's best E, by the paper's steps, one radius at a time."""
    codes = [np.abs(tiles.astype(int) - base) <= delta for tiles in classes]
    centres = [code.mean(axis=0) > 0.5 for code in codes]
    best = []
    for c, centre in enumerate(centres):
        gap, neighbour = min(((centre != other).sum(), k) for k, other in enumerate(centres) if k != c)
        values = [0]
        for d in range(gap):
            k1 = 100 * ((codes[c] != centre).sum(axis=1) > d).mean()
            k2 = 100 * ((codes[neighbour] != centre).sum(axis=1) <= d).mean()
            if k1 < 50 and k2 < 50:
                s = k1 + k2
                values.append((100 - s) / 100 * math.log2((200.01 - s) / (s + 0.01)) / math.log2(20001))
        best.append(max(values))
    return best


@settings(max_examples=6)
@given(seed=st.integers(0, 1000), count=st.integers(2, 4), features=st.sampled_from([3, 9, 66]))
def test_the_search_matches_brute_force(seed, count, features):
    rng = np.random.default_rng(seed)
    classes = [
        rng.normal(rng.uniform(90, 150, features), 30, (rng.integers(5, 30), features)).clip(0, 255)
        for _ in range(count)
    ]
    classes = [tiles.astype(np.uint8) for tiles in classes]
    bases = [np.rint(tiles.mean(axis=0)).astype(np.int32) for tiles in classes]
    table = np.array([[brute_force(base, classes, delta) for delta in range(128)] for base in bases])
    for base, expected in zip(bases, table, strict=True):
        np.testing.assert_allclose(search.peaks_by_delta(base, classes), expected, atol=1e-9)

    found = search.best_tolerance(classes)
    best = max((np.count_nonzero(row), row.mean()) for row in table[:, 1:].reshape(-1, count))
    assert found.merit == pytest.approx(best)
    _, curves, _ = search.containers_for(found.description, classes)
    assert np.mean([peak(curve) for curve in curves]) == pytest.approx(best[1])


@given(seed=st.integers(0, 1000))
def test_uniform_squares_matches_its_slow_twin(seed):
    mask = (np.random.default_rng(seed).random((7, 9)) < 0.1).astype(np.uint8)
    for (y, x), side in np.ndenumerate(samples.uniform_squares(mask)):
        fits = [
            s for s in range(1, min(7 - y, 9 - x) + 1) if (mask[y : y + s, x : x + s] == mask[y, x]).all()
        ]
        assert side == max(fits)


@pytest.mark.parametrize("layout", ["masks", "chips"])
def test_four_covers_of_distinct_colour_are_near_perfect(layout):
    rng = np.random.default_rng(0)
    if layout == "masks":
        examples = [masked(photograph(quadrants(40), rng), quadrants(40)) for _ in range(2)]
    else:
        examples = [chip(label, rng) for label in (0, 0, 0, 1, 1, 2, 2, 3)]
    fit = paper.fit(Dataset(tuple(COVERS), tuple(examples)))
    truth = quadrants(10 * fit.tile)[::-1]
    grid = Recognizer(model_of(fit)).classify(photograph(truth, rng))
    assert (grid.labels == truth[:: fit.tile, :: fit.tile]).mean() > 0.99
    assert fit.by_tile.criterion.max() > 0.99
    assert not fit.notes


def test_the_tile_grows_until_noise_averages_out():
    rng = np.random.default_rng(0)
    mask = quadrants(64) % 2
    image = (rng.normal(0, 30, (*mask.shape, 3)) + 115 + 12 * mask[..., None]).clip(0, 255).astype(np.uint8)
    fit = paper.fit(Dataset(("dark", "light"), (masked(image, mask, 2),)))
    assert fit.tile > 16
    assert fit.by_tile.criterion[fit.by_tile.x == fit.tile] == fit.by_tile.criterion.max()
    assert fit.by_tile.criterion[0] < 0.5


def test_every_size_is_searched_and_an_odd_one_can_win(monkeypatch):
    """A chequer cancels in every ring of an even tile, so only odd tiles tell it from plain ground."""
    monkeypatch.setattr(samples, "TILES", 200)
    mask = quadrants(80)[:80]
    chequer = 60 * (-1) ** np.indices(mask.shape).sum(axis=0) * mask
    image = np.random.default_rng(0).normal(128 + chequer[..., None], 4, (*mask.shape, 3)).astype(np.uint8)
    fit = paper.fit(Dataset(("plain", "chequer"), (masked(image, mask, 2),)))
    assert fit.by_tile.x.tolist() == list(range(1, 72))
    assert fit.by_tile.criterion[1::2].max() < 0.5 < fit.by_tile.criterion[::2].min()
    assert fit.tile == 7  # of equals, the nearest to 8


@pytest.mark.parametrize("size", [1, 5, 9])
def test_samples_are_described_as_the_recogniser_describes_them(size, monkeypatch):
    monkeypatch.setattr(samples, "WAITING", 100)
    images = np.random.default_rng(size).integers(0, 256, (4, 6, 7, 3), np.uint8)
    examples = [Example("chip", (7, 6), np.array([42]), image.copy, None) for image in images]
    found = samples.collect(Dataset(("a",), tuple(examples)), [size], np.random.default_rng(0), silent)
    corners = list(np.ndindex(max(7 - size, 1), max(8 - size, 1)))
    expected = [describe(image[y:, x:], size)[0, 0].tolist() for image in images for y, x in corners]
    assert sorted(found[size][0].tolist()) == sorted(expected)


def test_unlabelled_pixels_give_no_samples():
    image, mask = np.full((100, 100, 3), 255, np.uint8), np.full((100, 100), UNLABELLED, np.uint8)
    image[3:14, 5:19], mask[3:14, 5:19] = 10, 0
    image[51:61, 71:81], mask[51:61, 71:81] = 90, 1
    dataset = Dataset(("a", "b"), (masked(image, mask, 2),))
    found = samples.collect(dataset, [10, 11], np.random.default_rng(0), silent)
    assert [len(tiles) for tiles in found[10] + found[11]] == [10, 1, 4, 0]
    assert [np.unique(tiles).tolist() for tiles in found[10]] == [[10], [90]]


def test_a_huge_dataset_is_only_sampled():
    reads = []

    def read():
        reads.append(1)
        return np.zeros((8, 8, 3), np.uint8)

    examples = [Example("chip", (8, 8), 64 * np.eye(2)[i % 2], read, None) for i in range(3 * samples.TILES)]
    found = samples.collect(Dataset(("a", "b"), tuple(examples)), [8], np.random.default_rng(0), silent)
    assert len(reads) == sum(map(len, found[8])) == samples.TILES


def test_classes_without_a_working_area_are_named():
    mask = quadrants(32)
    image = np.array([(40, 85, 45), (140, 140, 145), (140, 140, 145), (150, 90, 40)], np.uint8)[mask]
    fit = paper.fit(Dataset(tuple(COVERS), (masked(image, mask),)), tile=8)
    assert [note.split(":")[0] for note in fit.notes] == [
        "Class 'road' has no working area",
        "Class 'sand' has no working area",
    ]
    assert (fit.containers.radii > 0).tolist() == [True, False, False, True]


def test_thin_labels_get_a_small_tile_or_a_clear_error():
    mask = quadrants(32)
    image = photograph(mask, np.random.default_rng(0))
    mask[37:, 32:] = UNLABELLED
    dataset = Dataset(tuple(COVERS), (masked(image, mask),))
    assert paper.fit(dataset).by_tile.x.tolist() == [1, 2, 3, 4, 5]
    with pytest.raises(DataError, match="16 px fits inside the labels of 'water'"):
        paper.fit(dataset, tile=16)


def test_a_seed_gives_the_same_model_and_progress_ends():
    dataset = Dataset(
        tuple(COVERS), tuple(chip(label, np.random.default_rng(label), 64) for label in range(4))
    )
    steps = {}
    fits = [paper.fit(dataset, 12, 7, lambda task, *step: steps.update({task: step})) for _ in range(2)]
    assert model_file.encode(model_of(fits[0])) == model_file.encode(model_of(fits[1]))
    assert [done == total for done, total in steps.values()] == [True, True]
