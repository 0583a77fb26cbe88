"""The shape of the ground: heights on a grid of longitude and latitude."""

from typing import Any, NamedTuple

import numpy as np

from overfly.shared.geo.earth import wrap


class Terrain(NamedTuple):
    """Ground heights on a grid. They are interpolated between nodes, and level beyond the edge."""

    west: float  # degrees, of the first node
    south: float
    east_step: float  # degrees between nodes
    north_step: float
    heights: np.ndarray  # float32 metres above any one level; rows run from south to north

    def to_nodes(self, longitude: np.ndarray | float, latitude: np.ndarray | float) -> tuple[Any, Any]:
        """The column and the row, with fractions, of each place."""
        middle = (self.heights.shape[1] - 1) * self.east_step / 2
        east = wrap(longitude - self.west - middle) + middle
        return east / self.east_step, (latitude - self.south) / self.north_step

    def at(self, longitude: np.ndarray | float, latitude: np.ndarray | float) -> np.ndarray:
        """The ground's height at each place."""
        x, y = self.to_nodes(longitude, latitude)
        rows, columns = self.heights.shape
        x, y = np.clip(x, 0, columns - 1), np.clip(y, 0, rows - 1)
        left, low = x.astype(int), y.astype(int)
        right, high = np.minimum(left + 1, columns - 1), np.minimum(low + 1, rows - 1)
        x, y, z = x - left, y - low, self.heights
        below, above = (z[row, left] * (1 - x) + z[row, right] * x for row in (low, high))
        return below * (1 - y) + above * y


FLAT = Terrain(0.0, 0.0, 1.0, 1.0, np.zeros((1, 1), np.float32))
