"""What every method is given and what it gives back."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import TypeAlias

import numpy as np

from overfly.shared.model.containers import Containers
from overfly.shared.model.model import Description

Progress: TypeAlias = Callable[[str, int, int], None]  # what is being done, steps done, steps in all


def silent(task: str, done: int, total: int) -> None:
    """A progress callback that shows nothing."""


@dataclass(frozen=True, slots=True)
class Curve:
    """The criterion E against one parameter."""

    x: np.ndarray
    criterion: np.ndarray
    working: np.ndarray  # whether each point lies in the working area
    chosen: float


@dataclass(frozen=True, slots=True)
class Fit:
    """What a training method learned, and the criterion's curves that the report plots."""

    tile: int
    description: Description
    containers: Containers
    by_tile: Curve | None  # a scene model has neither
    by_delta: Curve | None
    by_radius: tuple[Curve, ...]  # one a class
    tile_scores: np.ndarray | None = None  # held-out score of each size in `by_tile`, where that chose r*
    notes: list[str] = field(default_factory=list)  # what the user should be told
    votes: np.ndarray | None = None  # the keypoint paper's table: elements by class × winning neuron
