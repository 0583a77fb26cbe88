"""Synthetic countryside seen from above, with the true cover of every pixel."""

from dataclasses import dataclass

import numpy as np

from overfly.shared.pixels import Bytes
from overfly.station.simulator.landscape.layout import CLASSES, RESOLUTION, lay_out
from overfly.station.simulator.landscape.paint import paint


@dataclass(frozen=True, slots=True)
class Landscape:
    """A picture of synthetic ground, and the class of each of its pixels."""

    image: Bytes  # BGR, north up
    truth: Bytes  # an index into `classes` for each pixel
    classes: tuple[str, ...] = CLASSES
    resolution: float = RESOLUTION  # metres a pixel


def render(seed: int, width: int = 1600, height: int = 1200) -> Landscape:
    """Generate a landscape.

    Each seed gives other ground, with every class in it. The size is in pixels, 400 or more each way.
    """
    rng = np.random.default_rng(seed)
    layout = lay_out(rng, width, height)
    return Landscape(*paint(layout, rng))
