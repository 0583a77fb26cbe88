"""A GeoTIFF of any size, read a window at a time."""

import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path
from typing import Any, Self

import cv2
import numpy as np
import pyproj
import rasterio
from rasterio.enums import MaskFlags
from rasterio.errors import NotGeoreferencedWarning, RasterioError
from rasterio.windows import Window

from overfly.shared.errors import DataError
from overfly.shared.geo.raster_file import driver_of
from overfly.shared.imaging.images import DIM
from overfly.shared.pixels import Bytes
from overfly.trainer.data.bands import colour_bands

# We say so ourselves, with a remedy.
warnings.filterwarnings("ignore", category=NotGeoreferencedWarning)


@dataclass(frozen=True, slots=True)
class Raster:
    """A GeoTIFF's size, placement and bands, from which windows of pixels are read."""

    path: Path
    size: tuple[int, int]
    crs: pyproj.CRS | None
    transform: rasterio.Affine  # from column and row to the CRS
    bands: tuple[int, ...]  # blue, green, red
    bits: int | None  # None unless the pixels are unsigned integers, as a picture's are
    has_gaps: bool  # transparent or no-data pixels
    palette: Bytes | None

    @classmethod
    def open(cls, path: Path) -> Self:
        with _opened(path) as file:
            bands, palette = colour_bands(file)
            bits = {"uint8": 8, "uint16": 16}.get(file.dtypes[0])
            crs = pyproj.CRS.from_user_input(file.crs) if file.crs else None
            has_gaps = MaskFlags.all_valid not in file.mask_flag_enums[0]
            return cls(path, (file.width, file.height), crs, file.transform, bands, bits, has_gaps, palette)

    @property
    def ground_resolution(self) -> float | None:
        """Metres a pixel, measured on the ellipsoid because a CRS's units may not be true metres."""
        if not self.crs or not self.crs.geodetic_crs:
            return None
        column, row = self.size[0] / 2, self.size[1] / 2
        corners = _apply(self.transform, np.array([(column, row), (column + 1, row), (column, row + 1)]))
        lon, lat = _to_degrees(self.crs.srs).transform(*corners.T)
        across, down = pyproj.Geod(ellps="WGS84").inv(lon[[0, 0]], lat[[0, 0]], lon[1:], lat[1:])[2]
        return float(np.sqrt(across * down)) if across * down > 0 else None

    def footprint(self, window: Window) -> np.ndarray | None:
        """Longitude and latitude of a window's corners, clockwise from its top left; None off the globe."""
        if not self.crs or not self.crs.geodetic_crs:
            return None
        corners = np.array([(0, 0), (1, 0), (1, 1), (0, 1)]) * (window.width, window.height)
        points = _apply(self.transform, corners + np.array([window.col_off, window.row_off]))
        degrees = np.column_stack(_to_degrees(self.crs.srs).transform(*points.T))
        return degrees if np.isfinite(degrees).all() else None

    def to_pixels(self, points: np.ndarray) -> np.ndarray:
        return _apply(~self.transform, points)

    def check_range(self) -> None:
        """Refuse 11- or 12-bit values stored in 16 bits, which would be nearly black."""
        if self.bits == 16 and self.palette is None:
            with _opened(self.path) as file:
                brightest = file.read(self.bands, out_shape=(3, 256, 256), masked=True).filled(0).max()
            if brightest < DIM:
                raise DataError(
                    f"{self.path} has 16 bits a pixel but values up to only {brightest}; expected them to "
                    "span 0 to 65535. In QGIS, export it as a rendered image."
                )

    def read(self, window: Window) -> Bytes:
        with _opened(self.path) as file:
            return self.to_bgr(file.read(self.bands, window=window))

    def to_bgr(self, planes: np.ndarray) -> Bytes:
        """A picture from what was read of `bands`."""
        if self.palette is not None:
            return self.palette[planes[0]]
        return cv2.merge(list((planes >> 8 if self.bits == 16 else planes).astype(np.uint8, copy=False)))

    def gaps(self, window: Window) -> np.ndarray:
        with _opened(self.path) as file:
            return file.dataset_mask(window=window) == 0


@lru_cache
def _to_degrees(crs: str) -> pyproj.Transformer:
    """Kept, since a data set may be thousands of chips in one CRS."""
    return pyproj.Transformer.from_crs(crs, pyproj.CRS(crs).geodetic_crs, always_xy=True)


def _apply(transform: rasterio.Affine, points: np.ndarray) -> np.ndarray:
    (a, b, c, d, e, f), (x, y) = transform[:6], points.T
    return np.column_stack([a * x + b * y + c, d * x + e * y + f])


@contextmanager
def _opened(path: Path) -> Iterator[Any]:
    """Opened for each read, since a GDAL handle serves one thread."""
    try:
        with rasterio.open(path.absolute(), driver=driver_of(path)) as file:
            yield file
    except RasterioError as error:
        raise DataError(f"{path} is damaged or is not a GeoTIFF: {error} Export it again.") from error
