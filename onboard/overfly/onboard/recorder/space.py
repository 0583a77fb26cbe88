"""How much more may be recorded."""

import logging
import os
import shutil
import time
from contextlib import suppress
from pathlib import Path

from overfly.onboard.recorder import carry
from overfly.onboard.recorder.layout import flights, segments
from overfly.onboard.recorder.lock import FlightLock
from overfly.onboard.recorder.options import RecorderOptions
from overfly.onboard.recorder.scan import is_unfinished

log = logging.getLogger(__name__)

MB = 10**6
_FOR_ZONES = 200 * MB  # the last of the room, which frames may not use
_FOR_ZONES_SHARE = 0.2  # of a small quota
_JUST_WRITTEN = 3.0  # seconds; a daemon records its status every second


class Space:
    """Keeps count of the bytes that the quota and the card's free room still allow."""

    def __init__(self, options: RecorderOptions) -> None:
        self._options = options
        self._quota = float("inf") if options.quota_mb is None else options.quota_mb * MB
        self.used = self.free = 0
        self.own: Path | None = None  # the flight that is being recorded
        self.deleted: Path | None = None  # the latest that made room
        self._spare: dict[Path, tuple[int, int]] = {}  # what deleting each would free: of quota, of card

    def count(self) -> None:
        """Add up all flights. It visits every file, so it is called seldom."""
        found = flights(self._options.path)
        self.used = sum(map(_size, found))
        if self._options.delete_oldest:
            self._spare = {f: sizes for f in found if f != self.own and any(sizes := _freed_by_deleting(f))}
        self.measure()

    def measure(self) -> None:
        path = self._options.path.absolute()
        self.free = shutil.disk_usage(next(p for p in (path, *path.parents) if p.exists())).free

    def spend(self, size: int) -> None:
        self.used += size
        self.free -= size

    def room(self, frame: bool, deleting: bool = True) -> float:
        """Bytes left for frames, or for other records; with `deleting`, after all that may be deleted."""
        spare = list(self._spare.values()) if deleting else []
        in_quota = self._quota - self.used + sum(size for size, _ in spare)
        kept = min(_FOR_ZONES, self._quota * _FOR_ZONES_SHARE) if frame else 0
        return min(in_quota, self._on_card + sum(size for _, size in spare)) - kept

    @property
    def _on_card(self) -> float:
        return self.free - self._options.keep_free_mb * MB

    def remedy(self) -> str:
        if self._on_card < self._quota - self.used:
            return f"The card has {self.free / MB:.0f} MB free. Move flights out of {self._options.path}."
        return (
            f"Recordings take {self.used / MB:.1f} MB of quota_mb = {self._options.quota_mb:g}. "
            f"Raise it, or move flights out of {self._options.path}."
        )

    def make_room(self, size: int, frame: bool) -> bool:
        """Returns whether a record fits. Earlier flights go, if the user asked for that and it then will."""
        while self.room(frame, deleting=False) < size <= self.room(frame):
            self.count()  # another daemon may have begun, or the user have made room
            if self.room(frame, deleting=False) < size <= self.room(frame):
                self.deleted = next(iter(self._spare))
                _delete(self.deleted)
                self.count()
        return size <= self.room(frame, deleting=False)


def _recorded(flight: Path) -> list[Path]:
    """What the recorder wrote. Whatever the user has put beside it stays."""
    files = [*segments(flight), flight / carry.NAME]
    return [file for file in files if file.is_file() and not file.is_symlink()]


def _freed_by_deleting(flight: Path) -> tuple[int, int]:
    """Bytes of the quota and of the card; none if the flight is in use, or is not ours to delete."""
    with suppress(OSError), FlightLock(flight, alone=True):
        if flight.is_symlink() or not os.access(flight, os.W_OK) or any(map(_growing, segments(flight)[-1:])):
            return 0, 0
        files = [file.stat() for file in _recorded(flight)]
        return sum(f.st_size for f in files), sum(f.st_size for f in files if f.st_nlink == 1)
    return 0, 0


def _growing(segment: Path) -> bool:
    """A daemon of version 0.1 holds no lock, nor does one on Windows."""
    return abs(time.time() - segment.stat().st_mtime) < _JUST_WRITTEN and is_unfinished(segment)


def _delete(flight: Path) -> None:
    with suppress(BlockingIOError), FlightLock(flight, alone=True):
        log.warning("Deleting %s to make room.", flight)
        for file in _recorded(flight):
            file.unlink(missing_ok=True)
        with suppress(OSError):
            flight.rmdir()


def _size(flight: Path) -> int:
    try:
        return sum(file.stat().st_size for file in flight.iterdir() if file.is_file())
    except OSError:  # being moved away, or another user's
        return 0
