"""A folder per class: each image is labelled as a whole by the folder that it lies in."""

from collections import Counter
from collections.abc import Sequence
from functools import partial
from itertools import groupby
from pathlib import Path

import numpy as np

from overfly.shared.errors import DataError
from overfly.shared.imaging.selection import PhotoSelection, select_photos
from overfly.shared.text import listed
from overfly.trainer.data.dataset import Dataset, Example
from overfly.trainer.data.names import fold
from overfly.trainer.readers.jobs import Job, left_out, note
from overfly.trainer.readers.merge import NO_CLASS
from overfly.trainer.readers.photos import Photo

BATCH = 250  # images a step of progress


def plan(root: Path, files: Sequence[Path]) -> list[Job]:
    """The jobs that read `images`, each labelled by the folder under `root` that it lies in."""
    depth, selection = len(root.parts), select_photos(files)
    images = list(selection.photos)
    _refuse_two_levels(root, {image.parent.parts[depth:] for image in images} - {()})
    jobs = [left_out(selection)]
    if loose := [image.name for image in images if len(image.parts) == depth + 1]:
        jobs.append(note(f"Left out, since they are in no class's folder of {root}: {listed(loose)}."))
    inside = (image for image in images if len(image.parts) > depth + 1)
    for name, group in groupby(inside, lambda image: image.parts[depth]):
        members = list(group)
        if fold(name) in NO_CLASS:
            jobs.append(note(f"{root / name} is taken as unlabelled. To make it a class, rename it."))
        else:
            jobs += [
                partial(_read, root / name, members[i : i + BATCH], selection)
                for i in range(0, len(members), BATCH)
            ]
    return jobs


def _refuse_two_levels(root: Path, places: set[tuple[str, ...]]) -> None:
    """In north/road and south/road, either level could hold the classes."""
    if all(len(place) > 1 for place in places):
        uses = Counter(inner for _, inner in {place[:2] for place in places})
        if shared := sorted(name for name, count in uses.items() if count > 1):
            outer = listed(sorted({str(root / place[0]) for place in places}))
            raise DataError(
                f"{root} has two levels of folders, and either could be the classes. If they are "
                f"{listed(shared)}, pass {outer}. If not, put some images directly in the classes' folders."
            )


def _read(folder: Path, images: Sequence[Path], selection: PhotoSelection) -> Dataset:
    examples = []
    for photo in (Photo.open(image, selection.headers.get(image)) for image in images):
        width, height = size = photo.header.size
        areas = np.array([width * height], np.int64)
        examples.append(Example(photo.name, size, areas, photo.read, None, photo.ground_resolution))
    return Dataset((folder.name,), tuple(examples), sources=(str(folder),))
