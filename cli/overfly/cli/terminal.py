"""Leaves stderr to Overfly's own words: no library's warnings, and no traceback after Ctrl-C.

This runs before any library is imported, so it imports little itself.
"""

import _thread
import faulthandler
import logging
import os
import signal
import socket
import sys
import threading
import warnings
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import Any


def silence_libraries() -> None:
    """Drop Python's warnings, libraries' logs, and what C libraries write straight to descriptor 2."""
    warnings.showwarning = lambda *_, **__: None  # a filter would give way to any that a library adds
    if logging.lastResort:
        logging.lastResort.addFilter(logging.Filter("overfly"))
    stream = os.fstat(2)
    if os.environ.get("JOURNAL_STREAM") == f"{stream.st_dev}:{stream.st_ino}":
        return  # no terminal, but systemd's journal, where libcamera's errors explain a failed flight
    own = os.dup(2)
    sys.stderr = open(own, "w", 1, sys.stderr.encoding, "backslashreplace", closefd=False)  # noqa: SIM115
    with open(os.devnull, "wb") as nowhere:  # noqa: PTH123
        os.dup2(nowhere.fileno(), 2)
    faulthandler.enable(sys.stderr)  # a crash in C must not go unreported


class _Interrupts:
    """Knows of a Ctrl-C whatever handler a verb has set, and whatever a library turned it into."""

    def __init__(self) -> None:
        self._signals, self._sender = socket.socketpair()
        self._signals.setblocking(False)
        self._sender.setblocking(False)
        signal.set_wakeup_fd(self._sender.fileno(), warn_on_full_buffer=False)

    def happened(self) -> bool:
        with suppress(OSError):
            return bool({signal.SIGINT, signal.SIGTERM} & set(self._signals.recv(256, socket.MSG_PEEK)))
        return False


@contextmanager
def quiet_interrupts() -> Iterator[None]:
    """After Ctrl-C, whatever is raised in any thread is part of stopping: it is hidden, or raised as that."""
    interrupts = _Interrupts()

    def unless_interrupted(hook: Any) -> Any:
        return lambda *failure: None if interrupts.happened() else hook(*failure)

    def unraisable(failure: Any, report: Any = unless_interrupted(sys.unraisablehook)) -> None:  # noqa: B008
        if failure.exc_type is KeyboardInterrupt:  # it fell in a finaliser or a callback from C, and was lost
            again = threading.Timer(0.01, _thread.interrupt_main)
            again.daemon = True
            with suppress(RuntimeError):  # Python is shutting down anyway
                again.start()
        report(failure)

    sys.excepthook = unless_interrupted(sys.excepthook)
    threading.excepthook = unless_interrupted(threading.excepthook)
    sys.unraisablehook = unraisable
    try:
        yield
    except Exception:
        if interrupts.happened():
            raise KeyboardInterrupt from None
        raise
    finally:
        signal.signal(signal.SIGINT, signal.SIG_DFL)  # one more ends the wait for threads at once
