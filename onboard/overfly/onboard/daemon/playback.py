"""Frames as a camera would give them: on time, and gone if nobody takes them."""

import threading
import time
from collections.abc import Callable, Iterator

from overfly.onboard.frame import Frame
from overfly.onboard.newest import Newest
from overfly.onboard.sources import Source

_LONGEST_PAUSE = 10.0  # seconds; a longer gap in a file's times, or a step back, is a cut


class Playback:
    """Iterates over (frame, when it was captured on the monotonic clock)."""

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
        self._stopping.set()
        self._source.stop()

    def _play(self) -> None:
        try:
            previous: float | None = None
            for frame in self._source:
                photos = self._source.kind == "photos"
                moment = frame.index / self._photo_rate if photos else frame.time / self._speed
                if previous is None:
                    self._prepare(frame)
                    due = time.monotonic()
                elif photos or 0 <= moment - previous <= _LONGEST_PAUSE / self._speed:
                    due += moment - previous
                previous = moment
                if self._stopping.wait(due - time.monotonic()):
                    break
                self._newest.put((frame, time.monotonic()))
        except Exception as error:  # raised again in the thread that takes the frames
            self._failure = error
        finally:
            self._newest.close()
