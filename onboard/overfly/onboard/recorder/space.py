"""How much more may be recorded."""

import logging
import shutil
from pathlib import Path

from overfly.onboard.recorder.layout import flights
from overfly.onboard.recorder.options import RecorderOptions

log = logging.getLogger(__name__)

MB = 10**6
_FOR_ZONES = 200 * MB  # the last of the room, which frames may not use
_FOR_ZONES_SHARE = 0.2  # of a small quota


class Space:
    """Keeps count of the bytes that the quota and the card's free room still allow."""

    def __init__(self, options: RecorderOptions) -> None:
        self._options = options
        self._quota = float("inf") if options.quota_mb is None else options.quota_mb * MB
        self.used = self.free = 0

    def count(self) -> None:
        """Add up all flights. It visits every file, so it is called seldom."""
        self.used = sum(_size(flight) for flight in flights(self._options.path))
        self.measure()

    def measure(self) -> None:
        path = self._options.path.absolute()
        self.free = shutil.disk_usage(next(p for p in (path, *path.parents) if p.exists())).free

    def spend(self, size: int) -> None:
        self.used += size
        self.free -= size

    @property
    def for_zones(self) -> float:
        return min(self._quota - self.used, self._on_card)

    @property
    def for_frames(self) -> float:
        kept = min(_FOR_ZONES, self._quota * _FOR_ZONES_SHARE)
        return self.for_zones - kept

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

    def make_room(self, size: int, current: Path | None) -> None:
        """Delete earlier flights, if the user asked for that, until a frame of this size fits."""
        if not self._options.delete_oldest or self.for_frames >= size:
            return
        for flight in flights(self._options.path):
            if flight != current and not flight.is_symlink() and self.for_frames < size:
                log.warning("Deleting %s to make room.", flight)
                shutil.rmtree(flight)
                self.count()


def _size(flight: Path) -> int:
    try:
        return sum(file.stat().st_size for file in flight.iterdir() if file.is_file())
    except OSError:  # being moved away, or another user's
        return 0
