"""The map's zones, and the ground it covers, as polygons."""

from collections.abc import Callable, Iterable

import numpy as np
import shapely
from shapely import MultiPolygon, Polygon
from shapely.affinity import translate

from overfly.shared.geo.zone_map import ZoneMap
from overfly.shared.geo.zones import FIRST_PIECE, NOT_SEEN, PATCH, Key, Patch
from overfly.shared.kernels.regions import trace

_SEEN = bytes(value != NOT_SEEN for value in range(256))


def outline(zone_map: ZoneMap, zone: int) -> Polygon | MultiPolygon:
    """The polygon of the zone with this id.

    In longitude and latitude, outer rings counter-clockwise, cut at the antimeridian.
    """

    def inside(patch: Patch) -> bytes:
        return (bytes(FIRST_PIECE) + bytes(piece.zone == zone for piece in patch.pieces)).ljust(256, b"\0")

    return _outline(zone_map, zone_map.places(zone), inside)


def coverage(zone_map: ZoneMap) -> Polygon | MultiPolygon:
    """The ground that any frame showed, as a polygon in the same form as `outline` gives."""
    return _outline(zone_map, zone_map.patches, lambda _: _SEEN)


def _outline(
    zone_map: ZoneMap, places: Iterable[Key], inside: Callable[[Patch], bytes]
) -> Polygon | MultiPolygon:
    """`inside` gives, for each value of a patch's cells, 1 or 0."""
    index = {key: i for i, key in enumerate(sorted(places))}
    if not index or zone_map.grid is None:
        return MultiPolygon()
    patches = (zone_map.patches[key] for key in index)
    sheets = np.frombuffer(b"".join(patch.cells().translate(inside(patch)) for patch in patches), np.uint8)
    beside = [index.get((x + dx, y + dy), -1) for x, y in index for dy in (-1, 0, 1) for dx in (-1, 0, 1)]
    corners, rings = trace(
        sheets.reshape(-1, PATCH, PATCH), np.reshape(beside, (-1, 3, 3)), np.array(list(index)) * PATCH, True
    )
    shells: list[shapely.LinearRing] = []
    holes: list[shapely.LinearRing] = []
    for ring, outer in zip(np.split(corners, rings[:, 1]), rings[:, 2], strict=False):
        degrees = zone_map.grid.to_degrees(*(_bends(ring).T / 2))
        (shells if outer else holes).append(shapely.linearrings(*degrees))
    if len(shells) == 1:
        return cut_at_antimeridian(shapely.polygons(shells[0], holes or None))
    return cut_at_antimeridian(MultiPolygon(_with_holes(shells, holes))) if shells else MultiPolygon()


def _bends(ring: np.ndarray) -> np.ndarray:
    """Without the corners that are repeated or lie on a straight line."""
    ring = np.concatenate([ring[-1:], ring])
    steps = ring[1:] - ring[:-1]
    moves = steps.any(axis=1)
    ring, steps = ring[1:][moves], np.sign(steps[moves])
    return ring[(steps != np.concatenate([steps[1:], steps[:1]])).any(axis=1)]


def _with_holes(shells: list[shapely.LinearRing], holes: list[shapely.LinearRing]) -> list[Polygon]:
    """Each hole goes to the smallest shell round it."""
    filled = shapely.polygons(shells)
    owners: dict[int, int] = {}
    if holes:
        shell, hole = shapely.STRtree(shapely.get_point(holes, 0)).query(filled, "contains")
        largest_first = np.argsort(-shapely.area(filled)[shell])
        owners = dict(zip(hole[largest_first].tolist(), shell[largest_first].tolist(), strict=True))
    owned: list[list[shapely.LinearRing]] = [[] for _ in shells]
    for hole, shell in owners.items():
        owned[shell].append(holes[hole])
    return [Polygon(ring, inner) for ring, inner in zip(shells, owned, strict=True)]


def cut_at_antimeridian(shape: Polygon | MultiPolygon) -> Polygon | MultiPolygon:
    """A shape whose longitudes may run on past ±180, in parts that do not."""
    west, _, east, _ = shape.bounds
    if west >= -180 and east <= 180:
        return shape
    sides = [translate(shape & shapely.box(s - 180, -90, s + 180, 90), -s) for s in (-360, 0, 360)]
    parts = [part for part in shapely.get_parts(sides) if isinstance(part, Polygon) and not part.is_empty]
    return shapely.orient_polygons(parts[0] if len(parts) == 1 else MultiPolygon(parts))
