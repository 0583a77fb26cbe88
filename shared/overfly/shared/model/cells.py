"""Hands a frame of any size, layout and colour space to the cell kernel."""

import numpy as np

from overfly.shared.kernels.cells import CELL, FEATURES, MIN_WIDTH, compiled, scratch
from overfly.shared.kernels.jit import aligned_empty
from overfly.shared.pixels import Bytes, Pixels, Yuv420, colour_terms, size_of

_BGR = np.empty(0, np.int16)


class Cells:
    """The grid of cells that covers one frame."""

    def __init__(self, pixels: Pixels) -> None:
        width, height = size_of(pixels)
        self.rows, self.columns = -(-height // CELL), -(-width // CELL)
        if isinstance(pixels, Yuv420):
            luma = _rows(pixels.y, 2)
            chroma = [
                _rows(plane[: max(height // 2, 1), : max(width // 2, 1)], 1) for plane in (pixels.u, pixels.v)
            ]
            self._source = (luma, *chroma, colour_terms(pixels.full_range, pixels.matrix))
        else:
            bgr = _rows(pixels, 2)
            self._source = (bgr, bgr, bgr, _BGR)

    def features(self, first: int, stop: int) -> np.ndarray:
        """Rows × FEATURES × columns for these rows of cells. Columns past the frame's hold rubbish."""
        features = aligned_empty((stop - first, FEATURES, -(-self.columns // 16) * 16), np.float32)
        compiled()(*self._source, self.columns, first, scratch(self.columns), features)
        return features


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
