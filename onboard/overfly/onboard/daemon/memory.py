"""Keeps the daemon's process small. These are glibc's and Linux's controls; elsewhere they do nothing."""

import ctypes
import gc
import mmap
import platform
import re
from pathlib import Path

_M_ARENA_MAX = -8
_LIBC = ctypes.CDLL(None) if platform.libc_ver()[0] == "glibc" else None
# A mapping of the compiler that is read-only, and of which no page has been changed in this process.
_COMPILER = re.compile(
    rb"^(\w+)-(\w+) r-.p .*/lib(?:llvmlite|LLVM).*\n(?:[A-Z].*\n)*?Anonymous: +0 kB$", re.MULTILINE
)


def use_one_heap() -> None:
    """Else each thread keeps a heap of its own, as large as the most frames that it ever held."""
    if _LIBC:
        _LIBC.mallopt(_M_ARENA_MAX, 1)


def release_start_up() -> None:
    """Let go of what only importing and loading the kernels needed."""
    gc.collect()
    gc.freeze()  # else each full collection would walk all of numba's objects, for longer than a frame lasts
    release_compiler()


def release_compiler() -> None:
    """Unmap up to 60 MB of LLVM's code. Linux maps it in again, from its file, where it is next used."""
    if _LIBC and (mappings := Path("/proc/self/smaps")).exists():
        _LIBC.malloc_trim(0)
        for match in _COMPILER.finditer(mappings.read_bytes()):
            start, end = int(match[1], 16), int(match[2], 16)
            _LIBC.madvise(ctypes.c_void_p(start), ctypes.c_size_t(end - start), mmap.MADV_DONTNEED)
