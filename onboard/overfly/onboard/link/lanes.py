"""Readers, what each has yet to be sent of a topic (its feed), and the lane that carries it."""

import math
import secrets
import zlib
from collections import deque
from typing import TypeAlias

import msgspec

from overfly.onboard.link.fetches import FrameFeed
from overfly.onboard.link.pacing import Allowance, Window
from overfly.onboard.link.sync_log import Compose, SyncLog
from overfly.shared.link.packets import Packet
from overfly.shared.messages import Cursor, Topic

STALE_SECONDS = 1.0
_SLOW, _SLOW_FOR = 0.5, 10.0  # seconds that an acknowledgement takes on a slow link, and for which that holds
_encode = msgspec.msgpack.encode


class Recent:
    """Every message while the reader keeps up; once it falls behind, the newest."""

    catching_up = False  # whether it is making up for an absence, which no budget holds back

    def __init__(self, length: int) -> None:
        self._queue: deque[tuple[float, bytes]] = deque(maxlen=length)

    @property
    def pending(self) -> bool:
        return bool(self._queue)

    def add(self, message: bytes, now: float) -> None:
        """Queue an encoded message."""
        self._queue.append((now, message))

    def take(self, now: float) -> bytes:
        """The next encoded message. There must be one `pending`."""
        if now - self._queue[0][0] <= STALE_SECONDS:
            return self._queue.popleft()[1]
        newest = self._queue[-1][1]
        self._queue.clear()
        return newest


class Follower:
    """A log's changes, from wherever the reader has got to."""

    def __init__(self, log: SyncLog, compose: Compose, cursor: Cursor | None, page_bytes: int) -> None:
        self._log = log
        self._compose = compose
        self._cursor = cursor
        self._page_bytes = page_bytes
        self._sent: dict[object, int] = {}
        self._level = False  # whether the reader has been told that it has everything
        self.catching_up = True

    @property
    def pending(self) -> bool:
        head = self._log.head
        # Until a restarted daemon knows what it carries on with, its readers keep what they have.
        return head.revision > 0 and (not self._level or self._cursor != head)

    def take(self, now: float) -> bytes:
        """The next page of changes, as an encoded message."""
        page = self._log.page(self._cursor, self._page_bytes, self._sent)
        # A budget may make the reader wait, but never leave it more than a page behind.
        self.catching_up = not (self._level and page.complete)
        self._cursor, self._level = page.cursor, page.complete
        return self._compose(page)


Feed: TypeAlias = Recent | Follower | FrameFeed


class Lane:
    """Whole messages under the topic's own name, for plain SUB sockets. They say nothing of their link."""

    def __init__(self, topic: Topic, feed: Feed, budget: float | None) -> None:
        self.topic = topic
        self.name = topic.name.encode()  # under which it is sent
        self.feed = feed
        self.served = 0.0
        self._allowance = Allowance(budget * topic.share if budget and topic.share else None)
        self._next_at = -math.inf
        self._rest = b""  # of a message that goes in packets

    @property
    def drained(self) -> bool:
        return not self.feed.pending

    def idle_until(self, moment: float) -> bool:
        """Whether it has nothing to send before then, unless more is given to it."""
        return not self._rest and (self._next_at > moment or not self.feed.pending)

    def next_frames(self, now: float, largest: int, hurry: bool) -> tuple[bytes, bytes] | None:
        """The topic and the body to send now, or None. With `hurry`, no rate or budget holds it back."""
        if not self._due(now, hurry):
            return None
        message = self.feed.take(now)
        self._charge(len(message), now)
        return self.name, message

    def _due(self, now: float, hurry: bool) -> bool:
        return (hurry or (now >= self._next_at and self._allowance.open(now))) and self.feed.pending

    def _charge(self, size: int, now: float) -> None:
        if not self.feed.catching_up:
            self._allowance.spend(size, now)
        if self.topic.catches_up and self.topic.rate and not self.feed.pending:
            self._next_at = now + 1 / self.topic.rate
        elif self.topic.pause:
            self._next_at = now + self.topic.pause


class Peer:
    """A subscriber that acknowledges what it gets."""

    def __init__(self, name: bytes, window: Window, now: float) -> None:
        self.name = name
        self.stream = secrets.randbits(32)
        self.window = window
        self.welcomed = now
        self.greeted = False
        self.frames: FrameFeed | None = None  # once it has asked for one

    def silent_for(self, now: float) -> float:
        """Seconds for which it has owed an answer."""
        return self.window.waited(now) if self.greeted else now - self.welcomed


class PeerLane(Lane):
    """Compressed, and cut into packets, so that a large message never holds up an urgent one.

    On a link that is not `narrow`, and for as long as it keeps up, frames' zones are only stored.
    """

    def __init__(
        self, topic: Topic, feed: Feed, budget: float | None, peer: Peer, narrow: bool = True
    ) -> None:
        super().__init__(topic, feed, budget)
        self.peer, self.name = peer, peer.name
        self._level = 6 if budget else 1
        self._compress_until = math.inf if narrow or budget or topic.name != "zones" else -math.inf
        # One stream for all its messages: each is mostly the one before it.
        self._deflate, self._deflating = zlib.compressobj(self._level, wbits=-15), self._level

    @property
    def drained(self) -> bool:
        return not self._rest and not self.feed.pending and self.peer.window.empty

    def next_frames(self, now: float, largest: int, hurry: bool) -> tuple[bytes, bytes] | None:
        if not self._rest and not self._due(now, hurry):
            return None
        size = min(self.peer.window.room(now, self.topic.priority), largest)
        if not size:
            return None
        if not self._rest:
            self._rest = self._compressed(self.feed.take(now), now)
            self._charge(len(self._rest), now)
        data, self._rest = self._rest[:size], self._rest[size:]
        self.peer.window.sent(len(data), now)
        return self.name, _encode(Packet(self.peer.stream, self.topic.name, now, data, bool(self._rest)))

    def _compressed(self, message: bytes, now: float) -> bytes:
        if self.peer.window.waited(now) > _SLOW:
            self._compress_until = max(self._compress_until, now + _SLOW_FOR)
        level = self._level if now < self._compress_until else 0
        if level != self._deflating:  # a new compressor refers to nothing earlier, so the stream stays whole
            self._deflate, self._deflating = zlib.compressobj(level, wbits=-15), level
        return self._deflate.compress(message) + self._deflate.flush(zlib.Z_SYNC_FLUSH)
