"""Puts first the pictures most worth labelling, as `overfly suggest` chooses them."""

import math
import threading
import time
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from overfly.onboard.link.previews import jpeg, shrink
from overfly.shared.closing import Closing
from overfly.shared.errors import OverflyError
from overfly.shared.kernels.cells import CELL
from overfly.shared.model.grid import TileGrid
from overfly.shared.pixels import Bytes, size_of
from overfly.station.label.guess import Guess, describe
from overfly.station.label.guesser import Guesser, grid_of
from overfly.station.label.pictures import Picture
from overfly.station.label.sheet import Sheet
from overfly.station.label.store import LabelStore
from overfly.station.suggest.choice import Candidate, Shortlist
from overfly.station.suggest.looks import SIDE, Impression, fault, impression
from overfly.trainer.data.names import fold

SUGGESTED = 8
THUMBNAIL = 256  # pixels
_CELLS = 400  # of a picture, at which the guess is asked
_PAUSE = 0.8  # seconds
_RANK_EVERY = 3.0  # seconds, while pictures are still being looked at


@dataclass(frozen=True, slots=True)
class Glance:
    """A summary of a picture, from which it can be ranked again without being read again."""

    features: np.ndarray  # of evenly spread cells
    impression: Impression
    fault: str | None  # why nobody could label it
    thumbnail: bytes


def glance(image: Bytes) -> Glance:
    """Summarise a picture, which is at the scale of the guess."""
    features, small = describe(image), shrink(image, SIDE)
    step = math.ceil(math.sqrt(math.prod(features.shape[:2]) / _CELLS))
    top, left = (min(step // 2, side - 1) for side in features.shape[:2])
    features = features[top::step, left::step]
    seen = impression(small, _judged(features, None, step * CELL, size_of(image)))
    return Glance(features.astype(np.float16), seen, fault(small), jpeg(shrink(small, THUMBNAIL)))


def suggested(
    glances: Mapping[Sheet, Glance], guess: Guess | None, classes: Sequence[str]
) -> dict[Sheet, str]:
    """The unlabelled pictures that together most need labels, the best first; with reasons, given a guess."""
    seen = {
        s: each.impression.judged(_judged(each.features, guess))
        for s, each in glances.items()
        if not each.fault
    }
    shortlist = Shortlist(SUGGESTED, [seen[sheet] for sheet in seen if sheet.last.classes])
    unlabelled = {sheet.picture.key: sheet for sheet in seen if not sheet.last.classes}
    for key, sheet in unlabelled.items():
        picture, place = sheet.picture, None
        if picture.pose and picture.resolution:
            place = (
                picture.pose.longitude,
                picture.pose.latitude,
                picture.resolution * max(picture.header.size),
            )
        shortlist.add(Candidate(key, "", Path(), 0.0, seen[sheet], place))
    chosen = [unlabelled[candidate.name] for candidate in shortlist.chosen()]
    if not guess:
        return dict.fromkeys(chosen, "")
    spelling = {fold(name): name for name in classes}
    return dict(
        zip(chosen, shortlist.reasons([spelling.get(key, key) for key in guess.classes]), strict=True)
    )


class Ranker(Closing):
    """In the background, takes in `coming` pictures, learns their labels, looks at each and ranks them."""

    def __init__(self, store: LabelStore, guesser: Guesser, coming: Iterator[Picture]) -> None:
        self.glances: dict[Sheet, Glance] = {}
        self.unreadable: dict[Sheet, str] = {}  # with the reason
        self.suggested: dict[Sheet, str] = {}
        self.problems: list[str] = []  # in getting the pictures
        self._store, self._guesser, self._coming = store, guesser, coming
        self._all_came = False
        self._ranked = -1, 0  # the guesser's revision, and the number of glances
        self._resume = self._rank_due = 0.0
        self._closing = threading.Event()
        self._thread = threading.Thread(target=self._work, name="ranking", daemon=True)
        self._thread.start()

    def close(self) -> None:
        self._closing.set()
        self._thread.join()

    def give_way(self) -> None:
        """Pause the ranking briefly, because the user is waiting for a guess."""
        self._resume = time.monotonic() + _PAUSE

    def progress(self) -> tuple[int, int] | None:
        """How many pictures have been looked at, of how many so far; None once all are ranked."""
        looked, total = len(self.glances.keys() | self.unreadable.keys()), len(self._store.sheets())
        done = self._all_came and looked == total and self._ranked[1] == len(self.glances)
        return None if done else (looked, total)

    def _work(self) -> None:
        # This loads a kernel, for which the first stroke would otherwise wait.
        grid_of(np.zeros((2, 2, 2), np.float32), CELL, (2 * CELL, 2 * CELL)).mask()
        worked = True
        while not self._closing.wait(0 if worked else 0.2):
            worked = time.monotonic() > self._resume and self._next_job()

    def _next_job(self) -> bool:
        sheets = [sheet for sheet in self._store.sheets() if sheet not in self.unreadable]
        unlearned = next((sheet for sheet in sheets if not self._guesser.knows(sheet)), None)
        unseen = next((sheet for sheet in sheets if sheet not in self.glances), None)
        known = self._guesser.revision, len(self.glances)
        due = time.monotonic() > self._rank_due or (self._all_came and not unseen)
        if known != self._ranked and due and not unlearned:
            self.suggested = suggested(self.glances, self._guesser.current(), self._store.classes())
            self._ranked, self._rank_due = known, time.monotonic() + _RANK_EVERY + len(self.glances) / 50
        elif sheet := unlearned or unseen:
            try:
                if unlearned:
                    self._guesser.learn(sheet)
                else:
                    self.glances[sheet] = glance(self._guesser.image(sheet.picture))
            except Exception as error:  # whatever is wrong with one picture, the rest are still wanted
                self.unreadable[sheet] = str(error)
        elif not self._all_came:
            try:
                self._store.offer(next(self._coming))
            except StopIteration:
                self._all_came = True
            except (OverflyError, OSError) as error:
                self.problems.append(str(error))
        else:
            return False
        return True


def _judged(
    features: np.ndarray, guess: Guess | None, tile: float = 1, size: tuple[int, int] = (1, 1)
) -> TileGrid:
    """Certainty compares the best two classes, so there are always two. With no labels, all is in doubt."""
    memberships = guess.memberships(features) if guess else np.zeros((*features.shape[:2], 1), np.float32)
    return grid_of(np.pad(memberships, [(0, 0), (0, 0), (0, 1)], constant_values=-1e3), tile, size)
