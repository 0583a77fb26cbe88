"""A step of reading labels, and the checks that every format makes."""

from collections.abc import Callable, Sequence
from pathlib import Path
from typing import TypeAlias

from overfly.shared.errors import DataError
from overfly.shared.imaging.selection import PhotoSelection
from overfly.shared.model.model import MAX_CLASSES
from overfly.trainer.data.dataset import UNLABELLED, Dataset

# Reads a little, such as one image's labels, with class names of its own. Jobs are the steps of progress.
Job: TypeAlias = Callable[[], Dataset]


def note(text: str) -> Job:
    """A job that reads nothing and only passes this text on to the user."""
    return lambda: Dataset((), (), (text,))


def left_out(selection: PhotoSelection) -> Job:
    """A job that only tells the user which of a folder's files are not used."""
    notes = *selection.notes, *filter(None, [selection.shortfall])
    return lambda: Dataset((), (), notes, partial=bool(selection.unreadable))


def read_from(*sources: object) -> Job:
    """A job that only records that these files gave labels."""
    return lambda: Dataset((), (), sources=tuple(map(str, sources)))


def check_classes(classes: Sequence[str], source: Path) -> None:
    """Raise DataError if `source` has more classes than a mask can hold."""
    if len(classes) > UNLABELLED:
        raise DataError(
            f"{source} uses {len(classes)} classes; expected at most {MAX_CLASSES}. "
            "Give ground of one kind one name."
        )


def boxes_left_out(boxes: int, outlines: int, source: Path) -> list[Job]:
    """A note that `source` has boxes, which are not used; DataError if it has no outlines at all.

    A box around an object also holds other ground, which must not be learned as that class.
    """
    if boxes and not outlines:
        raise DataError(f"{source} has only bounding boxes; expected outlines. Export it for segmentation.")
    return [note(f"Left out of {source}: {boxes} bounding boxes that have no outline.")] if boxes else []
