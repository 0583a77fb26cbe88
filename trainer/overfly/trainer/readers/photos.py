"""Photos, and their pairing with label files."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path, PurePath, PureWindowsPath
from typing import Self

import numpy as np
from PIL import Image

from overfly.shared.errors import DataError
from overfly.shared.imaging.images import ImageHeader, is_image, read_header, upright
from overfly.shared.pixels import Bytes
from overfly.trainer.data.dataset import Dataset, Example
from overfly.trainer.data.decoding import PictureFile
from overfly.trainer.data.names import fold
from overfly.trainer.data.places import stated_footprint
from overfly.trainer.readers.jobs import check_classes

IMAGE_FOLDERS = ("images", "jpegimages", "img", "imgs", "photos")


def count_areas(mask: Bytes, classes: int) -> np.ndarray:
    """How many pixels of a mask each class has."""
    return np.array(Image.fromarray(mask).histogram()[:classes], np.int64)


@dataclass(frozen=True, slots=True)
class Photo:
    """A picture file's header and ground resolution, with a function that reads its pixels."""

    name: str
    header: ImageHeader
    read: Callable[[], Bytes]
    ground_resolution: float | None = None
    footprint: np.ndarray | None = None

    @classmethod
    def open(cls, path: Path, header: ImageHeader | None = None) -> Self:
        header = header or read_header(path)
        resolution = footprint = None
        if header.is_geotiff:
            from overfly.trainer.readers.gis.raster import Raster

            resolution = Raster.open(path).ground_resolution
        elif header.has_metadata:
            from overfly.shared.imaging.photo_meta import read_photo_meta

            meta = read_photo_meta(path)
            resolution, footprint = meta.ground_resolution, stated_footprint(meta, header.size)
        return cls(str(path), header, PictureFile(path, header), resolution, footprint)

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
            self.footprint,
        )
        return Dataset(tuple(classes), (example,), tuple(notes))

    def check_size(self, size: tuple[int, ...], source: Path) -> None:
        width, height = self.header.size
        if size != (width, height) and not (self.header.orientation > 4 and size == (height, width)):
            raise DataError(
                f"{source} labels an image of {size[0]} × {size[1]} px, but {self.name} is "
                f"{width} × {height}. Use the image that was labelled, or export the labels again."
            )


class PhotoIndex:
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
