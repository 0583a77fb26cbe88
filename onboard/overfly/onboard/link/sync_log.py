"""Keyed state that a subscriber can catch up with from any point."""

from collections.abc import Hashable
from typing import Any, NamedTuple, TypeAlias

import msgspec

from overfly.shared.messages import Cursor

Key: TypeAlias = tuple[str, Hashable]  # the kind of item, and which one
MAX_WITHDRAWALS = 10_000


class SyncPage(NamedTuple):
    after: int | None  # the revision that it follows; None if the reader must forget what it held
    entries: list[tuple[Key, msgspec.Raw | None]]  # encoded; None for an item that was withdrawn
    cursor: Cursor
    complete: bool

    def items(self, kind: str) -> Any:
        return [value for key, value in self.entries if key[0] == kind and value is not None]

    def withdrawn(self, kind: str) -> Any:
        return [key[1] for key, value in self.entries if key[0] == kind and value is None]


class SyncLog:
    """Holds only each item's newest value, so a reader who was away gets each change once."""

    def __init__(self, session: str) -> None:
        self._session = session
        self._revision = 0
        self._horizon = 0  # withdrawals up to this revision have been forgotten
        self._withdrawals = 0
        self._entries: dict[Key, tuple[int, object]] = {}  # oldest change first

    @property
    def head(self) -> Cursor:
        return Cursor(self._session, self._revision, self._horizon)

    def clear(self) -> None:
        self._entries.clear()
        self._withdrawals = 0
        self._horizon = self._revision = self._revision + 1

    def put(self, key: Key, value: object) -> None:
        """The value must never change afterwards. None withdraws the item."""
        _, old = self._entries.get(key, (0, None))
        if value == old:
            return
        self._withdrawals += (value is None) - (old is None and key in self._entries)
        self._revision += 1
        self._entries.pop(key, None)
        self._entries[key] = (self._revision, value)
        if self._withdrawals > MAX_WITHDRAWALS:
            self._forget_older_withdrawals()

    def drop(self, key: Key) -> None:
        """Stop offering an item that is not withdrawn. Readers who hold it keep it."""
        del self._entries[key]

    def page(self, cursor: Cursor | None, size: int) -> SyncPage:
        """The changes that follow `cursor`, up to about `size` bytes of them."""
        start = cursor.revision if cursor and self._continues(cursor) else None
        later = []
        for key, (revision, value) in reversed(self._entries.items()):
            if revision <= (start or 0):
                break
            later.append((key, revision, value))
        entries: list[tuple[Key, msgspec.Raw | None]] = []
        reached = self._revision
        while later and size > 0:
            key, reached, value = later.pop()
            encoded = msgspec.msgpack.encode(value)
            entries.append((key, None if value is None else msgspec.Raw(encoded)))
            size -= len(encoded)
        cursor = Cursor(self._session, reached, self._horizon) if later else self.head
        return SyncPage(start, entries, cursor, not later)

    def _continues(self, cursor: Cursor) -> bool:
        """False if its reader could hold an item whose withdrawal has been forgotten."""
        if cursor.session != self._session or cursor.revision > self._revision:
            return False
        return cursor.revision >= self._horizon or cursor.horizon == self._horizon

    def _forget_older_withdrawals(self) -> None:
        withdrawn = [key for key, (_, value) in self._entries.items() if value is None]
        for key in withdrawn[: len(withdrawn) // 2]:
            self._horizon = self._entries.pop(key)[0]
            self._withdrawals -= 1
