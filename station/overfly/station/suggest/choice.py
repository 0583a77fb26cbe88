"""Chooses the frames that together add the most useful and varied ground, from a shortlist."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from overfly.shared.geo.earth import metres_per_degree, wrap
from overfly.station.suggest.looks import LOOKS, Impression
from overfly.station.suggest.needs import Needs

_ROOT = 0.6
_SAME_PLACE = 0.8  # what a second frame of a place loses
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
    place: tuple[float, float, float] | None = None  # longitude, latitude, and the metres that it is across

    def overlap(self, other: "Candidate") -> float:
        """Roughly the share of ground that the two have in common; 0 if either's place is unknown."""
        if not (self.place and other.place):
            return 0.0
        apart = wrap(np.subtract(self.place[:2], other.place[:2])) * metres_per_degree(self.place[1])
        return max(0.0, 1 - float(np.hypot(*apart)) / self.place[2])


class Shortlist:
    """Keeps the candidates most worth labelling, given the pictures already `taken` for it."""

    def __init__(self, count: int, taken: Sequence[Impression]) -> None:
        self._count, self._taken = count, taken
        self._candidates: list[Candidate] = []
        self._needs = Needs()

    def add(self, candidate: Candidate) -> list[Candidate]:
        """Add a candidate, and return those that can no longer be chosen."""
        self._needs.add(candidate.impression)
        self._candidates.append(candidate)
        keep = 2 * self._count + _SPARE
        if len(self._candidates) < 2 * keep:
            return []
        before, self._candidates = self._candidates, list(self._best(keep, 0.0))
        return [each for each in before if each not in self._candidates]

    def chosen(self) -> list[Candidate]:
        """The frames to suggest, most useful first. Frames that would only repeat others are left out."""
        return list(self._best(self._count, _LEAST_NEW))

    def reasons(self, classes: Sequence[str]) -> list[str]:
        """For each of those `chosen`, the ground that did most to have it picked."""
        picks = self._best(self._count, _LEAST_NEW)
        return [self._needs.explain(each.impression, gains, classes) for each, gains in picks.items()]

    def _best(self, count: int, least_new: float) -> dict[Candidate, np.ndarray]:
        """A set is worth, for each look, what its best frame shows of it; so a second view adds nothing.

        Gives the picks in order, with what each adds to each look.
        """
        if not self._candidates:
            return {}
        weights = self._needs.weigher()

        def worth(seen: Impression) -> np.ndarray:
            # By the root, a frame of many kinds of ground beats one filled by a single field.
            return (np.bincount(seen.looks, weights(seen), LOOKS) / seen.shown.size) ** _ROOT

        covered = np.zeros(LOOKS)
        for seen in self._taken:
            np.maximum(covered, worth(seen), out=covered)
        worths = np.array([worth(each.impression) for each in self._candidates])
        free, fresh = np.full(len(worths), True), np.ones(len(worths))
        best: dict[Candidate, np.ndarray] = {}
        while len(best) < count:
            gains = (worths - covered).clip(0).sum(axis=1)
            free &= gains > least_new * worths.sum(axis=1)
            if not free.any():
                break
            index = int(np.where(free, gains * fresh, -1).argmax())
            pick = self._candidates[index]
            best[pick] = (worths[index] - covered).clip(0)
            np.maximum(covered, worths[index], out=covered)
            # One place looks new at another exposure, but has little more to teach.
            fresh *= [1 - _SAME_PLACE * pick.overlap(each) for each in self._candidates]
            free &= [not each.impression.repeats(pick.impression) for each in self._candidates]
        return best
