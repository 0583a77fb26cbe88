"""Chooses frames that together show the most doubtful ground of the most kinds, keeping few at a time."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from overfly.station.suggest.looks import CERTAINTIES, LOOKS, Impression

_STEEPNESS = 3  # the flight's median tile weighs an eighth of its most doubtful
_FLOOR = 0.02  # a model can be sure of ground that it has never seen, so a new look always counts a little
_LEAST_NEW = 0.05  # the share of a frame's worth that the others must lack
_SPARE = 16


@dataclass(frozen=True, slots=True, eq=False)
class Candidate:
    """A frame that might be suggested, with what is needed to rank it."""

    name: str  # for the user: a photo's file name, or a place in a video
    file_name: str
    file: Path  # the photo itself, or a still in a temporary folder
    unknown: float  # the share of its tiles
    impression: Impression


class Shortlist:
    """Keeps the candidates most worth labelling, given the pictures already `taken` for it."""

    def __init__(self, count: int, taken: Sequence[Impression]) -> None:
        self._count, self._taken = count, taken
        self._candidates: list[Candidate] = []
        self._flight = np.zeros(CERTAINTIES, np.int64)

    def add(self, candidate: Candidate) -> list[Candidate]:
        """Returns those that can no longer be chosen."""
        self._flight += np.bincount(candidate.impression.certainties, minlength=CERTAINTIES)
        self._candidates.append(candidate)
        keep = 2 * self._count + _SPARE
        if len(self._candidates) < 2 * keep:
            return []
        before, self._candidates = self._candidates, self._best(keep, 0.0)
        return [each for each in before if each not in self._candidates]

    def chosen(self) -> list[Candidate]:
        """The most useful first; fewer than were asked for if the rest would only repeat them."""
        return self._best(self._count, _LEAST_NEW)

    def _best(self, count: int, least_new: float) -> list[Candidate]:
        """A set is worth, for each look, what its best frame shows of it; so a second view adds nothing."""
        if not self._candidates:
            return []
        # Doubt is a tile's rank in this flight, so it does not matter how a method scales its memberships.
        surer = 1 - self._flight.cumsum() / max(self._flight.sum(), 1)
        doubt = _FLOOR + surer**_STEEPNESS

        def worth(seen: Impression) -> np.ndarray:
            return np.bincount(seen.looks, doubt[seen.certainties], LOOKS) / seen.shown.size

        covered = np.zeros(LOOKS)
        for seen in self._taken:
            np.maximum(covered, worth(seen), out=covered)
        worths = np.array([worth(each.impression) for each in self._candidates])
        free = np.full(len(worths), True)
        best: list[Candidate] = []
        while len(best) < count:
            gains = (worths - covered).clip(0).sum(axis=1)
            free &= gains > least_new * worths.sum(axis=1)
            if not free.any():
                break
            index = int(np.where(free, gains, -1).argmax())
            best.append(self._candidates[index])
            np.maximum(covered, worths[index], out=covered)
            free &= [not each.impression.repeats(best[-1].impression) for each in self._candidates]
        return best
