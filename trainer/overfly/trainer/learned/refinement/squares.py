"""Squares of fine tiles with their labels, from views of the images as a model without a refiner saw them."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from overfly.shared.kernels.cells import CELL
from overfly.shared.kernels.learned.refinement import FINE, PIXEL_BYTES
from overfly.shared.model.cells import Cells
from overfly.shared.model.learned import cells_across
from overfly.shared.model.model import Model
from overfly.shared.model.refiner import FineTiles
from overfly.shared.recognizer import Recognizer
from overfly.trainer.data.dataset import UNLABELLED, Example
from overfly.trainer.learned.augment import LABEL_STEP
from overfly.trainer.learned.pool import labelled_views

SIDE = 16  # fine tiles
_POINTS = SIDE * FINE // LABEL_STEP


class Squares(NamedTuple):
    """Each has some labelled ground."""

    inputs: np.ndarray  # squares × SIDE × SIDE × bytes: pixels, then closeness to each class
    labels: np.ndarray  # squares × two points for each fine tile, each way


def cut_squares(model: Model, examples: Sequence[Example], count: int, rng: np.random.Generator) -> Squares:
    """About `count` squares, or fewer if the examples are too small to give so many."""
    recognizer, tile = Recognizer(model), CELL * cells_across(model.tile)
    inputs, labels = [], []
    for views in labelled_views(examples, count * (SIDE * FINE / CELL) ** 2, tile / model.tile, rng):
        for view, points in views:
            cells = Cells(view, halves=True)
            cells.features(0, cells.rows)
            grid = recognizer.classify(view, scale=model.tile / tile)
            rows = FineTiles(grid, cells.halves, grid.size, tile).inputs()[
                ..., : PIXEL_BYTES + len(model.classes)
            ]
            marks = _cut(points[..., None], _POINTS, mode="constant", constant_values=UNLABELLED)[..., 0]
            some = (marks != UNLABELLED).any(axis=(1, 2))
            inputs.append(_cut(rows, SIDE, mode="edge")[some])
            labels.append(marks[some])
    return Squares(np.concatenate(inputs), np.concatenate(labels))


def _cut(grid: np.ndarray, side: int, **padding: Any) -> np.ndarray:
    grid = np.pad(grid, [(0, -len(grid) % side), (0, -grid.shape[1] % side), (0, 0)], **padding)
    squares = grid.reshape(len(grid) // side, side, -1, side, grid.shape[2]).swapaxes(1, 2)
    return squares.reshape(-1, *squares.shape[2:])
