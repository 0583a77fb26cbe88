"""The recorder's work on the disk. Any call here may block, so only the recorder's thread makes them."""

import logging
import os
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Literal

import msgspec

from overfly.onboard.recorder import carry, layout
from overfly.onboard.recorder.channels import CAMERA
from overfly.onboard.recorder.lock import FlightLock
from overfly.onboard.recorder.options import RecorderOptions
from overfly.onboard.recorder.segment import Segment
from overfly.onboard.recorder.space import MB, Space
from overfly.shared.files import sync_folder
from overfly.shared.text import printable

log = logging.getLogger(__name__)

RETRY = 2.0  # seconds after a failed write
_RECOUNT = 10.0  # seconds between looks at whether the user has made room
_FRAMING = 200  # bytes that MCAP adds to a message, at most


class RecorderHealth(msgspec.Struct, frozen=True, kw_only=True):
    """What the recorder is doing, the room that it has, and what it has lost."""

    state: Literal["off", "recording", "shedding", "full", "failed"]  # shedding: all but frames
    folder: str | None = None
    free_mb: int = 0  # on the card
    used_mb: int = 0  # by all flights
    frames: int = 0  # recorded
    lost_frames: int = 0  # due but not recorded
    lost_messages: int = 0
    problem: str | None = None  # with its remedy
    failure: str | None = None  # why the last write failed


class Card:
    """Writes records into a flight's segments, within the room allowed. Disk errors show in `health`."""

    def __init__(self, options: RecorderOptions) -> None:
        self.folder: Path | None = None  # this flight's; made with the first record
        self.frames = self.lost_frames = self.lost_messages = 0
        self.skipped_frames = 0  # that never got here, since the card was slow; the frame loop counts them
        self._noted_lost = 0  # how many of the lost and skipped frames a segment has noted
        self._lock: FlightLock | None = None
        self._root = options.path
        self._space = Space(options)
        self._segment: Segment | None = None
        self._unsynced = 0  # bytes charged for what is not in the file yet
        self._charged = 0  # the segment's size when it was last charged for
        self._frame_size = self._message_size = 1  # of the latest, as a guess at the next
        self._failure: str | None = None
        self._retry_at = self._recount_at = 0.0
        self._told: str | None = None
        with self._guard():
            self._space.count()

    def use(self, folder: Path | None) -> None:
        """Record in this flight's folder, which no daemon deletes meanwhile; or, given None, in a new one."""
        if self._lock:
            self._lock.release()
        self.folder = self._space.own = folder
        self._lock = FlightLock(folder) if folder else None
        self._recount_at = 0.0

    def takes_frames(self) -> bool:
        """Asked before a frame is encoded; one that is refused counts as lost."""
        taken = self._space.room(frame=True) >= self._frame_size and time.monotonic() >= self._retry_at
        self.lost_frames += not taken
        return taken

    def add(self, topic: str, nanoseconds: int, data: bytes) -> bool:
        """Returns whether it was written."""
        size, written = len(data) + _FRAMING, False
        with self._guard():
            writable = size <= layout.MAX_RECORD - 2**20 and time.monotonic() >= self._retry_at
            if writable and self._space.make_room(size, frame=topic == CAMERA):
                self._open().add(topic, nanoseconds, data)
                self._space.spend(size)
                self._unsynced += size
                written = True
        if topic == CAMERA:
            self._frame_size = size
            self.frames += written
            self.lost_frames += not written
        else:
            self._message_size = size if not written else 1
            self.lost_messages += not written
        return written

    def segment_has(self, topic: str) -> bool:
        return self._segment is not None and topic in self._segment.channels

    def save(self, carried: carry.Carried) -> None:
        if self.folder is not None and time.monotonic() >= self._retry_at:
            with self._guard():
                carry.save(self.folder, carried)

    def sync(self) -> None:
        """Make what was added survive a power cut, and close a segment that is full."""
        with self._guard():
            if self._segment and self._unsynced:
                self._segment.sync()
                self._failure = None
                self._space.spend(self._segment.size - self._charged - self._unsynced)
                self._charged, self._unsynced = self._segment.size, 0
            if self._segment and self._segment.finished:
                self._close_segment(last=False)
            if time.monotonic() >= self._recount_at:
                self._recount_at = time.monotonic() + _RECOUNT
                self._space.count()
            self._space.measure()
        health = self.health()
        if health.problem and health.state != self._told:
            log.warning("%s", printable(health.problem))
        self._told = health.state

    def close(self) -> None:
        """End the flight's recording. Its last segment says so, even if it then holds nothing else."""
        if self.folder is not None:
            with self._guard():
                self._close_segment(last=True)
        self.use(None)

    def new_flight(self) -> None:
        """End this recording, so that the next record begins another."""
        if self.folder is not None:
            with suppress(OSError):  # that flight is over: nothing may carry on from it
                (self.folder / carry.NAME).unlink()
        self.close()
        self._noted_lost = self.lost_frames + self.skipped_frames

    def probe(self) -> None:
        """See whether a recording could be started, and leave nothing behind."""
        with self._guard():
            self._make_root()
            with (trial := self._root / f".check-{os.getpid()}").open("wb") as file:
                trial.unlink()
                file.write(bytes(4096))
                file.flush()
                os.fsync(file.fileno())

    def health(self) -> RecorderHealth:
        state: Literal["recording", "shedding", "full", "failed"] = "recording"
        problem = None
        if self._failure:
            remedy = "Check the card, or set [recorder] folder to a place that can be written."
            state, problem = "failed", f"{self._failure} {remedy}"
        elif self._space.room(frame=False) < self._message_size:
            state, problem = "full", f"Nothing is being recorded. {self._space.remedy()}"
        elif self._space.room(frame=True) < self._frame_size:
            state, problem = "shedding", f"Frames are not being recorded. {self._space.remedy()}"
        return RecorderHealth(
            state=state,
            folder=str(self.folder or self._root),
            free_mb=self._space.free // MB,
            used_mb=self._space.used // MB,
            frames=self.frames,
            lost_frames=self.lost_frames + self.skipped_frames,
            lost_messages=self.lost_messages,
            problem=problem,
            failure=self._failure,
        )

    def _make_root(self) -> None:
        """Overfly's own folder is kept from other users. One that the user names follows their umask."""
        if (own := RecorderOptions().path.parent) in self._root.parents:
            own.mkdir(0o700, parents=True, exist_ok=True)
        self._root.mkdir(parents=True, exist_ok=True)

    def _open(self) -> Segment:
        if self._segment is None:
            self._make_root()
            while self.folder is None:
                with suppress(FileExistsError):  # another daemon took the number
                    (folder := layout.next_flight(self._root, self._space.deleted)).mkdir()
                    self.use(folder)
                    sync_folder(self._root)
            if not self.folder.exists():  # it was moved away
                self.folder.mkdir()
                self.use(self.folder)
            self._segment = Segment(layout.next_segment(self.folder))
            self._charged = 0
        return self._segment

    def _close_segment(self, last: bool) -> None:
        lost = self.lost_frames + self.skipped_frames
        self._open().close(last, lost - self._noted_lost)
        self._segment, self._noted_lost = None, lost

    @contextmanager
    def _guard(self) -> Iterator[None]:
        try:
            yield
        except OSError as error:
            self._failure = f"Cannot record in {self._root}: {error.strerror or error}."
            self._retry_at = time.monotonic() + RETRY
            if self._segment:
                self._segment.abandon()
            self._segment, self._unsynced = None, 0
