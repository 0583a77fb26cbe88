"""The options of the keypoint method."""

from dataclasses import dataclass
from typing import Literal

from overfly.shared.errors import DataError
from overfly.shared.model.scenes.classic import Letter
from overfly.shared.model.scenes.description import COUNTS
from overfly.trainer.keypoints.classic import MOST_EPOCHS, Update


@dataclass(frozen=True, slots=True)
class SceneOptions:
    """The keypoint method's options. Raises DataError for values that are out of range or conflict."""

    variant: Literal["places", "kinds"] | Letter | None = None  # None: places if the pictures show them
    keypoints: int = 400
    epochs: int | None = None
    update: Update | None = None

    def __post_init__(self) -> None:
        if self.keypoints not in COUNTS:
            raise DataError(f"--keypoints is {self.keypoints}; expected {COUNTS[0]} to {COUNTS[-1]}.")
        if self.epochs is not None and not 1 <= self.epochs <= MOST_EPOCHS:
            raise DataError(f"--epochs is {self.epochs}; expected 1 to {MOST_EPOCHS}.")
        if (self.epochs or self.update) and self.variant in (None, "places", "kinds"):
            raise DataError("--epochs and --update set the paper's network. Add --variant a, b, c or d.")
