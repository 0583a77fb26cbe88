"""What the vector formats share."""

from collections.abc import Iterator

import numpy as np
import shapely
from shapely import MultiPolygon, Polygon

from overfly.shared.geo.zone_map import ZoneMap
from overfly.shared.geo.zones import GroundZone
from overfly.shared.outlines import outline


def outlined(zone_map: ZoneMap) -> Iterator[tuple[GroundZone, Polygon | MultiPolygon]]:
    """Each zone with its polygon, in order of id."""
    for zone in sorted(zone_map.zones):
        yield zone_map.zones[zone], rounded(zone_map, outline(zone_map, zone))


def rounded(zone_map: ZoneMap, shape: Polygon | MultiPolygon) -> Polygon | MultiPolygon:
    """The shape with its coordinates rounded to few decimals, but enough that no rings come to cross."""
    decimals = 2 - int(np.floor(np.log10(min(zone_map.grid.steps)))) if zone_map.grid else 7
    return shapely.transform(shape, lambda points: points.round(decimals))
