"""The four variants of Gorokhovatskyi and Tvoroshenko: one neuron a class, on plain ORB descriptors."""

from typing import Literal, TypeAlias

import msgspec
import numpy as np

from overfly.shared.errors import ModelError
from overfly.shared.kernels.keypoints import ONE, bit_counts
from overfly.shared.model.arrays import check_array
from overfly.shared.model.containers import Containers
from overfly.shared.model.scenes import orb
from overfly.shared.model.scenes.found import FAR, ORB_BITS, Found, Measure
from overfly.shared.model.scenes.kinds import framed
from overfly.shared.pixels import Pixels

Letter: TypeAlias = Literal["a", "b", "c", "d"]
_SPAN = 4  # the Euclidean distance between bit frequencies that counts as FAR


def frequencies(descriptors: np.ndarray) -> np.ndarray:
    """The paper's (4): the share of the descriptors that have each bit, in ONEths."""
    counts = bit_counts(descriptors, np.zeros(len(descriptors), np.int32), 1)[0]
    return counts.astype(np.int64) * ONE // len(descriptors)


def packed(bits: np.ndarray) -> np.ndarray:
    """Rows of booleans packed into rows of 64-bit words."""
    return np.packbits(bits, axis=-1, bitorder="little").view(np.uint64)


def majority(descriptors: np.ndarray) -> np.ndarray:
    """The paper's (3): the bits that half or more of the descriptors have, as one row."""
    return packed(2 * frequencies(descriptors)[None] >= ONE)


class Classic(
    msgspec.Struct, frozen=True, eq=False, forbid_unknown_fields=True, tag_field="variant", tag="classic"
):
    """The keypoint paper's trained network, which measures a picture's distance to each class."""

    letter: Letter
    weights: np.ndarray  # int16, classes × bits, in ONEths. The containers hold them rounded to bits

    @property
    def bits(self) -> int:
        return ORB_BITS

    def validate(self, classes: int, neurons: int) -> None:
        check_array("weights", self.weights, np.int16, (classes, self.bits), (0, ONE))
        if neurons != classes:
            raise ModelError(f"it has {neurons} neurons; expected one for each of its {classes} classes")

    def look(self, pixels: Pixels, count: int, scale: float) -> list[Found]:
        return [orb.strongest(framed(pixels), count, colour=False)]

    def votes(self, descriptors: np.ndarray, containers: Containers) -> np.ndarray:
        """How many of a picture's elements each class wins: its descriptors in a and b, itself in c and d."""
        return np.bincount(self._apart(descriptors, containers).argmin(axis=1), minlength=len(self.weights))

    def measure(self, found: Found, containers: Containers) -> Measure:
        if self.letter in "ab":
            distances = FAR - FAR * self.votes(found.descriptors, containers) // len(found.descriptors)
        else:
            distances = self._apart(found.descriptors, containers)[0]
        return Measure(np.minimum(distances, FAR).astype(np.int32))

    def _apart(self, descriptors: np.ndarray, containers: Containers) -> np.ndarray:
        """Elements × classes."""
        if self.letter == "d":
            squares = ((frequencies(descriptors) - self.weights) ** 2).sum(axis=1)
            return np.sqrt(squares[None]) * (FAR / _SPAN / ONE)
        return containers.distances(majority(descriptors) if self.letter == "c" else descriptors)
