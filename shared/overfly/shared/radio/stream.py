"""Delivers whole messages in order, over encrypted packets that can be lost but not reordered."""

import math
import struct
from collections import deque
from dataclasses import dataclass

from overfly.shared.radio.budget import RadioBudget
from overfly.shared.radio.handshake import LAST_NUMBER, SEAL_BYTES, Cipher
from overfly.shared.radio.tunnel import PAYLOAD_BYTES

# The low bytes of: this segment's number, the first one missing, and the latest packet heard. Then the
# hundredths of a second since that packet, and a bit for each segment held from the missing one on.
_HEADER = struct.Struct("<BBBBI")
_WINDOW = 30  # segments; the two bits above them are flags
_CROWDED, _GOODBYE = 1 << _WINDOW, 2 << _WINDOW
_LENGTH_BYTES = 2
SEGMENT_BYTES = PAYLOAD_BYTES - SEAL_BYTES - _HEADER.size
TIMEOUT = 10.0  # seconds of silence that end a connection
_REPORT, _PROBE, _IDLE = 0.25, 0.5, 1.0  # longest silence: with news to report; awaiting news; otherwise


@dataclass(slots=True)
class _SentPart:
    data: bytes
    packet: int | None = None  # the latest that carried it; None while it waits for one


class RadioStream:
    """One connection, alike at both ends. `send` it messages and take them from `received`.

    Give `hear` each packet, and send what `say` returns. Every packet reports what has arrived, and a
    segment that is missing although a later packet has arrived is sent again.
    """

    def __init__(self, cipher: Cipher, budget: RadioBudget, now: float) -> None:
        self.received: deque[bytes] = deque()
        self.heard_at = now
        self._cipher, self._budget = cipher, budget
        self._unsent, self._joined = bytearray(), bytearray()
        self._flying: dict[int, _SentPart] = {}  # unacknowledged, by number
        self._early: dict[int, bytes] = {}  # those that arrived after a missing one
        self._next = self._missing = 0
        self._sent_at: dict[int, float] = {}  # by the low byte of the packet's number
        self._quickest = math.inf  # round trip
        self._due = self._said_at = now
        self._closed = False

    @property
    def backlog(self) -> int:
        """Bytes that have yet to be sent for the first time."""
        return len(self._unsent)

    def over(self, now: float) -> bool:
        """Whether the other end has left or gone silent."""
        return self._closed or now > self.heard_at + TIMEOUT or self._cipher.sent >= LAST_NUMBER - 1

    def send(self, message: bytes) -> None:
        """Queue a message of under 64 kB."""
        self._unsent += len(message).to_bytes(_LENGTH_BYTES) + message

    def hear(self, packet: bytes, now: float) -> bool:
        """Take a TUNNEL packet's payload. Returns whether it was this connection's."""
        before, plain = self._cipher.heard, self._cipher.open(packet)
        if plain is None or len(plain) < _HEADER.size:
            return False
        segment, missing, latest, held_for, bits = _HEADER.unpack_from(plain)
        self._quickest += (now - self.heard_at) / 1000  # in case the path has grown longer
        self.heard_at, self._closed = now, self._closed or bool(bits & _GOODBYE)
        if bits & _CROWDED:
            self._budget.note_crowding()
        if (sent_at := self._sent_at.pop(latest, None)) is not None and held_for < 255:
            trip = now - sent_at - held_for / 100
            self._quickest = min(self._quickest, trip)
            self._budget.note_delay(trip - self._quickest)
        self._settle(_at_most(self._next, missing), bits, _at_most(self._cipher.sent, latest))
        if data := plain[_HEADER.size :]:
            self._take(segment, data)
        if data or self._cipher.heard > before + 1:
            self._due = min(self._due, max(now, self._said_at + _REPORT))
        return True

    def say(self, now: float) -> bytes | None:
        """The next packet, if one is due and the budget allows it."""
        if not self._budget.open(now):
            return None
        number = next((n for n, segment in self._flying.items() if segment.packet is None), None)
        if number is None and self._unsent and self._next < next(iter(self._flying), self._next) + _WINDOW:
            number, self._next = self._next, self._next + 1
            self._flying[number] = _SentPart(bytes(self._unsent[:SEGMENT_BYTES]))
            del self._unsent[:SEGMENT_BYTES]
        if number is None:
            return self._packet(now) if now >= self._due else None
        self._flying[number].packet = self._cipher.sent + 1
        return self._packet(now, number, self._flying[number].data)

    def goodbye(self, now: float) -> bytes:
        """A last packet, after which the other end sends no more."""
        return self._packet(now, flags=_GOODBYE)

    def _packet(self, now: float, segment: int = 0, data: bytes = b"", flags: int = 0) -> bytes:
        bits = sum(1 << number - self._missing for number in self._early)
        bits |= flags | _CROWDED * self._budget.crowded(now)
        numbers = (number % 256 for number in (segment, self._missing, self._cipher.heard))
        packet = self._cipher.seal(
            _HEADER.pack(*numbers, min(int(100 * (now - self.heard_at)), 255), bits) + data
        )
        self._sent_at[self._cipher.sent % 256] = self._said_at = now
        self._due = now + (_PROBE if self._flying else _IDLE)
        self._budget.spend(packet, now)
        return packet

    def _settle(self, missing: int, held: int, latest: int) -> None:
        for number, segment in list(self._flying.items()):
            if number < missing or held >> number - missing & 1:
                del self._flying[number]
                self._budget.note_fate(lost=False)
            elif segment.packet is not None and segment.packet <= latest:
                segment.packet = None
                self._budget.note_fate(lost=True)

    def _take(self, low_byte: int, data: bytes) -> None:
        if (ahead := (low_byte - self._missing) % 256) < _WINDOW:
            self._early[self._missing + ahead] = data
        while self._missing in self._early:
            self._joined += self._early.pop(self._missing)
            self._missing += 1
        while len(self._joined) >= (end := _LENGTH_BYTES + int.from_bytes(self._joined[:_LENGTH_BYTES])):
            self.received.append(bytes(self._joined[_LENGTH_BYTES:end]))
            del self._joined[:end]


def _at_most(limit: int, low_byte: int) -> int:
    """The largest number up to `limit` that ends in this byte."""
    return limit - (limit - low_byte) % 256
