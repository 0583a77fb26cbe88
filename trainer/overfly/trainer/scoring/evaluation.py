"""Scores a recogniser on labelled images, through the calls that `classify` and the aircraft make."""

from collections.abc import Sequence
from typing import TYPE_CHECKING

import cv2
import numpy as np

from overfly.shared.errors import DataError, FrameError
from overfly.shared.model.grid import UNKNOWN, TileGrid
from overfly.shared.pixels import Bytes
from overfly.shared.text import listed
from overfly.trainer.data.dataset import Dataset, Example
from overfly.trainer.data.decoding import at_full_size, read_reduced
from overfly.trainer.data.names import fold
from overfly.trainer.fit import Progress, silent
from overfly.trainer.scoring.scores import ImageScore, Scores
from overfly.trainer.workers import in_order

if TYPE_CHECKING:
    from overfly.shared.recognizer import Recognizer


def evaluate(
    recognizer: "Recognizer", dataset: Dataset, best_guess: bool = False, progress: Progress = silent
) -> Scores:
    """Score a recogniser's answers against a data set's labels.

    Whole images count once each. If any image has a mask, all count by their labelled pixels.
    """
    return evaluate_ways(recognizer, dataset, [best_guess], progress)[0]


def evaluate_ways(
    recognizer: "Recognizer", dataset: Dataset, best_guesses: Sequence[bool], progress: Progress = silent
) -> list[Scores]:
    """Scores for each setting of `best_guess`, from one look at each image."""
    known = recognizer.model.classes
    if recognizer.model.is_scene and any(example.read_mask for example in dataset.examples):
        from overfly.trainer.keypoints.scenes import as_scenes

        dataset = as_scenes(dataset)
    classes, rows = match_classes(known, dataset.classes)
    by_pixel = any(example.read_mask for example in dataset.examples)

    def score_ways(example: Example) -> tuple[float, list[tuple[np.ndarray, ImageScore]]]:
        grid = _classify(recognizer, example)
        mask = example.read_mask() if example.read_mask else None
        return grid.unrecognised, [score(example, mask, grid, best_guess) for best_guess in best_guesses]

    def score(
        example: Example, mask: Bytes | None, grid: TileGrid, best_guess: bool
    ) -> tuple[np.ndarray, ImageScore]:
        counts = np.zeros((len(classes), len(classes) + 1), np.int64)
        margin = 0.0
        if mask is not None:
            pairs = _count_pairs(mask, grid.mask(best_guess))[: len(rows)]
            counts[rows, : len(known)], counts[rows, -1] = pairs[:, : len(known)], pairs[:, UNKNOWN]
        else:
            truth, answer = rows[example.areas.argmax()], grid.label(best_guess)
            counts[truth, -1 if answer is None else answer] = example.areas.sum() if by_pixel else 1
            if answer == truth:
                return counts, ImageScore(example, 0.0, None, None, 0.0)
            if truth < len(known):
                pooled = grid.pooled()
                margin = float(pooled.max() - pooled[truth])
        return counts, _image_score(example, counts, classes, margin)

    confusions = np.zeros((len(best_guesses), len(classes), len(classes) + 1), np.int64)
    images: list[list[ImageScore]] = []
    unrecognised = 0.0
    for share, ways in in_order(score_ways, dataset.examples, lambda e: e.size[0] * e.size[1]):
        unrecognised += share / len(dataset.examples)
        confusions += [counts for counts, _ in ways]
        images.append([image for _, image in ways])
        progress("Scoring", len(images), len(dataset.examples))
    missing = classes[len(known) :]
    return [
        Scores(
            classes,
            missing,
            confusions[way],
            "pixels" if by_pixel else "images",
            best_guess,
            tuple(image[way] for image in images),
            unrecognised,
        )
        for way, best_guess in enumerate(best_guesses)
    ]


def _classify(recognizer: "Recognizer", example: Example) -> TileGrid:
    scale = recognizer.scale_for(example.ground_resolution)
    image, reduce = read_reduced(example.read_image, scale)
    try:
        grid = recognizer.classify(image, scale=scale * reduce)
    except FrameError as error:
        raise FrameError(f"{example.name}: {error}") from error
    return at_full_size(grid, reduce, example.size)


def match_classes(known: Sequence[str], labelled: Sequence[str]) -> tuple[tuple[str, ...], list[int]]:
    """The model's classes followed by the labels' others, and the place there of each labelled class."""
    keys = {fold(name) for name in known}
    missing = [name for name in labelled if fold(name) not in keys]
    if len(missing) == len(labelled):
        raise DataError(
            f"The labels' classes ({listed(labelled, 12)}) are none of the model's ({listed(known, 12)}). "
            "Classes are matched by name: rename them, or use the model trained for this data."
        )
    classes = (*known, *missing)
    places = {fold(name): k for k, name in enumerate(classes)}
    return classes, [places[fold(name)] for name in labelled]


def _count_pairs(truth: Bytes, answers: Bytes) -> np.ndarray:
    """256 × 256: how many pixels have each pair of values."""
    pairs = np.zeros((256, 256), np.int64)
    step = max(1, (1 << 24) // truth.shape[1])  # OpenCV's counts are float32, exact up to 2²⁴
    for top in range(0, len(truth), step):
        bands = [truth[top : top + step], answers[top : top + step]]
        pairs += cv2.calcHist(bands, [0, 1], None, [256, 256], [0, 256, 0, 256]).astype(np.int64)
    return pairs


def _image_score(example: Example, counts: np.ndarray, classes: Sequence[str], margin: float) -> ImageScore:
    mistakes = counts.copy()
    np.fill_diagonal(mistakes, 0)
    if not mistakes.any():
        return ImageScore(example, 0.0, None, None, margin)
    truth, answer = divmod(int(mistakes.argmax()), mistakes.shape[1])
    error = float(mistakes.sum() / counts.sum())
    return ImageScore(example, error, classes[truth], [*classes, None][answer], margin)
