"""Recording the map so that any one segment is enough to rebuild it."""

import heapq
import math

import msgspec

from overfly.onboard.recorder.card import Card
from overfly.onboard.recorder.channels import GEOJSON, MAP, GeoJson
from overfly.shared.geo.zone_map import ZoneMap
from overfly.shared.geo.zones import MapChanges

_DRAW_INTERVAL = 10 * 10**9  # nanoseconds
_MOST_DRAWN = 500


class MapWriter:
    """Writes changes, but the whole map first in each segment and after any change that was lost."""

    def __init__(self, card: Card) -> None:
        self._card = card
        self._map = ZoneMap()
        self._intact = False
        self._undrawn = False
        self._drawn_at = -math.inf

    def add(self, changes: MapChanges, nanoseconds: int, after: ZoneMap | None = None) -> None:
        """Changes may be missed before those that come with the map `after` them."""
        intact = self._intact and self._map.follows(changes) and self._card.segment_has(MAP)
        if after:
            self._map = after
        else:
            self._map.apply(changes)
        data = msgspec.json.encode(changes if intact else self._map.streamed(), enc_hook=next)
        self._intact = self._card.add(MAP, nanoseconds, data)
        self._undrawn = True
        if nanoseconds >= self._drawn_at + _DRAW_INTERVAL:
            self.draw(nanoseconds)

    def draw(self, nanoseconds: int) -> None:
        """The largest zones as points for Foxglove's map. Outlines would need shapely on the aircraft."""
        if not (self._undrawn and self._map.zones):
            return
        features = [
            {
                "type": "Feature",
                "geometry": {"type": "Point", "coordinates": [zone.longitude, zone.latitude]},
                "properties": {"name": f"{zone.name} {zone.id}", **zone.properties()},
            }
            for zone in heapq.nlargest(_MOST_DRAWN, self._map.zones.values(), key=lambda zone: zone.area)
        ]
        text = msgspec.json.encode({"type": "FeatureCollection", "features": features}).decode()
        self._card.add(GEOJSON, nanoseconds, msgspec.json.encode(GeoJson(text)))
        self._undrawn, self._drawn_at = False, nanoseconds
