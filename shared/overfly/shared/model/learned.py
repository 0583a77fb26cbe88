"""The learned description: each bit is a tolerance on a learned mix of a tile's features."""

from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from functools import cache, cached_property

import msgspec
import numpy as np

from overfly.shared.errors import ModelError
from overfly.shared.kernels.cells import CELL, FEATURES
from overfly.shared.kernels.mixes import WIDTH_STEP, code_tiles, pool_traits
from overfly.shared.model.arrays import check_array
from overfly.shared.model.cells import Cells
from overfly.shared.pixels import Pixels, size_of

MIN_TILE = 4
_WIDTHS = range(WIDTH_STEP, 513, WIDTH_STEP)
_BOUNDS = (-1e4, 1e4)  # no sum of such weights can overflow
_BAND_CELLS = 2048  # so many cells' features stay in cache until they are mixed


def cells_across(tile: int) -> int:
    """A tile is resampled to this many cells a side, rounding down rather than enlarge a frame by much."""
    return max(1, (tile + CELL // 4) // CELL)


class Learned(
    msgspec.Struct,
    frozen=True,
    eq=False,
    dict=True,
    forbid_unknown_fields=True,
    tag_field="method",
    tag="learned",
):
    """Each layer is a matrix of inputs × outputs, with the bias as one more row."""

    traits: np.ndarray  # float32: a cell's features to its traits
    blend: np.ndarray  # float16: the traits of a tile, and perhaps of its surroundings
    probe: np.ndarray  # float16: the blend to w·x − c, one for each bit
    tolerances: np.ndarray  # float32: δ of each bit

    @property
    def bits(self) -> int:
        return len(self.tolerances)

    def validate(self, tile: int) -> None:
        if tile < MIN_TILE:
            raise ModelError(f"its tile is {tile} px; expected {MIN_TILE} or more")
        check_array("traits", self.traits, np.float32, (FEATURES + 1, _WIDTHS), _BOUNDS)
        width = self.traits.shape[1]
        check_array(
            "blend", self.blend, np.float16, (range(width + 1, 3 * width + 2, 2 * width), _WIDTHS), _BOUNDS
        )
        check_array("probe", self.probe, np.float16, (self.blend.shape[1] + 1, range(64, 513, 64)), _BOUNDS)
        check_array("tolerances", self.tolerances, np.float32, (self.probe.shape[1],), (0, _BOUNDS[1]))

    def working_tile(self, tile: int) -> int:
        """The side that a tile must have in the frames given to `code`."""
        return CELL * cells_across(tile)

    def code(self, pixels: Pixels, tile: int, threads: int = 1) -> np.ndarray:
        """Rows × columns × words."""
        cells, span = Cells(pixels), tile // CELL
        columns, rows = (-(-side // tile) for side in size_of(pixels))
        traits, blend, probe = self._layers
        tiles = np.empty((rows, columns, traits.shape[1]), np.float32)
        codes = np.empty((rows, columns, self.bits // 64), np.uint64)
        band = max(1, _BAND_CELLS // (cells.columns * span))

        def pool(first: int, stop: int) -> None:
            for top in range(first, stop, band):
                bottom = min(top + band, stop)
                features = cells.features(top * span, min(bottom * span, cells.rows))
                pool_traits(features, cells.columns, traits, span, tiles[top:bottom])

        def code(first: int, stop: int) -> None:
            code_tiles(tiles, blend, probe, self.tolerances, first, codes[first:stop])

        shares = min(threads, -(-rows // band))
        _share_rows(pool, rows, shares)
        _share_rows(code, rows, shares)
        return codes

    @cached_property
    def _layers(self) -> list[np.ndarray]:
        return [_on_cache_line(layer) for layer in (self.traits, self.blend, self.probe)]


def _on_cache_line(layer: np.ndarray) -> np.ndarray:
    memory = np.empty(layer.size + 16, np.float32)
    aligned = memory[-memory.ctypes.data % 64 // 4 :][: layer.size].reshape(layer.shape)
    aligned[:] = layer
    return aligned


def _share_rows(work: Callable[[int, int], None], rows: int, shares: int) -> None:
    others = [_workers().submit(work, rows * i // shares, rows * (i + 1) // shares) for i in range(1, shares)]
    work(0, rows // shares)
    for other in others:
        other.result()


@cache
def _workers() -> ThreadPoolExecutor:
    return ThreadPoolExecutor(thread_name_prefix="classify")
