"""Whether ground is like what a learned model was shown (docs/internals/method.md)."""

from functools import cached_property

import msgspec
import numpy as np

from overfly.shared.errors import ModelError
from overfly.shared.kernels.cells import FEATURES
from overfly.shared.kernels.learned.familiarity import (
    AXES,
    KIND,
    LOGIT_STEP,
    NEARBY,
    SCORES,
    STRIP,
    WIDE,
    block_logits,
    score_sums,
    strip_distances,
    tile_doubts,
    window_means,
)
from overfly.shared.kernels.learned.mixes import WIDTH_STEP
from overfly.shared.model.arrays import WEIGHT_BOUNDS, as_layer, check_array

_LEAST_GAP = 1e-3


class Familiarity(
    msgspec.Struct, frozen=True, eq=False, dict=True, forbid_unknown_fields=True, omit_defaults=True
):
    """A small network and a few Gaussians that score blocks of cells, and the limits of those scores."""

    hidden: np.ndarray  # float32: a block's features to its activations, with the bias as one more row
    output: np.ndarray  # float16: those to logits of unlabelled ground, miscoloured ground and each class
    axes: np.ndarray  # float16: features × AXES for each Gaussian, in standard deviations
    offsets: np.ndarray  # float32: minus where its Gaussian's mean lies along each axis
    usual: np.ndarray  # float32: each score's value on known ground
    limits: np.ndarray  # float32: the value above which ground is unfamiliar
    together: float = 0.0  # the weight of the sum of colour's and texture's doubts

    def validate(self, classes: int) -> None:
        """Raise ModelError unless it is sound, and fits a model of so many classes."""
        widths = range(WIDTH_STEP, 257, WIDTH_STEP)
        check_array("hidden", self.hidden, np.float32, (FEATURES + 1, widths), WEIGHT_BOUNDS)
        check_array("output", self.output, np.float16, (self.hidden.shape[1] + 1, classes + 2), WEIGHT_BOUNDS)
        check_array("axes", self.axes, np.float16, (FEATURES, range(AXES, 513, AXES)), WEIGHT_BOUNDS)
        check_array("offsets", self.offsets, np.float32, (self.axes.shape[1],), WEIGHT_BOUNDS)
        check_array("usual", self.usual, np.float32, (SCORES,), WEIGHT_BOUNDS)
        check_array("limits", self.limits, np.float32, (SCORES,), WEIGHT_BOUNDS)
        if (self.limits - self.usual < _LEAST_GAP).any():
            raise ModelError("a limit of familiarity is not above its usual value")
        if not 0 <= self.together <= 1:
            raise ModelError("familiarity's together is not between 0 and 1")

    @cached_property
    def layers(self) -> list[np.ndarray]:
        """The hidden layer, the output layer and the Gaussians, as the kernels take them."""
        output = np.pad(self.output, [(0, 0), (0, -self.output.shape[1] % LOGIT_STEP)])
        return [as_layer(layer) for layer in (self.hidden, output, np.vstack([self.axes, self.offsets]))]


class FrameFamiliarity:
    """What a familiarity finds in one frame of so many blocks. Threads may add different rows at once."""

    def __init__(self, familiarity: Familiarity, rows: int, columns: int) -> None:
        self._familiarity = familiarity
        width = -(-familiarity.output.shape[1] // LOGIT_STEP) * LOGIT_STEP
        self._logits = np.empty((rows, columns, width), np.float32)
        self._distances = np.empty((rows, -(-columns // STRIP)), np.float32)

    def add(self, first: int, blocks: np.ndarray, strips: np.ndarray) -> None:
        """Take what `block_means` gave for the rows of blocks from `first` on."""
        block_logits(blocks, *self.room_for(first, first + len(blocks))[:3])
        self.add_strips(first, strips)

    def room_for(self, first: int, stop: int) -> tuple[np.ndarray, ...]:
        """For a kernel that scores these rows: both layers, the logits to fill, and room for the strips."""
        hidden, output, _ = self._familiarity.layers
        strips = np.empty(((stop - first) * self._distances.shape[1], FEATURES), np.float32)
        return hidden, output, self._logits[first:stop], strips

    def add_strips(self, first: int, strips: np.ndarray) -> None:
        """Take the strips of the rows of blocks from `first` on, whose logits are filled."""
        strip_distances(strips, self._familiarity.layers[2], self._distances[first:].ravel())

    def scores(self, memberships: np.ndarray, span: int) -> np.ndarray:
        """Each block's three scores as their limits meet them, given tiles of `span` cells a side."""
        sums = score_sums(self._logits, self._distances, memberships, span)
        means = window_means(sums, WIDE)[..., :SCORES]
        means[..., KIND] = window_means(sums, NEARBY)[..., KIND]
        return means

    def doubts(self, memberships: np.ndarray, span: int) -> np.ndarray:
        """Each tile's doubt: 0 on usual ground, and over 1 on unfamiliar ground."""
        doubts, known = np.empty(memberships.shape[:2], np.float32), self._familiarity
        sums = score_sums(self._logits, self._distances, memberships, span)
        tile_doubts(sums, known.usual, known.limits, np.float32(known.together), span, doubts)
        return doubts
