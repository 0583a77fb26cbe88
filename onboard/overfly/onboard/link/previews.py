"""Makes previews and thumbnails on a thread of its own, so that no frame waits for them."""

import math
import threading
from collections.abc import Callable, Iterable
from typing import TYPE_CHECKING

from overfly.onboard.link.options import LinkOptions
from overfly.onboard.link.server import Server
from overfly.onboard.link.state import SharedState
from overfly.onboard.link.thumbnails import RecentPictures, jpeg, shrink
from overfly.onboard.newest import Newest
from overfly.shared.messages import HeaderFields, Preview

if TYPE_CHECKING:
    from overfly.onboard.frame import Frame
    from overfly.onboard.pipeline.pipeline import Result

_UNPICTURED = 512  # zones that may be waiting for a thumbnail


class Previews:
    def __init__(
        self,
        options: LinkOptions,
        server: Server,
        state: SharedState,
        header: Callable[[str, float], HeaderFields],
    ) -> None:
        """`header` gives the common fields of a topic's next message."""
        self._options, self._server, self._state, self._header = options, server, state, header
        self._pictures = RecentPictures()
        self._due = -math.inf
        self._unpictured: dict[int, None] = {}
        self._jobs: Newest[tuple[Frame, Result, float, tuple[str, ...]]] = Newest()
        self.thread = threading.Thread(target=self._run, name="pictures", daemon=True)
        self.thread.start()

    def offer(self, frame: "Frame", result: "Result", captured: float, classes: tuple[str, ...]) -> None:
        if self._options.preview_rate and captured >= self._due:
            self._due = captured + 0.98 / self._options.preview_rate  # frames come a little early too
            self._jobs.put((frame, result, captured, classes))

    def look_for(self, zones: Iterable[int]) -> None:
        """These ids want a thumbnail. Call it with the server's lock held."""
        self._unpictured.update(dict.fromkeys(zones))
        self._unpictured = dict.fromkeys(self._without_thumbnail()[-_UNPICTURED:])

    def close(self) -> None:
        self._jobs.close()
        self.thread.join(2.0)

    def _run(self) -> None:
        while job := self._jobs.take():
            self._picture(*job)
            del job  # the camera wants its buffer back
        self._thumbnails()

    def _picture(self, frame: "Frame", result: "Result", captured: float, classes: tuple[str, ...]) -> None:
        wanted = self._server.board.wants("preview")
        if not wanted and not result.footprint:
            return
        picture = shrink(frame.pixels, self._options.preview_width)
        if wanted:
            preview = Preview(
                **self._header("preview", captured),
                frame=frame.index,
                jpeg=jpeg(picture),
                size=result.grid.size,
                tile=float(result.grid.tile),
                shape=(result.grid.labels.shape[0], result.grid.labels.shape[1]),
                labels=result.grid.labels.tobytes(),
                classes=classes,
                footprint=result.footprint,
            )
            self._server.offer(preview)
        if result.footprint:
            self._pictures.add(frame.index, picture, result.footprint)
            self._thumbnails()

    def _thumbnails(self) -> None:
        with self._server.lock:
            zones = [self._state.map.zones[number] for number in self._without_thumbnail()]
        for thumbnail in self._pictures.thumbnails(zones):
            with self._server.lock:
                self._state.add_thumbnail(thumbnail)

    def _without_thumbnail(self) -> list[int]:
        return [n for n in self._unpictured if n in self._state.map.zones and n not in self._state.pictured]
