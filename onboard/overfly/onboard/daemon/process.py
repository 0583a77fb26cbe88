"""The daemon as a process of its own: signals, threads and memory. It is set up before numpy is imported."""

import contextlib
import os
import signal
import sys
from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING, Any

from overfly.onboard.daemon import memory

if TYPE_CHECKING:
    from overfly.onboard.sources import Source


class _Signals:
    """SIGTERM and Ctrl-C interrupt a start, which may be compiling, and later end the daemon in order."""

    def __init__(self) -> None:
        self._received = self._started = False  # plain flags: a handler must not take a lock
        for number in (signal.SIGTERM, signal.SIGINT):
            signal.signal(number, self._handle)

    def received(self) -> bool:
        return self._received

    def started(self) -> None:
        self._started = True

    def _handle(self, *_: object) -> None:
        first, self._received = not self._received, True
        if first and not self._started:
            raise KeyboardInterrupt


def serve(path: Path | None, overrides: dict[str, Any], source: "Callable[[], Source] | None" = None) -> None:
    """`source` makes one that stands in for the configuration's."""
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")  # nothing here needs its pool
    memory.use_one_heap()
    sys.setswitchinterval(0.0005)  # how long another thread may keep a frame waiting for the GIL
    with contextlib.suppress(KeyboardInterrupt):
        signals = _Signals()
        from overfly.onboard.config import load

        config = load(path, overrides)
        config.required("model")
        if source is None:
            config.required("source")
        memory.release_start_up()  # with no bytecode, importing MAVLink's dialect leaves 50 MB to free
        import cv2

        from overfly.onboard.daemon.daemon import Daemon

        cv2.setNumThreads(config.threads)
        memory.release_start_up()  # here as well, which lowers the peak

        def started() -> None:
            memory.release_start_up()
            signals.started()

        Daemon(config, source() if source else None).run(signals.received, started)
