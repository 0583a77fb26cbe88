"""Which ground of a flight most needs labels: the unfamiliar, rare and weak classes, and the doubtful."""

from collections.abc import Callable, Sequence

import numpy as np

from overfly.shared.model.grid import UNKNOWN
from overfly.station.suggest.looks import CERTAINTIES, LOOKS, Impression

_STEEPNESS = 3  # the flight's median tile weighs an eighth of its most doubtful
_FLOOR = 0.02  # a model can be sure of ground that it has never seen, so a new look always counts a little
_UNFAMILIAR = 6.0  # against 1 for the most doubtful tile of a common class
_RARE, _RAREST = 0.1, 0.01  # shares of the flight between which a class's weight grows
_WEAK = 0.7  # the mean rank in doubt of a weak class, from 0 to 1
_SECOND = 0.4  # of the first reason's worth, for another to be given


class Needs:
    """Counts a flight's tiles, then weighs a frame's against them."""

    def __init__(self) -> None:
        self._by_certainty = np.zeros(CERTAINTIES, np.int64)
        self._by_answer: dict[int, np.ndarray] = {}

    def add(self, seen: Impression) -> None:
        """Count one frame."""
        for answer in np.unique(seen.answers).tolist():
            counts = np.bincount(seen.certainties[seen.answers == answer], minlength=CERTAINTIES)
            self._by_answer[answer] = self._by_answer.get(answer, 0) + counts
            self._by_certainty += counts

    def weigher(self) -> Callable[[Impression], np.ndarray]:
        """A function that gives each tile of a frame its need, by the frames counted so far."""
        ranks, shares, class_ranks = self._standing()
        doubt, weakness = _FLOOR + ranks**_STEEPNESS, class_ranks**_STEEPNESS
        rarity = (_RARE / shares.clip(_RAREST, _RARE)) ** 0.75

        def weights(seen: Impression) -> np.ndarray:
            known = (doubt[seen.certainties] + weakness[seen.answers]) / 2 * rarity[seen.answers]
            return np.where(seen.answers == UNKNOWN, _UNFAMILIAR, known)

        return weights

    def explain(self, seen: Impression, gains: np.ndarray, classes: Sequence[str]) -> str:
        """In words, the one or two answers whose tiles give most of a frame's `gains` in each look."""
        weights = self.weigher()(seen)
        parts = weights * gains[seen.looks] / np.bincount(seen.looks, weights, LOOKS)[seen.looks]
        worths = np.bincount(seen.answers, parts, 256)
        ranks, shares, class_ranks = self._standing()

        def words(answer: int) -> str:
            tiles = seen.answers == answer
            share = _percent(tiles.sum() / seen.shown.size)
            if answer == UNKNOWN:
                return f"{share} is unfamiliar ground"
            if shares[answer] < _RARE / 2:
                why = f"which is rare: {_percent(shares[answer])} of the flight"
            elif class_ranks[answer] >= _WEAK:
                why = "a class that the model is unsure of all through the flight"
            elif np.average(ranks[seen.certainties[tiles]], weights=parts[tiles]) >= _WEAK:
                why = "and the model is unsure of some of it"
            else:
                why = "of a kind that the labelled images and earlier picks rarely show"
            return f"{share} looks like {classes[answer]}, {why}"

        first = np.argsort(-worths, kind="stable")[:2].tolist()
        return "; ".join(words(answer) for answer in first if worths[answer] >= _SECOND * worths.max())

    def _standing(self) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Each certainty's rank in doubt, and each answer's share of the flight and mean rank."""
        # Ranks, so that it does not matter how a method scales its memberships.
        total = max(self._by_certainty.sum(), 1)
        ranks = 1 - self._by_certainty.cumsum() / total
        shares, class_ranks = np.zeros((2, 256))
        for answer, counts in self._by_answer.items():
            shares[answer], class_ranks[answer] = counts.sum() / total, counts @ ranks / counts.sum()
        return ranks, shares, class_ranks


def _percent(share: float) -> str:
    return f"{share:.0%}" if share >= 0.005 else "under 1%"
