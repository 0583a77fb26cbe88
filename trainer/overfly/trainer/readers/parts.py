"""What every reader needs: a job's type, JSON, photos and their pairing with label files."""

import json
import os
from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path, PurePath, PureWindowsPath
from typing import Any, Self, TypeAlias, TypeVar

import msgspec
import numpy as np
from PIL import Image

from overfly.shared.errors import DataError
from overfly.shared.images import Header, is_image, read_header, upright
from overfly.shared.model import MAX_CLASSES
from overfly.shared.pixels import Bytes
from overfly.trainer.dataset import UNLABELLED, Dataset, Example
from overfly.trainer.decoding import PictureFile
from overfly.trainer.names import fold

# Reads a little, such as one image's labels, with class names of its own. Jobs are the steps of progress.
Job: TypeAlias = Callable[[], Dataset]
T = TypeVar("T")
IMAGE_FOLDERS = ("images", "jpegimages", "img", "imgs", "photos")


def note(text: str) -> Job:
    return lambda: Dataset((), (), (text,))


def read_text(path: Path) -> str:
    try:
        return path.read_text(encoding="utf-8-sig")
    except UnicodeDecodeError as error:
        raise DataError(f"{path} is not UTF-8 text. Save it again as UTF-8.") from error


def read_json(path: Path) -> Any:
    try:
        return json.loads(path.read_bytes())
    except (ValueError, RecursionError) as error:
        raise DataError(f"{path} is not valid JSON: {error}. Save or export it again.") from error


def read_as(path: Path, kind: type[T], format_name: str) -> T:
    try:
        return msgspec.convert(read_json(path), kind, strict=False)
    except msgspec.ValidationError as error:
        raise DataError(f"{path} is not a {format_name} file: {error}. Save or export it again.") from error


def child(folder: Path, *names: str) -> Path | None:
    """The first of these names that the folder has, in any letter case."""
    inside = {fold(name): name for name in os.listdir(folder)} if folder.is_dir() else {}  # noqa: PTH208
    return next((folder / inside[name] for name in names if name in inside), None)


def check_classes(classes: Sequence[str], source: Path) -> None:
    if len(classes) > UNLABELLED:
        raise DataError(
            f"{source} uses {len(classes)} classes; expected at most {MAX_CLASSES}. "
            "Give ground of one kind one name."
        )


def boxes_left_out(boxes: int, outlines: int, source: Path) -> list[Job]:
    """A box around an object also holds other ground, which must not be learned as that class."""
    if boxes and not outlines:
        raise DataError(f"{source} has only bounding boxes; expected outlines. Export it for segmentation.")
    return [note(f"Left out of {source}: {boxes} bounding boxes that have no outline.")] if boxes else []


def count_areas(mask: Bytes, classes: int) -> np.ndarray:
    return np.array(Image.fromarray(mask).histogram()[:classes], np.int64)


@dataclass(frozen=True, slots=True)
class Photo:
    name: str
    header: Header
    read: Callable[[], Bytes]
    ground_resolution: float | None = None

    @classmethod
    def open(cls, path: Path) -> Self:
        header = read_header(path)
        resolution = None
        if header.is_geotiff:
            from overfly.trainer.readers.raster import Raster

            resolution = Raster.open(path).ground_resolution
        elif header.has_metadata:
            from overfly.shared.photo_meta import read_photo_meta

            resolution = read_photo_meta(path).ground_resolution
        return cls(str(path), header, PictureFile(path, header), resolution)

    @property
    def pixels(self) -> int:
        return self.header.size[0] * self.header.size[1]

    def labelled(
        self, classes: Sequence[str], draw: Callable[[], Bytes], source: Path, notes: Sequence[str] = ()
    ) -> Dataset:
        """The photo with the mask that `draw` makes from the file `source`."""
        check_classes(classes, source)
        mask = draw()
        self.check_size(mask.shape[::-1], source)
        # Labels of the stored shape, not the upright one, come from a tool that ignores EXIF.
        turn = 1 if mask.shape[::-1] == self.header.size else self.header.orientation
        example = Example(
            self.name,
            self.header.size,
            count_areas(mask, len(classes)),
            self.read,
            lambda: upright(draw(), turn),
            self.ground_resolution,
        )
        return Dataset(tuple(classes), (example,), tuple(notes))

    def check_size(self, size: tuple[int, ...], source: Path) -> None:
        width, height = self.header.size
        if size != (width, height) and not (self.header.orientation > 4 and size == (height, width)):
            raise DataError(
                f"{source} labels an image of {size[0]} × {size[1]} px, but {self.name} is "
                f"{width} × {height}. Use the image that was labelled, or export the labels again."
            )


class Album:
    """Finds the image that a label file means, whatever its letter case, suffix or former folder."""

    def __init__(self, files: Iterable[Path]) -> None:
        self.images = [file for file in files if is_image(file.name)]
        self._by_stem: dict[str, list[Path]] = defaultdict(list)
        for image in self.images:
            self._by_stem[fold(image.stem)].append(image)

    def find(self, wanted: str | PurePath, source: Path) -> Path | None:
        """The image of that stem whose folders, and then whose suffix, agree best with `wanted`."""
        path = PureWindowsPath(wanted)  # which splits at both kinds of slash
        stem = path.stem if is_image(path.name) else path.name
        folders = [fold(part) for part in reversed(path.parent.parts)]

        def agreement(image: Path) -> tuple[int, int, bool, bool]:
            pairs = zip(folders, map(fold, reversed(image.parent.parts)), strict=False)
            same = [ours == theirs for ours, theirs in pairs] + [False]
            return same.index(False), -len(image.parts), image.stem == stem, image.name == path.name

        found = sorted(self._by_stem.get(fold(stem), ()), key=agreement, reverse=True)
        if len(found) > 1 and agreement(found[0]) == agreement(found[1]):
            raise DataError(f"{source} could label {found[0]} or {found[1]}. Rename or remove one of them.")
        return found[0] if found else None
