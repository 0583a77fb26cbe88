"""COCO instance segmentation: polygons, and run-length masks in both their forms."""

from collections import defaultdict
from collections.abc import Sequence
from functools import partial
from pathlib import Path

import msgspec
import numpy as np

from overfly.shared.errors import DataError
from overfly.shared.pixels import Bytes
from overfly.trainer.data.dataset import Dataset
from overfly.trainer.readers.jobs import Job, boxes_left_out
from overfly.trainer.readers.label_files import read_as
from overfly.trainer.readers.photos import NamedPhotos, Photo, PhotoIndex
from overfly.trainer.readers.shapes import Stencil, area, blank, fill, ring, stamp


class _CocoImage(msgspec.Struct):
    id: int | str
    file_name: str
    width: int | None = None
    height: int | None = None


class _Category(msgspec.Struct):
    id: int | str
    name: str | int


class _Runs(msgspec.Struct):
    size: tuple[int, int]  # height and width
    counts: list[int] | str


class _Annotation(msgspec.Struct):
    image_id: int | str
    category_id: int | str
    segmentation: list[list[float] | float] | _Runs | None = None


class _CocoFile(msgspec.Struct):
    images: list[_CocoImage]
    categories: list[_Category]
    annotations: list[_Annotation]


def plan(path: Path, pictures: PhotoIndex, photos: NamedPhotos) -> list[Job]:
    """The jobs that read a COCO file's outlines, and its images among `pictures` or `photos`."""
    file = read_as(path, _CocoFile, "COCO")
    names = {str(category.id): str(category.name) for category in file.categories}
    images = {str(image.id): image for image in file.images}
    if len(names) < len(file.categories) or len(images) < len(file.images):
        raise DataError(f"{path} gives two images or two categories one id. Export it again.")
    areas = defaultdict(list)
    for each in file.annotations:
        if str(each.image_id) not in images or str(each.category_id) not in names:
            raise DataError(
                f"{path} has an annotation of category {each.category_id!r} on image {each.image_id!r}, "
                "but does not list both. Export it again."
            )
        if each.segmentation:
            areas[str(each.image_id)].append((names[str(each.category_id)], each.segmentation))
    outlined = sum(map(len, areas.values()))
    jobs = boxes_left_out(len(file.annotations) - outlined, outlined, path)
    subset = path.stem.removeprefix("instances_")  # whose images are in a folder of that name
    for key, image in images.items():
        if key not in areas:
            continue
        wanted = f"{subset}/{image.file_name}"
        if not (found := photos.find(wanted, path, partial(pictures.find, wanted, path))):
            raise DataError(
                f"{path} labels {image.file_name}, which is missing. Put the images beside it or in "
                "images/, or name their folder after the labels."
            )
        jobs.append(partial(_read, path, found, image, areas[key]))
    return jobs


def _read(path: Path, found: Path, image: _CocoImage, areas: Sequence[tuple[str, list | _Runs]]) -> Dataset:
    photo = Photo.open(found)
    width, height = size = (image.width or photo.header.size[0], image.height or photo.header.size[1])
    photo.check_size(size, path)
    classes = list(dict.fromkeys(name for name, _ in areas))
    shapes: list[tuple[float, int, np.ndarray]] = []  # area, class, and points or run lengths
    for name, segmentation in areas:
        if isinstance(segmentation, _Runs):
            runs = _run_lengths(segmentation.counts)
            if segmentation.size != (height, width) or min(runs, default=0) < 0 or sum(runs) != photo.pixels:
                raise DataError(
                    f"{path}: a run-length mask of {name!r} does not fit {image.file_name}, which is "
                    f"{width} × {height} px. Export it again."
                )
            shapes.append((sum(runs[1::2]), classes.index(name), np.array(runs)))
            continue
        for outline in (
            segmentation if any(isinstance(part, list) for part in segmentation) else [segmentation]
        ):
            points = ring(outline, path)
            shapes.append((area(points), classes.index(name), points))
    # COCO has no layers; an island drawn on a lake must show.
    shapes.sort(key=lambda shape: -shape[0])

    def draw() -> Bytes:
        mask = blank(size)
        for _, label, shape in shapes:
            if shape.ndim == 1:
                stamp(mask, _stencil(shape, height), label)
            else:
                fill(mask, [shape], label)
        return mask

    return photo.labelled(classes, draw, path)


def _stencil(runs: np.ndarray, height: int) -> Stencil:
    """Runs go down the columns, starting outside the object. Empty columns at either side are left off."""
    runs = np.append(runs, 0) if len(runs) % 2 == 0 else runs.copy()
    left = int(runs[0] // height)
    runs[0] %= height
    runs[-1] %= height
    return Stencil(left, 0, np.repeat(np.arange(len(runs)) % 2 == 1, runs).reshape(-1, height).T)


def _run_lengths(counts: list[int] | str) -> list[int]:
    """The text form has five bits a character, low ones first; a sixth says that more follow.

    Each number is signed, and from the fourth on it is the difference from the one two before.
    """
    if isinstance(counts, list):
        return counts
    runs: list[int] = []
    value = bits = 0
    for code in (ord(character) - ord("0") for character in counts):
        value, bits = value | (code & 31) << bits, bits + 5
        if not code & 32 or bits > 60:
            signed = value - (1 << bits) if code & 16 else value
            runs.append(signed + (runs[-2] if len(runs) > 2 else 0))
            value = bits = 0
    return runs
