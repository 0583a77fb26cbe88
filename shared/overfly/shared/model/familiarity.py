"""Whether ground is like what a learned model was shown (docs/method.md)."""

from functools import cached_property

import msgspec
import numpy as np

from overfly.shared.errors import ModelError
from overfly.shared.kernels.cells import FEATURES
from overfly.shared.kernels.learned.familiarity import AXES, REACHES, score_blocks
from overfly.shared.kernels.learned.mixes import WIDTH_STEP
from overfly.shared.model.arrays import WEIGHT_BOUNDS, as_layer, check_array

_LEAST_GAP = 1e-3


class Familiarity(msgspec.Struct, frozen=True, eq=False, dict=True, forbid_unknown_fields=True):
    """A small network and a few Gaussians that score blocks of cells, and the limits of those scores."""

    hidden: np.ndarray  # float32: a block's features to its activations, with the bias as one more row
    output: np.ndarray  # float16: those to logits of unlabelled ground, miscoloured ground and each class
    axes: np.ndarray  # float16: features × AXES for each Gaussian, in standard deviations
    offsets: np.ndarray  # float32: minus where its Gaussian's mean lies along each axis
    usual: np.ndarray  # float32: each score's value on known ground
    limits: np.ndarray  # float32: the value above which ground is unfamiliar

    def validate(self, classes: int) -> None:
        """Raise ModelError unless it is sound, and fits a model of so many classes."""
        widths = range(WIDTH_STEP, 257, WIDTH_STEP)
        check_array("hidden", self.hidden, np.float32, (FEATURES + 1, widths), WEIGHT_BOUNDS)
        check_array("output", self.output, np.float16, (self.hidden.shape[1] + 1, classes + 2), WEIGHT_BOUNDS)
        check_array("axes", self.axes, np.float16, (FEATURES, range(AXES, 513, AXES)), WEIGHT_BOUNDS)
        check_array("offsets", self.offsets, np.float32, (self.axes.shape[1],), WEIGHT_BOUNDS)
        check_array("usual", self.usual, np.float32, (len(REACHES),), WEIGHT_BOUNDS)
        check_array("limits", self.limits, np.float32, (len(REACHES),), WEIGHT_BOUNDS)
        if (self.limits - self.usual < _LEAST_GAP).any():
            raise ModelError("a limit of familiarity is not above its usual value")

    def score(self, blocks: np.ndarray, strips: np.ndarray, scores: np.ndarray) -> None:
        """Fill `scores` (rows × columns × 3) from what `block_means` gave for those rows of blocks."""
        hidden, output, gaussians = self._layers
        score_blocks(blocks, strips, hidden, output, self.output.shape[1] - 2, gaussians, scores)

    @cached_property
    def _layers(self) -> list[np.ndarray]:
        output = np.pad(self.output, [(0, 0), (0, -self.output.shape[1] % WIDTH_STEP)])
        return [as_layer(layer) for layer in (self.hidden, output, np.vstack([self.axes, self.offsets]))]
