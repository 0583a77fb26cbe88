"""A dict that holds what is not in use as bytes, in about a sixth of the memory."""

from collections import OrderedDict
from collections.abc import Callable, Hashable, Iterator, MutableMapping, ValuesView
from typing import Any, Self, TypeVar

import msgspec

K = TypeVar("K")
V = TypeVar("V")
_OPEN = 16  # groups


class PackedDict(MutableMapping[K, V]):
    """Keys that are used together share a group, and only the groups used last are held as objects.

    `kind` is the type of a plain dict of the same items, whose values must be immutable. Even reading is
    for one thread only, but `copy.copy` is quick and shares nearly all of its memory.
    """

    def __init__(self, kind: type[dict[K, V]], group_of: Callable[[K], Hashable]) -> None:
        self._unpack: Callable[[bytes], dict[K, V]] = msgspec.msgpack.Decoder(kind).decode
        self._group_of = group_of
        self._packed: dict[Hashable, bytes] = {}  # every group; empty if it has changed since it was opened
        self._open: OrderedDict[Hashable, dict[K, V]] = OrderedDict()  # least recently used first
        self._length = 0

    def __copy__(self) -> Self:
        twin = object.__new__(type(self))
        vars(twin).update(vars(self), _packed=self._packed.copy())
        twin._open = OrderedDict({group: items.copy() for group, items in self._open.items()})
        return twin

    def __len__(self) -> int:
        return self._length

    def __iter__(self) -> Iterator[K]:
        for items in self.groups():
            yield from items

    def __contains__(self, key: Any) -> bool:
        return key in self._items(self._group_of(key))

    def __getitem__(self, key: K) -> V:
        return self._items(self._group_of(key))[key]

    def __setitem__(self, key: K, value: V) -> None:
        group = self._group_of(key)
        if group not in self._packed:
            self._admit(group, {})
        items = self._items(group)
        self._length += key not in items
        items[key], self._packed[group] = value, b""

    def __delitem__(self, key: K) -> None:
        group = self._group_of(key)
        items = self._items(group)
        del items[key]
        self._length -= 1
        self._packed[group] = b""
        if not items:
            del self._packed[group], self._open[group]

    def get(self, key: K, default: Any = None) -> Any:
        return self._items(self._group_of(key)).get(key, default)

    def values(self) -> ValuesView[V]:
        return _Values(self)

    def groups(self) -> Iterator[dict[K, V]]:
        """All the items, unpacked a group at a time and not kept."""
        for group in self._packed:
            yield self._open.get(group) or self._unpack(self._packed[group])

    def _items(self, group: Hashable) -> dict[K, V]:
        if (items := self._open.get(group)) is not None:
            self._open.move_to_end(group)
            return items
        return self._admit(group, self._unpack(self._packed[group])) if group in self._packed else {}

    def _admit(self, group: Hashable, items: dict[K, V]) -> dict[K, V]:
        if len(self._open) >= _OPEN:
            oldest, held = self._open.popitem(last=False)
            # Copied, since msgspec's own bytes keep spare room.
            self._packed[oldest] = self._packed[oldest] or bytes(memoryview(msgspec.msgpack.encode(held)))
        self._open[group] = items
        return items


class _Values(ValuesView[V]):
    _mapping: PackedDict[Any, V]

    def __iter__(self) -> Iterator[V]:
        for items in self._mapping.groups():
            yield from items.values()
