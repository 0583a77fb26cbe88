"""The editor over a live flight, whose pictures are fetched from the aircraft one at a time."""

import hashlib
import re
import threading
import time
from contextlib import ExitStack, suppress
from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from msgspec import structs

from overfly.onboard.frame import Frame
from overfly.shared.closing import Closing
from overfly.shared.errors import DataError, OverflyError
from overfly.shared.geo.lens import Lens
from overfly.shared.imaging.images import decode_image
from overfly.shared.link.packets import FullFrame
from overfly.shared.messages import ModelSummary
from overfly.station.client.fetch import FrameFetch
from overfly.station.client.subscriber import Subscriber
from overfly.station.label.editor import Editor
from overfly.station.label.pictures import Picture
from overfly.station.label.store import LabelStore
from overfly.station.label.training import Lesson
from overfly.station.suggest.folder import LabelFolder
from overfly.station.suggest.stills import resolution_of, still
from overfly.station.teaching.sending import SendToAircraft

_ANY_LENS = Lens(field_of_view=72)
_UNANSWERED = 20.0  # seconds of a sound link, after which a daemon is taken not to know the request


class TeachingSession(Closing):
    """Labels frames of the daemon that `subscriber` hears into the folder `labels`, and sends it the models.

    `teacher` is as for `train`. Raises OverflyError for a folder that cannot be used. Close it before the
    subscriber.
    """

    def __init__(self, subscriber: Subscriber, labels: Path, teacher: bool = False) -> None:
        LabelFolder(labels)  # refuses one that cannot be written, or that holds another layout
        self._subscriber, store = subscriber, LabelStore(labels)
        self._destination = SendToAircraft(subscriber, store.folder)
        with ExitStack() as stack:
            self._spool = Path(stack.enter_context(TemporaryDirectory(prefix="overfly-")))
            self.editor = stack.enter_context(
                Editor(store, self._destination, lesson=Lesson(teacher=teacher))
            )
            self._parts = stack.pop_all()
        self._lock = threading.Lock()
        self._fetch: FrameFetch | None = None
        self._key: str | None = None  # of its picture
        self._number, self._linked_since = 0, 0.0

    def close(self) -> None:
        self._parts.close()

    def fetch(self, place: tuple[float, float] | None) -> int:
        """Ask for the frame that best shows a longitude and latitude, or the latest. Returns its number."""
        with self._lock:
            self._fetch, self._key = self._subscriber.fetch(place), None
            self._number, self._linked_since = self._number + 1, time.monotonic()
            return self._number

    def cancel(self, number: int) -> None:
        """Cancel this fetch, if it is still the latest."""
        with self._lock:
            if self._fetch and number == self._number:
                self._fetch.frame.cancel()

    def follow(self, number: int) -> dict[str, Any]:
        """For web/teach.js: a fetch's `text` and `share`, and at last its picture's `key` in the editor.

        Raises OverflyError or OSError if it has failed.
        """
        with self._lock:
            if not (fetch := self._fetch) or number != self._number or fetch.frame.cancelled():
                raise OverflyError("Another frame has been asked for since. One is fetched at a time.")
            if fetch.frame.done():
                self._key = self._key or self._offer(fetch.frame.result())
                return {"key": self._key}
            return {"text": self._waiting_for(fetch), "share": fetch.size and fetch.received / fetch.size}

    def _waiting_for(self, fetch: FrameFetch) -> str:
        if not self._subscriber.connected or self._subscriber.by_radio:
            self._linked_since = time.monotonic()
            if self._subscriber.connected:
                return "Waiting for the network: a frame is too large for the radio."
            return "Waiting for the link. It will go on from where it stopped."
        if fetch.size:
            return f"{fetch.received / 1000:,.0f} of {fetch.size / 1000:,.0f} kB"
        if time.monotonic() > self._linked_since + _UNANSWERED:
            return "The aircraft has not answered. Its Overfly may be too old to send frames."
        return "Asking the aircraft"

    def _offer(self, full: FullFrame) -> str:
        frame, digest = _frame_of(full), hashlib.sha256(full.jpeg).hexdigest()
        stem = re.sub(r"\W", "_", Path(full.name).stem[:50]) if full.name else f"frame-{full.frame:06}"
        file = self._spool / f"{stem}-{digest[:6]}.jpg"
        resolution = None if full.scale else resolution_of(frame)
        file.write_bytes(still(frame, resolution, full.scale))
        if flying := self._destination.flying:
            self._adopt(flying)
        name = full.name or f"Frame {full.frame}"
        return self.editor.add(Picture(digest, name, file.name, file.read_bytes, resolution, pose=frame.pose))

    def _adopt(self, flying: ModelSummary) -> None:
        """So that the user paints the classes that fly, in the words and colours that they have."""
        training = self.editor.training
        training.lesson = replace(training.lesson, colours=flying.colours)
        for name in flying.classes:
            with suppress(DataError):  # such as a name that means unlabelled
                self.editor.store.add_class(name)


def _frame_of(full: FullFrame) -> Frame:
    """At the height that gives the ground resolution by which the aircraft classified it."""
    pixels = decode_image(full.jpeg, "The frame")
    frame = Frame(pixels, 0.0, full.frame, pose=full.pose, lens=full.lens, orientation=full.orientation)
    if not (full.pose and full.ground_resolution):
        return frame
    frame = replace(frame, pose=structs.replace(full.pose, height=1.0), lens=full.lens or _ANY_LENS)
    height = full.ground_resolution / (resolution_of(frame) or full.ground_resolution)
    return replace(frame, pose=structs.replace(full.pose, height=height))
