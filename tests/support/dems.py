"""Elevation models of one known hillside, written as GIS programs write them."""

import numpy as np
import pyproj
import rasterio
from rasterio.transform import Affine

UTM = "EPSG:32756", Affine(5, 0, 334_000, 0, -5, 6_252_000)
SHAPE = 80, 100


def hillside(column, row):
    """Metres, at a place in the file's pixels. No mirror or turn leaves it the same."""
    return 300 + 0.4 * column - 0.1 * row + 20 * np.exp(-((column - 70) ** 2 + (row - 25) ** 2) / 400)


HEIGHTS = hillside(*np.meshgrid(np.arange(SHAPE[1]) + 0.5, np.arange(SHAPE[0]) + 0.5)).astype(np.float32)


def write_dem(path, heights=HEIGHTS, crs=UTM[0], transform=UTM[1], nodata=None, **properties):
    bands = heights.reshape(-1, *heights.shape[-2:])
    count, rows, columns = bands.shape
    with rasterio.open(path, "w", "GTiff", columns, rows, count, crs, transform, bands.dtype, nodata) as file:
        file.write(bands)
        for name, value in properties.items():
            setattr(file, name, [value])
    return path


def on_earth(column, row, crs=UTM[0], transform=UTM[1]):
    """Longitude and latitude."""
    return pyproj.Transformer.from_crs(crs, 4326, always_xy=True).transform(*transform @ (column, row))
