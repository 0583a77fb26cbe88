"""The masks and overlays that `classify` writes, under names that destroy nothing."""

from collections import Counter
from collections.abc import Sequence
from pathlib import Path

import cv2
from PIL import Image

from overfly.shared.errors import OverflyError
from overfly.shared.imaging.overlay import class_colours, draw_mask
from overfly.shared.pixels import Bytes
from overfly.shared.results import check_outputs, write_result
from overfly.shared.seals import ResultKind, png_result
from overfly.trainer.data.names import fold

_SEAL = ResultKind.PICTURE.seal.encode()
# OpenCV writes no JPEG comments, and Pillow would first copy the picture at 4 bytes a pixel.
_COMMENT, _JFIF_END = b"\xff\xfe" + (2 + len(_SEAL)).to_bytes(2) + _SEAL, 20
SMALLEST_OVERLAY = 256  # px; a chip is enlarged to leave room for the legend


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
    check_outputs([(folder / name, ResultKind.PICTURE) for name in names], inputs)


class Writer:
    """Writes masks and overlays in the classes' colours, marked as Overfly's own."""

    def __init__(self, classes: Sequence[str]) -> None:
        self._classes = classes
        # All 256 entries, or Pillow would store fewer bits a pixel and lose UNKNOWN.
        self._palette = b"".join(map(bytes, class_colours(classes))).ljust(768, b"\0")

    def write_mask(self, path: Path, mask: Bytes) -> None:
        picture = Image.fromarray(mask)
        picture.putpalette(self._palette)
        write_result(path, png_result(picture, ResultKind.PICTURE), durable=False)

    def write_overlay(self, path: Path, bgr: Bytes, mask: Bytes) -> None:
        """Paints over `bgr`."""
        if (factor := SMALLEST_OVERLAY // max(mask.shape)) > 1:
            bgr = cv2.resize(bgr, None, fx=factor, fy=factor)
        picture = draw_mask(bgr, mask, self._classes, copy=False)
        jpeg = cv2.imencode(".jpg", picture, [cv2.IMWRITE_JPEG_QUALITY, 88])[1].tobytes()
        write_result(path, jpeg[:_JFIF_END] + _COMMENT + jpeg[_JFIF_END:], durable=False)
