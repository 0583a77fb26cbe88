"""One layer of a network that works in whole numbers."""

from functools import cached_property

import msgspec
import numpy as np

from overfly.shared.kernels.learned.dots import HAS_DOT, INPUT_STEP, MOST_WEIGHT, OUTPUT_STEP, dense, pack
from overfly.shared.model.arrays import check_array

MOST_BIAS, MOST_SHIFT = 1 << 28, 24
WIDTHS = range(OUTPUT_STEP, 513, OUTPUT_STEP)


class Layer(msgspec.Struct, frozen=True, eq=False, dict=True, forbid_unknown_fields=True):
    """Turns a row of bytes into another: clip((row @ weights + biases) >> shifts, 0, 255)."""

    weights: np.ndarray  # int8, inputs × outputs
    biases: np.ndarray  # int32, one an output
    shifts: np.ndarray  # uint8, one an output

    @property
    def outputs(self) -> int:
        return len(self.biases)

    def validate(self, name: str, inputs: int) -> None:
        """Raise ModelError, calling the layer `name`, unless it is sound and takes so many inputs."""
        shape = (range(inputs, inputs + (inputs % INPUT_STEP == 0)), WIDTHS)
        check_array(f"{name}'s weights", self.weights, np.int8, shape, (-MOST_WEIGHT, MOST_WEIGHT))
        check_array(
            f"{name}'s biases", self.biases, np.int32, self.weights.shape[1:], (-MOST_BIAS, MOST_BIAS)
        )
        check_array(f"{name}'s shifts", self.shifts, np.uint8, self.weights.shape[1:], (0, MOST_SHIFT))

    def __call__(self, rows: np.ndarray, out: np.ndarray | None = None) -> np.ndarray:
        """The outputs, as uint8, for rows × inputs of uint8 in C order. They go in `out`, if it is given."""
        if out is None:
            out = np.empty((len(rows), len(self.biases)), np.uint8)
        dense(rows, self.packed, HAS_DOT, out)
        return out

    @cached_property
    def packed(self) -> np.ndarray:
        """The layer as the kernel `dense` reads it."""
        return pack(self.weights, self.biases, self.shifts)
