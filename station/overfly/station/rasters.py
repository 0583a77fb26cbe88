"""A user's GeoTIFF as a picture on any grid, whatever its bands and coordinate system."""

from pathlib import Path
from typing import Any, NamedTuple

import cv2
import numpy as np
import pyproj
from rasterio.enums import ColorInterp, Resampling
from rasterio.transform import Affine
from rasterio.vrt import WarpedVRT

from overfly.shared.geo.raster_file import opened, placement
from overfly.shared.pixels import Bytes
from overfly.station.finished.grid import CellGrid
from overfly.trainer.data.bands import colour_bands


class RasterPicture(NamedTuple):
    """A raster's pixels on a chosen grid, as 8-bit BGR."""

    bgr: Bytes
    shown: np.ndarray  # the pixels that the raster has data for
    white: float | None  # the value that became 255, for bands deeper than 8 bits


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


def on_grid(path: Path, grid: CellGrid) -> Bytes:
    """A georeferenced picture on a grid, as RGB that is white where it has no data. Raises RasterError."""
    with opened(path) as raster:
        own = CellGrid(pyproj.CRS(raster.crs), raster.transform[:6], raster.width, raster.height)
        enough = sum(factor * max(own.cell_size) <= max(grid.cell_size) for factor in raster.overviews(1))
    frame = {
        "crs": grid.crs,
        "transform": Affine(*grid.transform),
        "width": grid.columns,
        "height": grid.rows,
    }
    with opened(path, **({"overview_level": enough - 1} if enough else {})) as raster:
        bgr, shown, _ = picture(raster, frame)
    return np.where(shown[..., None], bgr[..., ::-1], np.uint8(255))
