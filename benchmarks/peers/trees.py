"""LightGBM and a random forest, on Overfly's own cell features."""

import math
from dataclasses import dataclass
from typing import Any

import cv2
import numpy as np
from benchmarks.peers.augment import relit, turned, zoom

from overfly.shared.kernels.cells import CELL, FEATURES
from overfly.shared.model.cells import Cells
from overfly.shared.pixels import resized
from overfly.trainer.data.dataset import Dataset

ROWS, MOST_COPIES = 60_000, 12  # tiles to learn from, and augmented copies of an image towards them
_DENSE = 0.3  # with more of the images labelled than this, borders count and tiles are small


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
    features: int  # a cell had so many when it was trained

    def __call__(self, image: np.ndarray) -> np.ndarray:
        described = describe(image, self.span, self.surroundings)
        rows = described.reshape(-1, described.shape[2])
        if hasattr(self.ensemble, "booster_"):
            scores = self.ensemble.booster_.predict(rows, num_threads=1)
        else:  # predict_proba would spend milliseconds on checks and dispatch
            scores = sum(tree.tree_.predict(rows) for tree in self.ensemble.estimators_)
        return scores.astype(np.float32).reshape(*described.shape[:2], -1)


def grow(kind: str, dataset: Dataset, jitter: float, seed: int, effort: float) -> Trees:
    examples = dataset.examples
    surroundings = any(example.read_mask for example in examples)
    labelled = sum(example.areas.sum() for example in examples)
    if surroundings:
        span = 1 if labelled > _DENSE * sum(math.prod(example.size) for example in examples) else 2
    else:
        span = -(-max(examples[0].size) // CELL)
    wanted = ROWS * min(effort, 1) / (1 if surroundings else 2)
    rows, labels = _sample(
        dataset, span, surroundings, wanted / (labelled / (span * CELL) ** 2), jitter, seed
    )
    count = max(round(100 * effort), 5)
    if kind == "lightgbm":
        from lightgbm import LGBMClassifier

        ensemble = LGBMClassifier(
            n_estimators=2 * count, colsample_bytree=0.3, max_bin=63, reg_lambda=1, verbose=-1
        )
    else:
        from sklearn.ensemble import RandomForestClassifier

        ensemble = RandomForestClassifier(count, min_samples_leaf=2, max_samples=min(len(rows), ROWS // 3))
    weights = np.bincount(labels)[labels] ** -0.5  # halfway to balanced classes
    ensemble.set_params(n_jobs=1, random_state=seed).fit(rows, labels, sample_weight=weights / weights.mean())
    return Trees(ensemble, span, surroundings, FEATURES)


def _sample(
    dataset: Dataset, span: int, surroundings: bool, times: float, jitter: float, seed: int
) -> tuple[np.ndarray, np.ndarray]:
    """About `times` as many tiles as are labelled, from each image and augmented copies of it."""
    rng, copies = np.random.default_rng(seed), min(max(math.ceil(times), 2), MOST_COPIES)
    rows, labels = [], []
    for example in dataset.examples:
        original, mask = example.read_image(), example.read_mask and example.read_mask()
        for copy in range(copies):
            image, way = original, rng.integers(1, 8) if copy else 0
            if copy and jitter:
                scale = zoom(jitter, rng)
                image = relit(
                    resized(image, tuple(round(side * scale) for side in example.size)), jitter, rng
                )
            image = turned(image, way)
            described = describe(image, span, surroundings)
            if mask is None:
                truth = np.full(described.shape[:2], example.label)
            else:
                turned_mask = turned(mask, way)
                centres = (
                    np.minimum((np.arange(count) + 0.5) * span * CELL / side, 0.9999) * length
                    for count, side, length in zip(
                        described.shape, image.shape, turned_mask.shape, strict=False
                    )
                )
                truth = turned_mask[np.ix_(*(centre.astype(int) for centre in centres))]
            taken = (truth < len(dataset.classes)) & (rng.random(truth.shape) < times / copies)
            rows.append(described[taken])
            labels.append(truth[taken])
    return np.vstack(rows), np.concatenate(labels)
