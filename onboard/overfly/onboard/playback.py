"""Plays a file's frames at their own pace."""

import threading
import time
from collections.abc import Callable, Iterator

from overfly.onboard.frame import Frame
from overfly.onboard.newest import Newest
from overfly.onboard.sources import Source

_LONGEST_PAUSE = 10.0  # seconds of the flight


class Pace:
    """Says how long to wait for each frame at `speed` times real time. Time is passed in.

    A camera's clock runs on when its reader is late, and a longer gap than ten seconds is a cut in the
    file. With `every_frame` it waits for a late reader instead, and such a gap lasts ten seconds.
    """

    def __init__(self, speed: float, every_frame: bool) -> None:
        self._speed, self._every_frame = speed, every_frame
        self._last: tuple[float, float] | None = None  # a frame's time, and when it was due

    def delay(self, moment: float, now: float) -> float:
        """Seconds from `now` until the frame whose time in the file is `moment`."""
        previous, due = self._last or (moment, now)
        gap = max(moment - previous, 0.0)
        if self._every_frame:
            due = max(now, due + min(gap, _LONGEST_PAUSE) / self._speed)
        elif gap <= _LONGEST_PAUSE:
            due += gap / self._speed
        self._last = moment, due
        return max(due - now, 0.0)


class Playback:
    """A source's frames as a camera would give them: on time, and gone if nobody takes them.

    It iterates over (frame, when it was captured on the monotonic clock).
    """

    def __init__(
        self, source: Source, photo_rate: float, speed: float, prepare: Callable[[Frame], None]
    ) -> None:
        """`prepare` sees a file's first frame before the clock starts, so compiling costs no frames."""
        self._source, self._photo_rate, self._speed, self._prepare = source, photo_rate, speed, prepare
        self._newest: Newest[tuple[Frame, float]] = Newest()
        self._stopping = threading.Event()
        self._failure: Exception | None = None

    def __iter__(self) -> Iterator[tuple[Frame, float]]:
        if self._source.live:
            for frame in self._source:
                yield frame, frame.time
                del frame  # the camera wants its buffer back
            return
        player = threading.Thread(target=self._play, name="playback", daemon=True)
        player.start()
        while item := self._newest.take():
            yield item
            del item
        player.join()
        if self._failure:
            raise self._failure

    def stop(self) -> None:
        """End the iteration promptly. Safe from any thread."""
        self._stopping.set()
        self._source.stop()

    def _play(self) -> None:
        photos = self._source.kind == "photos"
        pace = Pace(self._photo_rate if photos else self._speed, every_frame=False)
        try:
            for frame in self._source:
                if self._source.read == 1:
                    self._prepare(frame)
                if self._stopping.wait(pace.delay(frame.index if photos else frame.time, time.monotonic())):
                    break
                self._newest.put((frame, time.monotonic()))
        except Exception as error:  # raised again in the thread that takes the frames
            self._failure = error
        finally:
            self._newest.close()
