"""Polygons drawn in a GIS over a GeoTIFF. Each window of the raster that they touch becomes an image."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from itertools import product
from pathlib import Path
from typing import Any

import msgspec
import numpy as np
import pyproj
import shapely
from rasterio.windows import Window
from shapely.errors import ShapelyError
from shapely.geometry import shape

from overfly.shared.errors import DataError
from overfly.shared.pixels import Bytes
from overfly.trainer.dataset import UNLABELLED, Dataset, Example
from overfly.trainer.names import fold, listed
from overfly.trainer.readers.parts import Job, check_classes, count_areas, note, read_as
from overfly.trainer.readers.raster import Raster
from overfly.trainer.readers.shapes import blank, fill

WINDOW = 1024  # px, at most
CLASS_FIELDS = ("class", "class_name", "classname", "label", "landcover", "cover", "category", "type", "name")
ID_FIELDS = {"id", "fid", "ogc_fid", "objectid"}
_EXPECTED_FIELD = "expected a field named class that names each polygon's ground. Add or rename one."


class _Feature(msgspec.Struct):
    geometry: dict[str, Any] | None = None
    properties: dict[str, Any] | None = None


class _Crs(msgspec.Struct):
    properties: dict[str, Any]


class _File(msgspec.Struct):
    features: list[_Feature]
    crs: _Crs | None = None


@dataclass(frozen=True, slots=True)
class _Layer:
    path: Path
    crs: pyproj.CRS | None  # None for the raster's own
    field: str | None  # None when the whole layer is one class, named by its file
    names: list[str]
    polygons: np.ndarray  # of shapely polygons, one for each name


def plan(files: Sequence[Path], tiffs: Sequence[Path]) -> list[Job]:
    jobs: list[Job] = []
    layers = [layer for file in files if (layer := _read_layer(file, jobs)).names]
    bare = [layer for layer in layers if not layer.field]
    if bare and not 1 < len(bare) == len(layers):
        raise DataError(f"{bare[0].path} has no filled field; {_EXPECTED_FIELD}")
    rasters = [Raster.open(tiff) for tiff in tiffs]
    usable = [raster for raster in rasters if raster.crs and raster.bits]
    unfit = listed([str(raster.path) for raster in rasters if not (raster.crs and raster.bits)])
    if not usable:
        raise DataError(
            f"{files[0]} needs a GeoTIFF with a CRS and pixels of 8 or 16 unsigned bits, which {unfit} "
            "is not. In QGIS, export the orthophoto as a rendered image."
        )
    if unfit:
        jobs.append(note(f"Left out, for want of a CRS or of 8 or 16 bits a pixel: {unfit}."))
    placed: dict[int, list[tuple[str, Any]]] = defaultdict(list)
    for layer in layers:
        # A layer with a raster's name belongs to it alone: another may show the same ground in flood.
        own = [k for k, raster in enumerate(usable) if fold(raster.path.stem) == fold(layer.path.stem)]
        found = {k: _in_pixels(layer, usable[k]) for k in own or range(len(usable))}
        if not any(found.values()):
            raise DataError(
                f"No polygon of {layer.path} lies on {listed([str(usable[k].path) for k in found])}. They "
                f"were read as {(layer.crs or usable[0].crs).name}, east before north. "  # type: ignore[union-attr]
                "Check in QGIS that the layers line up, and export the polygons again."
            )
        for k, polygons in found.items():
            placed[k] += polygons
    for k, polygons in sorted(placed.items()):
        if polygons:
            jobs += _windows(usable[k], polygons)
    return jobs


def _read_layer(path: Path, notes: list[Job]) -> _Layer:
    file = read_as(path, _File, "GeoJSON")
    tables = [{fold(key): value for key, value in (f.properties or {}).items()} for f in file.features]
    field = _class_field(path, tables)
    names, polygons, unused = [], [], 0
    for number, (feature, table) in enumerate(zip(file.features, tables, strict=True), 1):
        name = table.get(field) if field else path.stem
        try:
            parts = list(_polygons(shape(feature.geometry))) if feature.geometry else []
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
    return _Layer(path, _crs(file, path, shapely.get_coordinates(array)), field, names, array)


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


def _crs(file: _File, path: Path, points: np.ndarray) -> pyproj.CRS | None:
    if not file.crs:
        # RFC 7946 says degrees, but a CRS that has no EPSG code is exported without any name.
        return pyproj.CRS("OGC:CRS84") if (np.abs(points) <= (360, 90)).all() else None
    name = file.crs.properties.get("name") or file.crs.properties.get("code")
    try:
        return pyproj.CRS.from_user_input(name)
    except pyproj.exceptions.CRSError as error:
        raise DataError(f"{path} states the unknown CRS {name!r}. Export it again as EPSG:4326.") from error


def _in_pixels(layer: _Layer, raster: Raster) -> list[tuple[str, Any]]:
    """The layer's polygons that touch the raster."""
    try:
        move = pyproj.Transformer.from_crs(layer.crs or raster.crs, raster.crs, always_xy=True).transform
    except pyproj.exceptions.ProjError as error:
        raise DataError(
            f"{layer.path} cannot be brought to the CRS of {raster.path}. Export both in one CRS."
        ) from error
    with np.errstate(invalid="ignore"):  # a point outside the CRS's domain becomes infinite
        moved = shapely.transform(layer.polygons, lambda p: raster.to_pixels(np.column_stack(move(*p.T))))
    frame = shapely.box(0, 0, *raster.size)
    return [
        (name, polygon)
        for name, polygon in zip(layer.names, moved, strict=True)
        if np.isfinite(shapely.get_coordinates(polygon)).all() and polygon.intersects(frame)
    ]


def _windows(raster: Raster, polygons: Sequence[tuple[str, Any]]) -> list[Job]:
    raster.check_range()
    classes = list(dict.fromkeys(name for name, _ in polygons))
    check_classes(classes, raster.path)
    # Equal windows, so that none at the edge is a sliver.
    xs, ys = (np.linspace(0, side, -(-side // WINDOW) + 1).round().astype(int) for side in raster.size)
    touching = defaultdict(list)
    for name, polygon in polygons:
        rings = [shapely.get_coordinates(ring) for ring in shapely.get_rings(polygon)]
        left, top, right, bottom = polygon.bounds
        columns = np.flatnonzero((xs[1:] > left) & (xs[:-1] < right))
        for row, column in product(np.flatnonzero((ys[1:] > top) & (ys[:-1] < bottom)), columns):
            if polygon.intersects(shapely.box(xs[column], ys[row], xs[column + 1], ys[row + 1])):
                touching[row, column].append((classes.index(name), rings))
    resolution = raster.ground_resolution

    def read(row: int, column: int) -> Dataset:
        left, top = int(xs[column]), int(ys[row])
        size = int(xs[column + 1]) - left, int(ys[row + 1]) - top
        window = Window(left, top, *size)

        def draw() -> Bytes:
            mask = blank(size)
            for label, rings in touching[row, column]:  # a later feature covers an earlier one, as in QGIS
                # Rounding keeps the last digits of a reprojection from moving an edge across a pixel.
                fill(mask, [(ring - (left, top)).round(3) for ring in rings], label)
            if raster.has_gaps:
                mask[raster.gaps(window)] = UNLABELLED
            return mask

        name, areas = f"{raster.path} at {left},{top}", count_areas(draw(), len(classes))
        example = Example(name, size, areas, partial(raster.read, window), draw, resolution)
        return Dataset(tuple(classes), (example,))

    return [partial(read, *place) for place in sorted(touching)]
