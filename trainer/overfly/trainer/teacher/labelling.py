"""Labels unlabelled ground, once for the trial and once for the model."""

from collections.abc import Collection
from pathlib import Path

import cv2
import numpy as np

from overfly.shared.kernels.cells import CELL
from overfly.shared.pixels import Bytes
from overfly.shared.text import counted, listed
from overfly.trainer.data.dataset import UNLABELLED, Dataset, Example
from overfly.trainer.data.held_out import HeldOut
from overfly.trainer.data.split import chosen
from overfly.trainer.fit import Progress
from overfly.trainer.learned.augment import LABEL_STEP
from overfly.trainer.teacher.cache import TokenCache
from overfly.trainer.teacher.encoder import Encoder
from overfly.trainer.teacher.ground import Described, Describer, sample_labels
from overfly.trainer.teacher.head import Head
from overfly.trainer.teacher.windows import PhotoWindow, choose_windows

_COARSE = 0.15  # metres a pixel, from which roads and roofs are only a few cells wide
_PHOTO = 1500  # pixels; pictures that state no scale and are this long are taken to be a camera's


class Teacher:
    """Looks at a data set's ground once, and labels it.

    `step` is the pixels a token, `damaged` names photos that it could not read, and `notes` say what it did.
    """

    def __init__(self, weights: Path, dataset: Dataset, held: HeldOut, seed: int, progress: Progress) -> None:
        self._classes, self._seed, self._progress = len(dataset.classes), seed, progress
        rng = np.random.default_rng(seed)
        self.step = token_pixels(dataset)
        tokens = TokenCache(Encoder(weights))
        describer = Describer(tokens, self.step)
        windows, self.damaged = choose_windows(dataset, self.step, rng, progress)
        self._ground = describer.describe(windows, progress)
        kept_out = set(chosen(dataset.examples, held.which))

        def is_held(window: PhotoWindow) -> bool:
            if window.source.areas.any():
                return window.source in kept_out
            return held.may_show(window.source, window.rows, window.columns)

        self._not_held = [each for each in self._ground if not is_held(each.window)]
        self._variation = describer.variation(self._not_held or self._ground, rng, progress)
        tokens.trim()
        self.notes = (
            [f"The teacher passed over damaged photos: {listed(self.damaged)}."] if self.damaged else []
        )

    def for_trial(self, examples: Collection[Example]) -> list[Example]:
        """Ground labelled from these `examples` alone: theirs, and other photos' that is not held out."""
        allowed = set(examples)
        sources = ((each, each.window.source) for each in self._not_held)
        return self._teach([each for each, source in sources if source in allowed or not source.areas.any()])

    def for_model(self) -> list[Example]:
        """All the ground, labelled from all the labels."""
        taught = self._teach(self._ground)
        given = np.concatenate([each.given.ravel() != UNLABELLED for each in self._ground])
        named = sum(example.areas.sum() for example in taught) / LABEL_STEP**2 - given.sum()
        share = named / max((~given).sum(), 1)
        images = counted(len({each.window.source for each in self._ground}), "image")
        self.notes.append(
            f"The teacher gave a class to {share:.0%} of the unlabelled ground that it sampled from "
            f"{images}. The rest was doubtful, or unlike every label."
        )
        return taught

    def _teach(self, ground: list[Described]) -> list[Example]:
        if not any((each.labels != UNLABELLED).any() for each in ground):
            return []
        cells = sample_labels(ground, self._classes, self._variation, np.random.default_rng(self._seed))
        head, taught = Head(cells, self._variation), []
        for done, each in enumerate(ground, 1):
            taught.append(_example(each, head.labels(each), self._classes))
            self._progress("Labelling with the teacher", done, len(ground))
        return [example for example in taught if example.areas.any()]


def token_pixels(dataset: Dataset) -> int:
    """A token covers four cells of a drone's photo, and one cell of coarser imagery."""
    if stated := [example.ground_resolution for example in dataset.examples if example.ground_resolution]:
        return CELL if np.median(stated) >= _COARSE else 2 * CELL
    return CELL if np.median([max(example.size) for example in dataset.examples]) < _PHOTO else 2 * CELL


def _example(ground: Described, labels: Bytes, classes: int) -> Example:
    height, width = ground.image.shape[:2]

    def read_mask() -> Bytes:
        mask = cv2.resize(labels, None, fx=LABEL_STEP, fy=LABEL_STEP, interpolation=cv2.INTER_NEAREST)
        return mask[:height, :width]

    areas = np.bincount(labels.ravel(), minlength=256)[:classes] * LABEL_STEP**2
    return Example(ground.window.source.name, (width, height), areas, lambda: ground.image, read_mask)
