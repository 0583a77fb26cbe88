"""Finding and reading picture files as cameras and people really save them."""

import io
import os
import warnings
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

import cv2
import numpy as np

from overfly.shared.errors import FrameError
from overfly.shared.imaging.jpeg import DamagedJpegError, decode_jpeg
from overfly.shared.pixels import Bytes

if TYPE_CHECKING:
    from PIL.Image import Image

MAX_PIXELS = 160_000_000
SUFFIXES = (".jpg", ".jpeg", ".png", ".tif", ".tiff", ".bmp", ".webp")
DIM = 4096  # counts of 12 bits or fewer, stored in 16, would be all but black
_MOST_ENLARGEMENT = 1.05  # a reduced photo may be this much coarser than the model's scale
_SYSTEM_NAMES = {"__macosx", "@eadir", "$recycle.bin", "system volume information", "__pycache__"}
_ORIENTATION_TAG = 0x0112
_GEO_KEYS_TAG = 34735
_READ_FLAGS = {
    1: cv2.IMREAD_COLOR,
    2: cv2.IMREAD_REDUCED_COLOR_2,
    4: cv2.IMREAD_REDUCED_COLOR_4,
    8: cv2.IMREAD_REDUCED_COLOR_8,
}


@dataclass(frozen=True, slots=True)
class ImageHeader:
    """What is known of a picture file before its pixels are decoded."""

    size: tuple[int, int]  # width and height, upright
    orientation: int  # EXIF's 1 to 8
    has_metadata: bool  # EXIF or XMP, which may state a ground resolution
    is_jpeg: bool
    is_geotiff: bool
    is_grey: bool  # it has a single band


def is_image(name: str) -> bool:
    """Whether a file name ends in the suffix of a picture, in any letter case."""
    return name.lower().endswith(SUFFIXES)


def is_stray(name: str) -> bool:
    """Whether an operating system or a NAS left this here; such files often have a picture's suffix."""
    return name.startswith(".") or name.lower() in _SYSTEM_NAMES


def list_files(folder: Path, recursive: bool = True) -> list[Path]:
    """The user's files in a folder, in an order that does not depend on the file system."""

    def walk(folder: Path, above: frozenset[Path]) -> Iterator[Path]:
        if (real := folder.resolve()) in above:  # a link to a folder that holds it
            return
        for entry in sorted(os.scandir(folder), key=lambda entry: entry.name):
            if is_stray(entry.name):
                continue
            if not entry.is_dir():
                yield folder / entry.name
            elif recursive:
                yield from walk(folder / entry.name, above | {real})

    return list(walk(folder, frozenset()))


def find_images(paths: Iterable[Path], recursive: bool = True) -> list[Path]:
    """The files named and the pictures in the folders named, each once."""
    found: list[Path] = []
    for path in map(Path, paths):
        if path.is_dir():
            found += [file for file in list_files(path, recursive) if is_image(file.name)]
        elif path.exists():
            found.append(path)
        else:
            raise FrameError(f"{path} does not exist; expected a picture or a folder of pictures.")
    return list(dict.fromkeys(found))


def read_image(path: Path, reduce: int = 1, header: ImageHeader | None = None) -> Bytes:
    """Read a picture file as an upright 8-bit BGR array, or raise FrameError.

    Grey is repeated, alpha is dropped, and 16 bits keep their top eight. `reduce` (1, 2, 4 or 8) divides the
    sides, which saves most of a JPEG's decoding.
    """
    try:
        data = Path(path).read_bytes()
    except OSError as error:
        raise FrameError(f"{path} cannot be read: {error.strerror}.") from error
    return decode_image(data, str(path), reduce, header)


def decode_image(data: bytes, name: str, reduce: int = 1, header: ImageHeader | None = None) -> Bytes:
    """As read_image, for a file's bytes. A header that was read before saves reading it again."""
    header = header or read_header(data, name)
    try:
        image = decode_jpeg(data, reduce) if header.is_jpeg else None
    except DamagedJpegError as error:
        raise FrameError(f"{name} is damaged ({error}). Copy it again, or remove it.") from error
    if image is None and data:
        flags = _READ_FLAGS[reduce] | cv2.IMREAD_IGNORE_ORIENTATION
        image = cv2.imdecode(np.frombuffer(data, np.uint8), flags)
    if image is None:
        raise FrameError(_unreadable(name))
    if data[:2] in (b"II", b"MM") and not image[:, :: max(1, image.shape[1] // 64)].any(axis=(1, 2)).all():
        with open_picture(data, name) as picture:  # OpenCV leaves a TIFF's bad strips black; Pillow objects
            picture.load()
    if not header.is_jpeg and image[::16].max() < DIM >> 8:  # only then is a second decoding worth its time
        stored = cv2.imdecode(np.frombuffer(data, np.uint8), cv2.IMREAD_ANYDEPTH | cv2.IMREAD_COLOR)
        if stored is not None and stored.dtype == np.uint16 and 0 < (brightest := stored.max()) < DIM:
            raise FrameError(
                f"{name} has 16 bits a pixel but values up to only {brightest}; expected them to span "
                "0 to 65535. Scale every picture by the same factor, or export them with 8 bits."
            )
    return upright(image, header.orientation)


def reduction_for(scale: float) -> int:
    """The `reduce` for a JPEG that will be classified at this scale."""
    return next((n for n in (8, 4, 2) if n * scale <= _MOST_ENLARGEMENT), 1)


def read_header(source: Path | bytes, name: str | None = None) -> ImageHeader:
    """What a picture's first bytes say, without decoding its pixels."""
    with open_picture(source, name or str(source)) as picture:
        orientation = orientation_of(picture)
        width, height = picture.size
        return ImageHeader(
            size=(height, width) if orientation > 4 else (width, height),
            orientation=orientation,
            has_metadata=picture.format == "TIFF" or "exif" in picture.info or "xmp" in picture.info,
            is_jpeg=picture.format in ("JPEG", "MPO"),  # DJI's JPEGs carry a preview, which makes them MPO
            is_geotiff=_GEO_KEYS_TAG in getattr(picture, "tag_v2", ()),
            is_grey=picture.getbands()[0] in ("1", "L", "I", "F"),
        )


@contextmanager
def open_picture(source: Path | bytes, name: str) -> Iterator["Image"]:
    """A Pillow image of a size that is safe to decode; what goes wrong with it becomes a FrameError."""
    from PIL import Image

    if Image.MAX_IMAGE_PIXELS is not None:
        Image.MAX_IMAGE_PIXELS = None  # Pillow's own limit is below that of survey cameras; ours follows
        warnings.filterwarnings("ignore", category=UserWarning, module="PIL")  # of odd EXIF entries
    try:
        with Image.open(io.BytesIO(source) if isinstance(source, bytes) else source) as picture:
            if picture.width * picture.height > MAX_PIXELS:
                raise FrameError(
                    f"{name} is {picture.width} × {picture.height} px; expected at most "
                    f"{MAX_PIXELS // 10**6} megapixels. Cut it into parts."
                )
            yield picture
    except (OSError, SyntaxError, ValueError) as error:
        reason = getattr(error, "strerror", None)
        raise FrameError(f"{name} cannot be read: {reason}." if reason else _unreadable(name)) from error


def orientation_of(picture: "Image") -> int:
    """The EXIF orientation (1 to 8) that must still be applied to an open picture's pixels."""
    # Both libraries turn a TIFF by themselves; asking a PNG for EXIF that it lacks would decode it.
    if picture.format == "TIFF" or "exif" not in picture.info:
        return 1
    orientation = picture.getexif().get(_ORIENTATION_TAG, 1)
    return int(orientation) if orientation in range(1, 9) else 1


def upright(pixels: np.ndarray, orientation: int) -> np.ndarray:
    """Stored pixels turned as an EXIF orientation asks."""
    if orientation > 4:
        pixels = cv2.transpose(pixels)
    flip = {2: 1, 3: -1, 4: 0, 6: 1, 7: -1, 8: 0}.get(orientation)
    return pixels if flip is None else cv2.flip(pixels, flip)


def _unreadable(name: str) -> str:
    return (
        f"{name} is damaged or is not a picture; expected a whole JPEG, PNG, TIFF, BMP or WebP file "
        "of 8 or 16 bits. Copy it again, or remove it."
    )
