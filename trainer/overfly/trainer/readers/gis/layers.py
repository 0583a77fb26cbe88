"""Layers of polygons, each polygon with a class."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import pyproj
import shapely

from overfly.shared.errors import DataError
from overfly.shared.geo.zones import PROPERTIES
from overfly.shared.text import listed
from overfly.trainer.readers.gis.vector_files import VectorLayer, read_geojson, read_with_gdal
from overfly.trainer.readers.jobs import Job, note
from overfly.trainer.readers.label_files import GDAL_SUFFIXES

CLASS_FIELDS = ("class", "class_name", "classname", "label", "landcover", "cover", "category", "type", "name")
ID_FIELDS = {"id", "fid", "ogc_fid", "objectid", "shape_area", "shape_leng", "shape_length"}
_SURE_FIELDS = set(CLASS_FIELDS[:-2])  # a site's boundary, too, has a type or a name
_EXPECTED_FIELD = "expected a field named class that names each polygon's ground. Add or rename one."


@dataclass(frozen=True, slots=True)
class LabelLayer:
    """The polygons of one layer, with the class name of each."""

    source: str  # for messages
    name: str
    crs: pyproj.CRS | None  # None for the raster's own
    field: str | None  # None when the whole layer is one class, which has the layer's name
    names: list[str]
    polygons: np.ndarray  # of shapely polygons, one for each name


def read_layers(files: Sequence[Path], named: bool, notes: list[Job]) -> list[LabelLayer]:
    """The layers in these files that hold labels. What is left out is added to `notes`.

    A GIS project's folder holds other layers too. Unless the user `named` the files, those are passed over.
    """
    found: list[VectorLayer] = []
    doubtful = set()
    for file in files:
        by_gdal = file.suffix.lower() in GDAL_SUFFIXES
        inside = read_with_gdal(file) if by_gdal else [read_geojson(file)]
        if any(_has_field(each, {PROPERTIES[-1]}) for each in inside):  # our map's other layers are no labels
            inside = [each for each in inside if _has_field(each, _SURE_FIELDS)]
        found += inside
        for each in inside if len(inside) > 1 or not named else ():
            if _has_field(each, {PROPERTIES[-1], PROPERTIES[-1][:10]}):  # a shapefile cuts names short
                doubtful.add((each.source, "it was made from a map of Overfly's"))
            elif by_gdal and not _has_field(each, _SURE_FIELDS):
                doubtful.add((each.source, "it has no field named class"))
    sure = [each for each in found if each.source not in dict(doubtful)]
    if any(any(map(_is_area, each.shapes)) for each in sure):
        found = sure
        notes += [
            note(f"Left out {what}, since {why}. To use it, name it.") for what, why in sorted(doubtful)
        ]
    layers = [layer for each in found if (layer := _layer(each, notes)).names]
    bare = [layer for layer in layers if not layer.field]
    if bare and not 1 < len(bare) == len(layers):
        raise DataError(f"{bare[0].source} has no filled field; {_EXPECTED_FIELD}")
    return layers


def _has_field(features: VectorLayer, names: set[str]) -> bool:
    return any(names & row.keys() for row in features.rows)


def _layer(features: VectorLayer, notes: list[Job]) -> LabelLayer:
    source = features.source
    field = _class_field(source, features.rows) if any(map(_is_area, features.shapes)) else None
    names, polygons, unused = [], [], 0
    for number, (shape, row) in enumerate(zip(features.shapes, features.rows, strict=True), 1):
        name, parts = row.get(field) if field else features.name, list(_polygons(shape))
        if not np.isfinite(shapely.get_coordinates(np.array(parts, object))).all():
            raise DataError(f"{source}: feature {number} has a broken geometry. Draw it again.")
        if name in (None, "") or not parts:
            unused += 1
            continue
        names += [f"{name:g}" if isinstance(name, float) else str(name)] * len(parts)
        polygons += parts
    if unused:
        notes.append(note(f"Left out of {source}: {unused} features that have no class or are not polygons."))
    array, crs = np.array(polygons, object), features.crs
    # RFC 7946 says degrees, but a CRS that has no EPSG code is exported without any name.
    if crs is None and (np.abs(shapely.get_coordinates(array)) <= (360, 90)).all():
        crs = pyproj.CRS("OGC:CRS84")
    return LabelLayer(source, features.name, crs, field, names, array)


def _class_field(source: str, rows: Sequence[dict[str, Any]]) -> str | None:
    filled = [(key, value) for row in rows for key, value in row.items() if value not in (None, "")]
    fields = sorted({key for key, _ in filled} - ID_FIELDS)
    texts = [key for key in fields if all(isinstance(v, str) for k, v in filled if k == key)]
    known = [field for field in CLASS_FIELDS if field in fields]
    if known and (known[0] in CLASS_FIELDS[:3] or len(known) == 1 or known[1:] == ["name"]):
        return known[0]
    if not known and len(candidates := texts or fields) == 1:
        return candidates[0]
    if fields:
        raise DataError(f"{source} has the fields {listed(fields, 10)}; {_EXPECTED_FIELD}")
    return None


def _is_area(geometry: Any) -> bool:
    return next(_polygons(geometry), None) is not None


def _polygons(geometry: Any) -> Iterator[Any]:
    if isinstance(geometry, shapely.Polygon) and not geometry.is_empty:
        yield geometry
    for part in getattr(geometry, "geoms", ()):
        yield from _polygons(part)
