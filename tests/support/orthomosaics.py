"""Made-up orthomosaics, and maps made straight from arrays of classes."""

import numpy as np
import pyproj
import rasterio

from overfly.station.finished.cells import MapCells
from overfly.station.finished.grid import CellGrid
from overfly.station.finished.raster import ClassRaster

UTM, WEST, NORTH = "EPSG:32632", 500_000.0, 5_200_000.0
TRUE = 1 / 0.9996**2  # square metres of ground in one of UTM's, on its central meridian


def write_ortho(path, bgr, size=0.1, crs=UTM, transform=None, alpha=None, mask=None, **options):
    bands = [*bgr.transpose(2, 0, 1)[::-1], *([] if alpha is None else [alpha])]
    options = (
        {"driver": "GTiff", "photometric": "rgb"} | ({} if alpha is None else {"alpha": "yes"}) | options
    )
    with rasterio.open(
        path, "w", width=bgr.shape[1], height=len(bgr), count=len(bands), dtype=bgr.dtype, crs=crs,
        transform=transform or rasterio.Affine(size, 0, WEST, 0, -size, NORTH), **options,
    ) as file:  # fmt: skip
        file.write(np.array(bands))
        if mask is not None:
            file.write_mask(mask)
    return path


def cells_of(values, classes=("a", "b", "c"), least=0):
    """Cells of 1 m, from WEST and NORTH."""
    grid = CellGrid(pyproj.CRS(UTM), (1, 0, WEST, 0, -1, NORTH), *values.shape[::-1])
    raster = ClassRaster.of(grid, values.astype(np.uint8))
    return MapCells(raster, classes, np.zeros_like(raster.sheets), np.array([(0, 75, 1, 10)]), least)
