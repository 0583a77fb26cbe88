"""Trains, keeps and loads each contender. All answer as a Recognizer does, so one `evaluate` scores them."""

import pickle
import time
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from types import SimpleNamespace
from typing import Any

import numpy as np
from benchmarks.peers import trees

from overfly.shared.errors import ModelError
from overfly.shared.kernels.cells import CELL, FEATURES
from overfly.shared.model import model_file
from overfly.shared.model.grid import TileGrid
from overfly.shared.pixels import resized, size_of
from overfly.shared.recognizer import Recognizer
from overfly.trainer import training
from overfly.trainer.data.dataset import Dataset

NAMES = {
    "overfly": "Overfly",
    "cnn": "MobileNetV3-small",
    "lightgbm": "LightGBM",
    "forest": "Random forest",
    "paper": "Paper's method",
}
METHODS = {"overfly": "learned", "paper": "paper"}  # the contenders that can say "unknown"
SIZES = {"full": 1.0, "half": 0.5}


@dataclass(frozen=True)
class Peer:
    scores: Callable[[np.ndarray], np.ndarray]  # of a BGR frame: rows × columns × classes
    tile: int

    def classify(self, frame: np.ndarray, *, scale: float, best_guess: bool) -> TileGrid:
        size = size_of(frame)
        if scale != 1:
            frame = resized(frame, (-int(-size[0] * scale // 1), -int(-size[1] * scale // 1)))
        scores = self.scores(frame)
        return TileGrid(scores.argmax(axis=2).astype(np.uint8), scores, self.tile / scale, size)


class Contender:
    """It reduces each frame as its training images were, on its own time, and is told no other scale."""

    def __init__(self, inner: Peer | Recognizer, classes: tuple[str, ...], reduction: float) -> None:
        self.inner, self.reduction = inner, reduction
        self.model = SimpleNamespace(classes=classes, is_scene=False)  # all that `evaluate` asks
        self.tile = (inner if isinstance(inner, Peer) else inner.model).tile / reduction

    def scale_for(self, ground_resolution: float | None) -> float:
        return 1.0

    def classify(self, frame: np.ndarray, *, scale: float = 1.0, best_guess: bool = False) -> TileGrid:
        return self.inner.classify(frame, scale=scale * self.reduction, best_guess=best_guess)


def train(kind: str, dataset: Dataset, jitter: float, seed: int, effort: float, stem: Path) -> float:
    """Leaves the model in files named `stem`. Returns the CPU seconds from images to a model in memory."""
    if kind == "cnn":
        from benchmarks.peers import cnn, finetune

        network, seconds = _on_cpu(finetune.finetune, dataset, jitter, seed, effort)
        cnn.export(stem.with_suffix(".onnx"), network, any_size=True)
        kept = None, 8 if len(network.heads) > 1 else 32
    elif kind in METHODS:
        result, seconds = _on_cpu(training.train, dataset, method=METHODS[kind], seed=seed, teacher=False)
        model_file.save(result.model, stem.with_suffix(".ofm"))
        return seconds
    else:
        import lightgbm  # noqa: F401 (no importing on the clock)
        import sklearn.ensemble  # noqa: F401

        grown, seconds = _on_cpu(trees.grow, kind, dataset, jitter, seed, effort)
        kept = grown, grown.span * CELL
    stem.with_suffix(".pickle").write_bytes(pickle.dumps((dataset.classes, *kept)))
    return seconds


def load(kind: str, stem: Path, reduction: float, int8_sample: np.ndarray | None = None) -> Contender:
    if kind in METHODS:
        recognizer = Recognizer.load(stem.with_suffix(".ofm"))
        return Contender(recognizer, recognizer.model.classes, reduction)
    classes, scores, tile = pickle.loads(stem.with_suffix(".pickle").read_bytes())
    if kind == "cnn":
        from benchmarks.peers.runtime import Runtime, in_int8

        path = stem.with_suffix(".onnx")
        scores = Runtime(path if int8_sample is None else in_int8(path, int8_sample))
    elif scores.features != FEATURES:
        raise ModelError(f"{stem} learned from {scores.features} features, not {FEATURES}. Train it again.")
    return Contender(Peer(scores, tile), classes, reduction)


def _on_cpu(work: Callable[..., Any], *arguments: object, **options: object) -> tuple[Any, float]:
    start = time.process_time()
    return work(*arguments, **options), time.process_time() - start
