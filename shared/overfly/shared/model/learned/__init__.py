"""The learned description: each bit is a tolerance on a learned mix of a tile's features."""

import math
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from functools import cache, partial

import numpy as np

from overfly.shared.errors import ModelError
from overfly.shared.kernels.cells import CELL
from overfly.shared.kernels.learned.familiarity import STRIP, WIDE
from overfly.shared.kernels.learned.mixes import FAR
from overfly.shared.kernels.learned.refinement import FINE, REACH
from overfly.shared.model.cells import Cells
from overfly.shared.model.containers import Containers
from overfly.shared.model.familiarity import Familiarity, FrameFamiliarity
from overfly.shared.model.grid import TileGrid
from overfly.shared.model.kind import Coded, TileKind
from overfly.shared.model.refiner import FineTiles, Refiner
from overfly.shared.pixels import Pixels, size_of

MIN_TILE = 4
_BAND_CELLS = 8192  # so many cells stay in cache between one layer and the next


def cells_across(tile: int) -> int:
    """How many cells a side a tile of this many pixels is resampled to.

    It rounds down, rather than enlarge a frame by much.
    """
    return max(1, (tile + CELL // 4) // CELL)


class Learned(TileKind, frozen=True, dict=True, omit_defaults=True, kw_only=True):
    """A small network that turns a frame's pixels into a binary code for each tile. Subclasses hold it."""

    familiarity: Familiarity | None = None  # a file of version 1 has none
    refiner: Refiner | None = None  # only where whole masks could teach one

    @property
    def bits(self) -> int:
        raise NotImplementedError

    def validate(self, tile: int, containers: Containers) -> None:
        if tile < MIN_TILE:
            raise ModelError(f"its tile is {tile} px; expected {MIN_TILE} or more")
        self._validate_layers()
        if self.familiarity:
            self.familiarity.validate(len(containers.radii))
        if self.refiner:
            self.refiner.validate(len(containers.radii))

    def working_tile(self, tile: int) -> int:
        """The side that a tile must have in the frames given to `code`."""
        return CELL * cells_across(tile)

    def split(self, tile: int) -> int:
        """How many of the tiles that `classify` gives lie along one side of the model's."""
        return self.working_tile(tile) // FINE if self.refiner else 1

    def surroundings(self, tile: int) -> tuple[int, int]:
        reach, block = FAR + 1, 2 * CELL  # a cell's features look a little way into the next
        if self.refiner:  # it interpolates between tiles, and then looks round
            reach += 1 + math.ceil(REACH * FINE / tile)
        if not self.familiarity:
            return reach, 1
        return reach + math.ceil((WIDE + 1) * block / tile), math.lcm(STRIP * block, tile) // tile

    def code(self, pixels: Pixels, tile: int, threads: int = 1) -> Coded:
        """The code of every tile of `tile` pixels in a frame, and how familiar the ground is."""
        cells, span = Cells(pixels, halves=bool(self.refiner)), tile // CELL
        columns, rows = (-(-side // tile) for side in size_of(pixels))
        tiles = self._empty_tiles(rows, columns)
        codes = np.empty((rows, columns, self.bits // 64), np.uint64)
        blocks = -(-cells.rows // 2), -(-cells.columns // 2)
        evidence = FrameFamiliarity(self.familiarity, *blocks) if self.familiarity else None
        step = 1 + span % 2  # the fewest rows of tiles that are whole rows of blocks
        band = max(1, _BAND_CELLS // (cells.columns * span * step * min(threads, 4))) * step

        def pool(first: int, stop: int) -> None:
            for top in range(first * step, min(stop * step, rows), band):
                self._pool(cells, top * span, span, tiles[top : min(top + band, stop * step)], evidence)

        def code(first: int, stop: int) -> None:
            for top in range(first, stop, band * span**2):
                self._code(tiles, top, codes[top : min(top + band * span**2, stop)])

        def refine(refiner: Refiner, grid: TileGrid) -> TileGrid:
            fine = FineTiles(grid, cells.halves, size_of(pixels), tile)
            _share_rows(partial(fine.refine, refiner), fine.rows, shares)
            return fine.grid()

        shares = min(threads, -(-rows // band))
        _share_rows(pool, -(-rows // step), shares)
        _share_rows(code, rows, shares)
        return Coded(codes, evidence, partial(refine, self.refiner) if self.refiner else None)

    def unit(self, tile: int, ground_resolution: float | None = None) -> str:
        refined = f", refined to {tile / self.split(tile):.3g} px" if self.refiner else ""
        return TileKind.unit(self, tile, ground_resolution) + refined

    def _validate_layers(self) -> None:
        raise NotImplementedError

    def _empty_tiles(self, rows: int, columns: int) -> np.ndarray:
        """Room for the activations of so many tiles."""
        raise NotImplementedError

    def _pool(
        self, cells: Cells, first: int, span: int, tiles: np.ndarray, evidence: FrameFamiliarity | None
    ) -> None:
        """Fill rows of tiles with mean activations, from this even row of cells on, and add to `evidence`."""
        raise NotImplementedError

    def _code(self, tiles: np.ndarray, first: int, codes: np.ndarray) -> None:
        """Fill `codes` for the rows of tiles from `first` on."""
        raise NotImplementedError


def _share_rows(work: Callable[[int, int], None], rows: int, shares: int) -> None:
    if shares == 1:
        work(0, rows)
        return
    others = [_workers().submit(work, rows * i // shares, rows * (i + 1) // shares) for i in range(1, shares)]
    work(0, rows // shares)
    for other in others:
        other.result()


@cache
def _workers() -> ThreadPoolExecutor:
    return ThreadPoolExecutor(thread_name_prefix="classify")
