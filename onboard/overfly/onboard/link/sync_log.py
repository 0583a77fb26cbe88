"""A log of changes that a subscriber can catch up with from any point."""

import itertools
from array import array
from bisect import bisect_right
from collections.abc import Callable, Hashable
from typing import Any, NamedTuple, TypeAlias

import msgspec

from overfly.shared.messages import Cursor

Queue: TypeAlias = dict[Hashable, int]  # items' keys by the reason to send them, the most urgent first
NUMBERS = range(1 << 63)  # the keys of items that have a number of their own
ELSEWHERE = object()  # stands for a value that is looked up when it is sent
MAX_WITHDRAWALS = 10_000
_HEADER = -1  # the key of a change to nothing but the messages' own fields
_ITEM_BYTES = 50  # a page takes one item from each queue for so much of its size
_SPARE = 64  # changes, and an eighth of those held


class SyncPage(NamedTuple):
    """The changes that one message carries, and the reader's cursor after them."""

    after: int | None  # the revision that it follows; None if the reader must forget what it held
    entries: list[tuple[int, msgspec.Raw | None]]  # encoded; None for an item that was withdrawn
    cursor: Cursor
    complete: bool

    def items(self, keys: range = NUMBERS) -> Any:
        """The encoded values whose keys are in this range."""
        return [value for key, value in self.entries if key in keys and value is not None]

    def withdrawn(self) -> Any:
        """The keys of the withdrawn items."""
        return [key for key, value in self.entries if value is None]


Compose: TypeAlias = Callable[[SyncPage], bytes]  # makes a page into an encoded message


class SyncLog:
    """Gives only each item's newest value, so a reader who was away gets each change once.

    `urgent` gives queues of items that a reader should have soon, once for each reason. `look_up` gives
    the present value of an item that is held ELSEWHERE.
    """

    def __init__(
        self,
        session: str,
        urgent: Callable[[], list[Queue]] = list,
        look_up: Callable[[int], object] = lambda _: None,
    ) -> None:
        self._session, self._urgent, self._look_up = session, urgent, look_up
        self.revision = 0
        self._horizon = 0  # withdrawals up to this revision have been forgotten
        self._withdrawals = 0
        # The changes, oldest first. A dict by key would be five times the size, with every zone and patch.
        self._keys = array("q")
        self._values: list[object] = []
        self._revisions = array("q")
        self._room = _SPARE  # for changes, until those that were overtaken are dropped

    @property
    def head(self) -> Cursor:
        """The cursor of a reader who has everything."""
        return Cursor(self._session, self.revision, self._horizon)

    def clear(self) -> None:
        """Forget every item, and make readers forget them too."""
        self._keep([])
        self._horizon = self.revision = self.revision + 1

    def put(self, key: int, value: object) -> None:
        """The value must never change afterwards. None withdraws the item."""
        self.revision += 1
        self._keys.append(key)
        self._values.append(value)
        self._revisions.append(self.revision)
        self._withdrawals += value is None
        if len(self._keys) > self._room or self._withdrawals > MAX_WITHDRAWALS:
            self._tidy()

    def touch(self) -> None:
        """Send readers a message, even if no item has changed."""
        self.put(_HEADER, 0)

    def drop(self, key: int) -> None:
        """Stop offering an item that is not withdrawn. Readers who hold it keep it."""
        for _ in range(self._keys.count(key)):
            at = self._keys.index(key)
            del self._keys[at], self._values[at], self._revisions[at]

    def page(self, cursor: Cursor | None, size: int, sent: dict[Any, int]) -> SyncPage:
        """The changes that follow `cursor`, up to about `size` bytes of them.

        They go from the oldest on, so what is still changing waits until it has settled. But some withdrawals
        and urgent items go ahead of all but the first, which moves the cursor. `sent` starts empty for each
        reader; in it are kept the revisions that it has ahead of its cursor, and the reasons that were met.
        """
        start = cursor.revision if cursor and self._continues(cursor) else None
        if start is None:
            sent.clear()
        owed = self._newest(bisect_right(self._revisions, start or 0))
        for key in [key for key in sent if key in owed and sent[key] == self._revisions[owed[key]]]:
            del owed[key]
        queues, in_order = self._urgent(), list(reversed(owed))
        ahead = [[key for key, at in owed.items() if self._values[at] is None]]
        ahead += [[key for why, key in queue.items() if why not in sent and key in owed] for queue in queues]
        most = max(1, size // _ITEM_BYTES)
        entries: list[tuple[int, msgspec.Raw | None]] = []
        for key in itertools.chain(in_order[:1], *(keys[:most] for keys in ahead), in_order):
            if size <= 0:
                break
            if key in owed:
                at = owed.pop(key)
                sent[key] = self._revisions[at]
                value = self._look_up(key) if self._values[at] is ELSEWHERE else self._values[at]
                encoded = msgspec.msgpack.encode(value)
                entries.append((key, None if value is None else msgspec.Raw(encoded)))
                size -= len(encoded)
        sent |= {why: 0 for queue in queues for why, key in queue.items() if key not in owed}
        reached = self._revisions[next(reversed(owed.values()))] - 1 if owed else self.revision
        for key in {key for key in sent if sent[key] <= reached}.difference(*queues):
            del sent[key]
        return SyncPage(start, entries, Cursor(self._session, reached, self._horizon), not owed)

    def _continues(self, cursor: Cursor) -> bool:
        """False if its reader could hold an item whose withdrawal has been forgotten."""
        if cursor.session != self._session or cursor.revision > self.revision:
            return False
        return cursor.revision >= self._horizon or cursor.horizon == self._horizon

    def _newest(self, first: int) -> dict[int, int]:
        """Where each item's last change is, among those from `first` on. The newest comes first."""
        newest: dict[int, int] = {}
        for at in reversed(range(first, len(self._keys))):
            newest.setdefault(self._keys[at], at)
        return newest

    def _tidy(self) -> None:
        """Drop the changes that were overtaken, and the older half of too many withdrawals."""
        kept = list(reversed(self._newest(0).values()))
        withdrawn = [at for at in kept if self._values[at] is None]
        if self._withdrawals > MAX_WITHDRAWALS and (older := withdrawn[: len(withdrawn) // 2]):
            self._horizon = self._revisions[older[-1]]
            kept = [at for at in kept if at > older[-1] or self._values[at] is not None]
        self._keep(kept)

    def _keep(self, kept: list[int]) -> None:
        self._values = [self._values[at] for at in kept]
        self._keys = array("q", (self._keys[at] for at in kept))
        self._revisions = array("q", (self._revisions[at] for at in kept))
        self._withdrawals = sum(value is None for value in self._values)
        self._room = len(kept) + len(kept) // 8 + _SPARE
