"""One connection from the ground to a daemon. It is replaced when it goes silent or late."""

import math
import time
import zlib
from collections import deque
from collections.abc import Callable, Iterator
from typing import Protocol

import msgspec

from overfly.shared import messages
from overfly.shared.closing import Closing
from overfly.shared.link.endpoint import LinkError
from overfly.shared.link.packets import (
    FRAME,
    Ack,
    FramePiece,
    Hello,
    Packet,
    Receipt,
    Reply,
    Request,
    Welcome,
)
from overfly.shared.messages import MALFORMED, MAX_MESSAGE_BYTES, TOPICS, VERSION, Cursor, Message

PATIENCE = 5.0  # seconds of silence, or of delay on a network, after which a connection is given up
_DRIFT = 2e-4  # two crystals part by less than this
_HELD = 0.2  # seconds for which an acknowledgement may wait for more zones
_LATELY = 0.5  # seconds; with those, less than the time by which the daemon sizes its window
_decode = msgspec.msgpack.Decoder(Reply).decode
_decode_piece = msgspec.msgpack.Decoder(FramePiece).decode


class Carrier(Protocol):
    """Carries whole requests to one daemon and its replies back, in order."""

    by_radio: bool
    patience: float  # seconds of silence or delay that are too many
    broken: bool
    refusal: str | None  # why the daemon cannot be reached, with a remedy

    def send(self, request: bytes) -> None:
        """Queue an encoded request."""

    def receive(self, timeout: float) -> bytes | None:
        """The next encoded reply, or None after at most `timeout` seconds."""

    def close(self) -> None:
        """Hang up. It may be called again."""


class _Reception:
    def __init__(self) -> None:
        self._inflate = zlib.decompressobj(-15)
        self._message = bytearray()

    def add(self, packet: Packet) -> bytearray | None:
        """Add a packet, and return its message once that is complete."""
        self._message += self._inflate.decompress(packet.data, MAX_MESSAGE_BYTES + 1 - len(self._message))
        if len(self._message) > MAX_MESSAGE_BYTES or self._inflate.eof:
            raise zlib.error("too long, or the stream has ended")
        if packet.more:
            return None
        message, self._message = self._message, bytearray()
        return message


class _Arrivals:
    """Counts packets, and says when to acknowledge them. Each acknowledgement wakes three threads.

    A steady run of zones shares one. What waits is at most half of what was lately acknowledged, so it
    never fills the daemon's window.
    """

    def __init__(self) -> None:
        self.packets = 0
        self.due = math.inf  # when those that wait must be acknowledged
        self._waiting = 0  # bytes
        self._room, self._until = 0, -math.inf  # how many may wait, and until when
        self._acknowledged: deque[tuple[float, int]] = deque(maxlen=16)  # when, and the bytes

    def add(self, packet: Packet) -> None:
        self.packets, self._waiting = self.packets + 1, self._waiting + len(packet.data)
        may_wait = packet.lane == "zones" and not packet.more and self._waiting <= self._room
        self.due = self._until if may_wait else -math.inf

    def acknowledge(self, now: float) -> int:
        self._acknowledged.append((now, self._waiting))
        self._room = sum(size for moment, size in self._acknowledged if moment > now - _LATELY) // 2
        self._waiting, self._until, self.due = 0, now + _HELD, math.inf
        return self.packets


class Connection(Closing):
    """Asks a daemon for `topics` through `carrier`, and turns its packets back into messages."""

    def __init__(
        self,
        carrier: Carrier,
        topics: list[str],
        cursors: Callable[[], dict[str, Cursor]] = dict,
        clock: Callable[[], float] | None = None,
    ) -> None:
        self.carrier = carrier
        self.stream: int | None = None  # None until the daemon has answered
        self.offset = 0.0  # our clock minus the aircraft's, by the quickest packet
        self.malformed = 0
        self.broken = False
        self._topics, self._cursors, self._clock = topics, cursors, clock or time.monotonic
        self._lanes: dict[str, _Reception] = {}
        self._arrivals = _Arrivals()
        self._heard = self._clock()

    def close(self) -> None:
        self.carrier.close()

    def send(self, request: Request) -> None:
        """Send a request, whose `stream` must be this connection's."""
        self.carrier.send(msgspec.msgpack.encode(request))

    def poll(self, timeout: float) -> Iterator[Message | Receipt | FramePiece]:
        """What arrives within `timeout` seconds. Afterwards, look at `broken`."""
        if (data := self.carrier.receive(timeout)) is not None:
            try:
                reply = _decode(data)
            except MALFORMED:
                self.malformed += 1
            else:
                yield from self._take(reply, self._clock())
        now = self._clock()
        self._acknowledge(now)
        self.broken |= self.carrier.broken or now - self._heard > self.carrier.patience

    def _acknowledge(self, now: float) -> None:
        if self.stream is not None and now >= self._arrivals.due:
            self.send(Ack(self.stream, self._arrivals.acknowledge(now)))

    def _take(self, reply: Reply, now: float) -> Iterator[Message | Receipt | FramePiece]:
        if isinstance(reply, Welcome):
            if reply.version != VERSION:
                raise LinkError(
                    f"The daemon speaks version {reply.version} of the wire format; expected {VERSION}. "
                    "Install the same Overfly at both ends."
                )
            self.stream, self.offset, self._heard = reply.stream, now - reply.sent, now
            self._lanes, self._arrivals = {name: _Reception() for name in (*TOPICS, FRAME.name)}, _Arrivals()
            self.send(Hello(reply.stream, self._topics, self._cursors()))
        elif reply.stream != self.stream:
            return
        elif isinstance(reply, Receipt):
            self._heard = now
            yield reply
        else:
            self._arrivals.add(reply)
            self._acknowledge(now)
            self.offset = min(self.offset + _DRIFT * (now - self._heard), now - reply.sent)
            self._heard = now
            # The link has slowed with much already on its way. Only a new connection gets past that queue.
            self.broken |= now - reply.sent - self.offset > self.carrier.patience
            yield from self._unpack(reply)

    def _unpack(self, packet: Packet) -> Iterator[Message | FramePiece]:
        try:
            data = self._lanes[packet.lane].add(packet)
        except (KeyError, zlib.error):  # nothing after it in this lane could be read
            self.malformed += 1
            self.broken = True
            return
        decode = _decode_piece if packet.lane == FRAME.name else messages.decode
        try:
            message = None if data is None else decode(data)
        except MALFORMED:
            self.malformed += 1
        else:
            yield from [message] if message else []
