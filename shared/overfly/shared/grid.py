"""What the recogniser says of one frame."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

UNKNOWN = 255


@dataclass(frozen=True, slots=True)
class TileGrid:
    """Tile (row, column) starts at (column × tile, row × tile); the last ones stop at the frame's edge."""

    labels: NDArray[np.uint8]  # rows × columns: an index into the model's classes, or UNKNOWN
    memberships: NDArray[np.float32]  # rows × columns × classes: μ = 1 − distance/radius
    tile: float  # a tile's side, in pixels of the frame as it was given
    size: tuple[int, int]  # that frame's width and height

    def label(self, best_guess: bool = False) -> int | None:
        """The class of the image as a whole, pooling every tile's evidence; None for unknown."""
        pooled = self.memberships.mean(axis=(0, 1))
        return int(pooled.argmax()) if best_guess or pooled.max() > 0 else None

    def mask(self, best_guess: bool = False) -> NDArray[np.uint8]:
        """A class index for every pixel of the frame, or UNKNOWN."""
        labels = self.memberships.argmax(axis=2).astype(np.uint8) if best_guess else self.labels
        width, height = self.size
        return labels[(np.arange(height) / self.tile).astype(int)][
            :, (np.arange(width) / self.tile).astype(int)
        ]
