"""Arrays in model files: how they are stored, and the checks they pass before a kernel sees them."""

import math
from typing import Annotated, Any, Literal

import msgspec
import numpy as np

from overfly.shared.errors import ModelError
from overfly.shared.kernels.jit import aligned_empty

WEIGHT_BOUNDS = (-1e4, 1e4)  # no sum of such weights can overflow


class _Stored(msgspec.Struct, forbid_unknown_fields=True):
    dtype: Literal["|u1", "|i1", "<i2", "<i4", "<u8", "<f2", "<f4"]
    shape: Annotated[list[Annotated[int, msgspec.Meta(ge=0, le=1 << 20)]], msgspec.Meta(max_length=3)]
    data: bytes


def store_array(array: np.ndarray) -> dict[str, Any]:
    """An array as the dtype, shape and bytes that a model file holds."""
    return {"dtype": array.dtype.str, "shape": list(array.shape), "data": array.tobytes()}


def restore_array(_: type, stored: Any) -> np.ndarray:
    """The array that `store_array` stored. Raises ValueError if its bytes do not fit its shape."""
    fields = msgspec.convert(stored, _Stored, builtin_types=(bytes,))
    if math.prod(fields.shape) * np.dtype(fields.dtype).itemsize != len(fields.data):
        raise ValueError(f"{len(fields.data)} bytes cannot be a {fields.dtype} array of shape {fields.shape}")
    return np.frombuffer(fields.data, fields.dtype).reshape(fields.shape).copy()


def check_array(
    name: str,
    array: np.ndarray,
    dtype: type,
    shape: tuple[int | range, ...],
    within: tuple[float, float] | None = None,
) -> None:
    """Raise ModelError unless the array has this dtype and shape, and all its values are `within`.

    Each entry of `shape` is the length that axis must have, or a range of lengths.
    """
    allowed = [range(side, side + 1) if isinstance(side, int) else side for side in shape]
    fits = array.ndim == len(allowed) and all(map(range.__contains__, allowed, array.shape))
    if array.dtype != dtype or not fits:
        raise ModelError(f"{name} is {array.dtype} {array.shape}; expected {np.dtype(dtype)} {shape}")
    if within and not ((array >= within[0]) & (array <= within[1])).all():
        raise ModelError(f"{name} has values outside {within[0]} to {within[1]}")


def as_layer(weights: np.ndarray) -> np.ndarray:
    """A float32 copy that starts on a cache line, as the kernels read fastest."""
    aligned = aligned_empty(weights.shape, np.float32)
    aligned[:] = weights
    return aligned
