"""What the teacher learns from the user's labels, and how it labels a window by that."""

import cv2
import numpy as np

from overfly.shared.kernels.cells import CELL, FEATURES
from overfly.shared.pixels import Bytes
from overfly.trainer.data.dataset import UNLABELLED
from overfly.trainer.learned.augment import LABEL_STEP
from overfly.trainer.teacher.ground import Described, LabelledCells, Variation
from overfly.trainer.teacher.likeness import Likeness

# Penalties on the weights: of tokens, of features, and of whatever mix of them changes with the light.
TOKEN_PENALTY, FEATURE_PENALTY, NUISANCE_PENALTY = 0.1, 0.001, 0.3
MARGIN = 0.5  # by which a class's log odds must lead
_STEPS = 40


class Head:
    """A softmax regression on tokens and features, and a test of likeness, fitted to labelled cells."""

    def __init__(self, cells: LabelledCells, variation: Variation) -> None:
        self._variation, self._likeness = variation, Likeness(cells, variation)
        self._classes, targets = np.unique(cells.classes, return_inverse=True)
        penalty = np.full(len(variation.mean), TOKEN_PENALTY)
        penalty[-2 * FEATURES :] = FEATURE_PENALTY
        weights = _softmax_regression(
            cells.values, targets, np.diag(penalty) + NUISANCE_PENALTY * variation.nuisance
        )
        scaled = weights[:-1] / variation.spread[:, None]
        self._of_tokens, self._of_features = np.split(scaled, [-2 * FEATURES])
        self._bias = weights[-1] - variation.mean @ scaled

    def labels(self, ground: Described) -> Bytes:
        """A class or UNLABELLED for every LABEL_STEP pixels of the window; the user's, where there is one."""
        cells, tokens = ground.features.shape[:2], ground.tokens.shape[:2]
        scores = _enlarged(ground.tokens @ self._of_tokens, cells)
        scores += ground.features @ self._of_features + self._bias
        values = ground.values(*np.indices(tokens).reshape(2, -1) * (cells[0] // tokens[0]))
        excess = self._likeness.excess(self._variation.standard(values)).reshape(*tokens, -1)
        sure = (
            np.take_along_axis(_enlarged(excess, cells), scores.argmax(axis=2)[..., None], axis=2)[..., 0]
            <= 0
        )
        sure &= (scores > scores.max(axis=2, keepdims=True) - MARGIN).sum(axis=2) == 1
        sure = sure.repeat(CELL // LABEL_STEP, axis=0).repeat(CELL // LABEL_STEP, axis=1)
        labels = np.where(sure, self._classes[_enlarged(scores, sure.shape).argmax(axis=2)], UNLABELLED)
        rows, columns = ground.given.shape
        return np.where(ground.given == UNLABELLED, labels[:rows, :columns], ground.given).astype(np.uint8)


def _enlarged(grid: np.ndarray, shape: tuple[int, ...]) -> np.ndarray:
    return cv2.resize(grid, shape[::-1]).reshape(*shape, -1)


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
