"""The site from above, as SVG. Every plan of one report has the same frame, so that they can be compared."""

import io
import math
from collections.abc import Iterable

import numpy as np
import pyproj
import shapely
from PIL import Image

from overfly.shared.pixels import Bytes
from overfly.station.finished.finished_map import FinishedMap
from overfly.station.finished.grid import DEGREES, CellGrid, moved
from overfly.trainer.report.markup import data_address, text

PIXELS = 1800  # along the longer side: 250 to the inch across a page
_MARGIN = 0.05  # of the longer side; the scale bar and the north arrow stand in it


class Plan:
    """A north-up frame round a map and its boundary. Its units are the pixels of its pictures."""

    def __init__(self, finished: FinishedMap) -> None:
        self._cells = finished.raster.grid
        longitude, latitude = self._cells.centre
        local = pyproj.CRS(f"+proj=aeqd +lon_0={longitude} +lat_0={latitude} +datum=WGS84")
        west, south, east, north = shapely.total_bounds(
            finished.placed([finished.coverage, *finished.boundary], local)
        )
        longer = max(east - west, north - south)
        self.resolution = side = longer * (1 + 2 * _MARGIN) / PIXELS  # metres
        columns, rows = (
            math.ceil((max(extent, longer / 3) + 2 * _MARGIN * longer) / side)
            for extent in (east - west, north - south)
        )
        left, top = (west + east - columns * side) / 2, (south + north + rows * side) / 2
        self.grid = CellGrid(local, (side, 0, left, 0, -side, top), columns, rows)
        self._boundary = self.outlines(finished.boundary, "halo") + self.outlines(finished.boundary, "line")

    def points(self, places: np.ndarray) -> np.ndarray:
        """Convert longitudes and latitudes to the plan's pixels."""
        return self.grid.to_cells(moved(places, DEGREES, self.grid.crs), self.grid.crs)

    def shapes(self, shapes: np.ndarray) -> np.ndarray:
        """Convert shapes of the map to the plan's pixels."""
        crs = self.grid.crs
        return shapely.transform(shapes, lambda xy: self.grid.to_cells(self._cells.to_crs(xy, crs), crs))

    def picture(self, pixels: Bytes, colours: Bytes | None = None) -> str:
        """A layer that fills the frame: RGB pixels, or indices into a table of RGB or RGBA `colours`."""
        image, file, kind = Image.fromarray(pixels), io.BytesIO(), "jpeg" if colours is None else "png"
        if colours is not None:
            image.putpalette(colours.tobytes(), "RGBA"[: colours.shape[1]])
        image.save(file, kind, quality=85)
        size = f'width="{self.grid.columns}" height="{self.grid.rows}"'
        return f'<image {size} preserveAspectRatio="none" href="{data_address(file.getvalue(), kind)}"/>'

    def outlines(self, shapes: np.ndarray, style: str) -> str:
        """A layer of some of the map's shapes. `style` is a class of the style sheet."""
        rings = shapely.get_rings(shapely.get_parts(shapely.simplify(self.shapes(shapes), 0.5)))
        steps = (" ".join(f"{x:.0f},{y:.0f}" for x, y in ring.coords) for ring in rings)
        return f'<path class="{style}" d="{"".join(f"M{each}Z" for each in steps)}"/>'

    def drawn(self, title: str, *layers: str) -> str:
        """The layers, from the bottom up, under the boundary, a scale bar and a north arrow."""
        columns, rows = self.grid.columns, self.grid.rows
        longest = columns * self.resolution / 4
        power = 10 ** math.floor(math.log10(longest))
        metres = power * next(step for step in (5, 2, 1) if step * power <= longest * 1.001)
        bar, words = metres / self.resolution, f"{metres / 1000:g} km" if metres >= 1000 else f"{metres:g} m"
        ruler = f'd="M30,{rows - 50}v20h{bar:.1f}v-20"'
        return (
            f'<svg class="plan" role="img" aria-label="{text(title)}" viewBox="0 0 {columns} {rows}">'
            f'{"".join(layers)}{self._boundary}<path class="halo" {ruler}/><path {ruler}/>'
            f'<text x="{bar + 50:.0f}" y="{rows - 26}">{words}</text>'
            f'<path class="north" d="M{columns - 40},20l-16,56 16,-14 16,14Z"/>'
            f'<text x="{columns - 66}" y="68" text-anchor="end">N</text></svg>'
        )


def labels(points: np.ndarray, names: Iterable[str], style: str = "") -> str:
    """A layer of names, centred on these points of a plan."""
    return "".join(
        f'<text class="name {style}" x="{x:.0f}" y="{y:.0f}">{text(name)}</text>'
        for (x, y), name in zip(points.tolist(), names, strict=True)
    )
