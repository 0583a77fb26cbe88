"""Training scene models, and the verbs that take them."""

import json
from dataclasses import replace
from pathlib import Path

import cv2
import numpy as np
import pytest
from tests.support.commands import failure_of
from tests.support.landmarks import BRIGHTON, PLACES, cut, field_with, ground, places_model, write_places

from overfly.shared import Recognizer
from overfly.shared.model import model_file
from overfly.trainer.data.dataset import UNLABELLED, Dataset, Example
from overfly.trainer.keypoints import classic
from overfly.trainer.keypoints.words import learn_words
from overfly.trainer.readers import read_datasets
from overfly.trainer.scoring.evaluation import evaluate
from overfly.trainer.training import train


@pytest.fixture
def overfly(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    return lambda *arguments: (failure_of(*arguments), capsys.readouterr().out)


def about(centres, count, noise, rng):
    """Descriptors of each centre, with some bits flipped."""
    flips = rng.random((len(centres), count, centres.shape[1] * 64)) < noise
    return centres[:, None] ^ np.packbits(flips, axis=2).view(np.uint64)


@pytest.mark.parametrize("moved", [1, 3, 5])
def test_an_epoch_is_the_papers_update(moved):
    rng = np.random.default_rng(moved)
    neurons, elements = rng.random((5, 256), np.float32), (rng.random((30, 256)) < 0.5).astype(np.float32)
    order, expected = rng.permutation(30), neurons.astype(float)
    sigmas = np.linspace(60, 1, 30)
    for element, sigma in zip(elements[order], sigmas, strict=True):
        winner = ((expected - element) ** 2).sum(axis=1).argmin()
        apart = ((expected - expected[winner]) ** 2).sum(axis=1)
        for j in apart.argsort()[:moved]:
            expected[j] += 0.1 * np.exp(-apart[j] / sigma) * (element - expected[j])
    classic.epoch(neurons, elements, order, moved, 0.1, sigmas)
    assert np.allclose(neurons, expected, atol=1e-4)


@pytest.mark.parametrize("letter", "abcd")
@pytest.mark.parametrize("update", ["winner", "three", "all"])
def test_each_variant_settles_on_classes_that_lie_apart(letter, update):
    rng = np.random.default_rng(0)
    pictures = about(rng.integers(0, 1 << 64, (4, 4), np.uint64).repeat(3, axis=0), 20, 0.1, rng)
    schedule = classic.Schedule(update)
    fit = classic.fit(list(pictures), np.arange(12) // 3, letter, schedule, 20, rng)
    assert fit.votes.tolist() == (np.eye(4) * (60 if letter in "ab" else 3)).tolist()
    assert int(fit.notes[0].split()[-2]) < classic.EPOCHS


def test_every_epoch_has_unit_vectors_one_rate_and_a_sigma_that_shrinks_with_each_element(monkeypatch):
    rng, calls = np.random.default_rng(0), []
    monkeypatch.setattr(classic, "epoch", lambda neurons, *rest: calls.append((neurons.copy(), *rest)))
    pictures = about(rng.integers(0, 1 << 64, (2, 4), np.uint64), 3, 0.1, rng)
    classic.fit(list(pictures), np.arange(2), "b", classic.Schedule("all", 3), 20, rng)
    assert len(calls) == 3
    for neurons, elements, _, _, rate, sigmas in calls:
        assert np.linalg.norm([*neurons, *elements], axis=1) == pytest.approx(1)
        assert (rate, np.log(sigmas).round().tolist()) == (0.01, [-1, -4, -9, -16, -25, -36])


def test_the_papers_error():
    assert classic.error_of(np.array([[3, 1], [2, 4]])) == pytest.approx(0.3)


def test_words_find_the_centres():
    rng = np.random.default_rng(0)
    centres = rng.integers(0, 1 << 64, (5, 6), np.uint64)
    neurons = learn_words(about(centres, 1000, 0.05, rng).reshape(-1, 6), 64, rng)
    assert {centre.tobytes() for centre in centres} <= {neuron.tobytes() for neuron in neurons}


def test_outlined_regions_are_scored_as_scenes():
    mask = np.full((640, 960), UNLABELLED, np.uint8)
    mask[100:300, 160:360], mask[500:520, 500:520] = 0, 0
    photo = Example("photo", (960, 640), np.array([40_400]), lambda: field_with(0, (100, 40)), lambda: mask)
    scores = evaluate(Recognizer(places_model()), Dataset(("pad",), (photo,)))
    assert (scores.unit, len(scores.images), scores.accuracy) == ("images", 1, 1)


def test_classify_and_info(overfly):
    model_file.save(places_model(), "m.ofm")
    cv2.imwrite("a.png", field_with(1, (20, 20), 480, 400))
    cv2.imwrite("b.png", np.zeros((99, 99, 3), np.uint8))
    seen, blank = map(json.loads, overfly("classify", "m.ofm", "a.png", "b.png")[1].splitlines())
    assert (seen["label"], list(seen["places"])) == (PLACES[1], [PLACES[1]])
    assert (blank["label"], blank["keypoints"]) == (None, 0)
    assert "whole scenes" in overfly("classify", "m.ofm", "a.png", "--masks", "out")[0]
    facts = json.loads(overfly("info", "m.ofm", "--json")[1])
    assert (facts["method"], facts["variant"], facts["classes"]) == ("keypoints", "places", sorted(PLACES))
    assert "Tile" not in overfly("info", "m.ofm")[1]


def test_train_a_variant_of_the_paper(overfly):
    write_places(Path("data"))
    command = "train data -o m.ofm --method keypoints --variant d --keypoints 100 --epochs 5 --update three"
    failure, printed = overfly(*command.split())
    assert not failure and "Training error: 0." in printed
    assert (model_file.load("m.ofm").description.variant, model_file.load("m.ofm").description.count) == (
        "d",
        100,
    )


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ("--method keypoints --tile 32", "Leave out --tile"),
        ("--method keypoints --epochs 9", "Add --variant"),
        ("--method keypoints --keypoints 1", "expected 20 to 2000"),
        ("--variant a", "need --method keypoints"),
        ("--method keypoints", "Too few pictures of sky have keypoints"),
    ],
)
def test_refusals(overfly, options, message):
    write_places(Path("data"), views=1)
    Path("data/sky").mkdir()
    cv2.imwrite("data/sky/0.png", np.full((200, 200, 3), 200, np.uint8))
    assert message in overfly("train", "data", "-o", "m.ofm", *options.split())[0].replace("'", "")
    assert not Path("m.ofm").exists()


@pytest.mark.slow
def test_kinds_are_chosen_when_no_two_pictures_match_and_a_seed_gives_one_model(overfly):
    def picture(name, seed):
        return ground(seed) // np.array((1, 3, 3) if name == "blue" else (3, 3, 1), np.uint8)

    for folder, seeds in (("data", range(3)), ("test", range(10, 14))):
        for name in ("blue", "red"):
            Path(folder, name).mkdir(parents=True)
            for seed in seeds:
                cv2.imwrite(f"{folder}/{name}/{seed}.png", picture(name, seed + 100 * (name == "red")))
    assert not overfly("train", "data", "-o", "m.ofm", "--method", "keypoints", "--report", "r.html")[0]
    assert "variant kinds" in Path("r.html").read_text(encoding="utf-8")
    assert json.loads(overfly("evaluate", "m.ofm", "test", "--json")[1])["accuracy"] == 1
    assert Recognizer.load("m.ofm").recognise(ground(5) // np.array((3, 1, 3), np.uint8)).label is None
    again = train(read_datasets([Path("data")]), method="keypoints").model
    assert model_file.encode(again) == Path("m.ofm").read_bytes()


@pytest.mark.slow
def test_brighton_landmarks_from_the_next_flight_line(data, overfly):
    photos = {n: cv2.imread(str(data / f"brighton/DJI_00{n}.JPG")) for n in (18, *range(24, 36))}
    for name, points in BRIGHTON.items():
        Path("views", name).mkdir(parents=True)
        for number in (n for n in points if n < 30):
            cv2.imwrite(f"views/{name}/{number}.png", cut(photos[number], points[number]))
    assert not overfly("train", "views", "-o", "m.ofm", "--method", "keypoints")[0]
    assert Path("m.ofm").stat().st_size < 128_000
    recognizer, rng = Recognizer.load("m.ofm"), np.random.default_rng(0)
    right, wrong, in_frame, count = 0, 0, 0, 0
    for name, points in BRIGHTON.items():
        label = recognizer.model.classes.index(name)
        for number in (n for n in points if n >= 30):
            for degrees in np.arange(0, 360, 45) + rng.uniform(0, 45):
                view = cut(photos[number], points[number] + rng.normal(0, 15, 2), degrees)
                answer = recognizer.recognise(view).label
                right, wrong = right + (answer == label), wrong + (answer not in (label, None))
            point = recognizer.recognise(photos[number]).points.get(label, (np.inf, np.inf))
            in_frame, count = in_frame + (np.hypot(*np.subtract(point, points[number])) < 200), count + 1
    assert right >= 0.95 * 8 * count and not wrong and in_frame >= 0.8 * count
    assert recognizer.recognise(photos[18]).label is None  # the same flight's forest
    others = overfly("classify", "m.ofm", str(data / "other-cameras"))[1].splitlines()
    assert [json.loads(line)["label"] for line in others] == [None] * 10
    print(f"{right} of {8 * count} turned views right, {wrong} wrong; {in_frame} of {count} in whole photos")


@pytest.mark.slow
def test_leeds_butterflies(data):
    leeds = read_datasets([data / "leeds"])
    ordered = sorted(leeds.examples, key=lambda example: example.name)
    test = ordered[2::3]
    model = train(
        replace(leeds, examples=tuple(e for e in ordered if e not in test)), method="keypoints"
    ).model
    accuracy = evaluate(Recognizer(model), replace(leeds, examples=tuple(test))).accuracy
    print(f"accuracy {accuracy:.3f}")
    assert accuracy >= 0.88 and len(model_file.encode(model)) < 128_000
