"""Labels as users' tools write them, read into one Dataset."""

from collections.abc import Sequence
from pathlib import Path

from overfly.shared.errors import DataError
from overfly.shared.model import MAX_CLASSES
from overfly.trainer.dataset import Dataset
from overfly.trainer.fit import Progress, silent
from overfly.trainer.readers.layouts import plan
from overfly.trainer.readers.merge import merge
from overfly.trainer.readers.parts import listed


def read_datasets(paths: Sequence[Path], progress: Progress = silent, *, training: bool = True) -> Dataset:
    """Every data set named, with classes matched by name and sorted. Scoring accepts a single class."""
    unique = {Path(path).resolve(): Path(path) for path in paths}.values()
    plans = {path: plan(path, training) for path in unique}
    total, done = sum(map(len, plans.values())), 0
    parts: list[Dataset] = []
    for path, jobs in plans.items():
        first = len(parts)
        for job in jobs:
            parts.append(job())
            done += 1
            progress("Reading labels", done, total)
        if not merge(parts[first:]).examples:
            raise DataError(
                f"{path} has no labelled ground: its labels are empty, lie outside the images, or are "
                "all background. Label some areas with the names of their classes."
            )
    dataset = merge(parts)
    where = listed([str(path) for path in unique])
    if training and len(dataset.classes) == 1:
        raise DataError(
            f"{where} has labels of a single class, {dataset.classes[0]!r}; expected at least two. "
            "Label the ground around it too, under a name other than background."
        )
    if len(dataset.classes) > MAX_CLASSES:
        raise DataError(
            f"{where} has {len(dataset.classes)} classes ({listed(dataset.classes)}); expected at most "
            f"{MAX_CLASSES}. Give ground of one kind one name."
        )
    return dataset
