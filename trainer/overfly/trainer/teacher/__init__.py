"""A pretrained network that extends the user's labels to more ground (docs/internals/method.md)."""

import math
from pathlib import Path
from typing import TYPE_CHECKING

from overfly.trainer.data.dataset import Dataset
from overfly.trainer.data.held_out import HeldOut
from overfly.trainer.fit import Progress
from overfly.trainer.teacher.weights import NoWeights, find_weights, switched_off

if TYPE_CHECKING:
    from overfly.trainer.teacher.labelling import Teacher

SPARSE = 0.7  # the labelled share of all the ground below which there is something to teach


def teacher_for(
    dataset: Dataset, held: HeldOut, wish: bool | Path, seed: int, progress: Progress
) -> "tuple[Teacher | None, list[str]]":
    """A teacher if the labels are sparse areas and one can be had, and the notes that it will leave.

    `wish` is False for none, or the folder of its weights.
    """
    pixels = sum(math.prod(example.size) for example in (*dataset.examples, *dataset.unlabelled))
    sparse = sum(example.areas.sum() for example in dataset.examples) < SPARSE * pixels
    if not (wish and sparse and any(e.read_mask for e in dataset.examples)) or (
        wish is True and switched_off()
    ):
        return None, []
    try:
        weights = find_weights(None if wish is True else wish, progress)
        from overfly.trainer.teacher.labelling import Teacher  # slow to import

        teacher = Teacher(weights, dataset, held, seed, progress)
    except NoWeights as error:
        return None, [f"Trained without the teacher: {error}. Train once online, or give --teacher FOLDER."]
    except ModuleNotFoundError as error:
        return None, [f"Trained without the teacher, which needs {error.name}: install the extra `ground`."]
    return teacher, teacher.notes
