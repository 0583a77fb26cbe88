"""How every kernel is compiled: cached, without the GIL, and never with fastmath."""

from collections.abc import Callable
from typing import Any, TypeVar, cast

import numba

from overfly.shared.kernels.cache import KernelCache

F = TypeVar("F", bound=Callable[..., Any])


def kernel(function: F) -> F:
    dispatcher: Any = numba.njit(nogil=True, error_model="numpy")(function)
    dispatcher._cache = KernelCache(function)
    return cast(F, dispatcher)


def intrinsic(generator: Callable[..., Any]) -> Any:
    """numba's decorator, typed for callers, who do not pass the generator's first argument."""
    return numba.extending.intrinsic(prefer_literal=True)(generator)
