"""A map that was exported or recorded, read back so that it can be laid on any grid."""

from collections.abc import Callable
from pathlib import Path
from typing import Any, NamedTuple

import msgspec
import numpy as np
import pyproj
import shapely
from rasterio.features import rasterize
from rasterio.transform import Affine
from rasterio.vrt import WarpedVRT

from overfly.onboard.recorder import Recording
from overfly.onboard.recorder.layout import is_recording
from overfly.shared.errors import DataError
from overfly.shared.geo import raster_file
from overfly.shared.geo.zones import MAX_CLASSES
from overfly.station.finished.cells import flight_cells
from overfly.station.finished.finish import finish
from overfly.station.finished.grid import DEGREES, CellGrid
from overfly.station.finished.raster import NO_ZONE, NOT_SEEN, UNRECOGNISED
from overfly.trainer.readers.gis.vector_files import read_geojson, read_with_gdal
from overfly.trainer.readers.label_files import read_as

_EXPECTED = "a .gpkg, .tif or .geojson map that Overfly exported, or a recording"


class SavedMap(NamedTuple):
    """`on` gives a uint8 array for a grid: an index into `classes`, NO_ZONE, UNRECOGNISED or NOT_SEEN."""

    classes: tuple[str, ...]
    extent: CellGrid  # a grid that covers it
    cell: float  # metres; 0 for polygons
    on: Callable[[CellGrid], np.ndarray]
    note: str | None = None


class _Covered(msgspec.Struct):
    coverage: dict[str, Any] | None = None


def read_map(path: Path) -> SavedMap:
    """The map in a GeoPackage, GeoTIFF, GeoJSON file or recording. Raises OverflyError."""
    path.stat()  # a plain message for a missing file
    if is_recording(path):
        return _recorded(path)
    readers = {
        ".gpkg": _geopackage,
        ".tif": _geotiff,
        ".tiff": _geotiff,
        ".geojson": _geojson,
        ".json": _geojson,
    }
    if path.is_dir() or path.suffix.lower() not in readers:
        raise DataError(f"{path} is no map; expected {_EXPECTED}. Make one with `overfly replay --export`.")
    return readers[path.suffix.lower()](path)


def _recorded(path: Path) -> SavedMap:
    finished = finish(flight_cells(Recording(path).map_at()))
    if finished.coverage.is_empty:
        raise DataError(f"{path} holds no map. Make one with `overfly replay --export`.")
    grid = finished.raster.grid
    return SavedMap(finished.classes, grid, max(grid.cell_size), finished.raster.on)


def _geotiff(path: Path) -> SavedMap:
    with raster_file.opened(path) as raster:
        raster_file.check_placed(raster, path)
        tags = raster.tags(1)
        extent = CellGrid(pyproj.CRS(raster.crs), raster.transform[:6], raster.width, raster.height)
        if f"CLASS_{UNRECOGNISED}" not in tags or raster.dtypes[0] != "uint8":
            raise DataError(
                f"{path} names no classes; expected {_EXPECTED}. If it is a picture, replay it first."
            )
    count = next(
        value for value in range(MAX_CLASSES + 1) if value == NO_ZONE or f"CLASS_{value}" not in tags
    )

    def on(grid: CellGrid) -> np.ndarray:
        frame = {"transform": Affine(*grid.transform), "width": grid.columns, "height": grid.rows}
        with raster_file.opened(path) as raster:
            placed = raster_file.placement(raster)
            with WarpedVRT(raster, crs=grid.crs, nodata=NOT_SEEN, tolerance=0.01, **frame, **placed) as view:
                return view.read(1)

    return SavedMap(
        tuple(tags[f"CLASS_{value}"] for value in range(count)), extent, max(extent.cell_size), on
    )


def _geopackage(path: Path) -> SavedMap:
    layers = {layer.name: layer for layer in read_with_gdal(path)}
    if not {"zones", "coverage"} <= layers.keys() or not (crs := layers["zones"].crs):
        raise DataError(f"{path} lacks the layers zones and coverage; expected {_EXPECTED}.")
    zones, unrecognised = layers["zones"], layers["unrecognised"].shapes if "unrecognised" in layers else []
    return _of_shapes(path, crs, zones.rows, zones.shapes, layers["coverage"].shapes, unrecognised)


def _geojson(path: Path) -> SavedMap:
    zones = read_geojson(path)
    if not (covered := read_as(path, _Covered, "GeoJSON").coverage):
        raise DataError(f"{path} does not say what ground was seen; expected {_EXPECTED}.")
    coverage = shapely.from_geojson(msgspec.json.encode(covered), on_invalid="ignore")
    note = f"{path.name} cannot tell unrecognised ground from ground with no zone. A .gpkg or .tif can."
    return _of_shapes(path, DEGREES, zones.rows, zones.shapes, [coverage], [])._replace(note=note)


def _of_shapes(
    path: Path,
    crs: pyproj.CRS,
    rows: list[dict[str, Any]],
    zones: list[Any],
    coverage: list[Any],
    unrecognised: list[Any],
) -> SavedMap:
    named = [
        (str(row.get("class") or "").strip(), shape) for row, shape in zip(rows, zones, strict=True) if shape
    ]
    classes = tuple(sorted({name for name, _ in named}))
    if "" in classes or len(classes) > MAX_CLASSES:
        raise DataError(
            f"{path} has a zone with no class, or over {MAX_CLASSES} classes. Give each zone one."
        )
    if not len(corners := shapely.get_coordinates(coverage)):
        raise DataError(f"{path} covers no ground, so there is nothing to compare.")
    if crs.is_geographic:
        corners[:, 0] = np.unwrap(corners[:, 0], period=360)
    (west, south), (east, north) = corners.min(axis=0), corners.max(axis=0)
    extent = CellGrid(crs, ((east - west) / 1000, 0, west, 0, (south - north) / 1000, north), 1000, 1000)
    # A zone that the user has drawn over a larger one is on top.
    named.sort(key=lambda pair: -pair[1].area)
    shapes = np.array([*coverage, *unrecognised, *(shape for _, shape in named)], object)
    values = [NO_ZONE] * len(coverage) + [UNRECOGNISED] * len(unrecognised)
    values += [classes.index(name) for name, _ in named]

    def on(grid: CellGrid) -> np.ndarray:
        placed = shapely.transform(shapes, lambda points: grid.to_cells(points, crs))
        pairs = [(shape, value) for shape, value in zip(placed, values, strict=True) if shape]
        return rasterize(pairs, (grid.rows, grid.columns), fill=NOT_SEEN, dtype="uint8")

    return SavedMap(classes, extent, 0.0, on)
