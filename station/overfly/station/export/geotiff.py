"""A class GeoTIFF with a pixel for each cell of the map."""

import numpy as np
from rasterio.io import MemoryFile
from rasterio.transform import Affine
from rasterio.windows import Window

from overfly.shared.geo.zones import PATCH
from overfly.shared.text import printable
from overfly.station.export import ExportError, require_ground
from overfly.station.finished.finished_map import FinishedMap
from overfly.station.finished.grid import CellGrid
from overfly.station.finished.raster import NOT_SEEN, ClassRaster, legend_of, palette

_BLOCK = 256
_LONGEST = 1 << 18  # cells; the file's table of blocks grows with the extent, however empty that is


def encode(finished: FinishedMap, seal: str) -> bytes:
    """A GeoTIFF's bytes, on the map's own grid unless another CRS was asked for. Raises ExportError."""
    require_ground(finished)
    raster, grid = finished.raster, finished.raster.grid
    if finished.crs and not finished.crs.equals(grid.crs, ignore_axis_order=True):
        grid = grid.covering(finished.crs)
    if grid.columns * grid.rows > _LONGEST**2:
        raise ExportError(
            f"The map spans {grid.columns} × {grid.rows} cells; a GeoTIFF may hold {_LONGEST} × {_LONGEST}. "
            "Replay each site by itself, or export GeoJSON."
        )
    names = legend_of(finished.classes)
    with MemoryFile() as memory:
        with memory.open(
            driver="GTiff", width=grid.columns, height=grid.rows, count=1, dtype="uint8", nodata=NOT_SEEN,
            crs=grid.crs.to_wkt(), transform=Affine(*grid.transform), photometric="palette",
            tiled=True, blockxsize=_BLOCK, blockysize=_BLOCK, compress="deflate", sparse_ok=True,
        ) as file:  # fmt: skip
            file.write_colormap(1, dict(enumerate(map(tuple, palette(finished.colours).tolist()))))
            file.update_tags(GENERATOR=seal)
            file.update_tags(1, **{f"CLASS_{value}": printable(name) for value, name in names.items()})
            for top, left in _blocks(raster, grid):
                window = left, top, min(_BLOCK, grid.columns - left), min(_BLOCK, grid.rows - top)
                file.write(raster.on(grid, window), 1, window=Window(*window))
        return bytes(memory.read())


def _blocks(raster: ClassRaster, grid: CellGrid) -> list[list[int]]:
    """The top and left of each block of `grid` that a sheet may reach."""
    corners = (raster.corners[:, None] + np.array([(0, 0), (1, 0), (0, 1), (1, 1)]) * PATCH).reshape(-1, 2)
    places = grid.to_cells(raster.grid.to_crs(corners, grid.crs), grid.crs).reshape(-1, 4, 2)
    (left, top), (right, bottom) = places.min(axis=1).T, places.max(axis=1).T
    reached = np.concatenate([np.column_stack([y, x]) for y in (top, bottom) for x in (left, right)])
    reached = reached.clip(0, (grid.rows - 1, grid.columns - 1)).astype(np.int64)
    return (np.unique(reached // _BLOCK, axis=0) * _BLOCK).tolist()
