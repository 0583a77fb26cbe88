"""The learned description: each bit is a tolerance on a learned mix of a tile's features."""

import math
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from functools import cache, cached_property

import numpy as np

from overfly.shared.errors import ModelError
from overfly.shared.kernels.cells import CELL, FEATURES
from overfly.shared.kernels.learned.familiarity import STRIP, WIDE, block_means
from overfly.shared.kernels.learned.mixes import FAR, WIDTH_STEP, code_tiles, pool_cells
from overfly.shared.model.arrays import WEIGHT_BOUNDS, as_layer, check_array
from overfly.shared.model.cells import Cells
from overfly.shared.model.containers import Containers
from overfly.shared.model.familiarity import Familiarity, FrameFamiliarity
from overfly.shared.model.kind import Coded, TileKind
from overfly.shared.pixels import Pixels, size_of

MIN_TILE = 4
_WIDTHS = range(WIDTH_STEP, 513, WIDTH_STEP)
_BAND_CELLS = 2048  # so many cells' features stay in cache until they are mixed


def cells_across(tile: int) -> int:
    """How many cells a side a tile of this many pixels is resampled to.

    It rounds down, rather than enlarge a frame by much.
    """
    return max(1, (tile + CELL // 4) // CELL)


class Learned(
    TileKind,
    frozen=True,
    dict=True,
    omit_defaults=True,
    tag="learned",
    rename={"cell_layer": "traits", "tile_layer": "blend", "bit_layer": "probe"},  # the model file's keys
):
    """A small network that turns a frame's pixels into a binary code for each tile.

    Each layer is a matrix of inputs × outputs, with the bias as one more row.
    """

    cell_layer: np.ndarray  # float32: a cell's features to its activations
    tile_layer: np.ndarray  # float16: a tile's mean activations, and any of its surroundings, to an embedding
    bit_layer: np.ndarray  # float16: the embedding to w·x − c, one for each bit
    tolerances: np.ndarray  # float32: δ of each bit
    familiarity: Familiarity | None = None  # a file of version 1 has none

    @property
    def bits(self) -> int:
        return len(self.tolerances)

    def validate(self, tile: int, containers: Containers) -> None:
        if tile < MIN_TILE:
            raise ModelError(f"its tile is {tile} px; expected {MIN_TILE} or more")
        check_array("traits", self.cell_layer, np.float32, (FEATURES + 1, _WIDTHS), WEIGHT_BOUNDS)
        width = self.cell_layer.shape[1]
        inputs = range(width + 1, 3 * width + 2, 2 * width)
        check_array("blend", self.tile_layer, np.float16, (inputs, _WIDTHS), WEIGHT_BOUNDS)
        shape = (self.tile_layer.shape[1] + 1, range(64, 513, 64))
        check_array("probe", self.bit_layer, np.float16, shape, WEIGHT_BOUNDS)
        check_array(
            "tolerances", self.tolerances, np.float32, (self.bit_layer.shape[1],), (0, WEIGHT_BOUNDS[1])
        )
        if self.familiarity:
            self.familiarity.validate(len(containers.radii))

    def working_tile(self, tile: int) -> int:
        """The side that a tile must have in the frames given to `code`."""
        return CELL * cells_across(tile)

    def surroundings(self, tile: int) -> tuple[int, int]:
        reach, block = FAR + 1, 2 * CELL  # a cell's features look a little way into the next
        if not self.familiarity:
            return reach, 1
        return reach + math.ceil((WIDE + 1) * block / tile), math.lcm(STRIP * block, tile) // tile

    def code(self, pixels: Pixels, tile: int, threads: int = 1) -> Coded:
        """The code of every tile of `tile` pixels in a frame, and how familiar the ground is."""
        cells, span = Cells(pixels), tile // CELL
        columns, rows = (-(-side // tile) for side in size_of(pixels))
        cell_layer, tile_layer, bit_layer = self._layers
        tiles = np.empty((rows, columns, cell_layer.shape[1]), np.float32)
        codes = np.empty((rows, columns, self.bits // 64), np.uint64)
        blocks = -(-cells.rows // 2), -(-cells.columns // 2)
        evidence = FrameFamiliarity(self.familiarity, *blocks) if self.familiarity else None
        step = 1 + span % 2  # the fewest rows of tiles that are whole rows of blocks
        band = max(1, _BAND_CELLS // (cells.columns * span * step)) * step

        def pool(first: int, stop: int) -> None:
            for top in range(first * step, min(stop * step, rows), band):
                bottom = min(top + band, stop * step)
                features = cells.features(top * span, min(bottom * span, cells.rows))
                pool_cells(features, cells.columns, cell_layer, span, tiles[top:bottom])
                if evidence:
                    evidence.add(top * span // 2, *block_means(features, cells.columns))

        def code(first: int, stop: int) -> None:
            code_tiles(tiles, tile_layer, bit_layer, self.tolerances, first, codes[first:stop])

        shares = min(threads, -(-rows // band))
        _share_rows(pool, -(-rows // step), shares)
        _share_rows(code, rows, shares)
        return Coded(codes, evidence)

    @cached_property
    def _layers(self) -> list[np.ndarray]:
        return [as_layer(layer) for layer in (self.cell_layer, self.tile_layer, self.bit_layer)]


def _share_rows(work: Callable[[int, int], None], rows: int, shares: int) -> None:
    others = [_workers().submit(work, rows * i // shares, rows * (i + 1) // shares) for i in range(1, shares)]
    work(0, rows // shares)
    for other in others:
        other.result()


@cache
def _workers() -> ThreadPoolExecutor:
    return ThreadPoolExecutor(thread_name_prefix="classify")
