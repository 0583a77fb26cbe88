"""Splits a learned model's tiles into fine tiles, which follow borders and thin things."""

import msgspec
import numpy as np

from overfly.shared.errors import ModelError
from overfly.shared.kernels.learned.dots import HAS_DOT, INPUT_STEP, OUTPUT_STEP
from overfly.shared.kernels.learned.refinement import (
    CHANNELS,
    FINE,
    GATHERED,
    NEIGHBOURS,
    PIXEL_BYTES,
    SPARE,
    between_columns,
    fine_inputs,
    refine_rows,
    to_closeness,
)
from overfly.shared.model.grid import TileGrid
from overfly.shared.model.layer import Layer


def input_bytes(classes: int) -> int:
    """The length of a fine tile's row of inputs: its pixels, its closeness to each class, then zeros."""
    return PIXEL_BYTES + classes + -classes % INPUT_STEP


class Refiner(msgspec.Struct, frozen=True, eq=False, forbid_unknown_fields=True):
    """A small convolutional network that corrects interpolated memberships from the pixels under them."""

    first: Layer  # a fine tile's inputs to its activations
    middle: tuple[Layer, ...]  # one for each of NEIGHBOURS: those, and its neighbours', to new ones
    last: Layer  # activations to 128 + a correction, for each class

    @property
    def layers(self) -> tuple[Layer, ...]:
        """All, in the order in which they run."""
        return self.first, *self.middle, self.last

    def validate(self, classes: int) -> None:
        """Raise ModelError unless it is sound, and fits a model of so many classes."""
        self.first.validate("the refiner's first layer", input_bytes(classes))
        for layer in self.middle:
            layer.validate("a middle layer of the refiner", GATHERED)
        self.last.validate("the refiner's last layer", CHANNELS)
        widths = [layer.outputs for layer in self.layers]
        expected = [CHANNELS] * (1 + len(NEIGHBOURS)) + [classes + -classes % OUTPUT_STEP]
        if widths != expected:
            raise ModelError(f"the refiner's layers have {widths} outputs; expected {expected}")


class FineTiles:
    """The fine tiles of one frame. Threads may refine different rows at once.

    `halves` is from `Cells`, for a frame of `size` in which each of the grid's tiles is `tile` pixels.
    """

    def __init__(self, grid: TileGrid, halves: np.ndarray, size: tuple[int, int], tile: int) -> None:
        self._grid, self._halves, self._split = grid, halves.view(np.uint32), tile // FINE
        self.columns, self.rows = (-(-side // FINE) for side in size)
        shape, classes = grid.labels.shape, grid.memberships.shape[2]
        self._closeness = np.zeros((*shape, input_bytes(classes) - PIXEL_BYTES), np.uint8)
        self._best = np.empty(shape, np.float32)
        tiles = grid.labels.size
        to_closeness(
            grid.memberships.reshape(tiles, -1), self._closeness.reshape(tiles, -1), self._best.ravel()
        )
        self._labels = np.empty((self.rows, self.columns), np.uint8)
        self._memberships = np.empty((self.rows, self.columns, classes), np.float32)

    def inputs(self) -> np.ndarray:
        """What a refiner reads: rows × columns × `input_bytes`."""
        inputs = np.empty((self.rows, self.columns + SPARE, PIXEL_BYTES + self._closeness.shape[2]), np.uint8)
        places = between_columns(self.columns, self._split, self._closeness.shape[1])
        for y, row in enumerate(inputs):
            fine_inputs(self._halves, self._closeness, self._split, places, y, row)
        return inputs[:, : self.columns]

    def refine(self, refiner: Refiner, first: int, stop: int) -> None:
        """Decide these rows."""
        layers = tuple(layer.packed for layer in refiner.layers)
        given = self._halves, self._closeness, self._best, self._grid.labels, self._split
        flat = self._memberships.reshape(self.rows, -1)
        refine_rows(*given, layers, HAS_DOT, first, stop, self._labels, flat)

    def grid(self) -> TileGrid:
        """The result, once every row is decided. A fine tile is as certain as its tile."""
        tiles, split = self._grid, self._split
        across = tiles.certainty.repeat(split, axis=1)[:, : self.columns]
        certainty = across.repeat(split, axis=0)[: self.rows]
        return TileGrid(self._labels, self._memberships, tiles.tile / split, tiles.size, certainty)
