"""RFC 7946. Every feature is a zone; the ground covered is the foreign member `coverage`."""

from collections.abc import Sequence
from typing import Any

import msgspec
import shapely

from overfly.shared.geo.zone_map import ZoneMap
from overfly.shared.geo.zones import UnlocatedZones
from overfly.shared.outlines import coverage
from overfly.station.export import ExportStyle
from overfly.station.export.shapes import outlined, rounded


def encode(zone_map: ZoneMap, unlocated: Sequence[UnlocatedZones], style: ExportStyle) -> bytes:
    """A GeoJSON file's bytes: a feature for each zone, then the `unlocated` ones with no geometry."""
    features: list[dict[str, Any]] = [
        {"type": "Feature", "id": zone.id, "properties": zone.properties(), "geometry": _geometry(shape)}
        for zone, shape in outlined(zone_map)
    ]
    features += [{"type": "Feature", "properties": z.properties(), "geometry": None} for z in unlocated]
    covered = _geometry(rounded(zone_map, coverage(zone_map)))
    # A feature a line, for diff and grep.
    lines = b",\n".join(map(msgspec.json.encode, features))
    return b'{"type":"FeatureCollection","generator":"%b","features":[\n%b\n],"coverage":%b}\n' % (
        style.seal.encode(),
        lines,
        msgspec.json.encode(covered),
    )


def _geometry(shape: shapely.Geometry) -> dict[str, Any] | None:
    if shape.is_empty:
        return None
    parts = [
        [shapely.get_coordinates(ring).tolist() for ring in shapely.get_rings(p)]
        for p in shapely.get_parts(shape)
    ]
    return {"type": shape.geom_type, "coordinates": parts if shape.geom_type == "MultiPolygon" else parts[0]}
