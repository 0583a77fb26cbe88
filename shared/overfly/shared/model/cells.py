"""Hands a frame of any size, layout and colour space to the cell kernel."""

import threading
from functools import lru_cache
from typing import Any

import numpy as np

from overfly.shared.kernels.cells import CELL, FEATURES, MIN_WIDTH, compiled, scratch
from overfly.shared.kernels.jit import aligned_empty
from overfly.shared.pixels import Bytes, Pixels, Yuv420, colour_terms, size_of

_BGR, _NO_HALVES = np.empty(0, np.int16), np.empty((0, 0, 0), np.uint8)
_KEPT = 4  # threads, or widths of frame, whose working memory is kept


class Cells:
    """The grid of cells that covers one frame.

    With `halves`, each call of `features` also fills its rows of the frame's Y, U and V at half size.
    """

    def __init__(self, pixels: Pixels, halves: bool = False) -> None:
        width, height = size_of(pixels)
        self.rows, self.columns = -(-height // CELL), -(-width // CELL)
        shape = self.rows * CELL // 2, -(-self.columns * CELL // 128) * 64
        self.halves = aligned_empty((3, *shape), np.uint8) if halves else _NO_HALVES
        if isinstance(pixels, Yuv420):
            luma = _rows(pixels.y, 2)
            chroma = [
                _rows(plane[: max(height // 2, 1), : max(width // 2, 1)], 1) for plane in (pixels.u, pixels.v)
            ]
            self._planes = (luma, *chroma, colour_terms(pixels.full_range, pixels.matrix))
        else:
            bgr = _rows(pixels, 2)
            self._planes = (bgr, bgr, bgr, _BGR)

    def source(self) -> tuple[Any, ...]:
        """The first arguments of a kernel that describes these cells, for the calling thread."""
        return *self._planes, self.columns, _scratch(threading.get_ident(), self.columns), self.halves

    def features(self, first: int, stop: int) -> np.ndarray:
        """Rows × FEATURES × columns for these rows of cells. Columns past the frame's hold rubbish."""
        features = aligned_empty((stop - first, FEATURES, _padded(self.columns)), np.float32)
        compiled()(*self.source(), first, features)
        return features

    def pair(self) -> np.ndarray:
        """The calling thread's room for two rows' features, one under the other."""
        return _pair(threading.get_ident(), self.columns)


def _padded(columns: int) -> int:
    return -(-columns // 16) * 16


@lru_cache(_KEPT)
def _pair(thread: int, columns: int) -> np.ndarray:
    return aligned_empty((2 * FEATURES, _padded(columns)), np.float32)


@lru_cache(_KEPT)
def _scratch(thread: int, columns: int) -> np.ndarray:
    return scratch(columns)


def _rows(image: Bytes, step: int) -> Bytes:
    """Rows of adjacent bytes, at least `step` high and a vector wide; a copy only where it must be."""
    height, width = image.shape[:2]
    if width < MIN_WIDTH * step // 2 or height < step:
        image = image[: max(height // step * step, 1), : max(width // step * step, 1)]
        # Mirrored as the kernel would, and so far that the kernel's own mirror is never read.
        more = max(MIN_WIDTH * step - image.shape[1], 0) if width < MIN_WIDTH * step // 2 else 0
        image = np.pad(image, [(0, max(step - height, 0)), (0, more), (0, 0)][: image.ndim], "symmetric")
    if not image[0].flags.c_contiguous:
        image = np.ascontiguousarray(image)
    return image.reshape(len(image), -1)
