"""The daemon as a process of its own: signals, threads and memory. It is set up before numpy is imported."""

import contextlib
import ctypes
import gc
import os
import platform
import re
import signal
import sys
import threading
import time
from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from overfly.onboard.sources import Source

_M_ARENA_MAX = -8
_TRIM, _LOOKS = 5.0, 20  # seconds at most between trims, and looks at the heap meanwhile
_SLACK = 6  # MiB by which the heap may swell, which a frame's own work stays within
_LIBC = ctypes.CDLL(None) if platform.libc_ver()[0] == "glibc" else None


def serve(path: Path | None, overrides: dict[str, Any], source: "Callable[[], Source] | None" = None) -> None:
    """Run the daemon of a configuration file to its end. `source` makes one in place of the file's."""
    set_up()
    stopping = running = False  # plain flags: a signal's handler must not take a lock

    def stop(*_: object) -> None:
        """SIGTERM and Ctrl-C interrupt a start, which may be compiling, and later end the daemon in order."""
        nonlocal stopping
        first, stopping = not stopping, True
        if first and not running:
            raise KeyboardInterrupt

    def started() -> None:
        nonlocal running
        free_start_up()
        running = True

    with contextlib.suppress(KeyboardInterrupt):
        for number in (signal.SIGTERM, signal.SIGINT):
            signal.signal(number, stop)
        from overfly.onboard.config import load

        config = load(path, overrides)
        config.required("model")
        if source is None:
            config.required("source")
        free_start_up()  # with no bytecode, importing MAVLink's dialect leaves 50 MB to free
        import cv2

        from overfly.onboard.daemon.daemon import Daemon

        cv2.setNumThreads(config.threads)
        free_start_up()  # here as well, which lowers the peak
        Daemon(config, source() if source else None).run(lambda: stopping, started)


def set_up() -> None:
    """Suit this process's threads and memory to a daemon. Call it before numpy is imported."""
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")  # nothing here needs its pool
    os.environ.setdefault("NUMPY_MADVISE_HUGEPAGE", "0")  # Linux would fill in the heap's holes for good
    if _LIBC:  # else each thread keeps a heap of its own, as large as the most frames that it ever held
        _LIBC.mallopt(_M_ARENA_MAX, 1)
        threading.Thread(target=_keep_trimming, args=(_LIBC,), name="memory", daemon=True).start()
    sys.setswitchinterval(0.0005)  # how long another thread may keep a frame waiting for the GIL
    gc.set_threshold(5000)  # more than the corners of a frame's zones, which are gone by the next


def _keep_trimming(libc: ctypes.CDLL) -> None:
    """Give back freed memory now and then, and when the heap swells. glibc would keep 30 MB."""
    while True:
        libc.malloc_trim(0)
        most = (memory_mb("RssAnon") or 0) + _SLACK
        for _ in range(_LOOKS):
            time.sleep(_TRIM / _LOOKS)
            if (memory_mb("RssAnon") or 0) > most:
                break


def memory_mb(field: str = "VmRSS") -> float | None:
    """This process's resident size in MiB, libraries included; or with "RssAnon" its heap."""
    with contextlib.suppress(OSError):
        if found := re.search(rf"{field}:\s*(\d+)", Path("/proc/self/status").read_text()):
            return round(int(found[1]) / 1024, 1)
    return None


def free_start_up() -> None:
    """Free what only importing and loading the kernels needed."""
    gc.collect()
    gc.freeze()  # else each full collection would walk all of numba's objects, for longer than a frame lasts
    if _LIBC:
        _LIBC.malloc_trim(0)
