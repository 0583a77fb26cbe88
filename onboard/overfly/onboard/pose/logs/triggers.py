"""Which photo each logged camera trigger took, from the rhythm of both. The camera's clock may be wrong."""

from collections.abc import Sequence

import numpy as np

_JITTER = 0.3  # seconds by which the lag from trigger to stamp may vary
_FEWEST = 3  # photos that make a rhythm
_MOST_COMPARED = 400  # photos
_SHARE = 0.9  # of the photos, or of the triggers if they are fewer, that must find a partner


def match_triggers(photos: Sequence[float], triggers: Sequence[float], step: float) -> dict[int, float]:
    """By the index of each photo that has one, its trigger's time. Empty unless one match beats all others.

    `photos` are times in order, on a clock that counts in steps of `step` seconds. Either side may have
    some that the other lacks.
    """
    taken, fired, width = np.array(photos), np.sort(triggers), step + _JITTER
    if min(len(taken), len(fired)) < _FEWEST:
        return {}
    if len(taken) == len(fired) and np.ptp(fired - taken) <= width:
        return dict(enumerate(fired.tolist()))
    if np.median(np.diff(fired)) <= width:  # a photo could be of either of two triggers
        return {}
    # The true shift between the clocks is the one that most pairs of a photo and a trigger share.
    compared = taken[np.unique(np.linspace(0, len(taken) - 1, _MOST_COMPARED).round().astype(int))]
    shifts = np.sort((fired - compared[:, None]).ravel())
    counts = shifts.searchsorted(shifts + width, "right") - np.arange(len(shifts))
    best = int(counts.argmax())
    low, high = shifts[best], shifts[best + counts[best] - 1]
    rivals = counts[(shifts > high) | (shifts + width < low)]
    if rivals.max(initial=0) >= counts[best]:
        return {}
    expected = taken + (low + high) / 2
    nearest = fired[np.searchsorted((fired[1:] + fired[:-1]) / 2, expected)]
    matched = np.flatnonzero(np.abs(nearest - expected) <= (width + _JITTER) / 2)
    if len(set(nearest[matched])) < _SHARE * min(len(taken), len(fired)):
        return {}
    return dict(zip(matched.tolist(), nearest[matched].tolist(), strict=True))
