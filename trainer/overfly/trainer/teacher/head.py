"""What the teacher learns from the user's labels: which class a cell is, and whether it is like them."""

from collections.abc import Sequence
from typing import NamedTuple

import cv2
import numpy as np

from overfly.shared.kernels.cells import CELL
from overfly.trainer.teacher.ground import Described, Variation

# Penalties on the weights: of tokens, of features, and of whatever mix of them changes with the light.
TOKEN_PENALTY, FEATURE_PENALTY, NUISANCE_PENALTY = 0.1, 0.001, 0.15
USUAL = 0.9  # the share of labelled ground that counts as like the labels of other photos
_FITTED, _KEPT = 2000, 250  # cells a class that are fitted, and that new ground is compared with
_NEAREST = 3
_STEPS = 40


class _Labelled(NamedTuple):
    values: np.ndarray  # standardised
    classes: np.ndarray
    photos: np.ndarray  # a number for each photo
    places: np.ndarray  # row and column in it, in cells


class Head:
    """A softmax regression and a test of likeness, fitted to the labelled cells of some windows."""

    def __init__(
        self, ground: Sequence[Described], classes: int, variation: Variation, rng: np.random.Generator
    ) -> None:
        self._variation, self._width = variation, ground[0].tokens.shape[2]
        cells = _labelled_cells(ground, classes, variation, rng)
        self.classes, targets = np.unique(cells.classes, return_inverse=True)
        is_token = np.arange(len(variation.mean)) < self._width
        penalty = np.diag(np.where(is_token, TOKEN_PENALTY, FEATURE_PENALTY))
        weights = _softmax_regression(cells.values, targets, penalty + NUISANCE_PENALTY * variation.nuisance)
        self._weights = weights[:-1] / variation.spread[:, None]
        self._bias = weights[-1] - variation.mean @ self._weights

        # Distances count for less along what the light changes.
        variances, axes = np.linalg.eigh(variation.nuisance[: self._width, : self._width])
        self._whiten = axes / np.sqrt(variances + 0.5)
        kept = [np.flatnonzero(targets == k)[:_KEPT] for k in range(len(self.classes))]
        self._known = [self._directions(cells.values[rows]) for rows in kept]
        usual = np.concatenate(
            [
                _gaps(known, known, _apart(cells.photos[rows], cells.places[rows]))
                for known, rows in zip(self._known, kept, strict=True)
            ]
        )
        usual = usual[np.isfinite(usual)]
        self._limit = np.quantile(usual, USUAL) if len(usual) else 0.0

    def scores(self, ground: Described) -> np.ndarray:
        """Rows × columns of cells × `classes`: the logarithm of each one's odds."""
        of_tokens = ground.tokens @ self._weights[: self._width]
        of_features = ground.features @ self._weights[self._width :]
        return enlarged(of_tokens, of_features.shape) + of_features + self._bias

    def is_like(self, ground: Described) -> np.ndarray:
        """The same shape: whether the cell is as near to that class's labels as they are to each other."""
        mean, spread = (each[: self._width] for each in (self._variation.mean, self._variation.spread))
        directions = self._directions((ground.tokens.reshape(-1, self._width) - mean) / spread)
        gaps = np.stack([_gaps(directions, known) for known in self._known], axis=1)
        gaps = gaps.reshape(*ground.tokens.shape[:2], -1)
        return enlarged(gaps, ground.features.shape) <= self._limit

    def _directions(self, values: np.ndarray) -> np.ndarray:
        whitened = values[:, : self._width] @ self._whiten
        return whitened / (np.linalg.norm(whitened, axis=1, keepdims=True) + 1e-9)


def enlarged(grid: np.ndarray, shape: tuple[int, ...]) -> np.ndarray:
    """Rows × columns × values, resampled bilinearly to the rows and columns of `shape`."""
    return cv2.resize(grid, shape[1::-1]).reshape(*shape[:2], -1)


def _labelled_cells(
    ground: Sequence[Described], classes: int, variation: Variation, rng: np.random.Generator
) -> _Labelled:
    """A sample of each class in random order, with more from a large area but not in proportion."""
    counts = np.array([np.bincount(each.labels.ravel(), minlength=256)[:classes] for each in ground])
    quotas = np.ceil(_FITTED * counts**0.5 / np.maximum((counts**0.5).sum(axis=0), 1)).astype(int)
    photos: dict[object, int] = {}
    parts = []
    for each, wanted in zip(ground, quotas, strict=True):
        photo = photos.setdefault(each.window.source, len(photos))
        corner = each.window.rows.start // CELL, each.window.columns.start // CELL
        for label in np.flatnonzero(wanted):
            cells = rng.permutation(np.argwhere(each.labels == label))[: wanted[label]]
            values = variation.standard(each.values(*cells.T))
            parts.append((values, np.full(len(cells), label), np.full(len(cells), photo), cells + corner))
    order = rng.permutation(sum(len(part[0]) for part in parts))
    return _Labelled(*(np.concatenate(column)[order] for column in zip(*parts, strict=True)))


def _softmax_regression(values: np.ndarray, targets: np.ndarray, penalty: np.ndarray) -> np.ndarray:
    """(Values + 1) × classes: the weights, then the bias. Each class counts the same."""
    values = np.pad(values, [(0, 0), (0, 1)], constant_values=1)
    penalty = np.pad(penalty, (0, 1)).astype(np.float32)
    counts = np.bincount(targets)
    wanted = np.eye(len(counts), dtype=np.float32)[targets]
    weighted = values.T / (counts[targets] * len(counts)).astype(np.float32)
    # The loss never curves more than this, so steps by its inverse need no rate.
    inverse = np.linalg.inv(weighted @ values / 2 + penalty)
    weights = ahead = np.zeros((values.shape[1], len(counts)), np.float32)
    for step in range(_STEPS):
        scores = values @ ahead
        odds = np.exp(scores - scores.max(axis=1, keepdims=True))
        slope = weighted @ (odds / odds.sum(axis=1, keepdims=True) - wanted) + penalty @ ahead
        before, weights = weights, ahead - inverse @ slope
        ahead = weights + step / (step + 3) * (weights - before)
    return weights


def _apart(photos: np.ndarray, places: np.ndarray) -> np.ndarray:
    """Which pairs of cells are no neighbours: they are in different photos, or far apart in the only one."""
    if (photos != photos[0]).any():
        return photos[:, None] != photos
    return np.abs(places[:, None] - places).max(axis=2) > 8


def _gaps(directions: np.ndarray, known: np.ndarray, allowed: np.ndarray | None = None) -> np.ndarray:
    """Each direction's cosine distance to the nearest few of those known."""
    gaps = 1 - directions @ known.T
    if allowed is not None:
        gaps[~allowed] = np.inf
    return np.sort(gaps, axis=1)[:, :_NEAREST].mean(axis=1)
