"""labelme's JSON files, one an image."""

import base64
import binascii
from collections.abc import Sequence
from functools import partial
from pathlib import Path, PureWindowsPath

import msgspec
import numpy as np

from overfly.shared.errors import DataError
from overfly.shared.imaging.images import decode_image, open_picture, read_header
from overfly.shared.pixels import Bytes
from overfly.trainer.data.dataset import Dataset
from overfly.trainer.data.names import fold
from overfly.trainer.readers.jobs import Job
from overfly.trainer.readers.label_files import read_as
from overfly.trainer.readers.photos import IMAGE_FOLDERS, NamedPhotos, Photo, PhotoIndex
from overfly.trainer.readers.shapes import Stencil, blank, fill, ring, stamp

NO_AREA = {"point", "points", "line", "linestrip"}
_CIRCLE = np.exp(2j * np.pi * np.arange(360) / 360).view(np.float64).reshape(-1, 2)


class LabelmeShape(msgspec.Struct):
    """The fields of a labelme shape that Overfly reads."""

    label: str | int
    points: list[tuple[float, float]]
    shape_type: str | None = None
    mask: str | None = None


class LabelmeFile(msgspec.Struct, rename="camel"):
    """The fields of a labelme file that Overfly reads."""

    shapes: list[LabelmeShape]
    image_path: str | None = None
    image_data: str | None = None
    image_width: int | None = None
    image_height: int | None = None

    @property
    def areas(self) -> list[LabelmeShape]:
        """The shapes other than points and lines."""
        return [shape for shape in self.shapes if _kind(shape) not in NO_AREA]


def plan(files: Sequence[Path], pictures: PhotoIndex, photos: NamedPhotos) -> list[Job]:
    """One job for each labelme file, which reads its shapes and finds its image in `pictures` or `photos`."""
    for path in files if photos.images else ():  # so that it is known now which of them are labelled
        _image(path, read_as(path, LabelmeFile, "labelme"), pictures, photos)
    return [partial(_read, file, pictures, photos) for file in files]


def _read(path: Path, pictures: PhotoIndex, photos: NamedPhotos) -> Dataset:
    file = read_as(path, LabelmeFile, "labelme")
    shapes = file.areas
    notes = ["Points and lines have no area, and were left out."] if len(shapes) < len(file.shapes) else []
    if not shapes:
        return Dataset((), (), tuple(notes))
    photo = photo_of(path, file, pictures, photos)
    size = (file.image_width or photo.header.size[0], file.image_height or photo.header.size[1])
    photo.check_size(size, path)
    classes = list(dict.fromkeys(str(shape.label) for shape in shapes))
    return photo.labelled(classes, partial(_draw, shapes, classes, size, path), path, notes)


def photo_of(path: Path, file: LabelmeFile, pictures: PhotoIndex, photos: NamedPhotos | None = None) -> Photo:
    """The labelled photo. Its own file is preferred, because the embedded copy lacks the metadata."""
    image = _image(path, file, pictures, photos or NamedPhotos())
    return Photo.open(image) if image else _embedded(path, file)


def _stated(path: Path, file: LabelmeFile) -> Path:
    return path.parent.joinpath(*PureWindowsPath(file.image_path or path.stem).parts)


def _image(path: Path, file: LabelmeFile, pictures: PhotoIndex, photos: NamedPhotos) -> Path | None:
    stated = _stated(path, file)

    def nearby() -> Path | None:
        namesake = pictures.find(path.with_suffix(""), path)
        if namesake and namesake.parent == path.parent and stated.stem != path.stem:
            return namesake  # the pair was renamed or copied after labelling
        if stated.is_file():
            return stated
        image = pictures.find(path.parent / stated.name, path) or namesake
        # Cameras reuse their file names, so a namesake in another flight's folder will not do.
        near = image and (image.parent == path.parent or fold(image.parent.name) in IMAGE_FOLDERS)
        return image if near else None

    return photos.find(stated, path, nearby) or photos.find(path.with_suffix(""), path, lambda: None)


def _embedded(path: Path, file: LabelmeFile) -> Photo:
    if not file.image_data:
        raise DataError(
            f"{path} labels {_stated(path, file).name}, which is missing. Put the image beside it, "
            "or name the photos' folder after the labels."
        )
    header = read_header(_decode(file.image_data, path), f"The image in {path}")

    def read() -> Bytes:
        data = _decode(read_as(path, LabelmeFile, "labelme").image_data, path)
        return decode_image(data, f"The image in {path}", header=header)

    return Photo(str(path), header, read)


def _decode(text: str | None, path: Path) -> bytes:
    try:
        return base64.b64decode(text or "")
    except (binascii.Error, ValueError) as error:
        raise DataError(f"{path} holds a picture that is not valid base64. Save it again.") from error


def _kind(shape: LabelmeShape) -> str:
    return (shape.shape_type or "polygon").strip().lower()


def _draw(shapes: Sequence[LabelmeShape], classes: list[str], size: tuple[int, int], path: Path) -> Bytes:
    mask = blank(size)
    for shape in shapes:  # a later shape covers an earlier one, as in labelme
        label, region = classes.index(str(shape.label)), region_of(shape, path)
        if isinstance(region, Stencil):
            stamp(mask, region, label)
        else:
            fill(mask, [region], label)
    return mask


def region_of(shape: LabelmeShape, path: Path) -> np.ndarray | Stencil:
    """The outline, or the pixels, of a shape with an area in the file `path`. Raises DataError."""
    points = ring(shape.points, path)
    match _kind(shape), len(points):
        case ("polygon", _) | ("rectangle" | "oriented_rectangle" | "rotation", 4):
            return points
        case "rectangle", 2:
            (left, top), (right, bottom) = points
            return np.array([(left, top), (right, top), (right, bottom), (left, bottom)])
        case "circle", 2:
            return points[0] + np.hypot(*(points[1] - points[0])) * _CIRCLE
        case "mask", 2:
            with open_picture(_decode(shape.mask, path), f"A mask in {path}") as picture:
                inside = np.asarray(picture.convert("L")) > 0
            left, top = points.min(axis=0).astype(int)
            return Stencil(left, top, inside)
    raise DataError(
        f"{path}: the shape {shape.label!r} is a {_kind(shape)!r} of {len(points)} points; expected a "
        "polygon, rectangle, circle or mask as labelme saves it. Draw it again."
    )
