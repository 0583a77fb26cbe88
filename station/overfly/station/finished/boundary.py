"""A client's boundary: one polygon, or several fields."""

from collections import Counter
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pyproj
import shapely

from overfly.shared.errors import DataError
from overfly.shared.text import listed
from overfly.station.finished.grid import DEGREES, CellGrid, moved

SUFFIXES = ".geojson", ".json", ".gpkg", ".shp", ".kml", ".kmz"
_NAME_FIELDS = "name", "field", "field_name", "fieldname", "title", "label", "parcel", "plot"
_PIECES = 64  # a field's sides are cut to this share of its perimeter, to bend with a projection


class Boundary(NamedTuple):
    """Named polygons, in longitude and latitude."""

    path: Path
    names: list[str]
    shapes: list[shapely.Geometry]

    def on(self, grid: CellGrid) -> np.ndarray:
        """The polygons in a grid's cell coordinates. Raises DataError if none lies on the grid."""
        shapes = valid(shapely.transform(np.array(self.shapes), lambda xy: grid.to_cells(xy, DEGREES)))
        if not shapely.intersects(shapes, shapely.box(0, 0, grid.columns, grid.rows)).any():
            here, there = (f"{y:.4f}, {x:.4f}" for x, y in (self.shapes[0].bounds[:2], grid.centre))
            raise DataError(
                f"The boundary in {self.path} lies at {here}, off the map at {there}. "
                "Check that it is this site's, and that it states longitude first."
            )
        return shapes


def read_boundary(path: Path) -> Boundary:
    """The polygons and closed lines of a GeoJSON, GeoPackage, shapefile or KML file. Raises DataError."""
    from overfly.trainer.readers.gis.vector_files import read_with_gdal

    if path.suffix.lower() not in SUFFIXES:
        raise DataError(
            f"Cannot tell the format of {path}; expected a name that ends in {listed(SUFFIXES, 9)}."
        )
    path.stat()  # a plain message for a missing file
    layers = []
    for layer in read_with_gdal(path):
        found = [(row, _area_of(shape)) for row, shape in zip(layer.rows, layer.shapes, strict=True)]
        if found := [(row, shape) for row, shape in found if not shape.is_empty]:
            layers.append((layer, found))
    if path.suffix.lower() == ".gpkg" and len(layers) > 1:  # KML's layers are only folders
        names = listed([layer.name for layer, _ in layers])
        layers = [(layer, found) for layer, found in layers if layer.name.lower() == "boundary"]
        if not layers:
            raise DataError(f"{path} has the layers {names}. Name one boundary, or export it by itself.")
    if not layers:
        raise DataError(f"{path} has no polygon; expected the boundary as one or more. Draw it as a polygon.")
    rows = [row for _, found in layers for row, _ in found]
    shapes = [_in_degrees(shape, layer.crs, path) for layer, found in layers for _, shape in found]
    return Boundary(path, _names(rows), shapes)


def valid(shapes: np.ndarray) -> np.ndarray:
    """The shapes, each repaired if it is not a valid polygon or multipolygon."""
    shapes = shapes.copy()
    for index in np.flatnonzero(~shapely.is_valid(shapes) | ~np.isin(shapely.get_type_id(shapes), (3, 6))):
        shapes[index] = _polygons(shapely.get_parts(shapes[index]))
    return shapes


def _polygons(parts: np.ndarray) -> shapely.Geometry:
    areas = parts[shapely.get_dimensions(parts) == 2]
    whole = shapely.union_all(shapely.make_valid(areas, method="structure", keep_collapsed=False))
    return shapely.Polygon() if whole.is_empty else whole


def _area_of(shape: shapely.Geometry | None) -> shapely.Geometry:
    """Drawing programs and GPS tracks give a boundary as a line that ends where it began."""
    parts = shapely.get_parts(shapely.get_parts(shape))
    parts = parts[[np.isfinite(shapely.get_coordinates(part)).all() for part in parts]]
    rings = parts[shapely.is_closed(parts) & (shapely.get_num_points(parts) > 3)]
    return _polygons(np.array([*parts, *(shapely.Polygon(ring.coords) for ring in rings)], object))


def _in_degrees(shape: shapely.Geometry, crs: pyproj.CRS | None, path: Path) -> shapely.Geometry:
    if (crs is None or crs.is_geographic) and (np.abs(shape.bounds) > (360, 90, 360, 90)).any():
        raise DataError(
            f"{path} does not state its coordinate system, and is not in longitude and latitude. "
            "Export it again as a GeoPackage, or copy its .prj file too."
        )
    shape = shapely.segmentize(shape, shape.length / _PIECES) if crs and crs.is_projected else shape
    return shapely.transform(shape, lambda points: moved(points, crs or DEGREES, DEGREES))


def _names(rows: list[dict[str, Any]]) -> list[str]:
    """From a column with a usual name, or else one that tells the polygons apart, or else by number."""
    keys = dict.fromkeys(key for row in rows for key in row)
    columns = {key: [_text(row.get(key)) for row in rows] for key in keys}
    usual = [columns[key] for key in _NAME_FIELDS if any(columns.get(key, ()))]
    telling = [
        column
        for key, column in sorted(columns.items(), key=lambda item: item[0] == "id")
        if len(set(column) - {""}) == len(rows) > 1 and (key == "id" or isinstance(rows[0][key], str))
    ]
    column = [*usual, *telling, [""] * len(rows)][0]
    names = [name or f"polygon {number}" for number, name in enumerate(column, 1)]
    uses = Counter(names)
    return [f"{name} ({number})" if uses[name] > 1 else name for number, name in enumerate(names, 1)]


def _text(value: Any) -> str:
    return "" if value is None else f"{value:.15g}" if isinstance(value, float) else str(value).strip()
