"""Turns the pipeline's results into messages, for the daemon and for a replay alike."""

import itertools
import math
import secrets
import threading
import time
from typing import Self

from msgspec.structs import replace

from overfly.onboard.frame import Frame
from overfly.onboard.link.fetches import Fetches, FindFrame
from overfly.onboard.link.options import PAIRED_BUDGET, LinkOptions
from overfly.onboard.link.previews import ThumbnailQueue, jpeg, shrink
from overfly.onboard.link.server import Server
from overfly.onboard.link.state import SharedState
from overfly.onboard.link.switchboard import Switchboard
from overfly.onboard.link.transport import Transport, ZmqTransport
from overfly.onboard.link.uploads import Install, Uploads
from overfly.onboard.newest import Newest
from overfly.onboard.pipeline.pipeline import Result
from overfly.shared import messages
from overfly.shared.geo.zone_map import ZoneMap
from overfly.shared.geo.zones import MapChanges
from overfly.shared.messages import TOPICS, UNSENT, Leg, ModelSummary, Preview, Scene, State, Status, Zones

STATUS_INTERVAL = 1 / (TOPICS["status"].rate or 1)
_JOIN_SECONDS = 0.5  # for subscribers that were waiting to connect
# Seconds that closing waits for delivery. Asked to stop, it waits as long as a subscriber would.
_PATIENCE_ENDED, _PATIENCE_STOPPED = 10.0, 5.0
_RADIO_SLOWNESS = 6  # times as long for a station on the radio, unless it is asked to stop


class Publisher:
    """Takes results, and sends them as messages over `transport` and any `radio`, which it closes.

    It returns the statuses, zones and scenes that it sends, for the caller to record. While it is given
    no status it repeats the last, since subscribers take silence for a lost link. `install` takes pushed
    models, and `find_frame` gives frames at full size, never over the radio. No method waits for a
    subscriber, except `settle` and `close`.

    with Publisher.open("tcp://127.0.0.1:5555", summarise(model)) as publisher:
        for frame in frames:
            publisher.publish(frame, pipeline.process(frame))
    """

    def __init__(
        self,
        transport: Transport,
        options: LinkOptions,
        model: ModelSummary | None,
        install: Install | None,
        radio: Transport | None = None,
        find_frame: FindFrame | None = None,
    ) -> None:
        self.model, self.address, self.session = model, transport.address, secrets.token_hex(4)
        self._state = SharedState(self.session)
        self._sequences = {topic: itertools.count(1) for topic in TOPICS}
        self._frames, self._options = 0, options
        self._thumbnails, self._picture_due = ThumbnailQueue(), -math.inf
        self._to_picture: Newest[tuple[Frame, Result, float, tuple[str, ...]]] = Newest()
        self._health: Status | None = None
        self._started = self._reported = time.monotonic()
        self._closing = threading.Event()
        uploads = Uploads(install, transport.paired, options.uploads)
        rates = {
            transport: (options.max_rate, options.budget or (PAIRED_BUDGET if transport.paired else None))
        }
        if radio:
            rates[radio] = None, options.radio_budget
        fetches, logs = {transport: Fetches(find_frame)}, self._state.logs
        boards = {
            way: Switchboard(
                self.session, way.send, logs, uploads.receive, *rate, way.rules, fetches.get(way)
            )
            for way, rate in rates.items()
        }
        self._server, self._radio_board = Server(boards), radio and boards[radio]
        self._send_status()  # here, so that it is the first thing that any subscriber gets
        self._statuses = threading.Thread(target=self._repeat_status, name="status", daemon=True)
        self._statuses.start()
        self._pictures = threading.Thread(target=self._make_pictures, name="pictures", daemon=True)
        self._pictures.start()

    @classmethod
    def open(cls, link: LinkOptions | str, model: ModelSummary | None = None) -> Self:
        """A publisher on ZeroMQ that takes no models. A string is the endpoint to listen on."""
        options = LinkOptions(publish=link) if isinstance(link, str) else link
        return cls(ZmqTransport(options), options, model, None)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, kind: type | None, *_: object) -> None:
        if not self._closing.is_set():
            self.close("ended" if kind is None else "stopped" if kind is KeyboardInterrupt else "failed")

    @property
    def alive(self) -> bool:
        """Whether all of its threads are running."""
        return all(thread.is_alive() for thread in (self._statuses, self._pictures, *self._server.threads))

    def settle(self) -> None:
        """Give subscribers that were already waiting the time to connect."""
        time.sleep(max(0.0, self._started + _JOIN_SECONDS - time.monotonic()))

    def publish(self, frame: Frame, result: Result) -> None:
        """All of one frame's messages, as if it had been captured just now."""
        self.settle()
        captured = time.monotonic()
        self.zones(frame, result, captured, frame.utc)
        if result.changes:
            self.map(result.changes)
        self.follow_up(frame, result, captured)

    def zones(self, frame: Frame, result: Result, captured: float, utc: float | None) -> Zones:
        """Send and return a frame's zones. `captured` is on the monotonic clock; `utc` is Unix time."""
        message = Zones(
            **self._header("zones", captured),
            frame=frame.index,
            name=frame.name and _encodable(frame.name),
            utc=utc,
            size=result.grid.size,
            zones=result.zones,
            pose=result.pose,
            footprint=result.footprint and [(_rounded(x), _rounded(y)) for x, y in result.footprint],
            unlocated=result.unlocated,
        )
        self._server.offer(message)
        self._frames += 1
        return message

    def scene(self, scene: Scene, captured: float) -> Scene:
        """Send what the scene model made of a frame, and return it with its header."""
        scene = replace(scene, **self._header("scene", captured), name=scene.name and _encodable(scene.name))
        self._server.offer(scene)
        return scene

    def status(self, health: Status) -> Status:
        """Send the aircraft's health, and return it with its header, the model and the link's own counts."""
        self._health, self._reported = health, time.monotonic()
        return self._send_status()

    def follow_up(self, frame: Frame, result: Result, captured: float) -> None:
        """What can wait until the frame's zones have gone: the track and the pictures."""
        with self._server.lock:
            self._state.begin()
            if result.pose:
                self._state.fly_to(result.pose)
        if (rate := self._options.preview_rate) and captured >= self._picture_due:
            self._picture_due = captured + 0.98 / rate  # frames come a little early too
            self._to_picture.put((frame, result, captured, self.model.classes if self.model else ()))

    def map(self, changes: MapChanges, after: ZoneMap | None = None) -> None:
        """Every change in order, or a snapshot. A copy of the map `after` them spares it building its own."""
        with self._server.lock:
            self._state.change_map(changes, after)
            self._thumbnails.update(changes, done=self._state.pictured)

    def lists(self, zone: int) -> bool:
        """Whether the map has this zone, as of the last changes."""
        with self._server.lock:
            return zone in self._state.map.zones

    @property
    def track(self) -> list[Leg]:
        """The track so far. Assign one to carry on from it."""
        return list(self._state.legs)

    @track.setter
    def track(self, legs: list[Leg]) -> None:
        with self._server.lock:
            self._state.replace_track(legs)

    def close(self, state: State = "ended", health: Status | None = None) -> Status:
        """Deliver what is left, and last of all a status that says why it is over, which is returned."""
        self._health = health or self._health
        self._to_picture.close()
        self._pictures.join(2.0)
        if state == "ended":
            self.settle()
        slowness = _RADIO_SLOWNESS if self._radio_board and self._radio_board.peers else 1
        self._server.drain(_PATIENCE_ENDED * slowness if state == "ended" else _PATIENCE_STOPPED)
        self._closing.set()
        self._statuses.join()  # a status that came after the last would revive the flight
        last = self._send_status(state)
        self._server.drain(1.0 * slowness)
        self._server.close()
        return last

    def _header(self, topic: str, moment: float) -> messages.HeaderFields:
        return UNSENT | {"session": self.session, "sequence": next(self._sequences[topic]), "time": moment}

    def _make_pictures(self) -> None:
        """On a thread of its own, so that no frame waits for a JPEG."""
        while True:
            if job := self._to_picture.take():
                self._picture(*job)
            last, job = not job, None  # the camera wants its buffer back
            for thumbnail in self._thumbnails.cut():
                with self._server.lock:
                    self._state.add_thumbnail(thumbnail)
            if last:
                return

    def _picture(self, frame: Frame, result: Result, captured: float, classes: tuple[str, ...]) -> None:
        wanted, grid = any(board.wants("preview") for board in self._server.boards), result.grid
        if not wanted and not result.place:
            return
        picture = shrink(frame.pixels, self._options.preview_width)
        if result.place:
            self._thumbnails.add(frame.index, picture, result.place.latest)
        if wanted:
            preview = Preview(
                **self._header("preview", captured),
                frame=frame.index,
                jpeg=jpeg(picture),
                size=grid.size,
                tile=float(grid.tile),
                shape=(grid.labels.shape[0], grid.labels.shape[1]),
                labels=grid.labels.tobytes(),
                classes=classes,
                footprint=result.footprint,
            )
            self._server.offer(preview)

    def _repeat_status(self) -> None:
        while not self._closing.wait(STATUS_INTERVAL):
            if self._health is None or time.monotonic() > self._reported + 1.5 * STATUS_INTERVAL:
                self._send_status()

    def _send_status(self, state: State | None = None) -> Status:
        boards, now, frames = self._server.boards, time.monotonic(), self._frames
        health = self._health or Status(**UNSENT, state="running" if frames else "starting", frames=frames)
        status = replace(
            health,
            **self._header("status", now),
            state=state or health.state,
            model=self.model,
            uptime=round(now - self._started, 1),
            problems=[_encodable(problem) for problem in health.problems],
            subscribers=sum(len(board.peers) for board in boards),
            bytes_sent=sum(board.bytes_sent for board in boards),
            malformed=sum(board.malformed for board in boards),
            refused=sum(transport.refused for transport in self._server.transports),
        )
        self._server.offer(status)
        return status


def _rounded(degrees: float) -> float:
    """To seven places, without the detour through decimal digits that `round` takes."""
    return (degrees * 1e7 + 0.5) // 1 / 1e7


def _encodable(text: str) -> str:
    """A file's name need not be UTF-8, but a msgpack string must be."""
    return text.encode(errors="replace").decode()
