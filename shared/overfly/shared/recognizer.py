"""Frame in, tile grid out."""

import os
from typing import Self

from overfly.shared import blob
from overfly.shared.grid import TileGrid
from overfly.shared.model import Model
from overfly.shared.pixels import Pixels, size_of


class Recognizer:
    def __init__(self, model: Model, threads: int = 1) -> None:
        self.model = model
        self.threads = threads

    @classmethod
    def load(cls, path: str | os.PathLike[str], threads: int = 1) -> Self:
        return cls(blob.load(path), threads)

    def scale_for(self, ground_resolution: float | None) -> float:
        """The `scale` for a frame of so many metres a pixel; 1 when either resolution is unknown."""
        if ground_resolution is None or self.model.ground_resolution is None:
            return 1.0
        return ground_resolution / self.model.ground_resolution

    def classify(self, frame: Pixels, *, scale: float = 1.0, best_guess: bool = False) -> TileGrid:
        """Label every tile. `scale` enlarges the frame to the scale of the training images."""
        tile = max(1, round(self.model.tile / scale))
        codes = self.model.description.code(frame, tile, self.threads)
        rows, columns, words = codes.shape
        labels, memberships = self.model.containers.decide(codes.reshape(-1, words), best_guess)
        return TileGrid(
            labels.reshape(rows, columns), memberships.reshape(rows, columns, -1), tile, size_of(frame)
        )
