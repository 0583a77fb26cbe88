"""The masks and overlays that `classify` writes, under names that destroy nothing."""

from collections import Counter
from collections.abc import Sequence
from pathlib import Path

import cv2
from PIL import Image, PngImagePlugin

from overfly.shared.errors import OverflyError
from overfly.shared.imaging.overlay import class_colours, draw_mask
from overfly.shared.pixels import Bytes
from overfly.trainer.data.names import fold

SIGNATURE = "Written by overfly classify"
# OpenCV writes no JPEG comments, and Pillow would first copy the picture at 4 bytes a pixel.
_COMMENT, _JFIF_END = b"\xff\xfe" + (2 + len(SIGNATURE)).to_bytes(2) + SIGNATURE.encode(), 20
SMALLEST_OVERLAY = 256  # px; a chip is enlarged to leave room for the legend


def is_output(path: Path) -> bool:
    """Whether this file is a mask or overlay that Overfly wrote, and so may be replaced."""
    if not path.is_file():
        return False
    with path.open("rb") as file:
        return SIGNATURE.encode() in file.read(2048)


def output_stems(images: Sequence[Path]) -> list[str]:
    """Each image's stem. Those that share one get their folder's name too, and then a number."""
    uses = Counter(fold(image.stem) for image in images)
    taken = set(uses)
    numbers: Counter[str] = Counter()
    stems = []
    for image in images:
        stem = image.stem
        if uses[fold(stem)] > 1:
            stem = base = f"{image.absolute().parent.name}-{stem}"
            while fold(stem) in taken:
                numbers[base] += 1
                stem = f"{base}-{numbers[base] + 1}"
            taken.add(fold(stem))
        stems.append(stem)
    return stems


def claim(folder: Path, names: Sequence[str], inputs: Sequence[Path]) -> None:
    """Make the folder, and make sure that these names replace nothing but results of an earlier run."""
    if folder.exists() and not folder.is_dir():
        raise OverflyError(f"{folder} is a file; expected a folder for the results. Choose another name.")
    folder.mkdir(parents=True, exist_ok=True)
    existing = [path for name in names if (path := folder / name).exists()]
    read = {_identity(path) for path in inputs if path.exists()} if existing else set()
    for path in existing:
        # An interrupted run may leave an empty file.
        if _identity(path) in read or (path.stat().st_size and not is_output(path)):
            raise OverflyError(
                f"{path} would be overwritten, and it is an input or a file that `classify` did not write. "
                "Choose another folder for the results."
            )


def _identity(path: Path) -> tuple[int, int]:
    status = path.stat()
    return status.st_dev, status.st_ino


class Writer:
    """Writes masks and overlays in the classes' colours, marked as Overfly's own."""

    def __init__(self, classes: Sequence[str]) -> None:
        self._classes = classes
        # All 256 entries, or Pillow would store fewer bits a pixel and lose UNKNOWN.
        self._palette = b"".join(map(bytes, class_colours(classes))).ljust(768, b"\0")
        self._signature = PngImagePlugin.PngInfo()
        self._signature.add_text("Software", SIGNATURE)

    def write_mask(self, path: Path, mask: Bytes) -> None:
        picture = Image.fromarray(mask)
        picture.putpalette(self._palette)
        picture.save(path, "PNG", pnginfo=self._signature, compress_level=1)

    def write_overlay(self, path: Path, bgr: Bytes, mask: Bytes) -> None:
        """Paints over `bgr`."""
        if (factor := SMALLEST_OVERLAY // max(mask.shape)) > 1:
            bgr = cv2.resize(bgr, None, fx=factor, fy=factor)
        picture = draw_mask(bgr, mask, self._classes, copy=False)
        jpeg = cv2.imencode(".jpg", picture, [cv2.IMWRITE_JPEG_QUALITY, 88])[1].tobytes()
        path.write_bytes(jpeg[:_JFIF_END] + _COMMENT + jpeg[_JFIF_END:])
