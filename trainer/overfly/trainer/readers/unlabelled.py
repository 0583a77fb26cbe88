"""The photos that have no labels, beside those that have, for the teacher to label."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

import numpy as np

from overfly.shared.errors import DataError
from overfly.shared.imaging.images import is_image, list_files
from overfly.shared.imaging.selection import files_named, select_photos
from overfly.trainer.data.dataset import Dataset, Example
from overfly.trainer.data.decoding import PictureFile
from overfly.trainer.data.names import fold
from overfly.trainer.readers.photos import Photo


def with_unlabelled(dataset: Dataset, given: Sequence[Path], named: Sequence[Path] = ()) -> Dataset:
    """The data with the other photos of its flight, and all those in the `named` folders.

    The flight's are the pictures of the labelled ones' format in their folders, and geotagged ones anywhere
    in the folders `given`. A photo with a label file of its own that was not read is being kept for a test.
    """
    for folder in named:
        if not (folder.is_dir() and any(is_image(file.name) for file in list_files(folder))):
            raise DataError(f"{folder} has no photos; expected --unlabelled to name a flight's folder.")
    pictures = (example.read_image for example in dataset.examples if example.read_mask)
    labelled = {p.path.parent.resolve() / p.path.name for p in pictures if isinstance(p, PictureFile)}
    asked = _files(named)
    beside = _files(list({path.parent for path in labelled}), recursive=False)
    files = asked | beside | _files(given if labelled else ())
    files -= {Path(source).resolve() for source in dataset.sources}  # masks may lie among the photos
    selection = select_photos(sorted(files), labelled)
    suffixes = {fold(path.suffix) for path in labelled}
    tests = {(file.parent, fold(file.stem)) for file in files if fold(file.suffix) == ".json"}
    copies = set(map(_identity, labelled))  # `suggest` copies the photos that are to be labelled
    paths = [
        path
        for path, meta in selection.photos.items()
        if (path in asked or (fold(path.suffix) in suffixes and (path in beside or meta.pose)))
        and (path.parent, fold(path.stem)) not in tests
        and _identity(path) not in copies
    ]
    none, unlabelled = np.zeros(len(dataset.classes), np.int64), list(dataset.unlabelled)
    for path in filter(selection.headers.__contains__, paths):
        with suppress(DataError):  # a GeoTIFF that cannot be placed
            photo = Photo.open(path, selection.headers[path])
            unlabelled.append(
                Example(
                    photo.name,
                    photo.header.size,
                    none,
                    photo.read,
                    None,
                    photo.ground_resolution,
                )
            )
    notes = [*dataset.notes, *selection.notes, *filter(None, [selection.shortfall])]
    if damaged := [path for path in paths if path not in selection.headers]:
        notes.append(f"Left out {files_named(damaged, 'damaged photo')}.")
    partial = dataset.partial or bool(damaged or selection.unreadable)
    return replace(dataset, notes=tuple(dict.fromkeys(notes)), partial=partial, unlabelled=tuple(unlabelled))


def _files(folders: Sequence[Path], recursive: bool = True) -> set[Path]:
    return {file for folder in folders if folder.is_dir() for file in list_files(folder.resolve(), recursive)}


def _identity(path: Path) -> tuple[str, int]:
    return path.name, path.stat().st_size
