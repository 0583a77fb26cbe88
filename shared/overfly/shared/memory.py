"""Large arrays that leave no hole in the heap."""

import math
import mmap
from collections.abc import Sequence

import numpy as np
from numpy.typing import DTypeLike


def zeros_apart(shape: tuple[int, ...], dtype: DTypeLike) -> np.ndarray:
    """Zeros in pages of their own, which go back to the system with the array.

    malloc would lengthen its heap for each such array, and the daemon would then spread over all of it.
    """
    size = math.prod(shape) * np.dtype(dtype).itemsize
    return np.frombuffer(mmap.mmap(-1, size, access=mmap.ACCESS_COPY), dtype).reshape(shape)


def copies_apart(arrays: Sequence[np.ndarray]) -> list[np.ndarray]:
    """Copies that share such pages, for arrays that last long enough to cut up the heap's free space."""
    starts = np.cumsum([0, *(-(-array.nbytes // 8) * 8 for array in arrays)]).tolist()
    pages = zeros_apart((max(starts[-1], 1),), np.uint8)
    copies = [
        np.ndarray(array.shape, array.dtype, pages, at) for array, at in zip(arrays, starts, strict=False)
    ]
    for copy, array in zip(copies, arrays, strict=True):
        copy[...] = array
    return copies
