"""Maps the ground already flown again, from the recorded frames, once another model has taken over."""

import logging
import threading
import time
from collections.abc import Callable
from concurrent.futures import CancelledError, Future
from contextlib import suppress
from typing import TypeVar

import numpy as np

from overfly.onboard.frame import Frame
from overfly.onboard.pipeline.pipeline import Pipeline
from overfly.onboard.recorder import Recorder
from overfly.onboard.teaching.recorded_votes import RecordedImage, recorded_images, vote_of
from overfly.shared.closing import Closing
from overfly.shared.imaging.jpeg import DamagedJpegError, decode_jpeg
from overfly.shared.memory import zeros_apart
from overfly.shared.pixels import Bytes, size_of
from overfly.shared.recognizer import Recognizer

T = TypeVar("T")
_POLL = 0.1  # seconds
log = logging.getLogger(__name__)


class Remapping(Closing):
    """One pass over the recording with the pipeline's model, on a thread of its own. Make it between frames.

    It holds one picture at a time, and rests for as long as each took, so it leaves live frames half of one
    core at least. `began` is the recorder's time when this run of the daemon started. `hand_on` passes what
    the pipeline has ready to the recorder.
    """

    def __init__(
        self, pipeline: Pipeline, recorder: Recorder, began: float, hand_on: Callable[[], None]
    ) -> None:
        assert pipeline.recognizer
        self.share: float | None = 0.0  # of the recording that is done; None once it is over
        self.problem: str | None = None
        self._pipeline, self._recorder, self._hand_on = pipeline, recorder, hand_on
        self._recognizer = Recognizer(pipeline.recognizer.model)  # the frames' threads are theirs
        self._began, self._until = began, recorder.time()
        self._pixels: Bytes | None = None  # of each picture in turn
        self._closed = threading.Event()
        self._submitting = threading.Lock()
        self._outdated = pipeline.outdate()
        self._mapping = pipeline.mapping
        threading.Thread(target=self._run, name="remapping", daemon=True).start()

    def close(self) -> None:
        """Give the pipeline nothing more. It does not wait for the thread, which may be reading the card."""
        with self._submitting:
            self._closed.set()

    def _run(self) -> None:
        try:
            if (area := self._remap()) >= 1:
                self.problem = f"No recorded frame shows {area:,.0f} m² of the map, which stays as it was."
        except CancelledError:
            return
        except Exception as error:  # the flight goes on, and must say that its map is partly the old model's
            log.debug("Remapping failed.", exc_info=True)
            self.problem = f"Some of the map stays as it was, since remapping failed: {error!r}"
        finally:
            self._pixels = None
        log.info("%s", self.problem or "The ground flown so far is mapped again.")
        self.share = None

    def _remap(self) -> float:
        """Returns the square metres that are left as they were."""
        self._wait(self._outdated)
        self._hand_on()
        folder, rested = self._wait(self._recorder.written()), time.monotonic()
        for recorded in recorded_images(folder) if folder else ():
            done, segments = recorded.segments
            self.share = done / segments
            if recorded.time <= self._until:
                self._revise(recorded)
            if self._closed.wait(time.monotonic() - rested):
                raise CancelledError
            rested = time.monotonic()
        area = self._submit(self._mapping.end_revision)
        self._hand_on()
        return area

    def _revise(self, recorded: RecordedImage) -> None:
        capture, mapping = recorded.image.capture, self._mapping
        index = capture.index if recorded.time >= self._began and capture.index in mapping.outdated else None
        vote = None if index is None else mapping.outdated.get(index)
        solved = recorded.solved if index is None else None
        if not (vote or solved):
            return
        try:
            pixels = decode_jpeg(recorded.image.data, 1, self._room)
        except DamagedJpegError:
            return
        if pixels is None:
            return
        vote = vote_of(solved, size_of(pixels), capture.orientation) if solved else vote
        if vote is None or vote.view.border() is None:
            return
        frame = Frame(pixels, capture.time, capture.index, scale=capture.scale)
        grid = self._pipeline.tiles_of(frame, vote.view.ground_resolution, self._recognizer)
        tiles = self._pipeline.ballot(grid)
        self._submit(lambda: mapping.revise(index, tiles, vote))

    def _room(self, shape: tuple[int, ...]) -> Bytes:
        if self._pixels is None or self._pixels.shape != shape:
            self._pixels = zeros_apart(shape, np.uint8)
        return self._pixels

    def _submit(self, job: Callable[[], T]) -> T:
        """One job at a time, so that live frames never wait behind more."""
        with self._submitting:
            if self._closed.is_set():
                raise CancelledError
            future = self._pipeline.submit(self._mapping, job)
        return self._wait(future)

    def _wait(self, future: Future[T]) -> T:
        while not self._closed.is_set():
            with suppress(TimeoutError):
                return future.result(_POLL)
        raise CancelledError
