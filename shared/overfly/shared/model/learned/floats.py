"""The learned network as formats 1 and 2 hold it, in floating point."""

from functools import cached_property

import numpy as np

from overfly.shared.errors import ModelError
from overfly.shared.kernels.cells import FEATURES
from overfly.shared.kernels.learned.familiarity import block_means
from overfly.shared.kernels.learned.mixes import WIDTH_STEP, code_tiles, pool_cells
from overfly.shared.model.arrays import WEIGHT_BOUNDS, as_layer, check_array
from overfly.shared.model.cells import Cells
from overfly.shared.model.familiarity import FrameFamiliarity
from overfly.shared.model.learned import Learned

_WIDTHS = range(WIDTH_STEP, 513, WIDTH_STEP)


class FloatLearned(
    Learned,
    frozen=True,
    tag="learned",
    rename={"cell_layer": "traits", "tile_layer": "blend", "bit_layer": "probe"},  # the model file's keys
):
    """Each layer is a matrix of inputs × outputs, with the bias as one more row."""

    cell_layer: np.ndarray  # float32: a cell's features to its activations
    tile_layer: np.ndarray  # float16: a tile's mean activations, and any of its surroundings, to an embedding
    bit_layer: np.ndarray  # float16: the embedding to w·x − c, one for each bit
    tolerances: np.ndarray  # float32: δ of each bit

    @property
    def bits(self) -> int:
        return len(self.tolerances)

    def _validate_layers(self) -> None:
        if self.refiner:
            raise ModelError("only a model in whole numbers can have a refiner")
        check_array("traits", self.cell_layer, np.float32, (FEATURES + 1, _WIDTHS), WEIGHT_BOUNDS)
        width = self.cell_layer.shape[1]
        inputs = range(width + 1, 3 * width + 2, 2 * width)
        check_array("blend", self.tile_layer, np.float16, (inputs, _WIDTHS), WEIGHT_BOUNDS)
        shape = (self.tile_layer.shape[1] + 1, range(64, 513, 64))
        check_array("probe", self.bit_layer, np.float16, shape, WEIGHT_BOUNDS)
        check_array(
            "tolerances", self.tolerances, np.float32, (self.bit_layer.shape[1],), (0, WEIGHT_BOUNDS[1])
        )

    def _empty_tiles(self, rows: int, columns: int) -> np.ndarray:
        return np.empty((rows, columns, self.cell_layer.shape[1]), np.float32)

    def _pool(
        self, cells: Cells, first: int, span: int, tiles: np.ndarray, evidence: FrameFamiliarity | None
    ) -> None:
        features = cells.features(first, min(first + len(tiles) * span, cells.rows))
        pool_cells(features, cells.columns, self._layers[0], span, tiles)
        if evidence:
            evidence.add(first // 2, *block_means(features, cells.columns))

    def _code(self, tiles: np.ndarray, first: int, codes: np.ndarray) -> None:
        code_tiles(tiles, self._layers[1], self._layers[2], self.tolerances, first, codes)

    @cached_property
    def _layers(self) -> list[np.ndarray]:
        return [as_layer(layer) for layer in (self.cell_layer, self.tile_layer, self.bit_layer)]
