"""Which tile sizes are worth trying, and which of them wins."""

import math
from collections.abc import Sequence

import numpy as np

from overfly.shared.kernels.cells import CELL
from overfly.trainer.data.dataset import UNLABELLED, Example
from overfly.trainer.learned.augment import LABEL_STEP
from overfly.trainer.learned.pool import WINDOW, Pool

_DENSE = 0.3  # the least labelled share of the images
_TOUCHING = 0.2  # the least share of the labels' edges that lie between two classes
_MASKS = 16  # that are read to find it
_DETAILED = 0.05  # the share of labelled ground that is not of its cell's main class
_DOUBT, _DETAILED_DOUBT = 0.015, 0.05  # by how much another size must beat the usual one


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
    # Where labels keep clear of borders, a coarse tile would never pay for the mixed ground it covers.
    return [2 * CELL, CELL, 4 * CELL] if show_borders(examples) else [2 * CELL, CELL]


def show_borders(examples: Sequence[Example]) -> bool:
    """Whether masks show where one class meets another. Polygons, however large, often stop short of it."""
    labelled = sum(example.areas.sum() for example in examples if example.read_mask)
    if labelled < _DENSE * sum(math.prod(example.size) for example in examples):
        return False
    readers, edges, touching = [example.read_mask for example in examples if example.read_mask], 0, 0
    for read in readers[:: math.ceil(len(readers) / _MASKS)]:
        points = read()[::LABEL_STEP, ::LABEL_STEP]
        for one, other in ((points[1:], points[:-1]), (points[:, 1:], points[:, :-1])):
            edge = one != other
            edges += int(edge.sum())
            touching += int((edge & (one != UNLABELLED) & (other != UNLABELLED)).sum())
    return touching > _TOUCHING * edges


def detailed(pool: Pool) -> bool:
    """Whether the labels change so often that even the smallest tiles, all named rightly, would blur them."""
    points = pool.labels[:: len(pool.labels) // 20_000 + 1]
    counts = (points[..., None] == np.arange(pool.classes)).sum(axis=1)
    return bool(counts.max(axis=1).sum() < (1 - _DETAILED) * counts.sum())


def winner(scores: dict[int, float], whole_images: int, finest: bool = False) -> int:
    """The tile size to use, given each candidate's held-out score.

    `whole_images` is how many images the scores rest on, where each counts once. With `finest`, the
    smallest tile is the usual one: the masks say more for it than a brief trial on a few images can.
    """
    usual, best = CELL if finest else next(iter(scores)), max(scores, key=scores.__getitem__)
    doubt = max(_DETAILED_DOUBT if finest else _DOUBT, whole_images**-0.5 if whole_images else 0)
    return best if scores[best] > scores[usual] + doubt else usual
