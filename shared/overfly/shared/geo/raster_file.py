"""Opens a user's GeoTIFF. It needs rasterio, which the base install lacks."""

import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import pyproj
import rasterio
from rasterio.errors import NotGeoreferencedWarning, RasterioError

from overfly.shared.errors import OverflyError


class RasterError(OverflyError):
    """A GeoTIFF that cannot be read or placed."""


def driver_of(path: Path) -> str:
    """The one GDAL driver that may open a file of this name."""
    return {".png": "PNG", ".vrt": "VRT"}.get(path.suffix.lower(), "GTiff")


@contextmanager
def opened(path: Path, **options: Any) -> Iterator[Any]:
    """Open a GeoTIFF, VRT or PNG with rasterio. Whatever goes wrong in reading it becomes a RasterError."""
    path.stat()  # a plain message for a missing file, and no GDAL address such as /vsicurl/
    try:
        with (
            warnings.catch_warnings(action="ignore", category=NotGeoreferencedWarning),
            rasterio.open(path.resolve(), driver=driver_of(path), **options) as raster,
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
