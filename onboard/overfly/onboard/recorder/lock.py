"""Keeps one daemon from deleting a flight that another is writing or playing."""

import os
import sys
from contextlib import suppress
from pathlib import Path
from typing import Self

if sys.platform != "win32":  # which deletes no file that is open
    import fcntl


class FlightLock:
    """Holds a flight's folder until it is released or its process dies. Any number may hold one together.

    With `alone`, raises BlockingIOError if anyone else holds it.
    """

    def __init__(self, folder: Path, alone: bool = False) -> None:
        self._descriptor: int | None = None
        if sys.platform != "win32":
            try:
                self._descriptor = os.open(folder, os.O_RDONLY)
                fcntl.flock(self._descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB if alone else fcntl.LOCK_SH)
            except OSError as error:  # a file system without locks must still take a recording
                self.release()
                if isinstance(error, BlockingIOError):
                    raise

    def release(self) -> None:
        """Let go of the folder."""
        if self._descriptor is not None:
            with suppress(OSError):
                os.close(self._descriptor)
        self._descriptor = None

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.release()
