"""A folder per class: each image is labelled as a whole by the folder that it lies in."""

from collections.abc import Sequence
from functools import partial
from itertools import groupby
from pathlib import Path

import numpy as np

from overfly.trainer.dataset import Dataset, Example
from overfly.trainer.readers.merge import NO_CLASS
from overfly.trainer.readers.parts import Job, Photo, fold, listed, note

BATCH = 250  # images a step of progress


def plan(root: Path, images: Sequence[Path]) -> list[Job]:
    depth = len(root.parts)
    jobs: list[Job] = []
    if loose := [image.name for image in images if len(image.parts) == depth + 1]:
        jobs.append(note(f"Left out, since they are in no class's folder of {root}: {listed(loose)}."))
    inside = (image for image in images if len(image.parts) > depth + 1)
    for name, group in groupby(inside, lambda image: image.parts[depth]):
        members = list(group)
        if fold(name) in NO_CLASS:
            jobs.append(note(f"{root / name} is taken as unlabelled. To make it a class, rename it."))
        else:
            jobs += [partial(_read, name, members[i : i + BATCH]) for i in range(0, len(members), BATCH)]
    return jobs


def _read(name: str, images: Sequence[Path]) -> Dataset:
    examples = []
    for photo in map(Photo.open, images):
        width, height = size = photo.header.size
        areas = np.array([width * height], np.int64)
        examples.append(Example(photo.name, size, areas, photo.read, None, photo.ground_resolution))
    return Dataset((name,), tuple(examples))
