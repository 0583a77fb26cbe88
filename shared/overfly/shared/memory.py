"""Large arrays that leave no hole in the heap."""

import math
import mmap

import numpy as np
from numpy.typing import DTypeLike


def zeros_apart(shape: tuple[int, ...], dtype: DTypeLike) -> np.ndarray:
    """Zeros in pages of their own, which go back to the system with the array.

    malloc would lengthen its heap for each such array, and the daemon would then spread over all of it.
    """
    size = math.prod(shape) * np.dtype(dtype).itemsize
    return np.frombuffer(mmap.mmap(-1, size, access=mmap.ACCESS_COPY), dtype).reshape(shape)
