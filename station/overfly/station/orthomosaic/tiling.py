"""How a model's tiles and the map's cells lie on an orthomosaic's pixels, and the windows that cover them."""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from typing import NamedTuple, Self

from overfly.shared.geo.raster_file import RasterError
from overfly.shared.model.kind import TileKind
from overfly.shared.recognizer import Recognizer
from overfly.station.finished.grid import CellGrid

MAX_SCALE = 8.0  # enlarged by more, a picture has none of the texture that a model learned
MAX_TILES = 1 << 26
_SPLITS = 2, 3, 4, 5, 1  # cells to a tile's side, the most wanted first
_CLOSE = 0.03  # a tile within this share of the model's size is as good as any
WINDOW = 20480, 2048  # at most, in pixels as the model takes them, without the margins
_WINDOW_TILES = 2560, 256


class Span(NamedTuple):
    """A run of tiles along one axis: those that are kept, within those that are looked at."""

    start: int
    first: int
    last: int  # exclusive, as is `stop`
    stop: int


@dataclass(frozen=True, slots=True)
class Tiling:
    """A cell is whole pixels, and a tile is whole cells, both counted from the top left corner."""

    cell: tuple[int, int]  # its width and height in the orthomosaic's pixels
    split: int  # cells to a tile's side
    counts: tuple[int, int]  # tiles across and down
    side: int  # of a tile, in pixels as the model takes them
    margin: int  # tiles beyond a window that its own depend on
    period: int  # windows start at multiples of so many tiles

    @classmethod
    def of(cls, pixels: CellGrid, recognizer: Recognizer, scale: float | None = None) -> Self:
        """For an orthomosaic's grid, enlarged by `scale` or else to the model's own. Raises RasterError."""
        model = recognizer.model
        model.require_tiles()
        assert isinstance(model.kind, TileKind)
        resolution = math.sqrt(math.prod(pixels.cell_size))
        zoom = scale or recognizer.scale_for(resolution)
        if not scale and zoom > MAX_SCALE:
            raise RasterError(
                f"The orthomosaic has {resolution:.3g} m a pixel, and the model learned from "
                f"{model.ground_resolution:.3g} m. Train on imagery like this, or insist with --scale."
            )
        wanted = [model.tile / zoom * resolution / size for size in pixels.cell_size]

        def cell(split: int) -> tuple[int, int]:
            return max(round(wanted[0] / split), 1), max(round(wanted[1] / split), 1)

        def error(split: int) -> float:
            worst = max(abs(side * split / goal - 1) for side, goal in zip(cell(split), wanted, strict=True))
            return worst * (zoom == 1 or worst > _CLOSE)  # at its own scale, it is best not resampled

        split = min(_SPLITS, key=lambda split: round(error(split), 2))
        across, down = (split * side for side in cell(split))
        counts = -(-pixels.columns // across), -(-pixels.rows // down)
        if math.prod(counts) > MAX_TILES:
            raise RasterError(
                f"The orthomosaic spans {counts[0]:,} × {counts[1]:,} tiles; the limit is {MAX_TILES:,}. "
                "Map it in parts."
            )
        side = model.kind.working_tile(model.tile)
        reach, period = model.kind.surroundings(side)
        # One more, since borders are interpolated between tiles.
        return cls(cell(split), split, counts, side, -(-(reach + 1) // period) * period, period)

    @property
    def tile(self) -> tuple[int, int]:
        """A tile's width and height in the orthomosaic's pixels."""
        return self.cell[0] * self.split, self.cell[1] * self.split

    def cells(self, pixels: CellGrid) -> CellGrid:
        """The map's grid: the same origin and axes as the pixels'."""
        (a, b, c, d, e, f), (across, down) = pixels.transform, self.cell
        size = -(-pixels.columns // across), -(-pixels.rows // down)
        return CellGrid(pixels.crs, (a * across, b * down, c, d * across, e * down, f), *size)

    def spans(self, axis: int, first: int, last: int) -> Iterator[Span]:
        """The windows across (axis 0) or down (1) that cover the tiles from `first` up to `last`."""
        step = max(min(WINDOW[axis] // self.side, _WINDOW_TILES[axis]) // self.period, 1) * self.period
        for start in range(first - first % self.period, last, step):
            stop = min(start + step, last)
            yield Span(max(start - self.margin, 0), start, stop, min(stop + self.margin, self.counts[axis]))
