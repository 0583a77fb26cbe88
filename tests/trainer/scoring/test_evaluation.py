from dataclasses import replace

import cv2
import numpy as np
import pytest
from tests.support.models import flat_model, paint, scene

from overfly.shared import Recognizer
from overfly.shared.errors import DataError
from overfly.shared.imaging import images
from overfly.trainer.data.dataset import Dataset, Example
from overfly.trainer.data.scale import to_one_scale
from overfly.trainer.readers.photos import Photo
from overfly.trainer.scoring.classifying import classify_files
from overfly.trainer.scoring.evaluation import _count_pairs, evaluate, evaluate_ways
from overfly.trainer.workers import SMALL, in_order


def masked(cells, truth, classes, tile=16, resolution=None):
    """Only the middle pixel of each cell is labelled."""
    image = paint(cells, tile)
    mask = np.full(image.shape[:2], 255, np.uint8)
    mask[tile // 2 :: tile, tile // 2 :: tile] = truth
    areas = np.bincount(mask.ravel(), minlength=256)[:classes]
    return Example("masked", mask.shape[::-1], areas, lambda: image, lambda: mask, resolution)


def whole(cover, label, classes=2):
    areas = np.eye(classes, dtype=int)[label] * 32 * 32
    return Example(f"{cover} as {label}", (32, 32), areas, lambda: scene(32, 32, cover), None)


@pytest.fixture(scope="module")
def recognizer():
    return Recognizer(flat_model(("grass", "road", "water"), ground_resolution=0.1))


def test_pixel_scores_against_values_worked_out_by_counting(recognizer):
    cells = [["road", "road", "road", "grass"], ["grass", None, "water", "water"]]
    dataset = Dataset(("Road", "grass", "ice"), (masked(cells, [[0, 0, 1, 1], [1, 1, 2, 255]], 3),))
    scores = evaluate(recognizer, dataset)
    assert (scores.classes, scores.missing, scores.unit) == (
        ("grass", "road", "water", "ice"),
        ("ice",),
        "pixels",
    )
    assert scores.confusion.tolist() == [[2, 1, 0, 0, 1], [0, 2, 0, 0, 0], [0] * 5, [0, 0, 1, 0, 0]]
    result = scores.as_dict()
    assert result["recall"] == {"grass": 0.5, "road": 1, "ice": 0}
    assert result["iou"] == {"grass": 0.5, "road": 2 / 3, "ice": 0}
    figures = [result[key] for key in ("accuracy", "mean_recall", "miou", "unknown")]
    assert figures == pytest.approx([4 / 7, 1 / 2, 7 / 18, 1 / 6])
    assert scores.images[0].error == pytest.approx(3 / 7)
    assert evaluate(recognizer, dataset, best_guess=True).unknown == 0


def test_whole_images_count_once_and_their_mistakes_are_kept(recognizer):
    examples = whole("water", 0), whole("road", 1), whole("grass", 1), whole(None, 0)
    scores = evaluate(recognizer, Dataset(("water", "road"), examples))
    assert (scores.unit, scores.accuracy, scores.unknown) == ("images", 0.5, 0.25)
    assert {(i.example.name, i.truth, i.answer) for i in scores.worst(9)} == {
        ("grass as 1", "road", "grass"),
        ("None as 0", "water", None),
    }


def test_mixed_labels_count_by_area(recognizer):
    scores = evaluate(
        recognizer, Dataset(("water", "road"), (whole("water", 0), masked([["grass"]], [[1]], 2)))
    )
    assert (scores.unit, scores.accuracy) == ("pixels", 1024 / 1025)


def test_an_image_is_brought_to_the_models_scale(recognizer):
    cells, truth = np.tile([[0, 1], [1, 0]], (2, 2)), np.tile([[0, 1], [1, 0]], (2, 2))
    known, unstated = (
        evaluate(recognizer, Dataset(("grass", "road"), (masked(cells, truth, 2, 8, resolution),))).accuracy
        for resolution in (0.2, None)
    )
    assert known == 1
    assert unstated <= 0.5


def test_a_jpeg_is_decoded_as_classify_decodes_it(recognizer, tmp_path, monkeypatch):
    example = masked(np.array([[0, 1]]), [[0, 1]], 2, tile=128)
    cv2.imwrite(str(path := tmp_path / "a.jpg"), example.read_image())
    example = replace(example, read_image=Photo.open(path).read, ground_resolution=0.025)
    classify, seen = Recognizer.classify, []

    def spy(self, pixels, scale, best_guess=False):
        seen.append((pixels.shape, pixels.tobytes(), scale))
        return classify(self, pixels, scale=scale, best_guess=best_guess)

    monkeypatch.setattr(Recognizer, "classify", spy)
    assert evaluate(recognizer, Dataset(("grass", "road"), (example,))).accuracy == 1
    list(classify_files(recognizer, [path], scale=0.25))
    assert seen[0] == seen[1] and seen[0][0] == (32, 64, 3)


def test_a_finer_jpeg_is_decoded_smaller_for_training(tmp_path, monkeypatch):
    usual = masked(np.array([[0, 1]]), [[0, 1]], 2, tile=32, resolution=0.1)
    fine = masked(np.array([[0, 1]]), [[0, 1]], 2, tile=160, resolution=0.02)
    cv2.imwrite(str(path := tmp_path / "a.jpg"), fine.read_image())
    examples = usual, usual, replace(fine, read_image=Photo.open(path).read)
    decode, decoded = images.decode_jpeg, []
    monkeypatch.setattr(images, "decode_jpeg", lambda *given: decoded.append(decode(*given)) or decoded[-1])
    image = to_one_scale(Dataset(("grass", "road"), examples))[0].examples[2].read_image()
    assert decoded[0].shape == (40, 80, 3)
    assert np.abs(image.astype(int) - usual.read_image()).mean() < 3


def test_scoring_both_ways_reads_each_image_once(recognizer):
    example, reads = masked(np.array([[0, 1, 0]]), [[0, 1, 0]], 2), []
    image = example.read_image()
    image[:, 32:] = 255, 0, 255
    dataset = Dataset(("grass", "road"), (replace(example, read_image=lambda: reads.append(1) or image),))
    both = evaluate_ways(recognizer, dataset, (False, True))
    assert len(reads) == 1 and [scores.unknown for scores in both] == [1 / 3, 0]
    assert [s.as_dict() for s in both] == [evaluate(recognizer, dataset, b).as_dict() for b in (False, True)]


def test_labels_that_share_no_class_with_the_model(recognizer):
    with pytest.raises(DataError, match=r"\(cat, dog\) are none of the model's \(grass, road, water\)"):
        evaluate(recognizer, Dataset(("cat", "dog"), (whole("road", 0),)))


def test_counts_stay_exact_past_what_a_float_holds():
    mask = np.zeros((4097, 4097), np.uint8)
    assert _count_pairs(mask, mask)[0, 0] == 4097**2


def test_workers_keep_the_order():
    assert list(in_order(lambda n: -n, range(50), lambda n: n % 3 * SMALL)) == [-n for n in range(50)]
