"""GeoJSON layers of polygons, each with a class."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import msgspec
import numpy as np
import pyproj
import shapely
from shapely.errors import ShapelyError
from shapely.geometry import shape

from overfly.shared.errors import DataError
from overfly.trainer.data.names import fold, listed
from overfly.trainer.readers.jobs import Job, note
from overfly.trainer.readers.label_files import read_as

CLASS_FIELDS = ("class", "class_name", "classname", "label", "landcover", "cover", "category", "type", "name")
ID_FIELDS = {"id", "fid", "ogc_fid", "objectid"}
_EXPECTED_FIELD = "expected a field named class that names each polygon's ground. Add or rename one."


class _Feature(msgspec.Struct):
    geometry: dict[str, Any] | None = None
    properties: dict[str, Any] | None = None


class _Crs(msgspec.Struct):
    properties: dict[str, Any]


class _GeoJsonFile(msgspec.Struct):
    features: list[_Feature]
    crs: _Crs | None = None


@dataclass(frozen=True, slots=True)
class Layer:
    """The polygons of one GeoJSON file, with the class name of each."""

    path: Path
    crs: pyproj.CRS | None  # None for the raster's own
    field: str | None  # None when the whole layer is one class, named by its file
    names: list[str]
    polygons: np.ndarray  # of shapely polygons, one for each name


def read_layers(files: Sequence[Path], notes: list[Job]) -> list[Layer]:
    """The layers in these GeoJSON files that have polygons. What is left out is added to `notes`."""
    layers = [layer for file in files if (layer := _read_layer(file, notes)).names]
    bare = [layer for layer in layers if not layer.field]
    if bare and not 1 < len(bare) == len(layers):
        raise DataError(f"{bare[0].path} has no filled field; {_EXPECTED_FIELD}")
    return layers


def _read_layer(path: Path, notes: list[Job]) -> Layer:
    file = read_as(path, _GeoJsonFile, "GeoJSON")
    tables = [{fold(key): value for key, value in (f.properties or {}).items()} for f in file.features]
    field = _class_field(path, tables)
    names, polygons, unused = [], [], 0
    for number, (feature, table) in enumerate(zip(file.features, tables, strict=True), 1):
        name = table.get(field) if field else path.stem
        try:
            parts = list(_polygons(shape(feature.geometry))) if feature.geometry else []
            np.asarray_chkfinite(shapely.get_coordinates(np.array(parts, object)))
        except (ShapelyError, ValueError, TypeError, LookupError, AttributeError) as error:
            raise DataError(f"{path}: feature {number} has a broken geometry. Draw it again.") from error
        if name in (None, "") or not parts:
            unused += 1
            continue
        names += [f"{name:g}" if isinstance(name, float) else str(name)] * len(parts)
        polygons += parts
    if unused:
        notes.append(note(f"Left out of {path}: {unused} features that have no class or are not polygons."))
    array = np.array(polygons, object)
    return Layer(path, _crs(file, path, shapely.get_coordinates(array)), field, names, array)


def _class_field(path: Path, tables: Sequence[dict[str, Any]]) -> str | None:
    filled = [(key, value) for table in tables for key, value in table.items() if value not in (None, "")]
    fields = sorted({key for key, _ in filled} - ID_FIELDS)
    texts = [key for key in fields if all(isinstance(v, str) for k, v in filled if k == key)]
    known = [field for field in CLASS_FIELDS if field in fields]
    if known and (known[0] in CLASS_FIELDS[:3] or len(known) == 1 or known[1:] == ["name"]):
        return known[0]
    if not known and len(candidates := texts or fields) == 1:
        return candidates[0]
    if fields:
        raise DataError(f"{path} has the fields {listed(fields, 10)}; {_EXPECTED_FIELD}")
    return None


def _polygons(geometry: Any) -> Iterator[Any]:
    if geometry.geom_type == "Polygon" and not geometry.is_empty:
        yield geometry
    for part in getattr(geometry, "geoms", ()):
        yield from _polygons(part)


def _crs(file: _GeoJsonFile, path: Path, points: np.ndarray) -> pyproj.CRS | None:
    if not file.crs:
        # RFC 7946 says degrees, but a CRS that has no EPSG code is exported without any name.
        return pyproj.CRS("OGC:CRS84") if (np.abs(points) <= (360, 90)).all() else None
    name = file.crs.properties.get("name") or file.crs.properties.get("code")
    try:
        return pyproj.CRS.from_user_input(name)
    except pyproj.exceptions.CRSError as error:
        raise DataError(f"{path} states the unknown CRS {name!r}. Export it again as EPSG:4326.") from error
