"""A picture's keypoints, and what a scene model makes of them."""

from dataclasses import dataclass, field
from typing import NamedTuple, Self

import numpy as np

ORB_BITS = 256
COLOURED_BITS = 384
FAR = 256  # the greatest distance from a scene to a class
FEWEST = 8  # keypoints; a picture with fewer shows nothing


@dataclass(frozen=True, slots=True)
class Found:
    """The keypoints found in one picture: a descriptor and a position for each."""

    descriptors: np.ndarray  # uint64, keypoints × words: ORB's four, then any colour
    points: np.ndarray  # int32, keypoints × (x, y, angle in 256ths of a turn, pyramid level)
    zoom: float = 1.0  # of the picture that they were found in, from the frame

    @classmethod
    def joined(cls, parts: list[Self], zoom: float = 1.0) -> Self:
        return cls(np.vstack([p.descriptors for p in parts]), np.vstack([p.points for p in parts]), zoom)


class Measure(NamedTuple):
    """How far one picture is from each class."""

    distances: np.ndarray  # int32, 0 to FAR for each class
    points: np.ndarray | None = None  # complex: where in the frame each class fits best


@dataclass(frozen=True, slots=True)
class Recognition:
    """A scene model's answer for one frame: the class, all memberships, and where places lie."""

    label: int | None  # an index into the model's classes; None for an unknown scene
    memberships: np.ndarray  # float32: μ = 1 − distance/radius of each class
    keypoints: int
    # Every place in view, by class: the pixel amid its matching keypoints.
    points: dict[int, tuple[int, int]] = field(default_factory=dict)

    @property
    def point(self) -> tuple[int, int] | None:
        return None if self.label is None else self.points.get(self.label)
