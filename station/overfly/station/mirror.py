"""The ground's copy of the aircraft's map, track and thumbnails."""

from msgspec.structs import replace

from overfly.shared.geo.zone_map import ZoneMap
from overfly.shared.geo.zones import MapChanges, MapError
from overfly.shared.messages import Cursor, Leg, Map, Thumbnail, Thumbnails, Track, Update, topic_of


class Mirror:
    """Rebuilds the map, track and thumbnails from every Map, Track and Thumbnails message, in order."""

    def __init__(self) -> None:
        self.map = ZoneMap()
        self.legs: dict[int, Leg] = {}
        self.thumbnails: dict[int, Thumbnail] = {}  # by zone id
        self.cursors: dict[str, Cursor] = {}
        self.complete: dict[str, bool] = {}  # by topic; until then, a zone may lack some of its patches

    @property
    def track(self) -> list[tuple[float, float]]:
        """The path flown so far, as longitudes and latitudes."""
        return [(x / 1e7, y / 1e7) for _, leg in sorted(self.legs.items()) for x, y in leg.points]

    def apply(self, update: Update) -> None:
        """Apply an update. Raises MapError, and changes nothing, if it is damaged or one was missed."""
        topic, fresh = topic_of(update), update.after is None
        held = self.cursors.get(topic)
        if not fresh and (held is None or (held.session, held.revision) != (update.session, update.after)):
            raise MapError(f"A {topic} message was missed. Subscribe again.")
        if isinstance(update, Map):
            self.map.apply(changes_of(update, self.map.revision + 1))
            self.map.revision = update.revision
        elif isinstance(update, Track):
            if fresh:
                self.legs.clear()
            self.legs.update((leg.number, leg) for leg in update.legs)
        elif isinstance(update, Thumbnails):
            for zone in list(self.thumbnails) if fresh else update.withdrawn:
                self.thumbnails.pop(zone, None)
            self.thumbnails.update((thumbnail.zone, thumbnail) for thumbnail in update.thumbnails)
        self.cursors[topic], self.complete[topic] = update.cursor, update.complete

    def whole(self, latest: Update) -> Update:
        """One message that stands for all of that topic up to `latest`."""
        if isinstance(latest, Map):
            zones, patches = tuple(self.map.zones.values()), tuple(self.map.patches.values())
            return replace(latest, after=None, zones=zones, patches=patches, withdrawn=())
        if isinstance(latest, Track):
            return replace(latest, after=None, legs=tuple(self.legs.values()))
        return replace(latest, after=None, thumbnails=tuple(self.thumbnails.values()), withdrawn=())


def changes_of(update: Map, revision: int) -> MapChanges:
    """A Map message as the changes that bring a ZoneMap to `revision`.

    One message may stand for many of the aircraft's revisions, so the reader numbers it.
    """
    return MapChanges(
        revision=revision,
        next_id=update.next_id,
        whole=update.after is None,
        grid=update.grid,
        classes=update.classes,
        withdrawn=update.withdrawn,
        zones=update.zones,
        patches=update.patches,
    )
