"""The user's GeoTIFF, cut into Web Mercator tiles as the page asks for them."""

import math
import threading
from collections.abc import Iterable
from functools import lru_cache
from pathlib import Path
from typing import Any

import cv2
import numpy as np
import pyproj
from rasterio.transform import Affine

from overfly.shared.geo import raster_file
from overfly.shared.geo.earth import metres_between, wrap
from overfly.shared.pixels import Bytes
from overfly.station import rasters

TILE = 256
_NEAR = 1000.0  # metres
_RADIUS = 6378137.0
_MERCATOR = f"+proj=merc +a={_RADIUS} +b={_RADIUS} +nadgrids=@null +wktext"
_OUTLINE = 2048  # pixels along the picture that the coarse zooms are cut from


class Background:
    """Serves map tiles from a GeoTIFF.

    Fine tiles are warped from a window of the file, so its size does not matter once it is open.
    """

    def __init__(self, path: Path) -> None:
        self._path = path
        self._lock = threading.Lock()  # opening changes the warning filters, which all threads share
        self._white: float | None = None
        self.tile = lru_cache(512)(self._tile)
        with raster_file.opened(path) as raster:
            raster_file.check_placed(raster, path)
            self.bounds = west, south, east, north = _bounds(raster, path)
            self._overviews: list[int] = raster.overviews(1)
            pixels = math.hypot(*raster.shape)
        self._middle = (west + east) / 2
        # As shares of the world, from its top left corner.
        self._box = (west + 180) / 360, _down(north), (east + 180) / 360, _down(south)
        across, along = self._box[2] - self._box[0], self._box[3] - self._box[1]
        self._native = math.log2(pixels / math.hypot(across, along) / TILE)
        self.finest = min(max(0, math.ceil(self._native)), 26)
        self._coarse = min(max(0, int(math.log2(_OUTLINE / max(across, along) / TILE))), self.finest)
        left, top, right, bottom = (side * TILE * 2**self._coarse for side in self._box)
        self._corner = int(left), int(top)
        size = math.ceil(right) - int(left), math.ceil(bottom) - int(top)
        self._outline = self._warp(self._coarse, *self._corner, *size)

    def misplaced(self, places: Iterable[tuple[float, float]]) -> str | None:
        """A warning if the GeoTIFF is far from all of these positions of the flight."""
        west, south, east, north = self.bounds

        def away(longitude: float, latitude: float) -> float:
            longitude = self._middle + wrap(longitude - self._middle)
            nearest = min(max(latitude, south), north), min(max(longitude, west), east)
            return metres_between((latitude, longitude), nearest)

        if (metres := min((away(*place) for place in places), default=0)) < _NEAR:
            return None
        return (
            f"The background {self._path.name} lies about {metres / 1000:,.0f} km from this flight. "
            "Check that it is of this site, and its coordinate system, such as the UTM zone."
        )

    def _tile(self, zoom: int, x: int, y: int) -> tuple[bytes, str] | None:
        """The file's bytes and their type; None where the GeoTIFF has nothing."""
        if zoom > self.finest:
            return None
        count, (left, top, right, bottom) = 2**zoom, self._box
        x += count * round((left + right) / 2 - (x + 0.5) / count)  # the nearest way round the world
        if not (left * count - 1 < x < right * count and top * count - 1 < y < bottom * count):
            return None
        if zoom > self._coarse:
            bgra = self._warp(zoom, x * TILE, y * TILE, TILE, TILE)
        else:
            scale = 2.0 ** (zoom - self._coarse)
            size = [max(1, round(side * scale)) for side in self._outline.shape[1::-1]]
            small = cv2.resize(self._outline, size, interpolation=cv2.INTER_AREA)
            shift = [[1, 0, self._corner[0] * scale - x * TILE], [0, 1, self._corner[1] * scale - y * TILE]]
            bgra = cv2.warpAffine(small, np.array(shift, float), (TILE, TILE), flags=cv2.INTER_NEAREST)
        if bgra[..., 3].all():
            return cv2.imencode(".jpg", bgra[..., :3])[1].tobytes(), "image/jpeg"
        return cv2.imencode(".png", bgra)[1].tobytes(), "image/png"

    def _warp(self, zoom: int, left: int, top: int, width: int, height: int) -> Bytes:
        world = math.tau * _RADIUS
        step = world / (TILE * 2**zoom)
        # Web Mercator about the picture's own middle, so that the antimeridian cannot cut it.
        west = left * step - (self._middle + 180) / 360 * world
        grid = {
            "crs": f"{_MERCATOR} +lon_0={wrap(self._middle)}",
            "transform": Affine(step, 0, west, 0, -step, world / 2 - top * step),
            "width": width,
            "height": height,
        }
        enough = sum(factor <= 2 ** (self._native - zoom) for factor in self._overviews)
        options = {"overview_level": enough - 1} if enough else {}
        with self._lock, raster_file.opened(self._path, **options) as raster:
            bgr, shown, self._white = rasters.picture(raster, grid, self._white)
        return np.dstack([bgr, shown * np.uint8(255)])


def _bounds(raster: Any, path: Path) -> tuple[float, float, float, float]:
    """West, south, east and north. East runs on past 180."""
    rows, columns = (np.mgrid[0:1:9j, 0:1:9j].reshape(2, -1).T * raster.shape).T
    to_earth = pyproj.Transformer.from_crs(raster.crs, 4326, always_xy=True)
    longitudes, latitudes = to_earth.transform(*raster.xy(rows, columns, offset="ul"))
    if not (np.isfinite(longitudes).all() and np.abs(latitudes).max() <= 85):
        raise raster_file.RasterError(
            f"{path} reaches beyond 85° of latitude, or off the earth. Check its coordinate system."
        )
    middle = wrap(longitudes[len(longitudes) // 2])
    longitudes = middle + wrap(longitudes - middle)
    return float(min(longitudes)), float(min(latitudes)), float(max(longitudes)), float(max(latitudes))


def _down(latitude: float) -> float:
    return 0.5 - math.asinh(math.tan(math.radians(latitude))) / math.tau
