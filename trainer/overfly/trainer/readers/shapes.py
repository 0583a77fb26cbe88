"""Outlines turned into masks. A pixel belongs to a shape when its centre lies inside."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TypeAlias

import numpy as np

from overfly.shared.errors import DataError
from overfly.shared.pixels import Bytes
from overfly.trainer.data.dataset import UNLABELLED

FARTHEST = 1e9  # pixels


@dataclass(frozen=True, slots=True)
class Stencil:
    """A piece of a mask, placed with its first pixel at (left, top)."""

    left: int
    top: int
    inside: np.ndarray  # of bool


Rings: TypeAlias = Sequence[np.ndarray]  # an outline and its holes, each points × (x, y)


def ring(points: Sequence[float] | Sequence[Sequence[float]], source: Path) -> np.ndarray:
    """An outline's coordinates as points × (x, y). Raises DataError, naming `source`, for bad numbers."""
    array = np.asarray(points, np.float64)
    if array.ndim == 0 or array.size % 2 or not (np.abs(array) < FARTHEST).all():
        raise DataError(f"{source} has an outline that is not pairs of finite numbers. Draw it again.")
    return array.reshape(-1, 2)


def blank(size: tuple[int, int]) -> Bytes:
    """A mask of this width and height with nothing labelled."""
    return np.full(size[::-1], UNLABELLED, np.uint8)


def stamp(mask: Bytes, stencil: Stencil, label: int) -> None:
    """Set the mask to `label` wherever the stencil covers it."""
    left, top = max(stencil.left, 0), max(stencil.top, 0)
    inside = stencil.inside[top - stencil.top :, left - stencil.left :]
    window = mask[top : top + inside.shape[0], left : left + inside.shape[1]]
    np.copyto(window, np.uint8(label), where=inside[: window.shape[0], : window.shape[1]])


def fill(mask: Bytes, rings: Rings, label: int) -> None:
    """Set the mask to `label` inside the rings, by the even-odd rule.

    OpenCV's and Pillow's fills also paint the outline, which fattens roads by a pixel.
    """
    height, width = mask.shape
    starts = np.concatenate(rings)
    ends = np.concatenate([np.roll(points, -1, axis=0) for points in rings])
    first, last = np.clip(np.ceil(np.sort([starts[:, 1], ends[:, 1]], axis=0) - 0.5), 0, height).astype(int)
    crossed = last - first  # rows whose centre line each edge crosses
    edge = np.repeat(np.arange(len(starts)), crossed)
    rows = np.arange(len(edge)) - np.repeat(np.cumsum(crossed) - last, crossed)
    (x0, y0), (x1, y1) = starts[edge].T, ends[edge].T
    columns = np.clip(np.ceil(x0 + (rows + 0.5 - y0) * (x1 - x0) / (y1 - y0) - 0.5), 0, width).astype(int)
    pixels = mask.reshape(-1)
    for start, stop in np.sort(rows * width + columns).reshape(-1, 2).tolist():
        pixels[start:stop] = label


def area(points: np.ndarray) -> float:
    """The area inside a ring of points."""
    x, y = points.T
    return abs(float(np.sum(x * np.roll(y, -1) - y * np.roll(x, -1)))) / 2
