"""What the teacher labels, on flat colours and with a small random network in DINOv2's place."""

from dataclasses import replace

import cv2
import numpy as np
import pytest
from tests.support import labels as L
from tests.support.commands import failure_of
from tests.support.dino import save_weights
from tests.support.flights import pose_at, save_photo, to_degrees

from overfly.shared.errors import FrameError
from overfly.trainer import teacher as teacher_module
from overfly.trainer.data.dataset import UNLABELLED, Dataset, Example
from overfly.trainer.data.held_out import hold_out_places
from overfly.trainer.data.split import chosen
from overfly.trainer.fit import silent
from overfly.trainer.learned import batches, pool
from overfly.trainer.teacher import teacher_for, windows
from overfly.trainer.teacher.weights import NoWeights

COLOURS = np.array([(50, 140, 60), (120, 120, 125), (200, 40, 200)])  # the last is never labelled
TRUTH = np.repeat(np.arange(3, dtype=np.uint8), 96)[None].repeat(160, axis=0)


def image(seed):
    return (COLOURS[TRUTH] + np.random.default_rng(seed).integers(-15, 16, (160, 288, 1))).astype(np.uint8)


def photo(seed, east, classes=()):
    """50 m wide, with a patch of labels on the first stripes."""
    mask = np.full_like(TRUTH, UNLABELLED)
    for stripe, label in enumerate(classes):
        mask[35:125, 96 * stripe + 21 : 96 * stripe + 75] = label
    footprint = np.column_stack(to_degrees(east + np.array([0, 50, 50, 0]), [30, 30, 0, 0]))
    areas, read_mask = np.bincount(mask.ravel())[:2], (lambda: mask) if classes else None
    return Example(f"photo {seed}", (288, 160), areas, lambda: image(seed), read_mask, None, footprint)


def flight():
    """Three labelled places, each also in an unlabelled photo, and a fourth place in one."""
    return Dataset(
        ("grass", "road"),
        tuple(photo(k, 200 * k, (0, 1)) for k in range(3)),
        unlabelled=tuple(photo(10 + k, 200 * k + 10) for k in range(4)),
    )


def held_of(dataset):
    return hold_out_places(dataset.examples, 0.15, np.random.default_rng(0))


@pytest.fixture
def weights(tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))
    return save_weights(tmp_path / "weights").parent


def test_it_labels_like_ground_and_leaves_the_users_and_the_unlike(weights):
    dataset = flight()
    dataset.examples[0].read_mask()[141:146, 9:14] = 1  # road, where all else says grass
    teacher, notes = teacher_for(dataset, held_of(dataset), weights, 0, silent)
    masks = {example.name: example.read_mask() for example in teacher.for_model()}
    assert len(masks) == 7 and "sampled from 7 images" in notes[0]
    for example in dataset.examples:
        given = example.read_mask()
        assert (masks[example.name] == given)[given != UNLABELLED].all()
    for mask in (masks[example.name] for example in dataset.unlabelled):
        assert (mask[:, 208:] == UNLABELLED).all()
        for label in (0, 1):
            assert (mask[32:128, 96 * label + 32 : 96 * label + 64] == label).mean() > 0.3
            assert (mask[label == TRUTH] == 1 - label).mean() < 0.01


def test_the_trial_is_taught_nothing_of_the_held_out_place(weights):
    def taught(dataset):
        teacher, _ = teacher_for(dataset, held, weights, 0, silent)
        return {
            e.name: e.read_mask().tobytes() for e in teacher.for_trial(chosen(dataset.examples, ~held.which))
        }

    dataset = flight()
    held = held_of(dataset)
    (out,) = np.flatnonzero(held.which)
    lessons = taught(dataset)
    assert set(lessons) == {f"photo {k}" for k in (0, 1, 2, 10, 11, 12, 13) if k % 10 != out}
    swapped = [photo(k, 200 * k, (1, 0) if k == out else (0, 1)) for k in range(3)]
    assert taught(replace(dataset, examples=tuple(swapped))) == lessons
    # A photo that cannot be placed might show that ground.
    unplaced = tuple(replace(example, footprint=None) for example in dataset.unlabelled)
    assert set(taught(replace(dataset, unlabelled=unplaced))) == {f"photo {k}" for k in range(3) if k != out}


def test_within_its_budget_it_looks_at_the_labels_and_the_rare_ground(monkeypatch):
    def damaged():
        raise FrameError("cut short")

    plain = [
        replace(photo(k, 0), read_image=lambda k=k: image(k)[:, :96].repeat(3, 1)) for k in range(20, 80)
    ]
    others = (
        *plain[:9],
        replace(photo(9, 0), read_image=lambda: cv2.GaussianBlur(image(9), (0, 0), 3)),
        replace(photo(8, 0), read_image=damaged),
        *plain[9:],
    )
    monkeypatch.setattr(windows, "TOKENS", 12 * 180)
    dataset = Dataset(("grass", "road"), (photo(0, 0, (0, 1)),), unlabelled=others)
    picked, passed_over = windows.choose_windows(dataset, 16, np.random.default_rng(0), silent)
    names = {window.source.name for window in picked}
    assert len(names) == 12 and names > {"photo 0", "photo 9"} and passed_over == ["photo 8"]


def test_the_users_few_labels_keep_their_share_of_the_draws():
    rng, whole = np.random.default_rng(0), np.minimum(TRUTH, 1)
    taught = replace(photo(1, 0), areas=np.bincount(whole.ravel()), read_mask=lambda: whole)
    cells = pool.gather([photo(0, 0, (0, 1))], 1, rng, silent, [[taught] * 3])
    drawn = batches.Batches(cells, np.full(4, True)).labelled(4000, rng)
    views = np.searchsorted(cells.starts, drawn, "right") - 1
    assert cells.taught[views].mean() == pytest.approx(batches.TAUGHT, abs=0.05)


def test_there_is_none_for_full_labels_or_when_it_is_not_wanted(weights, monkeypatch):
    dataset = flight()
    held = held_of(dataset)
    full = Dataset(dataset.classes, tuple(replace(e, areas=np.array([23000] * 2)) for e in dataset.examples))
    assert teacher_for(full, held, weights, 0, silent) == (None, [])
    assert (
        teacher_for(dataset, held, False, 0, silent)
        == teacher_for(dataset, held, True, 0, silent)
        == (None, [])
    )
    monkeypatch.setenv("OVERFLY_TEACHER", str(weights))
    assert teacher_for(dataset, held, True, 0, silent)[0]


@pytest.mark.slow
def test_the_verb_learns_from_a_flight_or_says_why_not(weights, tmp_path, teacher, monkeypatch, capsys):
    def unreachable(*_):
        raise NoWeights("no network")

    def train(name, *options):
        assert failure_of("train", folder, "-o", tmp_path / name, "--tile", 32, *options) is None
        return (tmp_path / name).read_bytes(), capsys.readouterr().err

    (folder := tmp_path / "flight").mkdir()
    for k in range(4):
        save_photo(folder / f"{k}.jpg", image(k), pose_at(200 * k, 0))
    shapes = [{"label": n, "points": L.corners((x, 30, x + 56, 130))} for n, x in (("a", 20), ("b", 116))]
    L.write(folder / "0.json", {"shapes": shapes, "imagePath": "0.jpg"})
    monkeypatch.setattr("overfly.trainer.learned.TAUGHT_STEPS", 100)
    monkeypatch.setattr("overfly.trainer.learned.FEWEST_STEPS", 100)

    taught, told = train("taught.ofm", "--teacher", weights)
    assert "sampled from 4 images" in told and "Class 'a' rests on one object" in told
    monkeypatch.setattr(teacher_module, "find_weights", unreachable)
    offline, told = train("offline.ofm")
    assert "Trained without the teacher: no network." in told
    alone, told = train("alone.ofm", "--no-teacher")
    assert "teacher" not in told and alone == offline != taught
