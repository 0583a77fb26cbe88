"""A linear layer on frozen features, and the teacher as a classifier under one."""

from collections.abc import Callable
from itertools import pairwise

import cv2
import numpy as np
from benchmarks.peers.views import WINDOW, described

from overfly.trainer.data.dataset import Dataset
from overfly.trainer.fit import silent
from overfly.trainer.teacher.weights import find_weights

INVERSE_PENALTY = 0.01


def fit(
    describe: Callable[[np.ndarray], np.ndarray], tile: int, dataset: Dataset, seed: int, effort: float
) -> np.ndarray:
    """A softmax regression: (features + 1) × classes, with the bias last."""
    from sklearn.linear_model import LogisticRegression

    rows, labels, weights = described(describe, tile, dataset, seed, effort)
    mean, spread = rows.mean(axis=0), rows.std(axis=0) + 1e-3
    fitted = LogisticRegression(C=INVERSE_PENALTY, max_iter=200).fit((rows - mean) / spread, labels, weights)
    layer = fitted.coef_.T / spread[:, None]
    return np.vstack([layer, fitted.intercept_ - mean @ layer]).astype(np.float32)


class Tokens:
    """Call it with a BGR frame for DINOv2-small's token of every `tile` pixels, as the trainer runs it."""

    def __init__(self, tile: int) -> None:
        from overfly.trainer.teacher.encoder import PATCH, Encoder

        self._tile, self._patch, self._encode = tile, PATCH, Encoder(find_weights(None, silent))

    def __call__(self, frame: np.ndarray) -> np.ndarray:
        below, right = (-side % self._tile for side in frame.shape[:2])
        frame = cv2.copyMakeBorder(frame, 0, below, 0, right, cv2.BORDER_REFLECT)
        rows, columns = (side // self._tile for side in frame.shape[:2])
        frame = cv2.resize(frame, (columns * self._patch, rows * self._patch), interpolation=cv2.INTER_AREA)
        downs, acrosses = self._spans(rows), self._spans(columns)
        return np.vstack([np.hstack([self._encode(frame[y, x]) for x in acrosses]) for y in downs])

    def _spans(self, tokens: int) -> list[slice]:
        edges = np.linspace(0, tokens, -(-tokens * self._tile // WINDOW) + 1).astype(int) * self._patch
        return [slice(*pair) for pair in pairwise(edges)]
