"""What the recogniser says of one frame."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from overfly.shared.kernels import UNKNOWN as UNKNOWN

SURE = 255


@dataclass(frozen=True, slots=True)
class TileGrid:
    """The class, and the membership of every class, for each tile of one frame.

    Tile (row, column) starts at (column × tile, row × tile); the last ones stop at the frame's edge.
    """

    labels: NDArray[np.uint8]  # rows × columns: an index into the model's classes, or UNKNOWN
    memberships: NDArray[np.float32]  # rows × columns × classes: μ = 1 − distance/radius
    tile: float  # a tile's side, in pixels of the frame as it was given
    size: tuple[int, int]  # that frame's width and height
    # Rows × columns: 128 at the edge of what the model knows, and SURE well inside or if it cannot tell.
    certainty: NDArray[np.uint8] = None  # type: ignore[assignment]

    def __post_init__(self) -> None:
        if self.certainty is None:
            object.__setattr__(self, "certainty", np.full(self.labels.shape, SURE, np.uint8))

    @property
    def unrecognised(self) -> float:
        """The share of tiles that fit no class, whether or not they were given a best guess."""
        return int(np.count_nonzero(self.memberships.max(axis=2) <= 0)) / self.labels.size

    def pooled(self) -> NDArray[np.float64]:
        """Each class's membership over the whole frame: the mean of the tiles', by area."""
        rows, columns = self.labels.shape
        if rows == columns == 1:
            return self.memberships[0, 0].astype(np.float64)
        across, down = (
            np.diff(self._edges(count, side)) for count, side in zip((columns, rows), self.size, strict=True)
        )
        areas = np.outer(down, across)[..., None]
        return (self.memberships * areas).sum(axis=(0, 1)) / areas.sum()

    def label(self, best_guess: bool = False) -> int | None:
        """The class of the frame as a whole; None when most of it is unknown."""
        if not best_guess and (self.memberships.max(axis=2) > 0).mean() < 0.5:
            return None
        return int(self.pooled().argmax())

    def mask(self, best_guess: bool = False) -> NDArray[np.uint8]:
        """A class index for every pixel, or UNKNOWN on unknown tiles.

        Memberships are interpolated between tile centres, so borders are finer than the tiles.
        """
        from overfly.shared.kernels.masks import pixel_classes  # only now, as it loads numba

        known = np.full(self.labels.shape, True) if best_guess else self.memberships.max(axis=2) > 0
        return pixel_classes(self.memberships, known, float(self.tile), *self.size)

    def _edges(self, count: int, side: int) -> np.ndarray:
        return np.minimum(np.arange(count + 1) * self.tile, side)
