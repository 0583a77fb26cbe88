"""The map, the track and the thumbnails, as logs that a subscriber can catch up with from any point."""

import math
import time
from typing import Any

from overfly.onboard.link.sync_log import ELSEWHERE, Compose, Queue, SyncLog, SyncPage
from overfly.shared.geo.earth import offset_between
from overfly.shared.geo.pose import Pose
from overfly.shared.geo.zone_map import ZoneMap
from overfly.shared.geo.zones import GroundZone, Key, MapChanges, Patch
from overfly.shared.messages import VERSION, Leg, Map, Thumbnail, Thumbnails, Track, encode

TRACK_STEP = 5.0  # metres between the track's points
LEG_POINTS = 16
NEWEST_ZONES = 256  # these go ahead of older changes to a reader who is behind
MAX_THUMBNAILS = 1000  # under 2 MB; older ones live on only on the ground
_SIDE = 1 << 26  # patches across the largest map
_PATCHES = range(-2 * _SIDE**2, -(_SIDE**2))  # their keys in the log, row by row


class SharedState:
    """Takes map changes, poses and thumbnails, and keeps them in `logs`. The server's lock guards it."""

    def __init__(self, session: str) -> None:
        self.map = ZoneMap()
        self.legs: list[Leg] = []
        self.pictured: dict[int, None] = {}  # zones that have a thumbnail, oldest first
        self._offered: set[int] = set()  # zones whose thumbnail is in the log
        self._newest: list[int] = []  # the zones that were listed last, oldest first
        self._map = SyncLog(session, self._newest_zones, self._on_map)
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

    def change_map(self, changes: MapChanges, after: ZoneMap | None = None) -> None:
        """Apply changes or a snapshot, or take the map `after` them. Zones that end lose their thumbnails."""
        # A merge renames pieces in patches that the changes do not list.
        touched = [place for ended, _ in changes.merged for place in self.map.places(ended)]
        touched += [patch.key for patch in changes.patches]
        ended = [*changes.withdrawn, *(ended for ended, _ in changes.merged)]
        grid, listed = self.map.grid, [number for number in ended if number in self.map.zones]
        new = [zone.id for zone in changes.zones if changes.whole or zone.id not in self.map.zones]
        if after:
            self.map = after
        else:
            self.map.apply(changes)
        gone = {number for number in listed if number not in self.map.zones}
        earlier = [] if changes.whole else [number for number in self._newest if number not in gone]
        self._newest = (earlier + new)[-NEWEST_ZONES:]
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
            self._map.put(_key_of(place), ELSEWHERE)
        for number in dict.fromkeys([*listed, *(zone.id for zone in changes.zones)]):
            self._map.put(number, None if number in gone else ELSEWHERE)
        for number in ended:
            if number in self._offered and number not in self.map.zones:
                self._offered.remove(number)
                self.pictured.pop(number, None)
                self._thumbnails.put(number, None)
        self._map.touch()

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
        zones = self._newest[::-1]
        places = {zone: next(self.map.places(zone), None) for zone in zones}
        return [
            {("listed", zone): zone for zone in zones},
            {("drawn", zone): _key_of(place) for zone, place in places.items() if place},
        ]

    def _on_map(self, key: int) -> GroundZone | Patch | None:
        return self.map.patches[_place_of(key)] if key in _PATCHES else self.map.zones.get(key)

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
                patches=page.items(_PATCHES),
            )
        )


def _key_of(place: Key) -> int:
    return _PATCHES[(place[1] + _SIDE // 2) * _SIDE + place[0] + _SIDE // 2]


def _place_of(key: int) -> Key:
    y, x = divmod(key - _PATCHES.start, _SIDE)
    return x - _SIDE // 2, y - _SIDE // 2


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
