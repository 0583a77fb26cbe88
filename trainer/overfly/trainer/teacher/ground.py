"""Describes windows for the teacher: DINOv2's tokens, the aircraft's features, and how both vary."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from itertools import groupby
from typing import NamedTuple

import cv2
import numpy as np

from overfly.shared.kernels.cells import CELL
from overfly.shared.pixels import Bytes
from overfly.trainer.fit import Progress
from overfly.trainer.learned.augment import LABEL_STEP, relit
from overfly.trainer.teacher.encoder import PATCH
from overfly.trainer.teacher.windows import PhotoWindow, cell_features, cell_labels, mask_of
from overfly.trainer.workers import in_order

_CHANGED_TOKENS = 15_000  # seen a second time, turned and in other light
_FITTED = 2000  # labelled cells a class
_SAMPLE = 40_000  # cells that the means and spreads are taken from


@dataclass(frozen=True, slots=True, eq=False)
class Described:
    """A window's pixels, and what is known of its cells. Its grids reach to the end of the last token."""

    window: PhotoWindow
    image: Bytes
    labels: Bytes  # the user's, a cell
    given: Bytes  # the same for each square of LABEL_STEP pixels; UNLABELLED only if all of it is
    tokens: np.ndarray
    features: np.ndarray  # a cell's own, then their means over 3 × 3 cells

    def values(self, rows: np.ndarray, columns: np.ndarray) -> np.ndarray:
        """For each of these cells, its token's values and then its features."""
        span = len(self.features) // len(self.tokens)
        return np.hstack(
            [self.tokens[rows // span, columns // span], self.features[rows, columns]], dtype="f"
        )

    def some_cells(self, count: int, rng: np.random.Generator) -> np.ndarray:
        """The rows and the columns of so many cells, drawn evenly."""
        return rng.integers(self.features.shape[:2], size=(count, 2)).T


@dataclass(frozen=True, slots=True)
class Variation:
    """How the cells' values vary between kinds of ground, and with irrelevant changes such as light."""

    mean: np.ndarray
    spread: np.ndarray
    nuisance: np.ndarray  # their covariance, once standardised, under a change of heading, light and optics

    def standard(self, values: np.ndarray) -> np.ndarray:
        """Cells' values, standardised by their mean and spread."""
        return (values - self.mean) / self.spread


class LabelledCells(NamedTuple):
    """A sample of the cells that the user labelled."""

    values: np.ndarray  # standardised
    classes: np.ndarray
    photos: np.ndarray  # a number for each photo
    places: np.ndarray  # row and column in it


def sample_labels(
    ground: Sequence[Described], classes: int, variation: Variation, rng: np.random.Generator
) -> LabelledCells:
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
    return LabelledCells(*(np.concatenate(column)[order] for column in zip(*parts, strict=True)))


class Describer:
    """Describes windows at `step` pixels a token, with `encode` for the tokens."""

    def __init__(self, encode: Callable[[Bytes], np.ndarray], step: int) -> None:
        self._encode, self._step = encode, step

    def describe(self, windows: Sequence[PhotoWindow], progress: Progress) -> list[Described]:
        """The windows, which come photo by photo, with their pixels and values."""
        photos = [list(group) for _, group in groupby(windows, lambda window: window.source)]
        described: list[Described] = []
        for each in in_order(self._of_photo, photos, lambda group: math.prod(group[0].source.size)):
            described += each
            progress("Showing the ground to the teacher", len(described), len(windows))
        return described

    def variation(
        self, ground: Sequence[Described], rng: np.random.Generator, progress: Progress
    ) -> Variation:
        """Measured on these windows, by describing some of them again as another flight might see them."""
        sample = np.vstack([each.values(*each.some_cells(_SAMPLE // len(ground), rng)) for each in ground])
        mean, spread = sample.mean(axis=0), sample.std(axis=0) + 1e-3
        count = math.ceil(_CHANGED_TOKENS / np.mean([each.tokens[..., 0].size for each in ground]))
        # At most three turns of each window.
        jobs = list(zip(np.tile(rng.permutation(len(ground)), 3), rng.spawn(count), strict=False))

        def changes(job: tuple[int, np.random.Generator]) -> np.ndarray:
            before, luck = ground[job[0]], job[1]
            tokens, features = self._look(relit(before.image, 0.8, luck), int(luck.integers(1, 4)))
            cells = before.some_cells(_SAMPLE // len(jobs), luck)
            again = replace(before, tokens=tokens, features=features)
            return (again.values(*cells) - before.values(*cells)) / spread

        nuisance = np.zeros((len(mean),) * 2, np.float32)
        for done, change in enumerate(in_order(changes, jobs, lambda job: ground[job[0]].image.size), 1):
            nuisance += change.T @ change / (2 * len(change) * len(jobs))
            progress("Showing it in other light", done, len(jobs))
        return Variation(mean, spread, nuisance)

    def _of_photo(self, windows: Sequence[PhotoWindow]) -> list[Described]:
        image, mask = windows[0].source.read_image(), mask_of(windows[0].source)
        described = []
        for window in windows:
            part = image[window.rows, window.columns].copy()
            labels = mask[window.rows, window.columns]
            given = cv2.erode(labels, np.ones((LABEL_STEP,) * 2), anchor=(0, 0))[::LABEL_STEP, ::LABEL_STEP]
            described.append(Described(window, part, cell_labels(labels), given.copy(), *self._look(part)))
        return described

    def _look(self, image: Bytes, turns: int = 0) -> tuple[np.ndarray, np.ndarray]:
        """The tokens and features of a picture seen after so many quarter turns, laid as it was given."""
        below, right = (-side % self._step for side in image.shape[:2])
        image = np.rot90(cv2.copyMakeBorder(image, 0, below, 0, right, cv2.BORDER_REFLECT), turns).copy()
        size = [side // self._step * PATCH for side in image.shape[1::-1]]
        tokens = self._encode(cv2.resize(image, size, interpolation=cv2.INTER_AREA))
        own = np.ascontiguousarray(cell_features(image))
        features = np.dstack([own, cv2.blur(own, (3, 3))]).astype(np.float16)
        return np.rot90(tokens, -turns), np.rot90(features, -turns)
