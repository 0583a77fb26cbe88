"""The map, the track and the thumbnails, as logs that a subscriber can catch up with from any point."""

import itertools
import math
import time
from array import array
from bisect import bisect_right
from collections.abc import Callable, Hashable
from typing import Any, NamedTuple, TypeAlias

import msgspec

from overfly.shared.geo.earth import offset_between
from overfly.shared.geo.pose import Pose
from overfly.shared.geo.zone_map import ZoneMap
from overfly.shared.geo.zones import MapChanges
from overfly.shared.messages import VERSION, Cursor, Leg, Map, Thumbnail, Thumbnails, Track, encode

Key: TypeAlias = Hashable  # a zone's id, a patch's place or a leg's number
Queue: TypeAlias = dict[Key, Key]  # items by the reason to send them, the most urgent first
_ITEM_BYTES = 50  # a page takes one item from each queue for so much of its size
MAX_WITHDRAWALS = 10_000
_SPARE = 64  # changes, and an eighth of those held
TRACK_STEP = 5.0  # metres between the track's points
LEG_POINTS = 16
NEWEST_ZONES = 256  # these go ahead of older changes to a reader who is behind
MAX_THUMBNAILS = 1000  # under 2 MB; older ones live on only on the ground


class SyncPage(NamedTuple):
    """The changes that one message carries, and the reader's cursor after them."""

    after: int | None  # the revision that it follows; None if the reader must forget what it held
    entries: list[tuple[Key, msgspec.Raw | None]]  # encoded; None for an item that was withdrawn
    cursor: Cursor
    complete: bool

    def items(self, kind: type = int) -> Any:
        """The encoded values whose keys are of one type."""
        return [value for key, value in self.entries if isinstance(key, kind) and value is not None]

    def withdrawn(self) -> Any:
        """The keys of the withdrawn items."""
        return [key for key, value in self.entries if value is None]


Compose: TypeAlias = Callable[[SyncPage], bytes]  # makes a page into an encoded message


class SyncLog:
    """Gives only each item's newest value, so a reader who was away gets each change once.

    `urgent` gives queues of items that a reader should have soon, once for each reason.
    """

    def __init__(self, session: str, urgent: Callable[[], list[Queue]] = list) -> None:
        self._session, self._urgent = session, urgent
        self.revision = 0
        self._horizon = 0  # withdrawals up to this revision have been forgotten
        self._withdrawals = 0
        # The changes, oldest first. A dict by key would be five times the size, with every zone and patch.
        self._keys: list[Key] = []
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

    def put(self, key: Key, value: object) -> None:
        """The value must never change afterwards. None withdraws the item."""
        self.revision += 1
        self._keys.append(key)
        self._values.append(value)
        self._revisions.append(self.revision)
        self._withdrawals += value is None
        if len(self._keys) > self._room or self._withdrawals > MAX_WITHDRAWALS:
            self._tidy()

    def drop(self, key: Key) -> None:
        """Stop offering an item that is not withdrawn. Readers who hold it keep it."""
        for _ in range(self._keys.count(key)):
            at = self._keys.index(key)
            del self._keys[at], self._values[at], self._revisions[at]

    def page(self, cursor: Cursor | None, size: int, sent: dict[Key, int]) -> SyncPage:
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
        entries: list[tuple[Key, msgspec.Raw | None]] = []
        for key in itertools.chain(in_order[:1], *(keys[:most] for keys in ahead), in_order):
            if size <= 0:
                break
            if key in owed:
                at = owed.pop(key)
                sent[key], value = self._revisions[at], self._values[at]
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

    def _newest(self, first: int) -> dict[Key, int]:
        """Where each item's last change is, among those from `first` on. The newest comes first."""
        newest: dict[Key, int] = {}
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
        self._keys, self._values = ([each[at] for at in kept] for each in (self._keys, self._values))
        self._revisions = array("q", (self._revisions[at] for at in kept))
        self._withdrawals = sum(value is None for value in self._values)
        self._room = len(kept) + len(kept) // 8 + _SPARE


class SharedState:
    """Takes map changes, poses and thumbnails, and keeps them in `logs`. The server's lock guards it."""

    def __init__(self, session: str) -> None:
        self.map = ZoneMap()
        self.legs: list[Leg] = []
        self.pictured: dict[int, None] = {}  # zones that have a thumbnail, oldest first
        self._offered: set[int] = set()  # zones whose thumbnail is in the log
        self._map = SyncLog(session, self._newest_zones)
        self._track, self._thumbnails = SyncLog(session), SyncLog(session)
        self.logs: dict[str, tuple[SyncLog, Compose]] = {
            "map": (self._map, self._map_message),
            "track": (self._track, _track_message),
            "thumbnails": (self._thumbnails, _thumbnails_message),
        }

    def begin(self) -> None:
        """From now on, a log with nothing in it is published as empty."""
        for log, _ in self.logs.values():
            if not log.revision:
                log.clear()

    def change_map(self, changes: MapChanges) -> None:
        """Apply changes or a snapshot. Zones that end lose their thumbnails."""
        # A merge renames pieces in patches that the changes do not list.
        touched = [place for ended, _ in changes.merged for place in self.map.places(ended)]
        touched += [patch.key for patch in changes.patches]
        ended = [*changes.withdrawn, *(ended for ended, _ in changes.merged)]
        grid, listed = self.map.grid, [number for number in ended if number in self.map.zones]
        self.map.apply(changes)
        self.begin()
        if changes.whole:
            self._map.clear()
            if grid and self.map.grid and grid.origin == self.map.grid.origin:  # this flight's map, redrawn
                ended += self.pictured.keys() - self.map.zones.keys()
            else:
                self._thumbnails.clear()
                self.pictured.clear()
                self._offered.clear()
        for place in dict.fromkeys(touched):
            self._map.put(place, self.map.patches[place])
        for number in dict.fromkeys([*listed, *(zone.id for zone in changes.zones)]):
            self._map.put(number, self.map.zones.get(number))
        for number in ended:
            if number in self._offered and number not in self.map.zones:
                self._offered.remove(number)
                self.pictured.pop(number, None)
                self._thumbnails.put(number, None)
        self._map.put("revision", self.map.revision)

    def fly_to(self, pose: Pose) -> None:
        """Add a point to the track, if it is far enough from the last."""
        if not (abs(pose.latitude) <= 90 and abs(pose.longitude) <= 180):
            return
        points = self.legs[-1].points if self.legs else ()
        if points:
            last = points[-1][0] / 1e7, points[-1][1] / 1e7
            if math.hypot(*offset_between(pose.longitude, pose.latitude, last)) < TRACK_STEP:
                return
        points = self.legs.pop().points if 0 < len(points) < LEG_POINTS else ()
        self._add_leg(
            Leg(len(self.legs), (*points, (round(pose.longitude * 1e7), round(pose.latitude * 1e7))))
        )

    def replace_track(self, legs: list[Leg]) -> None:
        """Start the track again with these legs."""
        self._track.clear()
        self.legs = []
        for leg in legs:
            self._add_leg(leg)

    def add_thumbnail(self, thumbnail: Thumbnail) -> None:
        """Offer a thumbnail, unless its zone has gone from the map."""
        if thumbnail.zone in self.map.zones:
            self.pictured[thumbnail.zone] = None
            self.pass_on_thumbnail(thumbnail)
        if len(self.pictured) > MAX_THUMBNAILS:
            oldest = next(iter(self.pictured))
            del self.pictured[oldest]
            self._offered.remove(oldest)
            self._thumbnails.drop(oldest)

    def pass_on_thumbnail(self, thumbnail: Thumbnail) -> None:
        """Offer a thumbnail until its zone ends. It may have come ahead of that zone."""
        self._offered.add(thumbnail.zone)
        self._thumbnails.put(thumbnail.zone, thumbnail)

    def _newest_zones(self) -> list[Queue]:
        """The zones, and apart from them, since it is several times the size, a patch to draw each by."""
        zones = list(itertools.islice(reversed(self.map.zones), NEWEST_ZONES))
        places = {zone: next(self.map.places(zone), None) for zone in zones}
        return [
            {("listed", zone): zone for zone in zones},
            {("drawn", zone): place for zone, place in places.items() if place},
        ]

    def _add_leg(self, leg: Leg) -> None:
        self.legs.append(leg)
        self._track.put(leg.number, leg)

    def _map_message(self, page: SyncPage) -> bytes:
        return encode(
            Map(
                **_header(page),
                revision=self.map.revision,
                next_id=self.map.next_id,
                grid=self.map.grid,
                classes=self.map.classes,
                zones=page.items(),
                withdrawn=page.withdrawn(),
                patches=page.items(tuple),
            )
        )


def _track_message(page: SyncPage) -> bytes:
    return encode(Track(**_header(page), legs=page.items()))


def _thumbnails_message(page: SyncPage) -> bytes:
    return encode(Thumbnails(**_header(page), thumbnails=page.items(), withdrawn=page.withdrawn()))


def _header(page: SyncPage) -> dict[str, Any]:
    return {
        "version": VERSION,
        "session": page.cursor.session,
        "sequence": page.cursor.revision,
        "time": time.monotonic(),
        "after": page.after,
        "complete": page.complete,
        "cursor": page.cursor,
    }
