"""How every kernel is compiled: cached, without the GIL, and never with fastmath."""

from collections.abc import Callable
from functools import cache
from typing import Any, TypeVar, cast

import numba

from overfly.shared.kernels.cache import KernelCache

F = TypeVar("F", bound=Callable[..., Any])
# Takes padded, unpadded and read-only frames alike, where numba would compile anew for each.
PLANE = numba.types.Array(numba.types.uint8, 2, "A", readonly=True)


def kernel(function: F) -> F:
    """Decorator: compile a function with numba at its first call, and keep the result on disk."""
    dispatcher: Any = numba.njit(nogil=True, error_model="numpy")(function)
    dispatcher._cache = KernelCache(function)
    return cast(F, dispatcher)


def only_for(function: Any, signature: tuple[Any, ...]) -> Callable[[], Callable[..., None]]:
    """Gives a kernel compiled, at first use, for this one signature. The result checks no types."""
    return cache(lambda: function.compile(signature))


def intrinsic(generator: Callable[..., Any]) -> Any:
    """numba's decorator, typed for callers, who do not pass the generator's first argument."""
    return numba.extending.intrinsic(prefer_literal=True)(generator)
