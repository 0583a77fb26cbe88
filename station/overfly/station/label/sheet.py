"""One picture's labelme file. Each change rereads the file, and keeps fields that it does not use."""

import json
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

import cv2
import numpy as np

from overfly.shared.files import write_atomically
from overfly.station.label.pictures import Picture
from overfly.trainer.data.names import fold
from overfly.trainer.readers.label_files import convert, read_json
from overfly.trainer.readers.labelme import LabelmeFile, region_of
from overfly.trainer.readers.merge import NO_CLASS
from overfly.trainer.readers.shapes import Stencil

_LABELME_VERSION = "5.5.0"  # of the format


class LabelledArea(NamedTuple):
    """A shape's class, or None where it erases, and its outlines in the upright picture's pixels."""

    label: str | None
    rings: list[np.ndarray]  # filled by the even-odd rule


@dataclass(frozen=True, slots=True, eq=False)
class Drawing:
    """A file's shapes at one moment. A later one covers an earlier one."""

    stamp: str = ""  # changes with the file
    areas: tuple[LabelledArea, ...] = ()
    classes: frozenset[str] = frozenset()


class Sheet:
    """A picture and its label file. `path` is None until the picture has a place in the label folder."""

    def __init__(self, picture: Picture, path: Path | None = None) -> None:
        self.picture, self.path = picture, path
        self.last = Drawing()  # as it was when it was last read

    def drawing(self) -> Drawing:
        """What the file holds now, whoever wrote it. Raises DataError if it is damaged."""
        stamp, last = self._stamp(), self.last
        if stamp != last.stamp:
            self.last = last = self._parsed(stamp, read_json(self.path)) if self.path and stamp else Drawing()
        return last

    def change(self, edit: Callable[[dict[str, Any]], object]) -> None:
        """Let `edit` alter the file's contents, and save them. It may replace shapes, but not alter one."""
        assert self.path
        before = self.drawing()  # so a damaged file is never written over
        if before.stamp:
            content = read_json(self.path)
        else:
            width, height = self.picture.header.size
            content = {"version": _LABELME_VERSION, "flags": {}, "shapes": [], "imageData": None}
            content |= {
                "imagePath": (self.picture.path or self.path).name,
                "imageHeight": height,
                "imageWidth": width,
            }
        old, unchanged = list(content["shapes"]), before.stamp == self._stamp()
        edit(content)
        write_atomically(self.path.resolve(), json.dumps(content).encode())
        if unchanged and content["shapes"][: len(old)] == old:  # a stroke need not wait for all before it
            self.last = self._parsed(
                self._stamp(), content | {"shapes": content["shapes"][len(old) :]}, before
            )
        else:
            self.last = self._parsed(self._stamp(), content)

    def as_stored(self, ring: np.ndarray, content: dict[str, Any]) -> np.ndarray:
        """Convert points of the upright picture to the orientation that this label file uses."""
        turn = self._turn(content.get("imageWidth"), content.get("imageHeight"))
        return _flipped(ring, turn, self.picture)[:, ::-1] if turn else ring

    def _stamp(self) -> str:
        if not (self.path and self.path.exists()):
            return ""
        status = self.path.stat()
        return f"{status.st_mtime_ns}-{status.st_size}-{status.st_ino}"

    def _parsed(self, stamp: str, content: Any, under: Drawing | None = None) -> Drawing:
        assert self.path
        file = convert(content, self.path, LabelmeFile, "labelme")
        turn = self._turn(file.image_width, file.image_height)
        areas = (under.areas if under else ()) + tuple(
            LabelledArea(
                None if fold(label := str(shape.label)) in NO_CLASS else label,
                [_upright(ring, turn, self.picture) for ring in _rings(region_of(shape, self.path))],
            )
            for shape in file.areas
        )
        return Drawing(stamp, areas, frozenset(area.label for area in areas if area.label))

    def _turn(self, width: int | None, height: int | None) -> int:
        """The EXIF orientation if the labels ignore it, as `train` judges that; else 0."""
        header = self.picture.header
        swapped = (height, width) == header.size and width != height
        return header.orientation if swapped and header.orientation > 4 else 0


def _flipped(ring: np.ndarray, turn: int, picture: Picture) -> np.ndarray:
    return np.where((turn in (6, 7), turn in (7, 8)), picture.header.size - ring, ring)


def _upright(ring: np.ndarray, turn: int, picture: Picture) -> np.ndarray:
    return _flipped(ring[:, ::-1], turn, picture) if turn else ring


def _rings(region: np.ndarray | Stencil) -> list[np.ndarray]:
    if not isinstance(region, Stencil):
        return [region] if len(region) else []
    outlines, _ = cv2.findContours(region.inside.view(np.uint8), cv2.RETR_LIST, cv2.CHAIN_APPROX_SIMPLE)
    return [outline[:, 0] + np.add((region.left, region.top), 0.5) for outline in outlines]
