"""A user's elevation model (DEM) in any coordinate system and unit, as metres on any grid. Needs rasterio."""

import re
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import cv2
import numpy as np
import pyproj
import rasterio
from rasterio.enums import ColorInterp, Resampling
from rasterio.transform import Affine
from rasterio.warp import reproject
from rasterio.windows import Window

from overfly.shared.geo import raster_file
from overfly.shared.geo.earth import MAX_LATITUDE, metres_per_degree, wrap
from overfly.shared.geo.terrain import Terrain
from overfly.shared.geo.terrain_file import MAX_NODES, TerrainError

FINEST, COARSEST = 2.0, 100.0  # metres between nodes, if the DEM has them closer
RADIUS = 2000.0  # metres
_LAND = -500, 9000  # metres; anything else is a mark for "no data" that the file does not declare
_MOST_READ = 3000  # pixels along a side
_UNITS = {
    r"m|met(er|re)s?": 1.0,
    r"dm|decimet(er|re)s?": 0.1,
    r"cm|centimet(er|re)s?": 0.01,
    r"mm|millimet(er|re)s?": 0.001,
    r"(us(survey)?|international)?(ft|foot|feet)(us)?": 0.3048,  # the two feet differ by 2 mm a kilometre
}


class Dem:
    """An open DEM. `unit` is that of its heights, and overrides what the file states."""

    def __init__(self, raster: Any, path: Path, unit: str | None) -> None:
        self._raster, self._path = raster, path
        bands = sum(kind != ColorInterp.alpha for kind in raster.colorinterp)
        grey = raster.dtypes[0] == "uint8" and not (unit or raster.units[0]) and raster.scales[0] == 1
        if bands > 1 or raster.colorinterp[0] == ColorInterp.palette or grey:
            kind = "an 8-bit grey picture, such as a hillshade" if grey and bands == 1 else "a colour picture"
            raise TerrainError(f"{path} is {kind}, not a DEM. Give a GeoTIFF with one band of heights.")
        raster_file.check_placed(raster, path)
        self._crs = pyproj.CRS(raster.crs)
        self._metres = self._metres_in(unit or raster.units[0])

    def _metres_in(self, unit: str | None) -> float:
        remedy = "Convert it with `overfly terrain`, giving --unit m, dm, cm, mm or ft."
        if unit:
            for spellings, metres in _UNITS.items():
                if re.fullmatch(spellings, re.sub(r"[\W_]", "", unit.casefold())):
                    return metres
            raise TerrainError(f"The heights of {self._path} are in {unit!r}, an unknown unit. {remedy}")
        axes = self._crs.axis_info
        if len(axes) > 2:
            return axes[2].unit_conversion_factor
        if self._crs.is_projected and axes[0].unit_conversion_factor != 1:
            raise TerrainError(
                f"{self._path} is laid out in the unit {axes[0].unit_name!r} and states none for its "
                f"heights, which could be feet or metres. {remedy}"
            )
        return 1.0

    def _on_earth(self, x: np.ndarray, y: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The longitudes and latitudes of places in the file's pixels."""
        to_earth = pyproj.Transformer.from_crs(self._crs, 4326, always_xy=True)
        longitudes, latitudes = to_earth.transform(*self._raster.transform @ (x, y))
        if not (np.isfinite(longitudes).all() and (np.abs(latitudes) <= 91).all()):
            raise TerrainError(f"{self._path} lies off the earth. Check its coordinate system.")
        return longitudes, latitudes

    def bounds(self) -> tuple[np.ndarray, np.ndarray]:
        """The least longitude and latitude, and the greatest. Longitude may run on past ±180."""
        longitudes, latitudes = self._on_earth(*_mesh(self._raster.width, self._raster.height))
        places = np.array([_near(longitudes, longitudes[len(longitudes) // 2]), latitudes.clip(-90, 90)])
        return places.min(axis=1), places.max(axis=1)

    def spacing(self) -> float:
        """Metres between neighbouring heights at its middle, along a row or a column: whichever is less."""
        x, y = self._raster.width / 2 + np.array([0, 1, 0]), self._raster.height / 2 + np.array([0, 0, 1])
        return min(pyproj.Geod(ellps="WGS84").line_lengths(*np.array(self._on_earth(x, y))[:, [1, 0, 2]]))

    def heights(self, crs: Any, transform: Affine, shape: tuple[int, int]) -> np.ndarray:
        """Metres, as float32, on that grid. Gaps are filled from the ground around them."""
        raster, heights = self._raster, np.full(shape, np.nan, np.float32)
        if window := self._window(crs, transform, shape):
            size = tuple(min(side, 2 * max(shape), _MOST_READ) for side in (window.height, window.width))
            # Nearest, from an overview if there is one: averaging would smear undeclared gaps.
            read = raster.read(1, window=window, out_shape=size, masked=True, out_dtype="float32")
            with np.errstate(over="ignore", invalid="ignore"):
                known = (read.filled(np.nan) * raster.scales[0] + raster.offsets[0]) * self._metres
            known[~((known > _LAND[0]) & (known < _LAND[1]))] = np.nan
            place = raster_file.placement(raster)
            place["src_transform"] @= Affine.translation(window.col_off, window.row_off)
            place["src_transform"] @= Affine.scale(window.width / size[1], window.height / size[0])
            grid = {"dst_crs": crs, "dst_transform": transform, "src_nodata": np.nan, "dst_nodata": np.nan}
            reproject(known, heights, resampling=Resampling.bilinear, **place, **grid)
        if not (found := np.isfinite(heights)).any():
            raise TerrainError(
                f"{self._path} has no heights from {_LAND[0]} to {_LAND[1]} m in the area wanted. "
                "Check that it covers the place, and its unit."
            )
        return _filled(np.nan_to_num(heights), found.astype(np.float32))

    def _window(self, crs: Any, transform: Affine, shape: tuple[int, int]) -> Window | None:
        """The part of the file under a grid, with a margin for interpolation."""
        raster = self._raster
        to_file = pyproj.Transformer.from_crs(crs, self._crs, always_xy=True)
        x, y = to_file.transform(*transform @ _mesh(*shape[::-1]))
        if self._crs.is_geographic:
            x = _near(x, (raster.bounds.left + raster.bounds.right) / 2)
        pixels = np.array(~raster.transform @ (x, y))
        if not np.isfinite(pixels).all():
            return None
        left, top = np.maximum(np.floor(pixels.min(axis=1)) - 2, 0).astype(int).tolist()
        right, bottom = np.minimum(np.ceil(pixels.max(axis=1)) + 2, raster.shape[::-1]).astype(int).tolist()
        return Window(left, top, right - left, bottom - top) if right > left and bottom > top else None


@contextmanager
def open_dem(path: Path, unit: str | None = None) -> Iterator[Dem]:
    """Open a DEM. Raises an OverflyError that names the file, if it is not one."""
    # GDAL hides the vertical system of a GeoTIFF 1.0 unless asked, and would cache 5% of the memory.
    with rasterio.Env(GTIFF_REPORT_COMPD_CS=True, GDAL_CACHEMAX=64 << 20), raster_file.opened(path) as raster:
        yield Dem(raster, path, unit)


def convert(
    path: Path, unit: str | None = None, around: tuple[float, float] | None = None, radius: float = RADIUS
) -> Terrain:
    """The whole DEM as terrain, or what it has within `radius` metres of a latitude and longitude."""
    if around and not (abs(around[0]) <= MAX_LATITUDE and abs(around[1]) <= 180):
        raise TerrainError(f"{around[0]:g},{around[1]:g} is no place. Give a latitude, then a longitude.")
    with open_dem(path, unit) as dem:
        least, most = dem.bounds()
        middle = (least + most) / 2
        if around:
            wanted = np.array([_near(around[1], middle[0]), around[0]])
            reach = radius / np.array(metres_per_degree(around[0]))
            least, most = np.maximum(least, wanted - reach), np.minimum(most, wanted + reach)
            if not (least < most).all():
                raise TerrainError(
                    f"{path} has nothing near {around[0]:g},{around[1]:g}. "
                    f"Its middle is at {middle[1]:.5f},{wrap(middle[0]):.5f}."
                )
        extent = (most - least) * metres_per_degree(float(least[1] + most[1]) / 2)
        if extent.max() > COARSEST * MAX_NODES:
            raise TerrainError(
                f"{extent[0] / 1000:,.0f} × {extent[1] / 1000:,.0f} km of {path} is too much; the limit is "
                f"{COARSEST * MAX_NODES / 1000:.0f} km a side. Cut the site out with `overfly terrain`, "
                "giving --around LAT,LON."
            )
        spacing = max(dem.spacing(), FINEST, extent.max() / MAX_NODES)
        columns, rows = np.clip(np.rint(extent / spacing), 1, MAX_NODES).astype(int).tolist()
        east, north = ((most - least) / (columns, rows)).tolist()
        west, south = least.tolist()
        heights = dem.heights("EPSG:4326", Affine(east, 0, west, 0, -north, most[1]), (rows, columns))
    return Terrain(wrap(west + east / 2), south + north / 2, east, north, heights[::-1].copy())


def _near(longitudes: Any, middle: float) -> Any:
    """The same longitudes, within 180° of `middle`. Both edges of a DEM of the whole earth stay put."""
    return longitudes - 360 * np.rint((longitudes - middle) / 360)


def _filled(sums: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """Weighted means, and in the gaps those of a blurred copy. GDAL's fill is slow in wide gaps."""
    if (known := weights > 0).all():
        return sums / weights
    blurred = cv2.pyrUp(_filled(cv2.pyrDown(sums), cv2.pyrDown(weights)), dstsize=sums.shape[::-1])
    return np.divide(sums, weights, out=blurred, where=known)


def _mesh(width: int, height: int) -> tuple[np.ndarray, np.ndarray]:
    x, y = np.meshgrid(np.linspace(0, width, 21), np.linspace(0, height, 21))
    return x.ravel(), y.ravel()
