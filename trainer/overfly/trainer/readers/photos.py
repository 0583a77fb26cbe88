"""Photos, and their pairing with label files."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path, PurePath, PureWindowsPath
from typing import Self

import numpy as np
from PIL import Image

from overfly.shared.errors import DataError
from overfly.shared.imaging.images import ImageHeader, is_image, read_header, upright
from overfly.shared.pixels import Bytes
from overfly.shared.seals import written_by_overfly
from overfly.trainer.data.dataset import Dataset, Example
from overfly.trainer.data.decoding import PictureFile
from overfly.trainer.data.names import fold
from overfly.trainer.readers.jobs import check_classes
from overfly.trainer.readers.label_files import is_tiff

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

    @classmethod
    def open(cls, path: Path, header: ImageHeader | None = None) -> Self:
        header = header or read_header(path)
        resolution = None
        if header.is_geotiff:
            from overfly.trainer.readers.gis.raster import Raster

            resolution = Raster.open(path).ground_resolution
        elif header.has_metadata:
            from overfly.shared.imaging.photo_meta import read_photo_meta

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
        return Dataset(tuple(classes), (example,), tuple(notes), sources=(str(source),))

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
        self.images = [file for file in files if is_image(file.name) and not written_by_overfly(file)]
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


class NamedPhotos:
    """Pictures that the user named apart from any labels, as in `train LABELS PHOTOS`.

    `plain` holds, by the path named, those that are surely photos; others of `images` may yet turn out
    to be a data set of class folders. `labels` are the other paths named.
    """

    def __init__(
        self,
        plain: Mapping[Path, Sequence[Path]] | None = None,
        images: Iterable[Path] = (),
        labels: Iterable[Path] = (),
    ) -> None:
        self._places, self._labels = plain or {}, [path.resolve() for path in labels]
        self._plain = PhotoIndex(image for images in self._places.values() for image in images)
        self._all = PhotoIndex(images)
        self._asked: set[str] = set()
        self._paired: set[Path] = set()
        self.loose_used = False  # whether a picture that was named by itself has been paired

    @property
    def images(self) -> list[Path]:
        """All the named pictures."""
        return self._all.images

    def find(self, wanted: str | PurePath, source: Path, nearby: Callable[[], Path | None]) -> Path | None:
        """The image for the label file `source`. `nearby` looks where its format keeps images.

        One that came with the labels goes first, then a named photo, and then any other.
        """
        if not self.images:
            return nearby()
        image = None
        with suppress(DataError):
            image = nearby()
        place = image and image.parent.resolve()
        if not place or not (place.samefile(source.parent) or any(map(place.is_relative_to, self._labels))):
            image = self._plain.find(wanted, source) or nearby() or self._all.find(wanted, source)
        if image:
            self._note(image)
        return image

    def orthophotos(self) -> list[Path]:
        """The TIFFs that were named or, failing those, that lie directly in the folders named."""
        tiffs = [place for place in self._places if is_tiff(place) and place.is_file()]
        tiffs = tiffs or [image for image in self._plain.images if is_tiff(image)]
        for tiff in tiffs:
            self._note(tiff)
        return tiffs

    def used(self, images: Iterable[Path]) -> bool:
        """Whether any of these has been paired with labels."""
        return any(fold(i.stem) in self._asked and i.resolve() in self._paired for i in images)

    def asked_for(self, images: Iterable[Path]) -> bool:
        """Whether any of these has the name of an image that has been paired."""
        return any(fold(image.stem) in self._asked for image in images)

    def _note(self, image: Path) -> None:
        self._asked.add(fold(image.stem))
        self._paired.add(image.resolve())
        self.loose_used |= image in self._places
