"""Turns the pipeline's results into messages, for the daemon and for a replay alike."""

import itertools
import secrets
import threading
import time
from collections.abc import Callable
from typing import TYPE_CHECKING, Any, Self

from overfly.onboard.link.options import LinkOptions
from overfly.onboard.link.previews import Previews
from overfly.onboard.link.server import Server
from overfly.onboard.link.state import SharedState
from overfly.onboard.link.uploads import Install, Uploads, refusal
from overfly.shared import messages
from overfly.shared.geo.zones import MapChanges
from overfly.shared.link.packets import Receipt, Upload
from overfly.shared.messages import TOPICS, VERSION, Leg, Message, ModelSummary, Scene, State, Status, Zones

if TYPE_CHECKING:
    from overfly.onboard.frame import Frame
    from overfly.onboard.pipeline.pipeline import Result

_JOIN_SECONDS = 0.5  # for subscribers that were waiting to connect
# Seconds that closing waits for delivery. Asked to stop, it waits as long as a subscriber would.
_PATIENCE_ENDED, _PATIENCE_STOPPED = 10.0, 5.0


class Publisher:
    """Sends the status by itself. No method waits for a subscriber, except `settle` and `close`.

    with Publisher("tcp://127.0.0.1:5555", summarise(model)) as publisher:
        for frame in frames:
            publisher.publish(frame, pipeline.process(frame))
    """

    def __init__(self, link: LinkOptions | str, model: ModelSummary | None = None) -> None:
        self.model = model
        self.session = secrets.token_hex(4)
        self.report: Callable[[], dict[str, Any]] = dict  # gives more fields for each status
        self.install: Install | None = None  # takes pushed models
        self.tap: Callable[[Message], None] = lambda message: None  # sees every status, zones and scene
        self._options = LinkOptions(publish=link) if isinstance(link, str) else link
        self._state = SharedState(self.session)
        self._sequences = {topic: itertools.count(1) for topic in TOPICS}
        self._frames = 0
        self._settled = False
        self._closing = threading.Event()
        self._server = Server(self._options, self.session, self._state.ledgers, self._upload)
        self._uploads = Uploads(lambda blob: self.install(blob) if self.install else "", self._server.paired)
        self._started = time.monotonic()
        self.address = self._server.address
        self._photographer = Previews(self._options, self._server, self._state, self._header)
        self._send_status()  # here, so that it is the first thing that any subscriber gets
        self._statuses = threading.Thread(target=self._send_statuses, name="status", daemon=True)
        self._statuses.start()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, kind: type | None, *_: object) -> None:
        self.close("ended" if kind is None else "stopped" if kind is KeyboardInterrupt else "failed")

    @property
    def alive(self) -> bool:
        threads = self._statuses, self._photographer.thread, self._server.thread
        return all(thread.is_alive() for thread in threads)

    def settle(self) -> None:
        """Give subscribers that were already waiting the time to connect."""
        if not self._settled:
            time.sleep(max(0.0, self._started + _JOIN_SECONDS - time.monotonic()))
            self._settled = True

    def publish(self, frame: "Frame", result: "Result") -> None:
        """All of one frame's messages, as if it had been captured just now."""
        self.settle()
        captured = time.monotonic()
        self.zones(frame, result, captured, frame.utc)
        if result.changes:
            self.map(result.changes)
        self.follow_up(frame, result, captured)

    def zones(self, frame: "Frame", result: "Result", captured: float, utc: float | None) -> float:
        """Returns the moment at which they had been sent."""
        message = Zones(
            **self._header("zones", captured),
            frame=frame.index,
            name=frame.name and _encodable(frame.name),
            utc=utc,
            size=result.grid.size,
            zones=result.zones,
            pose=result.pose,
            footprint=result.footprint and [(round(x, 7), round(y, 7)) for x, y in result.footprint],
            unlocated=result.unlocated,
        )
        self._server.offer("zones", messages.encode(message))
        sent = time.monotonic()
        self._frames += 1
        self.tap(message)
        return sent

    def scene(self, frame: "Frame", fields: dict[str, Any], captured: float) -> None:
        name = frame.name and _encodable(frame.name)
        message = Scene(
            **self._header("scene", captured), frame=frame.index, name=name, utc=frame.utc, **fields
        )
        self._server.offer("scene", messages.encode(message))
        self.tap(message)

    def follow_up(self, frame: "Frame", result: "Result", captured: float) -> None:
        """What can wait until the frame's zones have gone: the track and the pictures."""
        with self._server.lock:
            self._state.begin()
            if result.pose:
                self._state.fly_to(result.pose)
        self._photographer.offer(frame, result, captured, self.model.classes if self.model else ())

    def map(self, changes: MapChanges) -> None:
        """Every change in order, or a snapshot."""
        with self._server.lock:
            self._state.change_map(changes)
            self._photographer.look_for(zone.id for zone in changes.zones)

    @property
    def track(self) -> list[Leg]:
        return list(self._state.legs)

    @track.setter
    def track(self, legs: list[Leg]) -> None:
        with self._server.lock:
            self._state.replace_track(legs)

    def close(self, state: State = "ended") -> None:
        """Deliver what is left, and last of all a status that says why it is over."""
        if self._closing.is_set():
            return
        self._photographer.close()
        if state == "ended":
            self.settle()
        self._server.drain(_PATIENCE_ENDED if state == "ended" else _PATIENCE_STOPPED)
        self._closing.set()
        self._statuses.join()  # a status that came after the last would revive the flight
        self._send_status(state=state)
        self._server.drain(1.0)
        self._server.close()

    def _header(self, topic: str, moment: float) -> dict[str, Any]:
        sequence = next(self._sequences[topic])
        return {"version": VERSION, "session": self.session, "sequence": sequence, "time": moment}

    def _send_statuses(self) -> None:
        while not self._closing.wait(1 / (TOPICS["status"].rate or 1)):
            self._send_status()

    def _send_status(self, **overrides: Any) -> None:
        board, now = self._server.board, time.monotonic()
        fields: dict[str, Any] = {
            "state": "running" if self._frames else "starting",
            "model": self.model,
            "uptime": round(now - self._started, 1),
            "frames": self._frames,
            "subscribers": len(board.peers),
            "bytes_sent": board.bytes_sent,
            "malformed": board.malformed,
            "refused": self._server.refused,
        }
        status = Status(**self._header("status", now), **fields | self.report() | overrides)
        status.problems = [_encodable(problem) for problem in status.problems]
        self._server.offer("status", messages.encode(status))
        self.tap(status)

    def _upload(self, piece: Upload) -> Receipt:
        if not self._options.uploads:
            return refusal(piece, "Its configuration has `uploads = false` under [link].")
        if self.install is None:
            return refusal(piece, "It is a replay, or is still starting.")
        return self._uploads.receive(piece)


def _encodable(text: str) -> str:
    """A file's name need not be UTF-8, but a msgpack string must be."""
    return text.encode(errors="replace").decode()
