"""The features in GeoJSON, GeoPackage and shapefiles, as attribute tables and shapes."""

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
from overfly.trainer.data.names import fold
from overfly.trainer.readers.label_files import child, read_as


@dataclass(frozen=True, slots=True)
class VectorLayer:
    """One layer as its file holds it."""

    source: str  # the file, and the layer if it has several, for messages
    name: str
    crs: pyproj.CRS | None  # None if it states none
    rows: list[dict[str, Any]]  # by folded field name
    shapes: list[shapely.Geometry | None]


class _Feature(msgspec.Struct):
    geometry: dict[str, Any] | None = None
    properties: dict[str, Any] | None = None


class _Crs(msgspec.Struct):
    properties: dict[str, Any]


class _GeoJsonFile(msgspec.Struct):
    features: list[_Feature]
    crs: _Crs | None = None


def read_geojson(path: Path) -> VectorLayer:
    """A GeoJSON file's one layer. GDAL is not used, since it reads a missing CRS as degrees."""
    file = read_as(path, _GeoJsonFile, "GeoJSON")
    shapes = []
    for number, feature in enumerate(file.features, 1):
        try:
            shapes.append(shape(feature.geometry) if feature.geometry else None)
        except (ShapelyError, ValueError, TypeError, LookupError, AttributeError) as error:
            raise DataError(f"{path}: feature {number} has a broken geometry. Draw it again.") from error
    rows = [{fold(key): value for key, value in (f.properties or {}).items()} for f in file.features]
    crs = _crs(file.crs.properties.get("name") or file.crs.properties.get("code"), path) if file.crs else None
    return VectorLayer(str(path), path.stem, crs, rows, shapes)


def read_with_gdal(path: Path) -> list[VectorLayer]:
    """The layers of a file that GDAL reads, other than plain tables such as QGIS's styles."""
    import pyogrio.raw
    from pyogrio.errors import DataLayerError, DataSourceError

    for suffix in (".shx", ".dbf") if path.suffix.lower() == ".shp" else ():
        if not child(path.parent, fold(path.stem + suffix)):
            raise DataError(f"{path} lacks its {path.stem}{suffix}. Copy all the files of the shapefile.")
    # GDAL would have to guess at GeoJSON from its first bytes.
    layers, address = [], "GeoJSON:" * path.name.lower().endswith("json") + str(path.absolute())
    try:
        names = [name for name, geometry in pyogrio.list_layers(address) if geometry]
        for name in names:
            meta, _, packed, columns = pyogrio.raw.read(address, layer=name, force_2d=True)
            fields = dict(zip(map(fold, meta["fields"]), map(_values, columns), strict=True))
            rows = [{field: values[k] for field, values in fields.items()} for k in range(len(packed))]
            crs = _crs(meta["crs"], path) if meta["crs"] else None
            if crs and crs.name.lower().startswith("undefined"):  # a GeoPackage's way to state none
                crs = None
            source, name = (f"{path} ({name})", name) if len(names) > 1 else (str(path), path.stem)
            layers.append(VectorLayer(source, name, crs, rows, list(shapely.from_wkb(packed))))
    except (DataSourceError, DataLayerError, ShapelyError, UnicodeError) as error:
        reason = str(error).split(";")[0].rstrip(".")
        raise DataError(f"{path} cannot be read: {reason}. Save or export it again.") from error
    return layers


def _values(column: np.ndarray) -> list[Any]:
    """GDAL gives an empty number as NaN."""
    return [None if value != value else value for value in column.tolist()]


def _crs(name: Any, path: Path) -> pyproj.CRS:
    try:
        return pyproj.CRS.from_user_input(name)
    except pyproj.exceptions.CRSError as error:
        raise DataError(f"{path} states the unknown CRS {name!r}. Export it again as EPSG:4326.") from error
