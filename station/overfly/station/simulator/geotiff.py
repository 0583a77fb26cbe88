"""Ground from a GeoTIFF in any coordinate system."""

import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import cv2
import numpy as np
import pyproj
import rasterio
from rasterio.enums import ColorInterp, Resampling
from rasterio.errors import NotGeoreferencedWarning, RasterioError
from rasterio.transform import Affine
from rasterio.vrt import WarpedVRT

from overfly.shared.pixels import Bytes
from overfly.station.simulator.ground import Ground, check_origin, projection_about
from overfly.station.simulator.settings import SimulationError

MAX_PIXELS = 64_000_000
MAX_SIDE = 32_000  # OpenCV warps nothing longer
_BGR = (ColorInterp.blue, ColorInterp.green, ColorInterp.red)


def read_ground(
    path: Path,
    finest: float,
    origin: tuple[float, float] | None = None,
    area: tuple[float, float] | None = None,
    truth: Path | None = None,
    classes: tuple[str, ...] = (),
) -> Ground:
    """`area` metres about `origin` (by default the whole raster), no finer than `finest` metres a pixel."""
    with _opened(path) as raster:
        if not raster.crs or raster.transform.is_identity:
            raise SimulationError(f"{path} does not say where it lies. Give a georeferenced GeoTIFF.")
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
        image, shown = _picture(raster, grid)
        if not shown.any():
            raise SimulationError(
                f"{path} has no data in the area to be flown. Give another --origin or --area."
            )
        mask = None if truth is None else np.where(shown, _truth(truth, raster, grid, classes), np.uint8(255))
    return Ground(image, resolution, origin, mask, classes)


@contextmanager
def _opened(path: Path) -> Iterator[Any]:
    path.stat()  # a plain message for a missing file, and no GDAL address such as /vsicurl/
    driver = "PNG" if path.suffix.lower() == ".png" else "GTiff"
    try:
        with (
            warnings.catch_warnings(action="ignore", category=NotGeoreferencedWarning),
            rasterio.open(path.resolve(), driver=driver) as raster,
        ):
            yield raster
    except (RasterioError, pyproj.exceptions.ProjError) as error:
        raise SimulationError(
            f"Cannot read {path}: {error.__cause__ or error} Give a sound GeoTIFF."
        ) from error


def _placement(
    raster: Any, origin: tuple[float, float] | None, area: tuple[float, float] | None
) -> tuple[tuple[float, float], tuple[float, float], float]:
    """The origin and area, where they were not given, and the raster's own metres a pixel."""
    to_earth = pyproj.Transformer.from_crs(raster.crs, 4326, always_xy=True)
    shares = np.array([(0.5, 0.5), (0, 0), (1, 0), (1, 1), (0, 1)]) * raster.shape
    longitudes, latitudes = to_earth.transform(*raster.xy(*shares.T, offset="ul"))
    origin = origin or (float(latitudes[0]), (float(longitudes[0]) + 180) % 360 - 180)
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


def _source(raster: Any) -> dict[str, Any]:
    """Where the raster lies, for the warper, which would lose what runs on past the antimeridian."""
    crs, (west, _, east, _) = raster.crs, raster.bounds
    if crs.is_geographic and max(abs(west), abs(east)) > 180:
        crs = f"{crs.to_proj4()} +lon_wrap={(west + east) / 2}"
    return {"src_crs": crs, "src_transform": raster.transform}


def _picture(raster: Any, grid: dict[str, Any]) -> tuple[Bytes, np.ndarray]:
    """BGR, and which of its pixels the raster has data for."""
    meanings = raster.colorinterp
    palette = meanings[0] == ColorInterp.palette
    with WarpedVRT(
        raster,
        resampling=Resampling.nearest if palette else Resampling.bilinear,
        add_alpha=ColorInterp.alpha not in meanings,
        **_source(raster),
        **grid,
    ) as view:
        shown = view.read(view.colorinterp.index(ColorInterp.alpha) + 1) > 0
        if set(_BGR) <= set(meanings):
            bands = view.read([meanings.index(colour) + 1 for colour in _BGR])
        else:
            bands = view.read([3, 2, 1] if raster.count >= 3 else [1, 1, 1])
    if palette:
        image = np.array([colour[2::-1] for colour in raster.colormap(1).values()], np.uint8)[bands[0]]
    elif bands.dtype == np.uint8:
        image = cv2.merge(list(bands))
    else:  # reflectances and the like have no agreed white
        shown &= np.isfinite(bands).all(axis=0)
        white = float(np.percentile(bands[:, shown], 99.9)) if shown.any() else 0
        image = cv2.merge(
            [(np.nan_to_num(band) / (white or 1) * 255).clip(0, 255).astype(np.uint8) for band in bands]
        )
    image[~shown] = 0
    return image, shown


def _truth(path: Path, picture: Any, grid: dict[str, Any], classes: tuple[str, ...]) -> Bytes:
    with _opened(path) as raster:
        if raster.count != 1 or not (raster.crs or raster.shape == picture.shape):
            raise SimulationError(
                f"{path} has {raster.count} bands of {raster.width} × {raster.height} pixels. "
                "A truth mask is one band of class numbers, "
                f"georeferenced or of the picture's {picture.width} × {picture.height}."
            )
        place = _source(raster if raster.crs else picture)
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
