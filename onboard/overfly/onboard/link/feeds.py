"""What one reader has yet to be sent of one topic."""

from collections import deque
from collections.abc import Callable
from typing import Protocol, TypeAlias

from overfly.onboard.link.sync_log import SyncLog, SyncPage
from overfly.shared.messages import Cursor

STALE_SECONDS = 1.0
PAGE_BYTES = 1 << 14

Compose: TypeAlias = Callable[[SyncPage], bytes]


class Feed(Protocol):
    @property
    def pending(self) -> bool: ...

    @property
    def catching_up(self) -> bool:
        """Whether it is making up for an absence, which no budget holds back."""

    def take(self, now: float) -> bytes: ...


class Recent:
    """Every message while the reader keeps up; once it falls behind, the newest."""

    catching_up = False

    def __init__(self, length: int) -> None:
        self._queue: deque[tuple[float, bytes]] = deque(maxlen=length)

    @property
    def pending(self) -> bool:
        return bool(self._queue)

    def add(self, message: bytes, now: float) -> None:
        self._queue.append((now, message))

    def take(self, now: float) -> bytes:
        if now - self._queue[0][0] <= STALE_SECONDS:
            return self._queue.popleft()[1]
        newest = self._queue[-1][1]
        self._queue.clear()
        return newest


class Follower:
    """A ledger's changes, from wherever the reader has got to."""

    def __init__(self, ledger: SyncLog, compose: Compose, cursor: Cursor | None) -> None:
        self._ledger = ledger
        self._compose = compose
        self._cursor = cursor
        self._level = False  # whether the reader has been told that it has everything
        self.catching_up = True

    @property
    def pending(self) -> bool:
        head = self._ledger.head
        # Until a restarted daemon knows what it carries on with, its readers keep what they have.
        return head.revision > 0 and (not self._level or self._cursor != head)

    def take(self, now: float) -> bytes:
        page = self._ledger.page(self._cursor, PAGE_BYTES)
        # A budget may make the reader wait, but never leave it more than a page behind.
        self.catching_up = not (self._level and page.complete)
        self._cursor, self._level = page.cursor, page.complete
        return self._compose(page)
