"""Holds whole images out, while every class keeps most of its ground for training."""

from collections.abc import Sequence

import numpy as np

from overfly.trainer.data.dataset import Example

MOST_IMAGES = 2000  # more would take longer to score and tell no more
MOST_PIXELS = 100_000_000


def affordable(examples: Sequence[Example], share: float) -> float:
    """The share of the examples to hold out: `share`, or less if the data set is very large."""
    pixels = sum(example.size[0] * example.size[1] for example in examples)
    return min(share, MOST_IMAGES / len(examples), MOST_PIXELS / pixels)


def hold_out(examples: Sequence[Example], share: float, rng: np.random.Generator) -> np.ndarray:
    """Which examples to hold out: about `share` of each class, as far as there are images to spare."""
    areas = np.array([example.areas for example in examples], float)
    share = affordable(examples, share)
    totals = areas.sum(axis=0)
    held, taken = np.zeros(len(examples), bool), np.zeros(len(totals))
    order = rng.permutation(len(examples))
    enough = max(1.0, share * len(examples))
    for label in np.argsort((areas > 0).sum(axis=0), kind="stable"):  # the rarest have the fewest choices
        for index in order[areas[order, label] > 0]:
            if taken[label] >= share * totals[label] or (taken[label] and held.sum() >= enough):
                break
            if not held[index] and (taken + areas[index] <= totals / 2).all():
                held[index] = True
                taken += areas[index]
    return held


def chosen(examples: Sequence[Example], which: np.ndarray) -> tuple[Example, ...]:
    """The examples for which the boolean array `which` is true."""
    return tuple(examples[index] for index in np.flatnonzero(which).tolist())
