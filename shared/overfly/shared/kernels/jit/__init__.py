"""How every kernel is compiled: cached, without the GIL, and never with fastmath."""

import functools
import math
from collections.abc import Callable
from typing import Any, TypeVar, cast

import numba
import numpy as np

from overfly.shared.kernels.jit.cache import KernelCache
from overfly.shared.kernels.jit.compiler import KernelCompiler
from overfly.shared.kernels.jit.stamp import note

F = TypeVar("F", bound=Callable[..., Any])
# Takes padded, unpadded and read-only frames alike, where numba would compile anew for each.
PLANE = numba.types.Array(numba.types.uint8, 2, "A", readonly=True)


def kernel(function: F) -> F:
    """Decorator: compile a function with numba at its first call, and keep the result on disk."""
    note(function)
    options: Any = {"nogil": True, "error_model": "numpy", "no_cfunc_wrapper": True}
    dispatcher: Any = numba.njit(pipeline_class=KernelCompiler, **options)(function)
    dispatcher._cache = KernelCache(function)
    return cast(F, dispatcher)


def only_for(function: Any, signature: tuple[Any, ...]) -> Callable[[], Callable[..., None]]:
    """Gives a kernel compiled, at first use, for this one signature. The result checks no types."""
    return functools.cache(lambda: function.compile(signature))


def intrinsic(generator: Callable[..., Any]) -> Any:
    """numba's decorator, typed for callers, who do not pass the generator's first argument."""
    note(generator)
    return numba.extending.intrinsic(prefer_literal=True)(generator)


def aligned_empty(shape: tuple[int, ...], dtype: type) -> np.ndarray:
    """An array that starts on a cache line, as the kernels read and write fastest."""
    memory = np.empty(math.prod(shape) * np.dtype(dtype).itemsize + 64, np.uint8)
    return np.ndarray(shape, dtype, memory, -memory.__array_interface__["data"][0] % 64)
