"""A digest of all that goes into a kernel, so that no edit or upgrade leaves stale code in the cache."""

import hashlib
import inspect
from collections.abc import Iterator
from pathlib import Path
from types import CodeType, ModuleType
from typing import Any

import numba
import numpy as np

_digests: dict[str, bytes] = {}
_compiled: set[Any] = set()


def note(function: Any) -> None:
    """Mark a function as one that goes into kernels, and read its file now: if an upgrade replaces the file
    later, this process still runs the old text."""
    _compiled.add(function)
    _digests[function.__code__.co_filename] = _read(function.__code__.co_filename)


def stamp(function: Any) -> bytes:
    """Covers the compiler, the file of every function that this one can reach, and the constants that they
    name, whose values numba copies into the code."""
    digest, seen, waiting = hashlib.sha256(_COMPILER), set(), [function]
    while waiting:
        value = waiting.pop()
        value = getattr(value, "__wrapped__", value)
        if isinstance(value, tuple):
            waiting += value
        elif isinstance(value, np.ndarray | np.generic):
            digest.update(f"{value.dtype}{value.shape}".encode() + value.tobytes())
        elif isinstance(value, int | float | complex | str | bytes):
            digest.update(f"{value!r},".encode())
        elif _is_ours(value) and value not in seen:
            seen.add(value)
            file = inspect.getfile(value)
            digest.update(_digests.get(file) or _digests.setdefault(file, _read(file)))
            if inspect.isfunction(value):
                waiting += _named(value.__code__, value.__globals__)
    return digest.digest()


def _is_ours(value: Any) -> bool:
    is_code = inspect.isfunction(value) or inspect.isclass(value)
    return is_code and (value in _compiled or value.__module__.startswith("overfly."))


def _named(code: CodeType, space: dict[str, Any]) -> Iterator[Any]:
    """The globals that the code names, and the names that it may take from modules among them."""
    for value in (space[name] for name in code.co_names if name in space):
        if not isinstance(value, ModuleType):
            yield value
        elif value.__name__.partition(".")[0] not in ("numba", "numpy", "llvmlite"):
            yield from (vars(value)[name] for name in code.co_names if name in vars(value))
    for inner in code.co_consts:
        if isinstance(inner, CodeType):
            yield from _named(inner, space)


def _read(file: str | Path) -> bytes:
    return hashlib.sha256(Path(file).read_bytes()).digest()


_COMPILER = numba.__version__.encode() + b"".join(
    _read(Path(__file__).with_name(name)) for name in ("__init__.py", "compiler.py", "cache.py")
)
