"""Labels as users' tools write them, read into one Dataset."""

from collections import Counter
from collections.abc import Sequence
from pathlib import Path

from overfly.shared.errors import DataError
from overfly.shared.model.model import MAX_CLASSES
from overfly.shared.text import listed
from overfly.trainer.data.dataset import Dataset
from overfly.trainer.fit import Progress, silent
from overfly.trainer.readers.arguments import plan_all
from overfly.trainer.readers.merge import merge


def read_datasets(paths: Sequence[Path], progress: Progress = silent, *, training: bool = True) -> Dataset:
    """Every data set named, with classes matched by name and sorted. Scoring accepts a single class."""
    plans = plan_all([Path(path) for path in paths], training)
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
    where = listed(list(plans))
    for name, count in Counter(example.name for example in dataset.examples).items():
        if count > 1:
            raise DataError(f"{name} is labelled {count} times in {where}. Keep one set of labels for it.")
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
