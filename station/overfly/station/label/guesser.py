"""Keeps the quick guess fitted to all the labels, and caches the pictures' features."""

import math
import statistics
import threading
from collections import defaultdict
from functools import lru_cache
from typing import NamedTuple

import numpy as np

from overfly.shared.kernels.cells import CELL
from overfly.shared.model.grid import UNKNOWN, TileGrid
from overfly.shared.pixels import Bytes
from overfly.shared.recognizer import scale_between
from overfly.station.label.guess import Guess, Samples, describe, sample
from overfly.station.label.pictures import Picture
from overfly.station.label.sheet import Sheet
from overfly.station.label.store import LabelStore

_MOST_PIXELS = 5_500_000  # of a picture as it is described, so that a guess takes a bounded time
_REMEMBERED = 6  # pictures whose features are kept


class _QuickFit(NamedTuple):
    stamp: str
    samples: dict[str, Samples]
    variance: np.ndarray  # of each feature over the whole picture


class Guesser:
    """Guesses the ground of any picture from the labels in `store`. Safe to share among threads."""

    def __init__(self, store: LabelStore) -> None:
        self._store = store
        self._lock = threading.Lock()
        self._learned: dict[Sheet, _QuickFit] = {}
        self._guess: Guess | None = None
        self._resolution: float | None = None
        self._features = lru_cache(_REMEMBERED)(lambda sheet: describe(self.image(sheet.picture)))
        self.revision = 0  # counts the changes to what is known

    def scale(self, picture: Picture) -> float:
        """The enlargement that brings a picture near the flight's usual scale, and to a bounded size."""
        if picture.resolution and not self._resolution:
            stated = [sheet.picture.resolution for sheet in self._store.sheets()]
            self._resolution = statistics.median(filter(None, [picture.resolution, *stated]))
        pixels = math.prod(picture.header.size)
        halvings = math.ceil(math.log(max(pixels / _MOST_PIXELS, 1), 4))  # which a JPEG decodes fast
        scale = scale_between(picture.resolution, self._resolution) / 2**halvings
        return min(max(scale, 0.25 / 2**halvings), 4, math.sqrt(_MOST_PIXELS / pixels))

    def image(self, picture: Picture) -> Bytes:
        """The picture's pixels at that scale."""
        return picture.pixels(self.scale(picture))

    def knows(self, sheet: Sheet) -> bool:
        """Whether the sheet's labels, as they were last read, have been learned."""
        learned = self._learned.get(sheet)
        return sheet.last.stamp == (learned.stamp if learned else "")

    def learn(self, sheet: Sheet, opened: bool = False) -> None:
        """Take in a sheet's labels as they were last read. An `opened` picture's features are kept."""
        drawing, picture = sheet.last, sheet.picture
        if not self.knows(sheet):
            features = (self._features if opened else self._features.__wrapped__)(sheet)
            samples = sample(features, drawing, self.scale(picture))
            with self._lock:
                self._learned[sheet] = _QuickFit(drawing.stamp, samples, features[::2, ::2].var(axis=(0, 1)))
                self._guess = None
                self.revision += 1

    def current(self) -> Guess | None:
        """The guess from all that has been learned; None while nothing is labelled."""
        with self._lock:
            labelled = [learned for learned in self._learned.values() if learned.samples]
            if labelled and not self._guess:
                samples = defaultdict(list)
                for learned in labelled:
                    for key, cells in learned.samples.items():
                        samples[key].append(cells)
                spread = np.sqrt(np.mean([learned.variance for learned in labelled], axis=0))
                self._guess = Guess(samples, spread + 0.01 * spread.mean() + 1e-4)
            return self._guess

    def follow(self, sheet: Sheet) -> Guess | None:
        """The guess, once this picture's labels as they now are have been learned."""
        self._features(sheet)  # before the first stroke, too, so that it need not wait
        sheet.drawing()
        self.learn(sheet, opened=True)
        return self.current()

    def grid(self, sheet: Sheet, guess: Guess) -> TileGrid:
        """The guess over a whole picture."""
        tile = CELL / self.scale(sheet.picture)
        return grid_of(guess.memberships(self._features(sheet)), tile, sheet.picture.header.size)


def grid_of(memberships: np.ndarray, tile: float, size: tuple[int, int]) -> TileGrid:
    """The grid that has these memberships."""
    labels = np.where(memberships.max(axis=2) > 0, memberships.argmax(axis=2), UNKNOWN).astype(np.uint8)
    return TileGrid(labels, memberships, tile, size)
