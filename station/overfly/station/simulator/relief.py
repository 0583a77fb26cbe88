"""Hills under the picture of the ground, and where a line of sight meets them."""

from dataclasses import dataclass
from functools import cached_property

import cv2
import numpy as np

from overfly.station.simulator.landscape.noise import noise
from overfly.station.simulator.settings import SimulationError

HIGHEST = 4000  # metres
_CELL, _MOST_CELLS = 2.0, 2000  # metres between heights, and heights along a side
_BLOTCHES = (130, 1.0), (60, 0.12)  # size in metres, and strength; a hill spans two or three blotches
_LEVELS, _REFINEMENTS = 24, 3


@dataclass(frozen=True, eq=False)
class Relief:
    """Heights laid over the ground like its picture's pixels. Beyond them the ground carries on level."""

    heights: np.ndarray  # float32 metres above take-off; north is up
    extent: tuple[float, float]  # metres from west to east and from south to north

    @classmethod
    def about_take_off(cls, heights: np.ndarray, extent: tuple[float, float]) -> "Relief":
        """From heights above any level: take-off is put midway between the lowest and the highest."""
        return cls((heights - (heights.min() + heights.max()) / 2).astype(np.float32), extent)

    @cached_property
    def limits(self) -> tuple[float, float]:
        """The heights of the lowest and the highest ground."""
        return float(self.heights.min()), float(self.heights.max())

    def at(self, east: np.ndarray, north: np.ndarray) -> np.ndarray:
        """The ground's height at each place of a 2-D array."""
        rows, columns = self.heights.shape
        x, y = (0.5 + east / self.extent[0]) * columns - 0.5, (0.5 - north / self.extent[1]) * rows - 0.5
        x, y = x.astype(np.float32, copy=False), y.astype(np.float32, copy=False)
        return cv2.remap(self.heights, x, y, cv2.INTER_LINEAR, borderMode=cv2.BORDER_REPLICATE)

    def meet(self, camera: tuple[float, float, float], rays: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """East and north of the first ground on each ray. `rays` is (east, north, up) × rows × columns."""
        run = (rays[:2] / -rays[2]).astype(np.float32)

        def place(level: np.ndarray | float) -> tuple[np.ndarray, np.ndarray]:
            return camera[0] + (camera[2] - level) * run[0], camera[1] + (camera[2] - level) * run[1]

        # Rise through the levels, so that of several crossings the one nearest the camera is kept.
        levels, step = np.linspace(self.limits[0] - 0.01, self.limits[1] + 0.01, _LEVELS, retstep=True)
        under = np.full(run[0].shape, levels[0], np.float32)
        for level in levels[1:-1].tolist():
            under[self.at(*place(level)) >= level] = level
        for _ in range(_REFINEMENTS):
            step /= 2
            middle = under + float(step)
            under = np.where(self.at(*place(middle)) >= middle, middle, under)
        depth, clearance = (
            self.at(*place(under)) - under,
            (over := under + float(step)) - self.at(*place(over)),
        )
        return place(under + float(step) * depth / np.maximum(depth + clearance, 1e-6))


def grid_shape(extent: tuple[float, float]) -> tuple[int, int]:
    """The rows and columns of heights that ground of this extent takes."""
    cell = max(_CELL, max(extent) / _MOST_CELLS)
    return max(2, round(extent[1] / cell)), max(2, round(extent[0] / cell))


def hills(seed: int, extent: tuple[float, float], metres: float) -> Relief:
    """Rolling ground, from `metres` below take-off to `metres` above it."""
    if not 0 < metres <= HIGHEST:
        raise SimulationError(f"--relief is {metres:g}; give 0 to {HIGHEST} metres.")
    shape = grid_shape(extent)
    octaves = [(max(size * shape[1] / extent[0], 1), strength) for size, strength in _BLOTCHES]
    field = noise(np.random.default_rng([seed, 1]), shape, *octaves)
    return Relief.about_take_off(field * (2 * metres / np.ptp(field)), extent)
