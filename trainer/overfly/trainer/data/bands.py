"""A GeoTIFF's colours, read alike for training, the simulator and the station's background."""

from typing import Any

import numpy as np
from rasterio.enums import ColorInterp

from overfly.shared.pixels import Bytes


def colour_bands(file: Any) -> tuple[tuple[int, ...], Bytes | None]:
    """Which bands of an open raster are blue, green and red, and the first one's palette if it has one."""
    kinds, colours = file.colorinterp, (ColorInterp.blue, ColorInterp.green, ColorInterp.red)
    if kinds[0] == ColorInterp.palette:
        return (1, 1, 1), np.array([rgba[2::-1] for rgba in file.colormap(1).values()], np.uint8)
    if set(colours) <= set(kinds):
        return tuple(kinds.index(colour) + 1 for colour in colours), None
    return (3, 2, 1) if file.count >= 3 else (1, 1, 1), None
