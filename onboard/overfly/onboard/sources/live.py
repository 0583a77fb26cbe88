"""Cameras and streams: the newest frame, a deadline on every capture, and recovery from a hang."""

import itertools
import threading
import time
from abc import abstractmethod
from collections.abc import Generator
from contextlib import closing

from overfly.onboard.frame import Frame
from overfly.onboard.sources.options import SourceOptions
from overfly.onboard.sources.source import Source, SourceError

OPENING = 8.0  # seconds beyond the deadline for a device to open and give its first frame
_RETRY = 0.5  # seconds between attempts
_MOST_HUNG = 4  # threads left blocked in a driver before we wait for one to return
_SHUTDOWN = 1.0  # seconds that closing waits for the device


class LiveSource(Source):
    """Each attempt to capture has its own thread, which is abandoned if the driver never returns."""

    live = True
    remedy: str

    def __init__(self, name: str, options: SourceOptions) -> None:
        super().__init__(name)
        self.options = options
        self._indices = itertools.count()
        self._changed = threading.Condition()
        self._newest: Frame | None = None
        self._due = 0.0
        self._attempts: list[threading.Thread] = []

    @abstractmethod
    def _capture(self, given_up: threading.Event) -> Generator[Frame, None, None]:
        """Open the device and give its frames; free it when closed. Any exception starts a new attempt."""

    def _frames(self) -> Generator[Frame, None, None]:
        while not self._stopping.is_set():
            self._attempts = [thread for thread in self._attempts if thread.is_alive()]
            if len(self._attempts) >= _MOST_HUNG:
                self._report(f"{self.name} hangs in its driver. Restart the daemon or the computer.")
            else:
                yield from self._attempt()
            self._stopping.wait(_RETRY)

    def _attempt(self) -> Generator[Frame, None, None]:
        given_up = threading.Event()
        thread = threading.Thread(target=self._feed, args=(given_up,), name="capture", daemon=True)
        self._attempts.append(thread)
        self._due = time.monotonic() + self.options.deadline + OPENING
        thread.start()
        try:
            while self._wait(given_up):
                yield self._take()
        finally:
            given_up.set()
            self._newest = None
            # Only one attempt can own the device, so let this one free it.
            patience = time.monotonic() + self.options.deadline
            while thread.is_alive() and time.monotonic() < patience and not self._stopping.is_set():
                thread.join(0.05)

    def _wait(self, given_up: threading.Event) -> bool:
        with self._changed:
            while self._newest is None:
                if self._stopping.is_set() or given_up.is_set():
                    return False
                if (left := self._due - time.monotonic()) <= 0:
                    self._stall("no frame came in time")
                    return False
                self._changed.wait(left)
            return True

    def _take(self) -> Frame:
        with self._changed:
            frame, self._newest = self._newest, None
        assert frame is not None
        return frame

    def _feed(self, given_up: threading.Event) -> None:
        reason = "it ended"
        try:
            with closing(self._capture(given_up)) as frames:
                for frame in frames:
                    with self._changed:
                        if given_up.is_set() or self._stopping.is_set():
                            break
                        self._newest, self._due = frame, time.monotonic() + self.options.deadline
                        self.state, self.problem = "running", None
                        self._changed.notify_all()
                    del frame
        except Exception as error:  # drivers raise what they like, and none of it may end the flight
            reason = self._describe(error)
        with self._changed:
            if not given_up.is_set() and not self._stopping.is_set():
                self._stall(reason)
            given_up.set()
            self._changed.notify_all()

    def _describe(self, error: Exception) -> str:
        if isinstance(error, SourceError):
            return str(error)
        if isinstance(error, TimeoutError):
            return "no frame came in time"
        return getattr(error, "strerror", None) or str(error) or type(error).__name__

    def _stall(self, reason: str) -> None:
        self.stalls += self.state == "running"
        self._report(f"{self.name} gives no frames: {reason.rstrip('.')}. {self.remedy}")
        self.state = "stalled"  # last, so that another thread never sees a stall without its reason

    def stop(self) -> None:
        super().stop()
        with self._changed:
            self._changed.notify_all()

    def close(self) -> None:
        self.stop()
        for thread in self._attempts[-1:]:
            thread.join(_SHUTDOWN)
