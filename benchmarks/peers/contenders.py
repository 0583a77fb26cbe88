"""Trains, keeps and loads each contender. All answer as a Recognizer does, so one `evaluate` scores them."""

import pickle
import time
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from types import SimpleNamespace
from typing import Any, NamedTuple

import numpy as np
from benchmarks.peers import linear, trees
from benchmarks.peers.sets import rescaled

from overfly.shared.kernels.cells import CELL
from overfly.shared.model import model_file
from overfly.shared.model.grid import TileGrid
from overfly.shared.pixels import resized, size_of
from overfly.shared.recognizer import Recognizer
from overfly.trainer import training
from overfly.trainer.data.dataset import Dataset
from overfly.trainer.teacher.labelling import token_pixels


class Entry(NamedTuple):
    kind: str
    title: str
    reduction: float = 1.0  # of every image that it sees


ENTRIES = {
    "overfly": Entry("overfly", "Overfly"),
    "cnn": Entry("cnn", "MobileNetV3-small"),
    "cnn-0.75": Entry("cnn", "MobileNetV3-small, ¾ size", 0.75),
    "cnn-0.5": Entry("cnn", "MobileNetV3-small, half size", 0.5),
    "frozen": Entry("frozen", "Frozen MobileNet, linear layer"),
    "teacher": Entry("teacher", "DINOv2-small, linear layer"),
    "lightgbm": Entry("lightgbm", "LightGBM"),
    "forest": Entry("forest", "Random forest"),
    "paper": Entry("paper", "Paper's method"),
}
METHODS = {"overfly": "learned", "paper": "paper"}  # the contenders that can say "unknown"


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


def train(name: str, dataset: Dataset, seed: int, effort: float, stem: Path) -> float:
    """Leaves the model in files named `stem`. Returns the CPU seconds from images to a model in memory."""
    if name in METHODS:
        result, seconds = _on_cpu(training.train, dataset, method=METHODS[name], seed=seed)
        model_file.save(result.model, stem.with_suffix(".ofm"))
        return seconds
    import lightgbm  # noqa: F401 (no importing on the clock)
    import sklearn.ensemble  # noqa: F401
    from benchmarks.peers import cnn, finetune
    from benchmarks.peers.runtime import Runtime

    kind, _, reduction = ENTRIES[name]
    job, onnx, kept = (rescaled(dataset, reduction), seed, effort), stem.with_suffix(".onnx"), None
    if kind == "cnn":
        network, seconds = _on_cpu(finetune.finetune, *job)
        cnn.export(onnx, network, any_size=True)
        tile = 8 if len(network.heads) > 1 else 32
    elif kind == "frozen":
        tile, features = 32, Runtime(cnn.export(onnx, cnn.frozen(), any_size=True))
        layer, seconds = _on_cpu(linear.fit, features, tile, *job)
        cnn.export(onnx, cnn.frozen(layer), any_size=True)
    elif kind == "teacher":
        tile = token_pixels(dataset)
        kept, seconds = _on_cpu(linear.fit, linear.Tokens(tile), tile, *job)
    else:
        kept, seconds = _on_cpu(trees.grow, kind, *job)
        tile = kept.span * CELL
    stem.with_suffix(".pickle").write_bytes(pickle.dumps((dataset.classes, kept, tile)))
    return seconds


def load(name: str, stem: Path, int8_sample: np.ndarray | None = None) -> Contender:
    """The model that `train` left. With `int8_sample`, a MobileNet is quantised on that frame."""
    kind, _, reduction = ENTRIES[name]
    if name in METHODS:
        recognizer = Recognizer.load(stem.with_suffix(".ofm"))
        return Contender(recognizer, recognizer.model.classes, reduction)
    classes, kept, tile = pickle.loads(stem.with_suffix(".pickle").read_bytes())
    if kind == "teacher":
        tokens = linear.Tokens(tile)
        return Contender(Peer(lambda frame: tokens(frame) @ kept[:-1] + kept[-1], tile), classes, reduction)
    if kept is None:
        from benchmarks.peers.runtime import Runtime, in_int8

        path = stem.with_suffix(".onnx")
        kept = Runtime(path if int8_sample is None else in_int8(path, int8_sample))
    return Contender(Peer(kept, tile), classes, reduction)


def _on_cpu(work: Callable[..., Any], *arguments: object, **options: object) -> tuple[Any, float]:
    start = time.process_time()
    return work(*arguments, **options), time.process_time() - start
