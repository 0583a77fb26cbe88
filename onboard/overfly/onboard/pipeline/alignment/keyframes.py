"""What alignment works on: keyframes, the links between them, and blocks."""

import math
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from overfly.onboard.pipeline.alignment.features import Features
from overfly.onboard.pipeline.geometry.exposure import Exposure
from overfly.onboard.pipeline.geometry.optics import Optics
from overfly.shared.geo.terrain import FLAT, Terrain


class LensFit(NamedTuple):
    """How a lens differs from what is stated: a stated ray d is really d / (e^zoom × (1 + bend × |d|²))."""

    zoom: float = 0.0
    bend: float = 0.0

    def straighten(self, rays: np.ndarray) -> np.ndarray:
        """From stated (right, down) to real (forward, right, down)."""
        divisor = math.exp(self.zoom) * (1 + self.bend * (rays * rays).sum(axis=1, keepdims=True))
        return np.column_stack([np.ones(len(rays)), rays / divisor])


class Keyframe:
    """A frame whose picture is searched, and its camera as solved so far. Heights are the block's own."""

    def __init__(self, exposure: Exposure, features: Features | None, previous: "Keyframe | None") -> None:
        view = exposure.view
        self.exposure, self.features, self.previous = exposure, features, previous
        self.next: Keyframe | None = None
        self.place = view.place
        self.z = view.height if exposure.height is None else exposure.height
        self.ground = self.z - view.height  # the height of the ground in view
        self.rotation = view.rotation
        self.terrain: Terrain = FLAT
        self.error = math.inf  # metres; the standard deviation of its ground within the block's own frame
        self.links: list[TieLink] = []
        self.tried: set[int] = set()  # the indices of the frames that it was compared with
        self.block = Block([self])

    @property
    def optics(self) -> Optics:
        return self.exposure.view.optics

    @property
    def lens(self) -> LensFit:
        return self.block.lenses.get(self.optics, LensFit())

    @property
    def height(self) -> float:
        return max(self.z - self.ground, 0.1)

    @property
    def width(self) -> float:
        """Metres along the longer side of its footprint, if it looked straight down."""
        return self.height * max(self.optics.size) / (self.optics.focal_length * math.exp(self.lens.zoom))

    def land(self, rays: np.ndarray) -> np.ndarray:
        """Metres east + i × north at which stated rays meet level ground. None goes beyond about 75°."""
        north, east, down = self.rotation @ self.lens.straighten(rays).T
        return (east + 1j * north) * self.height / np.maximum(down, 0.25 * np.hypot(east, north))


@dataclass(slots=True, eq=False)
class TieLink:
    """The tie points of two keyframes."""

    first: Keyframe
    second: Keyframe  # the later
    rays: np.ndarray  # a row a point: (right, down) by the first's stated lens, then by the second's
    z: np.ndarray  # the height of the ground surface at each
    misfit: float = 0.0  # pixels by which they miss each other in a way that no height explains: the median
    gap: float = 0.0  # metres between the two frames' places for a point: the median

    def other(self, keyframe: Keyframe) -> Keyframe:
        return self.second if keyframe is self.first else self.first


@dataclass(slots=True, eq=False)
class Block:
    """Keyframes that links hold together, in order of time, and what is solved for them all."""

    keyframes: list[Keyframe]
    lenses: dict[Optics, LensFit] = field(default_factory=dict)
    delay: float = 0.0  # seconds by which the stated positions lag the pictures
    scatter: float = 0.0  # metres each way by which the stated positions miss the solved ones
    placed: bool = False  # whether its track is long enough to give it a heading and a scale
    unsolved: int = 0  # keyframes added since more than the newest were solved


def twist(turns: np.ndarray) -> np.ndarray:
    """Radians clockwise about the vertical, of one turn of north, east, down, or of several."""
    return np.arctan2(turns[..., 1, 0] - turns[..., 0, 1], turns[..., 0, 0] + turns[..., 1, 1])
