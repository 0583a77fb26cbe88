"""LightGBM and a random forest, on Overfly's own cell features."""

from dataclasses import dataclass
from functools import partial
from typing import Any

import cv2
import numpy as np
from benchmarks.peers.views import described, has_areas

from overfly.shared.kernels.cells import CELL, FEATURES
from overfly.shared.model.cells import Cells
from overfly.trainer.data.dataset import Dataset
from overfly.trainer.teacher.labelling import token_pixels


def describe(image: np.ndarray, span: int, surroundings: bool) -> np.ndarray:
    """Rows × columns × features, for tiles of `span` cells a side.

    A tile has the mean of its cells, and either the means of the 3 × 3 and 9 × 9 tiles round it or, for
    images labelled whole, its cells' standard deviation.
    """
    cells = Cells(image)
    features = cells.features(0, cells.rows)[..., : cells.columns].transpose(0, 2, 1)
    if cells.rows % span or cells.columns % span:
        features = np.pad(features, [(0, -cells.rows % span), (0, -cells.columns % span), (0, 0)], "edge")
    tiles = features.reshape(len(features) // span, span, -1, span, FEATURES)
    means = np.ascontiguousarray(tiles.mean((1, 3)) if span > 1 else features)
    others = [cv2.blur(means, (side, side)) for side in (3, 9)] if surroundings else [tiles.std((1, 3))]
    return np.concatenate([means, *others], axis=2)


@dataclass(frozen=True)
class Trees:
    ensemble: Any
    span: int
    surroundings: bool

    def __call__(self, image: np.ndarray) -> np.ndarray:
        grid = describe(image, self.span, self.surroundings)
        rows = grid.reshape(-1, grid.shape[2])
        if hasattr(self.ensemble, "booster_"):
            scores = self.ensemble.booster_.predict(rows, num_threads=1)
        else:  # predict_proba would spend milliseconds on checks and dispatch
            scores = sum(tree.tree_.predict(rows) for tree in self.ensemble.estimators_)
        return scores.astype(np.float32).reshape(*grid.shape[:2], -1)


def grow(kind: str, dataset: Dataset, seed: int, effort: float) -> Trees:
    surroundings = has_areas(dataset)
    span = (token_pixels(dataset) if surroundings else max(dataset.examples[0].size)) // CELL
    features = partial(describe, span=span, surroundings=surroundings)
    rows, labels, weights = described(features, span * CELL, dataset, seed, 2 * effort)
    if kind == "lightgbm":
        from lightgbm import LGBMClassifier

        ensemble = LGBMClassifier(
            n_estimators=200, colsample_bytree=0.3, max_bin=63, reg_lambda=1, verbose=-1
        )
    else:
        from sklearn.ensemble import RandomForestClassifier

        ensemble = RandomForestClassifier(100, min_samples_leaf=2, max_samples=min(len(rows), 20_000))
    ensemble.set_params(n_jobs=1, random_state=seed).fit(rows, labels, sample_weight=weights)
    return Trees(ensemble, span, surroundings)
