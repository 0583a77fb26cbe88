"""Compiled kernels on disk, in a form that can never stop Overfly from starting.

numba's own cache raises on an empty or damaged file, refuses to work without a writable folder, and
loads the whole compiler before reading a finished kernel. Here each compiled signature is one
checksummed file; whatever cannot be read is compiled again, and whatever cannot be written is not kept.
"""

import contextlib
import hashlib
import os
import pickle
import sys
from collections.abc import Callable, Iterator
from functools import cached_property
from pathlib import Path
from typing import Any

import numba
from llvmlite import binding
from numba.core.caching import NullCache
from numba.core.compiler import CompileResult
from numba.core.runtime import rtsys
from numba.core.serialize import dumps

from overfly.shared.files import write_atomically
from overfly.shared.kernels.jit.stamp import stamp

_SETTINGS: Any = numba.config  # filled from NUMBA_… variables
_DIGEST = hashlib.sha256().digest_size


_fillers: list[Callable[[], None]] = []


@contextlib.contextmanager
def on_first_miss(fill: Callable[[], None]) -> Iterator[None]:
    """Give `fill` one chance to put kernels in the cache, before this process compiles any itself."""
    _fillers.append(fill)
    try:
        yield
    finally:
        _fillers.clear()


class KernelCache(NullCache):
    """Loads and saves the compiled forms of one function, in place of numba's own cache."""

    def __init__(self, function: Any) -> None:
        self._function = function
        self._source = Path(function.__code__.co_filename)

    @cached_property
    def _stamp(self) -> bytes:
        return stamp(self._function)  # at first use, when all that it calls has been defined

    def load_overload(self, signature: Any, context: Any) -> CompileResult | None:
        name = self._name(signature, context.codegen())
        for folder in self._folders():
            try:
                stored = (folder / name).read_bytes()
            except OSError:
                continue
            checksum, payload = stored[:_DIGEST], stored[_DIGEST:]
            if checksum == self._checksum(payload):
                rtsys.initialize(context)  # all that finished code needs of the compiler
                with contextlib.suppress(ImportError, AttributeError):  # it names a type that has moved
                    loaded = CompileResult._rebuild(context, *pickle.loads(payload))
                    loaded.library._shared_module = None  # a caller that is no kernel then gets an error
                    return loaded
        if _fillers and any(map(_writable, self._folders())):
            _fillers.pop()()
            return self.load_overload(signature, context)
        context.refresh()
        return None

    def save_overload(self, signature: Any, result: Any) -> None:
        if result.library.has_dynamic_globals:  # addresses that hold only in this process
            return
        (name, kind, (code, _)), *rest = result._replace(type_annotation="")._reduce()
        payload = dumps(((name, kind, (code, _names_only(result.fndesc))), *rest))
        for folder in self._folders():
            with contextlib.suppress(OSError):
                folder.mkdir(parents=True, exist_ok=True)
                path = folder / self._name(signature, result.codegen)
                write_atomically(path, self._checksum(payload) + payload)
                return

    def _checksum(self, payload: bytes) -> bytes:
        """Fails alike for a damaged file and for one made from other source or by another numba."""
        return hashlib.sha256(self._stamp + payload).digest()

    def _name(self, signature: Any, codegen: Any) -> str:
        """One name for each signature, Python and CPU, so code for one CPU never runs on another."""
        function = self._function
        closure = dumps([cell.cell_contents for cell in function.__closure__ or ()])
        checked = _SETTINGS.BOUNDSCHECK
        key = (function.__qualname__, signature, sys.implementation.cache_tag, codegen.magic_tuple(), checked)
        digest = hashlib.sha256(repr(key).encode() + closure).hexdigest()[:16]
        return f"{self._source.stem}.{function.__name__}.{digest}.nbc"

    def _folders(self) -> list[Path]:
        installation = f"overfly-{hashlib.sha256(os.fsencode(self._source.parent)).hexdigest()[:12]}"
        if _SETTINGS.CACHE_DIR:
            return [Path(_SETTINGS.CACHE_DIR, installation)]
        folders = [self._source.with_name("__pycache__")]
        with contextlib.suppress(RuntimeError):  # a user with no home
            folders.append(Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache", installation))
        return folders


def _names_only(function: Any) -> bytes:
    """In place of the kernel's LLVM code, which numba loads for callers to inline: 10 MB in the daemon.

    Other kernels do not need it, as they compile what they call.
    """
    names = function.llvm_func_name, function.llvm_cpython_wrapper_name
    return binding.parse_assembly("".join(f'@"{name}" = global i8 0\n' for name in names)).as_bitcode()


def _writable(folder: Path) -> bool:
    with contextlib.suppress(OSError):
        folder.mkdir(parents=True, exist_ok=True)
        return os.access(folder, os.W_OK)
    return False
