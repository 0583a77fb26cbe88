"""Puts first the pictures most worth labelling, as `overfly suggest` chooses them."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from overfly.onboard.link.previews import jpeg, shrink
from overfly.shared.kernels.cells import CELL
from overfly.shared.model.grid import TileGrid
from overfly.shared.pixels import Bytes, size_of
from overfly.station.label.guess import Guess, describe
from overfly.station.label.guesser import grid_of
from overfly.station.label.sheet import Sheet
from overfly.station.suggest.choice import Candidate, Shortlist
from overfly.station.suggest.looks import SIDE, Impression, fault, impression

SUGGESTED = 8
THUMBNAIL = 256  # pixels
_CELLS = 400  # of a picture, at which the guess is asked


@dataclass(frozen=True, slots=True)
class Glance:
    """What is kept of each picture, so that it can be ranked again without being read again."""

    features: np.ndarray  # of evenly spread cells
    impression: Impression
    fault: str | None  # why nobody could label it
    thumbnail: bytes


def glance(image: Bytes) -> Glance:
    """Summarise a picture, which is at the scale of the guess."""
    features, small = describe(image), shrink(image, SIDE)
    step = math.ceil(math.sqrt(math.prod(features.shape[:2]) / _CELLS))
    features = features[
        min(step // 2, len(features) - 1) :: step, min(step // 2, features.shape[1] - 1) :: step
    ]
    seen = impression(small, _judged(features, None, step * CELL, size_of(image)))
    return Glance(features.astype(np.float16), seen, fault(small), jpeg(shrink(small, THUMBNAIL)))


def suggested(glances: Sequence[tuple[Sheet, Glance]], guess: Guess | None) -> list[Sheet]:
    """Unlabelled pictures that together show the most doubtful ground of the most kinds, the best first."""
    seen = {
        sheet: each.impression.judged(_judged(each.features, guess))
        for sheet, each in glances
        if not each.fault
    }
    shortlist = Shortlist(SUGGESTED, [seen[sheet] for sheet in seen if sheet.last.classes])
    open_ones = {sheet.picture.key: sheet for sheet in seen if not sheet.last.classes}
    for key, sheet in open_ones.items():
        shortlist.add(Candidate(key, "", Path(), 0.0, seen[sheet]))
    return [open_ones[candidate.name] for candidate in shortlist.chosen()]


def _judged(
    features: np.ndarray, guess: Guess | None, tile: float = 1, size: tuple[int, int] = (1, 1)
) -> TileGrid:
    """Certainty compares the best two classes, so there are always two. With no labels, all is in doubt."""
    memberships = guess.memberships(features) if guess else np.zeros((*features.shape[:2], 1), np.float32)
    return grid_of(np.pad(memberships, [(0, 0), (0, 0), (0, 1)], constant_values=-1e3), tile, size)
