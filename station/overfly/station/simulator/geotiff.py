"""Ground and its relief from GeoTIFFs in any coordinate system, and relief written as one."""

from pathlib import Path
from typing import Any

import numpy as np
import pyproj
import rasterio
from rasterio.enums import Resampling
from rasterio.transform import Affine
from rasterio.vrt import WarpedVRT

from overfly.shared.geo import raster_file
from overfly.shared.geo.dem import open_dem
from overfly.shared.geo.earth import wrap
from overfly.shared.pixels import Bytes
from overfly.station import rasters
from overfly.station.simulator.relief import Relief, grid_shape
from overfly.station.simulator.scenery import Scenery, check_origin, projection_about
from overfly.station.simulator.settings import SimulationError

MAX_PIXELS = 64_000_000
MAX_SIDE = 32_000  # OpenCV warps nothing longer


def read_ground(
    path: Path,
    finest: float,
    origin: tuple[float, float] | None = None,
    area: tuple[float, float] | None = None,
    truth: Path | None = None,
    classes: tuple[str, ...] = (),
) -> Scenery:
    """Read a GeoTIFF, and any raster of its `truth`, as ground to fly over.

    `area` metres about `origin` (by default the whole raster), no finer than `finest` metres a pixel.
    """
    with raster_file.opened(path) as raster:
        raster_file.check_placed(raster, path)
        origin, area, resolution = _placement(raster, origin, area)
        resolution = max(resolution, finest)
        width, height = (max(1, round(side / resolution)) for side in area)
        if width * height > MAX_PIXELS or max(width, height) > MAX_SIDE:
            raise SimulationError(
                f"{area[0]:.0f} × {area[1]:.0f} m of {path} is {width} × {height} pixels; the limit is "
                f"{MAX_PIXELS // 10**6} megapixels and {MAX_SIDE} a side. "
                "Give a smaller --area or a greater --height."
            )
        grid = {
            "crs": projection_about(origin).srs,
            "transform": Affine(
                resolution, 0, -resolution * width / 2, 0, -resolution, resolution * height / 2
            ),
            "width": width,
            "height": height,
        }
        image, shown, _ = rasters.picture(raster, grid)
        if not shown.any():
            raise SimulationError(
                f"{path} has no data in the area to be flown. Give another --origin or --area."
            )
        mask = None if truth is None else np.where(shown, _truth(truth, raster, grid, classes), np.uint8(255))
    return Scenery(image, resolution, origin, mask, classes)


def read_relief(path: Path, ground: Scenery) -> Relief:
    """The shape that a DEM gives this ground."""
    shape = grid_shape(ground.extent)
    with open_dem(path) as dem:
        heights = dem.heights(ground.projection.srs, _laid_over(ground, shape), shape)
    return Relief.about_take_off(heights, ground.extent)


def write_relief(path: Path, ground: Scenery) -> None:
    """Write the ground's true heights above take-off as a DEM."""
    assert ground.relief
    rows, columns = shape = ground.relief.heights.shape
    place = {"crs": ground.projection.srs, "transform": _laid_over(ground, shape)}
    path.parent.mkdir(exist_ok=True)
    with rasterio.open(path, "w", "GTiff", columns, rows, 1, dtype="float32", **place) as file:
        file.write(ground.relief.heights, 1)
        file.units = ["metre"]


def _laid_over(ground: Scenery, shape: tuple[int, ...]) -> Affine:
    east, north = ground.extent
    return Affine(east / shape[1], 0, -east / 2, 0, -north / shape[0], north / 2)


def _placement(
    raster: Any, origin: tuple[float, float] | None, area: tuple[float, float] | None
) -> tuple[tuple[float, float], tuple[float, float], float]:
    """The origin and area, where they were not given, and the raster's own metres a pixel."""
    to_earth = pyproj.Transformer.from_crs(raster.crs, 4326, always_xy=True)
    shares = np.array([(0.5, 0.5), (0, 0), (1, 0), (1, 1), (0, 1)]) * raster.shape
    longitudes, latitudes = to_earth.transform(*raster.xy(*shares.T, offset="ul"))
    origin = origin or (float(latitudes[0]), wrap(float(longitudes[0])))
    check_origin(origin)
    corners = np.column_stack(projection_about(origin)(longitudes[1:], latitudes[1:]))
    if (corners.min(axis=0) > 0).any() or (corners.max(axis=0) < 0).any():
        raise SimulationError(
            f"{raster.name} shows nothing at {origin[0]:g},{origin[1]:g}. Give an --origin on it, such as "
            f"{latitudes[0]:.5f},{longitudes[0]:.5f}."
        )
    east, north = (2 * np.abs(corners).max(axis=0)).tolist()
    down, across = np.linalg.norm(corners[[1, 3]] - corners[0], axis=1) / raster.shape
    return origin, area or (east, north), float(min(across, down))


def _truth(path: Path, picture: Any, grid: dict[str, Any], classes: tuple[str, ...]) -> Bytes:
    with raster_file.opened(path) as raster:
        if raster.count != 1 or not (raster.crs or raster.shape == picture.shape):
            raise SimulationError(
                f"{path} has {raster.count} bands of {raster.width} × {raster.height} pixels. "
                "A truth mask is one band of class numbers, "
                f"georeferenced or of the picture's {picture.width} × {picture.height}."
            )
        place = raster_file.placement(raster if raster.crs else picture)
        with WarpedVRT(
            raster, resampling=Resampling.nearest, nodata=255, dtype="float32", **place, **grid
        ) as view:
            mask = view.read(1)
    if not (known := np.isin(mask, [*range(len(classes)), 255])).all():
        raise SimulationError(
            f"{path} holds the value {mask[~known][0]:g}; expected 0 to {len(classes) - 1} for "
            f"{', '.join(classes)}, or 255 for unlabelled. Name its classes in order with --class."
        )
    return mask.astype(np.uint8)
