"""RFC 7946. Every feature is a zone; the ground covered is the foreign member `coverage`."""

from typing import Any

import msgspec
import shapely

from overfly.station.finished.finished_map import FinishedMap


def encode(finished: FinishedMap, seal: str) -> bytes:
    """A GeoJSON file's bytes: a feature for each zone, then any unlocated ones with no geometry."""
    features: list[dict[str, Any]] = [
        {"type": "Feature", "id": zone.id, "properties": zone.properties(), "geometry": _geometry(shape)}
        for zone, shape in zip(finished.zones, finished.placed(finished.shapes), strict=True)
    ]
    features += [
        {"type": "Feature", "properties": z.properties(), "geometry": None} for z in finished.unlocated
    ]
    covered = _geometry(finished.placed([finished.coverage])[0])
    # A feature a line, for diff and grep.
    lines = b",\n".join(map(msgspec.json.encode, features))
    return b'{"type":"FeatureCollection","generator":"%b","features":[\n%b\n],"coverage":%b}\n' % (
        seal.encode(),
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
