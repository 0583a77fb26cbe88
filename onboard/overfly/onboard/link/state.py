"""The map, the track and the thumbnails, as ledgers that subscribers catch up with."""

import math
import time
from typing import Any

from overfly.onboard.link.feeds import Compose
from overfly.onboard.link.sync_log import SyncLog, SyncPage
from overfly.shared.geo.earth import metres_per_degree, wrap
from overfly.shared.geo.pose import Pose
from overfly.shared.geo.zone_map import ZoneMap
from overfly.shared.geo.zones import MapChanges
from overfly.shared.messages import VERSION, Leg, Map, Thumbnail, Thumbnails, Track, encode

TRACK_STEP = 5.0  # metres between the track's points
LEG_POINTS = 16
MAX_THUMBNAILS = 1000  # under 2 MB; older ones live on only on the ground


class SharedState:
    """Not thread-safe: the server's lock guards it."""

    def __init__(self, session: str) -> None:
        self.map = ZoneMap()
        self.legs: list[Leg] = []
        self.pictured: dict[int, None] = {}  # zones that have a thumbnail, oldest first
        self._map, self._track, self._thumbnails = (SyncLog(session) for _ in range(3))
        self.ledgers: dict[str, tuple[SyncLog, Compose]] = {
            "map": (self._map, self._map_message),
            "track": (self._track, _track_message),
            "thumbnails": (self._thumbnails, _thumbnails_message),
        }

    def begin(self) -> None:
        """From now on, a ledger with nothing in it is published as empty."""
        for ledger, _ in self.ledgers.values():
            if not ledger.head.revision:
                ledger.clear()

    def change_map(self, changes: MapChanges) -> None:
        # A merge renames pieces in patches that the changes do not list.
        touched = [place for ended, _ in changes.merged for place in self.map.places(ended)]
        touched += [patch.key for patch in changes.patches]
        self.map.apply(changes)
        self.begin()
        if changes.whole:
            self._map.clear()
            self._thumbnails.clear()
            self.pictured.clear()
        for place in touched:
            self._map.put(("patch", place), self.map.patches[place])
        ended = [*changes.withdrawn, *(ended for ended, _ in changes.merged)]
        for number in [*ended, *(zone.id for zone in changes.zones)]:
            self._map.put(("zone", number), self.map.zones.get(number))
            if number not in self.map.zones:
                self.pictured.pop(number, None)
                self._thumbnails.put(("zone", number), None)
        self._map.put(("revision", 0), self.map.revision)

    def fly_to(self, pose: Pose) -> None:
        if not (abs(pose.latitude) <= 90 and abs(pose.longitude) <= 180):
            return
        points = self.legs[-1].points if self.legs else ()
        if points:
            east, north = metres_per_degree(pose.latitude)
            x, y = wrap(pose.longitude - points[-1][0] / 1e7), pose.latitude - points[-1][1] / 1e7
            if math.hypot(x * east, y * north) < TRACK_STEP:
                return
        points = self.legs.pop().points if 0 < len(points) < LEG_POINTS else ()
        self._add_leg(
            Leg(len(self.legs), (*points, (round(pose.longitude * 1e7), round(pose.latitude * 1e7))))
        )

    def replace_track(self, legs: list[Leg]) -> None:
        self._track.clear()
        self.legs = []
        for leg in legs:
            self._add_leg(leg)

    def add_thumbnail(self, thumbnail: Thumbnail) -> None:
        if thumbnail.zone in self.map.zones:
            self.pictured[thumbnail.zone] = None
            self._thumbnails.put(("zone", thumbnail.zone), thumbnail)
        if len(self.pictured) > MAX_THUMBNAILS:
            oldest = next(iter(self.pictured))
            del self.pictured[oldest]
            self._thumbnails.drop(("zone", oldest))

    def _add_leg(self, leg: Leg) -> None:
        self.legs.append(leg)
        self._track.put(("leg", leg.number), leg)

    def _map_message(self, page: SyncPage) -> bytes:
        return encode(
            Map(
                **_header(page),
                revision=self.map.revision,
                next_id=self.map.next_id,
                grid=self.map.grid,
                classes=self.map.classes,
                zones=page.items("zone"),
                withdrawn=page.withdrawn("zone"),
                patches=page.items("patch"),
            )
        )


def _track_message(page: SyncPage) -> bytes:
    return encode(Track(**_header(page), legs=page.items("leg")))


def _thumbnails_message(page: SyncPage) -> bytes:
    return encode(
        Thumbnails(**_header(page), thumbnails=page.items("zone"), withdrawn=page.withdrawn("zone"))
    )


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
