"""How much may be sent now. Time is passed in."""

import math
from collections import deque
from collections.abc import Callable, Mapping
from typing import NamedTuple

from overfly.shared.link.packets import MAX_PACKET_BYTES
from overfly.shared.messages import TOPICS, Topic

OVERHEAD = 200  # bytes a packet: its header, CURVE's boxes, TCP and IP
QUEUE_SECONDS = 0.75  # how much of the link's time may stand in queues on the way
SMALLEST_PACKET = 600
_FILL = (1.75, 1.0, 0.5)  # how full the window may be, by priority: pictures never crowd out zones


class Rules(NamedTuple):
    """What suits one kind of link. The defaults are a network's. Sizes are in bytes."""

    topics: Mapping[str, Topic] = TOPICS
    page: int = 1 << 14  # of the changes in one message
    packets: tuple[int, ...] = (MAX_PACKET_BYTES,) * 3  # the largest, by priority
    window: int = 2 * SMALLEST_PACKET  # in flight before any has arrived
    patience: float = 8.0  # seconds for a peer to answer; a subscriber gives a connection up sooner
    ready: Callable[[bytes], bool] = lambda name: True  # whether more may go to this peer or topic now


NETWORK = Rules()


class Allowance:
    """A rate in bytes a second. Anything may go while it is not in debt."""

    def __init__(self, rate: float | None) -> None:
        self.rate = rate or math.inf
        self._clear_at = -math.inf

    def open(self, now: float) -> bool:
        """Whether a packet may go now."""
        return now >= self._clear_at

    def spend(self, size: int, now: float) -> None:
        """Count a packet of `size` bytes."""
        # A little credit, so that the moments between two wake-ups are not lost.
        self._clear_at = max(self._clear_at, now - 0.1) + (size + OVERHEAD) / self.rate


class Window:
    """Keeps unacknowledged data down to what the link has lately carried in QUEUE_SECONDS.

    Once bytes are in a kernel's or a modem's buffer they cannot be taken back, and everything newer
    waits behind them. So they are held here, where the newest can still replace the stale.
    """

    def __init__(self, least: int) -> None:
        self._least = least
        self._sent = 0
        self._flying: deque[tuple[float, int]] = deque()  # when each was sent, and its size
        self._flying_bytes = 0
        self._arrived: deque[tuple[float, int]] = deque()
        self._arrived_bytes = 0

    @property
    def empty(self) -> bool:
        return not self._flying

    def waited(self, now: float) -> float:
        """For how long the oldest packet has gone unacknowledged."""
        return now - self._flying[0][0] if self._flying else 0.0

    def room(self, now: float, priority: int) -> int:
        """The largest packet that may go now."""
        while self._arrived and self._arrived[0][0] < now - QUEUE_SECONDS:
            self._arrived_bytes -= self._arrived.popleft()[1]
        limit = min(self._least + self._arrived_bytes, 1 << 20)
        if self._flying_bytes >= limit * _FILL[priority] or len(self._flying) >= 100:
            return 0
        return min(limit // 2, MAX_PACKET_BYTES)

    def sent(self, size: int, now: float) -> None:
        """Count a packet of `size` bytes as in flight."""
        self._sent += 1
        self._flying.append((now, size + OVERHEAD))
        self._flying_bytes += size + OVERHEAD

    def acknowledge(self, packets: int, now: float) -> None:
        """The peer has had this many packets in all."""
        while self._flying and self._sent - len(self._flying) < packets:
            size = self._flying.popleft()[1]
            self._flying_bytes -= size
            self._arrived.append((now, size))
            self._arrived_bytes += size
