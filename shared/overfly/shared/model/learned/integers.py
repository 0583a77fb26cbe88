"""The learned network in whole numbers, as format 3 holds it."""

import numpy as np

from overfly.shared.errors import ModelError
from overfly.shared.kernels.cells import FEATURES
from overfly.shared.kernels.learned import bands
from overfly.shared.kernels.learned.integers import (
    FEATURE_BYTES,
    SPARE,
    add_surroundings,
    normalise,
    pool_bytes,
    within_tolerances,
)
from overfly.shared.kernels.learned.mixes import FAR
from overfly.shared.model.arrays import WEIGHT_BOUNDS, check_array
from overfly.shared.model.cells import Cells
from overfly.shared.model.familiarity import FrameFamiliarity
from overfly.shared.model.layer import Layer
from overfly.shared.model.learned import Learned

_MOST_LAYERS = 4
_UNSCORED = tuple(np.empty((0,) * axes, np.float32) for axes in (2, 2, 3, 2))


class IntegerLearned(Learned, frozen=True, tag="learned-8"):
    """Every value between its layers is a byte."""

    gains: np.ndarray  # float32: a feature's byte is feature × gain + zero, rounded
    zeros: np.ndarray  # int32
    cell_layers: tuple[Layer, ...]  # a cell's feature bytes to its activations
    tile_layers: tuple[Layer, ...]  # a tile's mean activations, and any of its surroundings, to an embedding
    bit_layer: Layer  # the embedding to 128 + w·x − c, one for each bit
    tolerances: np.ndarray  # uint8: δ of each bit

    @property
    def bits(self) -> int:
        return len(self.tolerances)

    def _validate_layers(self) -> None:
        check_array("gains", self.gains, np.float32, (FEATURES,), WEIGHT_BOUNDS)
        check_array("zeros", self.zeros, np.int32, (FEATURES,), (-1 << 20, 1 << 20))
        if not all(0 < len(layers) <= _MOST_LAYERS for layers in (self.cell_layers, self.tile_layers)):
            raise ModelError(f"cells and tiles must each have 1 to {_MOST_LAYERS} layers")
        width = FEATURE_BYTES
        for layer in self.cell_layers:
            layer.validate("a cell layer", width)
            width = layer.outputs
        if self.tile_layers[0].weights.shape[:1] == (3 * width,):
            width *= 3
        for layer in self.tile_layers:
            layer.validate("a tile layer", width)
            width = layer.outputs
        self.bit_layer.validate("the bit layer", width)
        check_array("tolerances", self.tolerances, np.uint8, (range(64, 513, 64),), (0, 127))
        if self.bit_layer.outputs != self.bits:
            raise ModelError("the bit layer has not one output for each tolerance")

    def _empty_tiles(self, rows: int, columns: int) -> np.ndarray:
        return np.empty((rows, columns, self.cell_layers[-1].outputs), np.uint8)

    def _pool(
        self, cells: Cells, first: int, span: int, tiles: np.ndarray, evidence: FrameFamiliarity | None
    ) -> None:
        stop, columns = min(first + len(tiles) * span, cells.rows), cells.columns
        rows = np.empty(((stop - first) * columns + SPARE, FEATURE_BYTES), np.uint8)
        scored = evidence.room_for(first // 2, (stop + 1) // 2) if evidence else _UNSCORED
        bands.compiled()(*cells.source(), first, stop, cells.pair(), self.gains, self.zeros, rows, *scored)
        if evidence:
            evidence.add_strips(first // 2, scored[-1])
        rows = rows[:-SPARE]
        *earlier, last = self.cell_layers
        for layer in earlier:
            rows = layer(rows)
        flat = tiles.reshape(-1, tiles.shape[2])
        if span == 1:
            last(rows, flat)
        else:
            pool_bytes(last(rows), columns, span, flat)

    def _code(self, tiles: np.ndarray, first: int, codes: np.ndarray) -> None:
        _, columns, width = tiles.shape
        flat, count = tiles.reshape(-1, width), len(codes) * columns
        if len(self.tile_layers[0].weights) == width:
            rows = flat[first * columns :][:count]
        else:
            rows = np.empty((count, 3 * width), np.uint8)
            add_surroundings(flat, columns, first, np.zeros((columns + 2 * FAR, 2 * width), np.uint16), rows)
        for layer in self.tile_layers:
            rows = layer(rows)
        normalise(rows)
        within_tolerances(self.bit_layer(rows), self.tolerances[None], codes.reshape(count, -1))
