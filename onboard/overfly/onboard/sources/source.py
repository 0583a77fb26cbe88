"""What every source of frames has in common."""

import logging
import threading
from abc import ABC, abstractmethod
from collections.abc import Generator, Iterator
from typing import Literal, NamedTuple, TypeAlias

import msgspec

from overfly.onboard.frame import Frame
from overfly.onboard.sources.shutter import PoseAt
from overfly.shared.closing import Closing
from overfly.shared.errors import OverflyError
from overfly.shared.text import listed, printable

log = logging.getLogger(__name__)

_MOST_REPORTED = 100  # skipped frames; a video may have thousands

Kind: TypeAlias = Literal["photos", "video", "recording", "picamera2", "v4l2", "stream"]
State: TypeAlias = Literal["starting", "running", "stalled", "ended"]


class SourceError(OverflyError):
    """A source of frames that cannot be opened."""


class SourceHealth(msgspec.Struct, frozen=True, kw_only=True):
    """A source's state and counts, for the status."""

    state: State
    read: int
    failed: int
    stalls: int  # times a live source stopped giving frames
    problem: str | None  # the latest, with its remedy; a live source clears it when frames resume


class FrameTime(NamedTuple):
    """When a frame was taken."""

    time: float  # as `Frame.time`
    utc: float | None = None  # by the autopilot, in a recording


class Source(Closing, ABC):
    """Iterate once. A frame's pixels stay valid for as long as they are referred to, and no longer."""

    kind: Kind
    live = False

    def __init__(self, name: str) -> None:
        self.name = name  # fit to show: no passwords
        self.total: int | None = None  # frames expected, when known
        self.duration: float | None = None  # seconds, when known
        self.start: float | None = None  # Frame.time 0 by the camera's own clock, read as if it were UTC
        self.start_utc: float | None = None  # and in real UTC, when the photos state it
        self.location: tuple[float, float] | None = None  # latitude and longitude, from a video's own tag
        self.notes: list[str] = []  # what was left out at no loss, or assumed
        self.pose_at: PoseAt = lambda moment: None  # the aircraft's, by which a camera may set its shutter
        self.read = 0
        self.failed = 0
        self.stalls = 0
        self.problem: str | None = None
        self.state: State = "starting"
        self._wanted: set[int] | None = None  # a source that can, decodes no others
        self._stopping = threading.Event()
        self._skipped: list[str] = []

    @abstractmethod
    def _frames(self) -> Generator[Frame, None, None]:
        """The frames, in order. It frees what it holds when it is closed."""

    def __iter__(self) -> Iterator[Frame]:
        frames = self._frames()
        try:
            for frame in frames:
                if self._stopping.is_set():
                    return
                self.read += 1
                if not self.live:
                    self.state = "running"
                yield frame
                del frame  # a camera gets its buffer back before we wait for the next
        finally:
            frames.close()
            self.state = "ended"

    def only(self, indices: set[int]) -> Iterator[Frame]:
        """In place of iterating: these frames alone. It is a second reading, so problems are not logged."""
        self._wanted, last = indices, max(indices)
        for frame in self:
            if frame.index in indices:
                yield frame
            if frame.index >= last:
                return

    def stamps(self) -> list[FrameTime]:
        """The times of the frames, if they can be known without decoding any."""
        return []

    def stop(self) -> None:
        """End the iteration promptly. Safe from any thread."""
        self._stopping.set()

    def close(self) -> None:
        self.stop()

    def health(self) -> SourceHealth:
        return SourceHealth(
            state=self.state, read=self.read, failed=self.failed, stalls=self.stalls, problem=self.problem
        )

    def shortfall(self) -> str | None:
        """A sentence with both counts if any frame of a file could not be read."""
        if self.live or not self.failed:
            return None
        unit = "photos" if self.kind == "photos" else "frames"
        names = f" Skipped {listed(self._skipped)}." if self._skipped else ""
        counts = f"read {self.read} of {self.read + self.failed} {unit}; {self.failed} failed"
        return f"{self.name}: {counts}.{names}"

    def reject(self, frame: Frame, error: Exception) -> None:
        """Count a frame that was given out as failed instead, since a later stage could not use it."""
        self.read -= 1
        self._skip(frame.name or f"frame {frame.index}", error)

    def _skip(self, name: str, error: Exception) -> None:
        self.failed += 1
        self._skipped.append(name)
        log.debug("While working on %s:", printable(name), exc_info=error)
        reason = error if isinstance(error, OverflyError) else f"{type(error).__name__}: {error}"
        if len(self._skipped) <= _MOST_REPORTED:
            self._report(f"Skipped {name}: {reason}")

    def _report(self, problem: str) -> None:
        if problem != self.problem and self._wanted is None:
            log.warning("%s", printable(problem))
        self.problem = problem
