"""Writes the masks and overlays of `classify`, under names that overwrite none of the user's files."""

from collections import Counter
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING
from xml.etree.ElementTree import Comment, Element, SubElement, tostring

import cv2
from PIL import Image

from overfly.shared.errors import OverflyError
from overfly.shared.imaging.overlay import Rgb, draw_mask
from overfly.shared.model.grid import UNKNOWN
from overfly.shared.pixels import Bytes
from overfly.shared.results import check_outputs, write_result
from overfly.shared.seals import ResultKind, png_result, written_by_overfly
from overfly.shared.text import printable
from overfly.trainer.data.names import fold

if TYPE_CHECKING:
    from overfly.trainer.readers.gis.raster import Raster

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

    def __init__(self, colours: Mapping[str, Rgb]) -> None:
        self._classes, self._colours = list(colours), list(colours.values())
        # All 256 entries, or Pillow would store fewer bits a pixel and lose UNKNOWN.
        self._palette = b"".join(map(bytes, self._colours)).ljust(768, b"\0")

    def write_mask(self, path: Path, mask: Bytes, raster: "Raster | None" = None) -> None:
        """A palette PNG. If it is of a GeoTIFF, `raster`, its place goes beside it in GDAL's own way."""
        picture, beside = Image.fromarray(mask), path.with_name(f"{path.name}.aux.xml")
        picture.putpalette(self._palette)
        earlier = path.exists()
        write_result(path, png_result(picture, ResultKind.PICTURE), durable=False)
        if earlier and (raster or written_by_overfly(beside)):
            beside.unlink(missing_ok=True)  # it was about the last mask, and a GIS adds its statistics to it
        if raster and raster.crs:
            root = Element("PAMDataset")
            root.append(Comment(f" {ResultKind.PICTURE.seal} "))
            SubElement(root, "SRS").text = raster.crs.to_wkt()
            SubElement(root, "GeoTransform").text = ", ".join(map(repr, raster.transform.to_gdal()))
            band = SubElement(root, "PAMRasterBand", band="1")
            SubElement(band, "NoDataValue").text = str(UNKNOWN)
            names = SubElement(band, "CategoryNames")
            for name in self._classes:
                SubElement(names, "Category").text = printable(name)
            write_result(beside, tostring(root, "utf-8"), durable=False)

    def write_overlay(self, path: Path, bgr: Bytes, mask: Bytes) -> None:
        """Write a picture tinted by class. This draws on `bgr` in place."""
        if (factor := SMALLEST_OVERLAY // max(mask.shape)) > 1:
            bgr = cv2.resize(bgr, None, fx=factor, fy=factor)
        picture = draw_mask(bgr, mask, self._classes, colours=self._colours, copy=False)
        jpeg = cv2.imencode(".jpg", picture, [cv2.IMWRITE_JPEG_QUALITY, 88])[1].tobytes()
        write_result(path, jpeg[:_JFIF_END] + _COMMENT + jpeg[_JFIF_END:], durable=False)
