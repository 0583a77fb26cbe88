"""Kinds of thing, no two alike: Kohonen words are pooled over the picture, and each class weighs them."""

import msgspec
import numpy as np

from overfly.shared.errors import ModelError
from overfly.shared.kernels.bits import winners
from overfly.shared.kernels.keypoints import ONE, pooled, weighed
from overfly.shared.model.arrays import check_array
from overfly.shared.model.containers import Containers
from overfly.shared.model.scenes import orb
from overfly.shared.model.scenes.found import COLOURED_BITS, FAR, Found, Measure
from overfly.shared.pixels import Pixels, size_of

SIDE = 350  # every picture is brought to the area of this square
UNIT = 8192  # a weight of 1
STRANGENESS = 6  # added to every distance for each bit by which keypoints miss their words beyond the usual


def framed(pixels: Pixels) -> np.ndarray:
    """The picture as BGR, resized to the area at which kinds are learned and recognised."""
    return orb.zoomed(pixels, orb.zoom_to(SIDE, size_of(pixels)))


def distances_of(scores: np.ndarray, excess: np.ndarray | int) -> np.ndarray:
    """Distances from class scores in UNIT × ONEths: 0 for a score of 5/4, FAR for one of 1/4."""
    distances = FAR * 5 // 4 - scores * FAR // (UNIT * ONE)
    return np.minimum(np.maximum(distances, 0) + STRANGENESS * excess, FAR).astype(np.int32)


class Kinds(
    msgspec.Struct, frozen=True, eq=False, forbid_unknown_fields=True, tag_field="variant", tag="kinds"
):
    """A linear classifier over a picture's word counts and bit frequencies."""

    weights: np.ndarray  # int16, classes × pooled features
    usual_miss: int  # the mean distance from keypoints to their words, in a picture that is barely familiar

    @property
    def bits(self) -> int:
        return COLOURED_BITS

    def validate(self, classes: int, neurons: int) -> None:
        check_array("weights", self.weights, np.int16, (classes, neurons + self.bits + 1))
        if not 0 <= self.usual_miss <= self.bits:
            raise ModelError(f"its usual miss is {self.usual_miss} bits; expected 0 to {self.bits}")

    def look(self, pixels: Pixels, count: int, scale: float) -> list[Found]:
        return [orb.strongest(framed(pixels), count)]

    def measure(self, found: Found, containers: Containers) -> Measure:
        words, misses = winners(found.descriptors, containers.centres)
        scores = weighed(pooled(found.descriptors, words, len(containers.centres)), self.weights)
        return Measure(distances_of(scores, max(int(misses.sum()) // len(misses) - self.usual_miss, 0)))
