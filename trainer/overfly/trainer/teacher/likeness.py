"""Measures whether ground is like the user's labels. Ground that is not gets no class."""

import numpy as np

from overfly.shared.kernels.cells import FEATURES
from overfly.trainer.teacher.ground import LabelledCells, Variation

USUAL = 0.7  # the share of labelled ground that counts as like the labels of other photos
_KEPT = 250  # cells a class that new ground is compared with
_NEAREST = 3
_APART = 8  # cells


class Likeness:
    """Compares cells with the nearest labelled ones, by their tokens and by their features."""

    def __init__(self, cells: LabelledCells, variation: Variation) -> None:
        self._tokens, self._features = slice(-2 * FEATURES), slice(-FEATURES, None)
        # Distances count for less along what the light changes.
        self._of_tokens = _whitening(variation.nuisance[self._tokens, self._tokens], 0.5)
        self._of_features = _whitening(variation.nuisance[self._features, self._features], 0.01)
        self._known, usual = [], []
        for label in np.unique(cells.classes):
            rows = np.flatnonzero(cells.classes == label)[:_KEPT]
            self._known.append(known := self._points(cells.values[rows]))
            usual.append(_gaps(known, known, _neighbours(cells.photos[rows], cells.places[rows])))
        gaps = np.concatenate(usual)
        gaps = gaps[np.isfinite(gaps)]
        self._limit = np.quantile(gaps, USUAL) if len(gaps) else -1e9

    def excess(self, values: np.ndarray) -> np.ndarray:
        """Cells × classes: by how much each is farther from those labels than labels are from each other."""
        points = self._points(values)
        return np.stack([_gaps(points, known) for known in self._known], axis=1) - np.float32(self._limit)

    def _points(self, values: np.ndarray) -> list[np.ndarray]:
        tokens = values[:, self._tokens] @ self._of_tokens
        tokens /= np.linalg.norm(tokens, axis=1, keepdims=True) + 1e-9
        return [tokens, values[:, self._features] @ self._of_features]


def _whitening(covariance: np.ndarray, floor: float) -> np.ndarray:
    variances, axes = np.linalg.eigh(covariance)
    return axes / np.sqrt(variances + floor)


def _neighbours(photos: np.ndarray, places: np.ndarray) -> np.ndarray:
    """Which pairs of cells are in one photo; or, if that is all of them, near each other."""
    same, apart = photos[:, None] == photos, np.abs(places[:, None] - places).max(axis=2)
    return apart <= min(_APART, apart.max() // 2) if same.all() else same


def _gaps(points: list[np.ndarray], known: list[np.ndarray], barred: np.ndarray | None = None) -> np.ndarray:
    """The sum over the kinds of point of the logarithm of the squared distance to the nearest few known."""
    total = np.zeros(len(points[0]), np.float32)
    for ours, theirs in zip(points, known, strict=True):
        squares = (theirs**2).sum(axis=1) - 2 * ours @ theirs.T
        if barred is not None:
            squares[barred] = np.inf
        nearest = np.partition(squares, min(_NEAREST, len(theirs)) - 1, axis=1)[:, :_NEAREST]
        total += np.log(np.maximum(nearest.mean(axis=1) + (ours**2).sum(axis=1), 1e-4))
    return total
