"""Finds the largest patches of an image that the model got wrong, and cuts them out."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import cv2
import numpy as np

from overfly.shared.pixels import Bytes
from overfly.trainer.data.dataset import UNLABELLED

CROP = 320  # pixels a side
_SEARCHED = 1000  # masks are reduced to this side


class Mistake(NamedTuple):
    """A patch of ground that the model got wrong: its label, the answer, its area and a picture."""

    truth: int
    answer: int  # a class, or UNKNOWN
    pixels: float
    picture: Bytes  # with the patch outlined


def patches(image: Bytes, truth: Bytes, answers: Bytes, tile: int, most: int) -> Iterator[Mistake]:
    """The largest patch of each of the `most` commonest kinds of mistake, from a quarter of a tile up."""
    step = -(-max(truth.shape) // _SEARCHED)
    truth, answers = truth[::step, ::step], answers[::step, ::step]
    kinds = np.where((truth != answers) & (truth != UNLABELLED), truth.astype(np.int32) << 8 | answers, -1)
    found, counts = np.unique(kinds[kinds >= 0], return_counts=True)
    for kind in found[np.argsort(-counts, kind="stable")[:most]].tolist():
        _, parts, stats, _ = cv2.connectedComponentsWithStats((kinds == kind).view(np.uint8))
        part = 1 + int(stats[1:, cv2.CC_STAT_AREA].argmax())
        *box, area = stats[part].tolist()
        if area * step**2 >= tile**2 / 4:
            picture = _cut(image, (parts == part).view(np.uint8), box, step, tile)
            yield Mistake(kind >> 8, kind & 255, area * step**2, picture)


def _cut(image: Bytes, inside: Bytes, box: Sequence[int], step: int, tile: int) -> Bytes:
    left, top, width, height = (step * value for value in box)
    side = min(max(int(1.3 * max(width, height)), 6 * tile), *image.shape[:2])
    x = int(np.clip(left + (width - side) // 2, 0, image.shape[1] - side))
    y = int(np.clip(top + (height - side) // 2, 0, image.shape[0] - side))
    how = cv2.INTER_AREA if side > CROP else cv2.INTER_CUBIC
    picture = cv2.resize(image[y : y + side, x : x + side], (CROP, CROP), interpolation=how)
    rows, columns = ((start + np.arange(CROP) * side // CROP) // step for start in (y, x))
    outlines, _ = cv2.findContours(inside[np.ix_(rows, columns)], cv2.RETR_LIST, cv2.CHAIN_APPROX_SIMPLE)
    for ink, thickness in ((0, 0, 0), 4), ((0, 240, 255), 2):
        cv2.drawContours(picture, outlines, -1, ink, thickness, cv2.LINE_AA)
    return picture


def varied(kinds: Sequence[object], count: int) -> list[int]:
    """Places in a ranked list: the first of each kind, then the second of each, until there are `count`."""
    seen: dict[object, int] = {}
    rounds = []
    for kind in kinds:
        seen[kind] = seen.get(kind, -1) + 1
        rounds.append(seen[kind])
    return sorted(sorted(range(len(kinds)), key=rounds.__getitem__)[:count])
