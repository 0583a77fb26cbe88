"""What is kept of a frame to rank it: each tile's look and the model's certainty there."""

import math
from dataclasses import dataclass, replace

import cv2
import numpy as np

from overfly.shared.model.grid import TileGrid
from overfly.shared.pixels import Bytes

SIDE = 960  # pixels; pictures are judged at this size
_LEVELS = (8, 8, 8, 3)  # lightness, green to red, blue to yellow, roughness
LOOKS = math.prod(_LEVELS)
CERTAINTIES = 4096
_MOST_TILES = 4096
_BLACK, _WHITE = 20, 248
_LEAST_SHARPNESS = 0.27  # sharp aerial pictures have 0.38 to 0.6
_SAME = 12  # grey levels by which no part of two thumbnails of one picture differs


@dataclass(frozen=True, slots=True, eq=False)
class Impression:
    """The appearance of a frame's tiles, and how sure the model is of each.

    Appearance comes from the pixels, since the model's description is blind to what it was never taught.
    """

    looks: np.ndarray  # a number below LOOKS for each tile that shows something
    certainties: np.ndarray  # for each, a number below CERTAINTIES; only their order has meaning
    answers: Bytes  # for each, its class or UNKNOWN
    shown: np.ndarray  # which of all the tiles those are
    thumbnail: Bytes

    def judged(self, grid: TileGrid) -> "Impression":
        """The same picture, with another model's view of the same tiles."""
        return replace(self, certainties=_certainties(grid)[self.shown], answers=_answers(grid)[self.shown])

    def repeats(self, other: "Impression") -> bool:
        """Whether it is the same picture, under any name, size or compression."""
        return cv2.norm(self.thumbnail, other.thumbnail, cv2.NORM_INF) <= _SAME


def impression(picture: Bytes, grid: TileGrid) -> Impression:
    """Summarise a frame for ranking. `picture` is the frame that `grid` describes, reduced to SIDE."""
    height, width = picture.shape[:2]
    step = _step(grid)
    certainties = _certainties(grid)
    tile = grid.tile * width / grid.size[0]
    rows, columns = (
        np.minimum((np.arange(count) * step + 0.5) * tile, side - 1).astype(int)
        for count, side in zip(certainties.shape, (height, width), strict=False)
    )

    def means(image: np.ndarray) -> np.ndarray:
        return cv2.blur(image, (int(np.clip(tile, 2, 64)),) * 2)[np.ix_(rows, columns)]

    grey = cv2.cvtColor(picture, cv2.COLOR_BGR2GRAY)
    light, red, yellow = np.moveaxis(cv2.cvtColor(means(picture), cv2.COLOR_BGR2Lab).astype(int), 2, 0)
    roughness = np.digitize(means(cv2.absdiff(grey, cv2.blur(grey, (5, 5)))), (3, 8))
    looks = np.ravel_multi_index(
        (light // 32, (red - 92) // 8, (yellow - 100) // 8, roughness), _LEVELS, mode="clip"
    )
    shown = _exposed(means(grey))
    thumbnail = cv2.resize(picture, (32, 24), interpolation=cv2.INTER_AREA)
    return Impression(looks[shown], certainties[shown], _answers(grid)[shown], shown, thumbnail)


def _step(grid: TileGrid) -> int:
    return math.ceil(math.sqrt(grid.labels.size / _MOST_TILES))


def _answers(grid: TileGrid) -> Bytes:
    return grid.labels[:: _step(grid), :: _step(grid)]


def _certainties(grid: TileGrid) -> np.ndarray:
    step = _step(grid)
    ranked = np.sort(grid.memberships[::step, ::step], axis=2)
    best, second = (ranked[..., k].clip(-1e3, 1) for k in (-1, -2))  # a class of no radius is far below
    return ((np.arctan(best + (best - second).clip(0, 1)) / np.pi + 0.5) * (CERTAINTIES - 1)).astype(
        np.uint16
    )


def fault(picture: Bytes) -> str | None:
    """Why this picture cannot be labelled, such as blur, or None. Such frames would rank highest."""
    grey = cv2.cvtColor(picture, cv2.COLOR_BGR2GRAY)
    if _exposed(grey[::4, ::4]).mean() < 0.2 or cv2.meanStdDev(grey)[1].item() < 1:
        return "blank"
    return "blurred" if sharpness(grey) < _LEAST_SHARPNESS else None


def _exposed(grey: Bytes) -> np.ndarray:
    return (grey > _BLACK) & (grey < _WHITE)


def sharpness(grey: Bytes) -> float:
    """Fine detail against coarse, in the worst direction. Contrast plays no part, so calm water passes."""
    if min(grey.shape) <= 64:
        return 1.0
    # Reducing takes away the sensor's noise, which is as sharp in a blurred frame as in any.
    grey = cv2.resize(grey, None, fx=0.25, fy=0.25, interpolation=cv2.INTER_AREA)
    signed = grey.astype(np.int16)
    height, width = grey.shape

    def bend(down: int, across: int) -> float:
        before, here, after = (
            signed[4 + k * down : height - 4 + k * down, 4 + k * across : width - 4 + k * across]
            for k in (-1, 0, 1)
        )
        return cv2.norm(before + after - 2 * here) + 1

    return min(bend(y, x) / bend(4 * y, 4 * x) for y, x in ((0, 1), (1, 0), (1, 1), (1, -1)))
