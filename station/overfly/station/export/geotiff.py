"""A class GeoTIFF with a pixel for each cell of the map, in longitude and latitude."""

from collections.abc import Sequence

import numpy as np
from rasterio.io import MemoryFile
from rasterio.transform import Affine
from rasterio.windows import Window

from overfly.shared.geo.earth import wrap
from overfly.shared.geo.zone_map import ZoneMap
from overfly.shared.geo.zones import PATCH, Patch, UnlocatedZones
from overfly.shared.text import printable
from overfly.station.export import ExportError, ExportStyle
from overfly.station.export.raster import (
    NOT_SEEN,
    Extent,
    classes_of,
    legend_of,
    palette,
)

_BLOCK = 256
_LONGEST = 1 << 18  # cells; the file's table of blocks grows with the extent, however empty that is


def encode(zone_map: ZoneMap, unlocated: Sequence[UnlocatedZones], style: ExportStyle) -> bytes:
    """A GeoTIFF's bytes, with a class for each cell. Raises ExportError if the map spans too much."""
    extent = Extent.of(zone_map)
    width, height = extent.size
    if width * height > _LONGEST**2:
        raise ExportError(
            f"The map spans {width} × {height} cells; a GeoTIFF may hold {_LONGEST} × {_LONGEST}. "
            "Replay each site by itself, or export GeoJSON."
        )
    blocks: dict[tuple[int, int], list[Patch]] = {}
    for patch in zone_map.patches.values():
        x, y = extent.corner(patch)
        blocks.setdefault((y - y % _BLOCK, x - x % _BLOCK), []).append(patch)
    west, north = extent.grid.to_degrees(extent.west * PATCH, extent.north * PATCH)
    across, along = extent.grid.steps
    names = legend_of(zone_map)
    with MemoryFile() as memory:
        with memory.open(
            driver="GTiff", width=width, height=height, count=1, dtype="uint8", nodata=NOT_SEEN,
            crs="EPSG:4326", transform=Affine(across, 0, wrap(west), 0, -along, north), photometric="palette",
            tiled=True, blockxsize=_BLOCK, blockysize=_BLOCK, compress="deflate", sparse_ok=True,
        ) as file:  # fmt: skip
            file.write_colormap(1, dict(enumerate(map(tuple, palette(style.colours).tolist()))))
            file.update_tags(GENERATOR=style.seal)
            file.update_tags(1, **{f"CLASS_{value}": printable(name) for value, name in names.items()})
            for (top, left), patches in sorted(blocks.items()):
                block = np.full((min(_BLOCK, height - top), min(_BLOCK, width - left)), NOT_SEEN, np.uint8)
                for patch in patches:
                    x, y = extent.corner(patch)
                    block[y - top :, x - left :][:PATCH, :PATCH] = classes_of(zone_map, patch)
                file.write(block, 1, window=Window(left, top, block.shape[1], block.shape[0]))
        return bytes(memory.read())
