"""Which tile sizes are worth trying, and which of them wins."""

import math
from collections.abc import Sequence

import numpy as np

from overfly.shared.kernels.cells import CELL
from overfly.trainer.data.dataset import Example
from overfly.trainer.learned.pool import WINDOW

_DENSE = 0.3  # the labelled share of the images above which their borders are labelled too


def candidates(examples: Sequence[Example], taught: int | None = None) -> list[int]:
    """The tile sizes to try for these examples. The first is kept unless another is clearly better.

    `taught` is the side of a token, if a teacher labels the ground.
    """
    if taught:
        return list(dict.fromkeys([taught, 2 * CELL, CELL]))
    if not any(example.read_mask for example in examples):
        side = min(float(np.median([max(example.size) for example in examples])), WINDOW)
        spans = dict.fromkeys(math.ceil(side / CELL / parts) for parts in (1, 2, 4))
        return [CELL * span for span in spans]
    # Sparse polygons keep clear of borders, so a coarse tile would never pay for the mixed ground it covers.
    return [2 * CELL, CELL, 4 * CELL] if dense(examples) else [2 * CELL, CELL]


def dense(examples: Sequence[Example]) -> bool:
    """Whether masks label so much of the images that they show where the borders are."""
    labelled = sum(example.areas.sum() for example in examples if example.read_mask)
    return bool(labelled >= _DENSE * sum(math.prod(example.size) for example in examples))


def winner(scores: dict[int, float], whole_images: int) -> int:
    """The tile size to use, given each candidate's held-out score.

    `whole_images` is how many images the scores rest on, where each counts once.
    """
    usual, best = next(iter(scores)), max(scores, key=scores.__getitem__)
    doubt = max(0.015, whole_images**-0.5 if whole_images else 0)
    return best if scores[best] > scores[usual] + doubt else usual
