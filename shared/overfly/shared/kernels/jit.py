"""How every kernel is compiled: cached, without the GIL, and never with fastmath."""

from collections.abc import Callable
from typing import Any, TypeVar, cast

import numba

F = TypeVar("F", bound=Callable[..., Any])


def kernel(function: F) -> F:
    return cast(F, numba.njit(nogil=True, cache=True, error_model="numpy")(function))


def intrinsic(generator: Callable[..., Any]) -> Any:
    """numba's decorator, typed for callers, who do not pass the generator's first argument."""
    return numba.extending.intrinsic(prefer_literal=True)(generator)
