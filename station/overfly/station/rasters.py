"""A user's GeoTIFF as a picture on any grid, whatever its bands and coordinate system."""

import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, NamedTuple

import cv2
import numpy as np
import pyproj
import rasterio
from rasterio.enums import ColorInterp, Resampling
from rasterio.errors import NotGeoreferencedWarning, RasterioError
from rasterio.vrt import WarpedVRT

from overfly.shared.errors import OverflyError
from overfly.shared.pixels import Bytes
from overfly.trainer.data.bands import colour_bands


class RasterError(OverflyError):
    """A GeoTIFF that cannot be read or placed."""


class RasterPicture(NamedTuple):
    """A raster's pixels on a chosen grid, as 8-bit BGR."""

    bgr: Bytes
    shown: np.ndarray  # the pixels that the raster has data for
    white: float | None  # the value that became 255, for bands deeper than 8 bits


@contextmanager
def opened(path: Path, **options: Any) -> Iterator[Any]:
    """Open a GeoTIFF or PNG with rasterio. Whatever goes wrong in reading it becomes a RasterError."""
    path.stat()  # a plain message for a missing file, and no GDAL address such as /vsicurl/
    driver = "PNG" if path.suffix.lower() == ".png" else "GTiff"
    try:
        with (
            warnings.catch_warnings(action="ignore", category=NotGeoreferencedWarning),
            rasterio.open(path.resolve(), driver=driver, **options) as raster,
        ):
            yield raster
    except (RasterioError, pyproj.exceptions.ProjError) as error:
        raise RasterError(f"Cannot read {path}: {error.__cause__ or error} Give a sound GeoTIFF.") from error


def check_placed(raster: Any, path: Path) -> None:
    """Raise RasterError unless the open raster is georeferenced."""
    if not raster.crs or raster.transform.is_identity:
        raise RasterError(f"{path} does not say where it lies. Give a georeferenced GeoTIFF.")


def placement(raster: Any) -> dict[str, Any]:
    """Where the raster lies, for the warper, which would lose what runs on past the antimeridian."""
    crs, (west, _, east, _) = raster.crs, raster.bounds
    if crs.is_geographic and max(abs(west), abs(east)) > 180:
        crs = f"{crs.to_proj4()} +lon_wrap={(west + east) / 2}"
    return {"src_crs": crs, "src_transform": raster.transform}


def picture(raster: Any, grid: dict[str, Any], white: float | None = None) -> RasterPicture:
    """Warp an open raster onto a grid.

    `grid` has crs, transform, width and height. Pass one picture's `white` to make another match it.
    """
    indexes, palette = colour_bands(raster)
    with WarpedVRT(
        raster,
        resampling=Resampling.bilinear if palette is None else Resampling.nearest,
        add_alpha=ColorInterp.alpha not in raster.colorinterp,
        **placement(raster),
        **grid,
    ) as view:
        shown = view.read(view.colorinterp.index(ColorInterp.alpha) + 1) > 0
        bands = view.read(indexes)
    if palette is not None:
        image = palette[bands[0]]
    elif bands.dtype == np.uint8:
        image = cv2.merge(list(bands))
    else:  # reflectances and the like have no agreed white
        shown &= np.isfinite(bands).all(axis=0)
        white = white or (float(np.percentile(bands[:, shown], 99.9)) if shown.any() else 0) or 1
        image = cv2.merge(
            [(np.nan_to_num(band) / white * 255).clip(0, 255).astype(np.uint8) for band in bands]
        )
    image[~shown] = 0
    return RasterPicture(image, shown, white)
