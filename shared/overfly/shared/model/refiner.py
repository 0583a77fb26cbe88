"""Splits a learned model's tiles into fine tiles, which follow borders and thin things."""

import msgspec
import numpy as np

from overfly.shared.errors import ModelError
from overfly.shared.kernels.jit import aligned_empty
from overfly.shared.kernels.learned.dots import HAS_DOT, INPUT_STEP, OUTPUT_STEP
from overfly.shared.kernels.learned.refinement import (
    CHANNELS,
    FINE,
    PIXEL_BYTES,
    SPARE,
    convolve,
    decide_fine,
    fine_inputs,
    to_closeness,
)
from overfly.shared.model.grid import TileGrid
from overfly.shared.model.layer import Layer

# For each middle layer, how far down and across the two fine tiles are that it reads beside a tile's own.
NEIGHBOURS = (0, 1), (1, 0), (0, 2), (2, 0)
REACH = 3  # fine tiles, through all of those
_BAND = 1 << 16  # fine tiles at once, which bounds the memory
_LEAST_BAND = 32  # rows; those within REACH of a band are worked out twice


def input_bytes(classes: int) -> int:
    """The length of a fine tile's row of inputs: its pixels, its closeness to each class, then zeros."""
    return PIXEL_BYTES + classes + -classes % INPUT_STEP


class Refiner(msgspec.Struct, frozen=True, eq=False, forbid_unknown_fields=True):
    """A small convolutional network that corrects interpolated memberships from the pixels under them."""

    first: Layer  # a fine tile's inputs to its activations
    middle: tuple[Layer, ...]  # one for each of NEIGHBOURS: three fine tiles' activations to the middle one's
    last: Layer  # activations to 128 + a correction, for each class

    def validate(self, classes: int) -> None:
        """Raise ModelError unless it is sound, and fits a model of so many classes."""
        self.first.validate("the refiner's first layer", input_bytes(classes))
        for layer in self.middle:
            layer.validate("a middle layer of the refiner", 3 * CHANNELS)
        self.last.validate("the refiner's last layer", CHANNELS)
        widths = [layer.outputs for layer in (self.first, *self.middle, self.last)]
        expected = [CHANNELS] * (1 + len(NEIGHBOURS)) + [classes + -classes % OUTPUT_STEP]
        if widths != expected:
            raise ModelError(f"the refiner's layers have {widths} outputs; expected {expected}")

    def corrections(self, inputs: np.ndarray) -> np.ndarray:
        """The last layer's bytes, for rows × columns of fine tiles' inputs."""
        shape = (*inputs.shape[:2], -1)
        active = self.first(inputs.reshape(-1, inputs.shape[2])).reshape(shape)
        spare = aligned_empty(active.shape, np.uint8)
        for layer, (down, across) in zip(self.middle, NEIGHBOURS, strict=True):
            convolve(active, down, across, layer.packed, HAS_DOT, spare)
            active, spare = spare, active
        return self.last(active.reshape(-1, CHANNELS)).reshape(shape)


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

    def inputs(self, first: int, stop: int) -> np.ndarray:
        """What a refiner reads, for these rows: rows × columns × `input_bytes`."""
        count, width = (stop - first) * self.columns, PIXEL_BYTES + self._closeness.shape[2]
        inputs = aligned_empty((count + SPARE, width), np.uint8)
        fine_inputs(self._halves, self._closeness, self._split, first, self.columns, inputs)
        return inputs[:count].reshape(-1, self.columns, width)

    def refine(self, refiner: Refiner, first: int, stop: int) -> None:
        """Decide these rows."""
        band = max(_BAND // self.columns, _LEAST_BAND)
        for top in range(first, stop, band):
            rows, above = slice(top, min(top + band, stop)), min(top, REACH)
            inputs = self.inputs(top - above, min(rows.stop + REACH, self.rows))
            decide_fine(
                inputs[above:],
                refiner.corrections(inputs)[above:],
                self._best,
                self._grid.labels,
                self._split,
                top,
                self._labels[rows],
                self._memberships[rows],
            )

    def grid(self) -> TileGrid:
        """The result, once every row is decided. A fine tile is as certain as its tile."""
        tiles, split = self._grid, self._split
        certainty = tiles.certainty.repeat(split, axis=1)[:, : self.columns].repeat(split, axis=0)[
            : self.rows
        ]
        return TileGrid(self._labels, self._memberships, tiles.tile / split, tiles.size, certainty)
