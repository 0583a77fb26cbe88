"""Frame in, tile grid out."""

import math
import os
from typing import Self

from overfly.shared.errors import FrameError
from overfly.shared.model import model_file
from overfly.shared.model.grid import TileGrid
from overfly.shared.model.model import Model
from overfly.shared.model.scenes.found import Recognition
from overfly.shared.pixels import Pixels, check_pixels

# Training covers far more than this, and resampling takes time and softens fine texture.
SCALE_SLACK = 1.1


def scale_between(resolution: float | None, wanted: float | None) -> float:
    """The enlargement from one ground resolution to another; 1 if they are close or either is unknown."""
    scale = resolution / wanted if resolution and wanted else 1.0
    return 1.0 if 1 / SCALE_SLACK <= scale <= SCALE_SLACK else scale


def _check(frame: Pixels, scale: float) -> None:
    check_pixels(frame)
    if not 0 < scale < math.inf:
        raise FrameError(f"The scale is {scale}; expected a positive number, such as 0.5 to halve the frame.")


class Recognizer:
    """Runs a model on frames, which are BGR arrays or Yuv420 planes.

    Safe to share among threads. With `threads`, each frame is itself split; the result is the same.
    """

    def __init__(self, model: Model, threads: int = 1) -> None:
        self.model = model
        self.threads = max(1, threads)

    @classmethod
    def load(cls, path: str | os.PathLike[str], threads: int = 1) -> Self:
        """A recogniser for the model file at `path`. Raises ModelError if the file cannot be used."""
        return cls(model_file.load(path), threads)

    def scale_for(self, ground_resolution: float | None) -> float:
        """The `scale` for a frame of so many metres a pixel; 1 when either resolution is unknown."""
        return scale_between(ground_resolution, self.model.ground_resolution)

    def recognise(self, frame: Pixels, *, scale: float = 1.0, best_guess: bool = False) -> Recognition:
        """Which of a scene model's scenes is in view, and where."""
        _check(frame, scale)
        description = self.model.require_scenes()
        return description.decide(description.look(frame, scale), self.model.containers, best_guess)

    def classify(self, frame: Pixels, *, scale: float = 1.0, best_guess: bool = False) -> TileGrid:
        """Label every tile of a frame, or raise FrameError.

        `scale` enlarges the frame to the scale of the training images. With `best_guess`, a tile that fits no
        class gets the likeliest one instead of UNKNOWN.
        """
        _check(frame, scale)
        return self.model.kind.classify(self.model, frame, scale, best_guess, self.threads)
