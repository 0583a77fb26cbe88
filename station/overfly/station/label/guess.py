"""The guess that follows each stroke: kernel regression on the flight model's own cell features.

It is fitted in a few hundredths of a second, where the real model takes tens of seconds.
"""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

import cv2
import numpy as np

from overfly.shared.kernels.cells import CELL
from overfly.shared.model.cells import Cells
from overfly.shared.pixels import Bytes
from overfly.station.label.sheet import Drawing
from overfly.trainer.data.names import fold

_KEPT = 300  # cells of one class in one picture
_FITTED, _LANDMARKS = 3000, 400  # cells of all classes together
_BATCH = 512  # cells whose distances stay in the processor's cache
_POINTS = 4  # along a cell's side, at which labels are sampled
_SHRINKAGE = 0.3  # added to each variance within classes, which a single stroke understates
_WIDTH, _RIDGE = 1.0, 0.1  # of the regression's kernel, and its penalty
_REACH, _NEIGHBOURS = 0.5, 3  # the squared distance from a landmark past which ground is unknown


class Samples(NamedTuple):
    """Labelled cells of one class in one picture, the most needed first."""

    features: np.ndarray
    priority: np.ndarray


def describe(image: Bytes) -> np.ndarray:
    """Rows × columns × features: each cell's own, and their means round it."""
    cells = Cells(image)
    own = np.ascontiguousarray(cells.features(0, cells.rows)[:, :, : cells.columns].transpose(0, 2, 1))
    return np.dstack([own, cv2.blur(own, (3, 3))])


def sample(features: np.ndarray, drawing: Drawing, scale: float) -> dict[str, Samples]:
    """The labelled cells by folded class name. `scale` is that at which the picture was described."""
    rows, columns = features.shape[:2]
    shapes = np.zeros((rows * _POINTS, columns * _POINTS), np.int32)  # the number of the topmost, from 1
    for number, area in enumerate(drawing.areas, 1):
        if rings := [
            (ring * (16 * scale * _POINTS / CELL) - 8).clip(-1e8, 1e8).astype(np.int32) for ring in area.rings
        ]:
            cv2.fillPoly(shapes, rings, number, shift=4)
    keys = [area.label and fold(area.label) for area in drawing.areas]
    # A small correction must not drown among large polygons.
    weights = np.maximum(np.bincount(shapes.ravel(), minlength=len(keys) + 1), 1).astype(np.float32) ** -0.5
    # The same luck at each stroke, so that the guess changes only for a reason.
    luck = np.random.default_rng(0).gumbel(size=rows * columns)
    found = {}
    for key in filter(None, dict.fromkeys(keys)):
        own = np.array([False, *(each == key for each in keys)])
        share, weight = (
            cv2.resize(values[shapes], (columns, rows), interpolation=cv2.INTER_AREA).ravel()
            for values in (own.astype(np.float32), own * weights)
        )
        if len(cells := np.flatnonzero(share >= min(0.25, max(share.max(), 0.01)))):
            priority = np.log(weight[cells] * share[cells]) + luck[cells]
            best = np.argsort(-priority)[:_KEPT]
            found[key] = Samples(features.reshape(rows * columns, -1)[cells[best]], priority[best])
    return found


class Guess:
    """Fitted to each class's samples. `spread` is each feature's deviation over the flight's ground."""

    def __init__(self, samples: Mapping[str, Sequence[Samples]], spread: np.ndarray) -> None:
        self.classes = list(samples)
        count = len(self.classes)
        cells = [_most_needed(parts, _FITTED // count) for parts in samples.values()]
        # Distances count for less along what varies within a class.
        within = np.mean([np.cov((each / spread).T, bias=True) for each in cells], axis=0)
        variances, axes = np.linalg.eigh(within)
        whiten = axes / np.sqrt((variances + _SHRINKAGE) * len(spread))
        self._whiten = (whiten / spread[:, None]).astype(np.float32)
        self._centre = np.concatenate(cells).mean(axis=0)
        self._landmarks = self._placed(
            np.concatenate([each[: max(_LANDMARKS // count, 8)] for each in cells])
        )
        gaps = self._gaps(np.concatenate(cells))
        # Rough ground, such as bushes, differs more from cell to cell, and so reaches further.
        nearest = np.partition(gaps, kth := min(_NEIGHBOURS, len(gaps) - 1), axis=0)[kth]
        self._reach = np.clip(2 * nearest, _REACH, 3 * _REACH)
        likeness = self._likeness(gaps).astype(np.float64)
        targets = np.repeat(np.eye(count), [len(each) for each in cells], axis=0)
        weighted = likeness.T * (targets @ (len(targets) / count / targets.sum(axis=0)))
        normal = weighted @ likeness + _RIDGE * np.eye(len(self._landmarks))
        self._weights = np.linalg.solve(normal, weighted @ targets).astype(np.float32)

    def memberships(self, features: np.ndarray) -> np.ndarray:
        """Rows × columns × classes, as in a TileGrid: the largest wins, if it is above 0."""
        rows, columns = features.shape[:2]
        cells = features.reshape(rows * columns, -1)
        parts = [self._judge(cells[start : start + _BATCH]) for start in range(0, len(cells), _BATCH)]
        far, scores = (np.concatenate(each).reshape(rows, columns, -1) for each in zip(*parts, strict=True))
        near = 1 - cv2.blur(far, (3, 3))
        scores = cv2.GaussianBlur(scores, (3, 3), 0).reshape(scores.shape)
        return scores - scores.max(axis=2, keepdims=True) + near[..., None]

    def _judge(self, cells: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Each cell's distance as a share of its nearest landmark's reach, and its score for each class."""
        gaps = self._gaps(cells)
        nearest = gaps.argmin(axis=1)
        far = gaps[np.arange(len(gaps)), nearest] / self._reach[nearest]
        return far, self._likeness(gaps) @ self._weights

    def _placed(self, features: np.ndarray) -> np.ndarray:
        return (features.astype(np.float32, copy=False) - self._centre) @ self._whiten

    def _gaps(self, features: np.ndarray) -> np.ndarray:
        """Each cell's squared distance to each landmark."""
        placed = self._placed(features)
        gaps = placed @ (-2 * self._landmarks.T)
        gaps += np.square(placed).sum(axis=1, keepdims=True)
        gaps += np.square(self._landmarks).sum(axis=1)
        return gaps

    @staticmethod
    def _likeness(gaps: np.ndarray) -> np.ndarray:
        """In place. It falls off slowly, so the nearest class still wins far from every label."""
        gaps += _WIDTH
        return np.divide(_WIDTH, gaps, out=gaps)


def _most_needed(parts: Sequence[Samples], count: int) -> np.ndarray:
    best = np.argsort(-np.concatenate([part.priority for part in parts]))[:count]
    return np.concatenate([part.features for part in parts])[best]
