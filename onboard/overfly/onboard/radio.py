"""The aircraft's end of the telemetry radio: a transport that the autopilot's thread carries."""

import secrets
import threading
from collections import deque
from dataclasses import dataclass

from pymavlink.dialects.v20 import common as mavlink

from overfly.onboard.link.options import LinkOptions
from overfly.onboard.link.pacing import Rules
from overfly.onboard.pose.autopilot.wire import Message
from overfly.shared.link.keys import Keys
from overfly.shared.link.packets import MAX_REQUEST_BYTES, NAME_BYTES, PRIVATE
from overfly.shared.messages import Topic
from overfly.shared.radio import tunnel
from overfly.shared.radio.budget import RadioBudget
from overfly.shared.radio.handshake import Answerer
from overfly.shared.radio.stream import SEGMENT_BYTES, RadioStream

MAX_STATIONS = 4
_UNASKED = 3.0  # seconds without a word from a station, after which nothing more is sent to it
# The map has what the status leaves, and frames' zones and thumbnails what the map leaves.
_TOPICS = (
    Topic("status", rate=1, priority=0, queue=1, pause=3),
    Topic("map", rate=0.5, priority=1),
    Topic("track", rate=0.1, priority=1),
    Topic("scene", rate=None, priority=1, queue=1, pause=10),
    Topic("zones", rate=None, priority=2, queue=1, pause=5),
    Topic("thumbnails", rate=0.2, priority=2),
)


@dataclass(slots=True)
class _Station:
    key: bytes  # the public key that it made for this connection
    component: tunnel.Component
    stream: RadioStream
    answer: bytes
    answer_due: bool = False
    joined: bool = False  # whether it has shown that it got the answer


class RadioTransport:
    """A `Transport` to paired stations inside TUNNEL packets, of up to `budget` bytes a second in all.

    The autopilot's session calls `challenge`, `hear` and `say`. Safe from any thread.
    """

    address = "the telemetry radio"
    paired = True

    def __init__(self, keys: Keys, budget: float) -> None:
        topics = {topic.name: topic for topic in _TOPICS}
        self.rules = Rules(
            topics, page=1000, packets=(1200, 1200, 300), window=4000, patience=60.0, ready=self._ready
        )
        self.budget = RadioBudget(budget)
        self._answerer = Answerer(keys)
        self._stations: dict[bytes, _Station] = {}  # by private name, the longest unserved first
        self._requests: deque[bytes] = deque()
        self._changed = threading.Condition()
        self._closed = False

    @classmethod
    def of(cls, options: LinkOptions) -> "RadioTransport | None":
        """The radio that `[link]` asks for. Without keys there is none."""
        keys = options.resolve()[1] if options.radio else None
        return cls(keys, options.radio_budget) if keys else None

    @property
    def refused(self) -> int:
        return self._answerer.refused

    def send(self, topic: bytes, body: bytes) -> None:
        with self._changed:
            if station := self._stations.get(topic):
                station.stream.send(body)

    def receive(self, alone: bool) -> bytes | None:
        return self._requests.popleft() if self._requests else None

    def wait(self, seconds: float) -> None:
        with self._changed:
            self._changed.wait_for(lambda: self._requests, seconds)

    def close(self) -> None:
        with self._changed:
            self._closed = True
            self._stations.clear()

    def challenge(self, now: float) -> int:
        """For the heartbeat: what a station must quote to be answered."""
        with self._changed:
            return self._answerer.challenge(now)

    def hear(self, message: Message, system: int, now: float) -> None:
        """Take any MAVLink message that reached the aircraft `system`."""
        if message.get_msgId() == mavlink.MAVLINK_MSG_ID_RADIO_STATUS:  # PX4 passes it on; ArduPilot does not
            self.budget.note_buffer(message.txbuf, now)
        elif (payload := tunnel.payload_for((system, tunnel.DAEMON), message)) and not self._closed:
            with self._changed:
                if not self._take(payload, now) and (caller := self._answerer.admit(payload)):
                    self._answer(caller, tunnel.sender_of(message), now)

    def say(self, link: mavlink.MAVLink, now: float) -> None:
        """Write to `link` the packets that are due, with stations taking turns."""
        with self._changed:
            for name in [name for name, station in self._stations.items() if station.stream.over(now)]:
                self._drop(name)
            while any(self._serve(name, link, now) for name in list(self._stations)):
                pass

    def _ready(self, name: bytes) -> bool:
        """Only a moment's worth is queued here, where newer state can no longer replace it."""
        station = self._stations.get(name)
        return station is not None and station.stream.backlog < SEGMENT_BYTES + self.budget.rate / 8

    def _take(self, payload: bytes, now: float) -> bool:
        for name, station in self._stations.items():
            if station.stream.hear(payload, now):
                if not station.joined:
                    station.joined = True
                    self._requests.append(b"\1" + name)
                while station.stream.received:
                    request = station.stream.received.popleft()
                    if request[:1] > b"\1" and len(request) <= MAX_REQUEST_BYTES:  # not a subscription
                        self._requests.append(request)
                self._changed.notify()
                return True
        return False

    def _answer(self, caller: bytes, component: tunnel.Component, now: float) -> None:
        station = next((station for station in self._stations.values() if station.key == caller), None)
        if station is None and len(self._stations) < MAX_STATIONS:
            answer, cipher = self._answerer.answer(caller)
            station = _Station(caller, component, RadioStream(cipher, self.budget, now), answer)
            self._stations[PRIVATE + secrets.token_bytes(NAME_BYTES - 1)] = station
        if station and not station.joined:
            station.answer_due, station.stream.heard_at = True, now

    def _serve(self, name: bytes, link: mavlink.MAVLink, now: float) -> bool:
        station, payload = self._stations[name], None
        if station.answer_due and self.budget.open(now):
            station.answer_due, payload = False, station.answer
            self.budget.spend(payload, now)
        elif station.joined and now < station.stream.heard_at + _UNASKED:
            payload = station.stream.say(now)
        if payload:
            tunnel.send(link, station.component, payload)
            self._stations[name] = self._stations.pop(name)
        return bool(payload)

    def _drop(self, name: bytes) -> None:
        del self._stations[name]
        self._requests.append(b"\0" + name)
