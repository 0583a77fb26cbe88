"""What the user draws, and the labelme shapes that it becomes."""

import unicodedata
from typing import Annotated, Any

import msgspec
import numpy as np
import shapely

from overfly.shared.errors import DataError
from overfly.shared.model.model import MAX_NAME_LENGTH
from overfly.trainer.data.names import fold
from overfly.trainer.readers.merge import NO_CLASS

ERASED = "__ignore__"  # labelme's name for a hole in the shapes before it
STROKE = "stroke"  # the key under which a shape keeps its stroke's id; labelme keeps it too
_Coordinate = Annotated[float, msgspec.Meta(ge=-1e6, le=1e6)]


class Stroke(msgspec.Struct, frozen=True):
    """One touch of the brush or the eraser, or one polygon, in the upright picture's pixels."""

    id: Annotated[str, msgspec.Meta(min_length=1, max_length=40)]  # so that it can be sent twice, or undone
    label: str | None  # None erases
    points: Annotated[list[tuple[_Coordinate, _Coordinate]], msgspec.Meta(min_length=1, max_length=10_000)]
    radius: Annotated[float, msgspec.Meta(ge=0, le=1e5)] = 0.0  # of the brush; 0 for a polygon


def class_name(text: str) -> str:
    """The name as `train` will spell it. Raises DataError if `train` would drop or refuse it."""
    name = unicodedata.normalize("NFC", " ".join(text.split()))
    if not 0 < len(name) <= MAX_NAME_LENGTH or any(unicodedata.category(c) in ("Cc", "Cs") for c in name):
        raise DataError(f"A class needs a name of 1 to {MAX_NAME_LENGTH} printable characters.")
    if fold(name) in NO_CLASS:
        raise DataError(f"'{name}' means unlabelled ground. Choose another name, such as other.")
    return name


def rings_of(stroke: Stroke, size: tuple[int, int]) -> list[np.ndarray]:
    """An outline for each piece of the stroke that lies on a picture of this size."""
    if stroke.radius:
        path = shapely.LineString([stroke.points[0], *stroke.points]).simplify(stroke.radius / 10)
        area = path.buffer(stroke.radius, quad_segs=4).simplify(stroke.radius / 20)
    elif len(stroke.points) > 2:
        area = shapely.make_valid(shapely.Polygon(stroke.points))
    else:
        return []
    pieces = shapely.get_parts(shapely.get_parts(area & shapely.box(0, 0, *size)))
    return [_one_ring(piece) for piece in pieces if piece.area]


def shape_of(label: str, points: Any, kind: str = "polygon", **more: Any) -> dict[str, Any]:
    """A shape as labelme saves it."""
    shape = {"label": label, "points": np.round(points, 1).tolist(), "shape_type": kind}
    return shape | {"group_id": None, "description": "", "flags": {}, "mask": None} | more


def _one_ring(polygon: shapely.Polygon) -> np.ndarray:
    """A labelme polygon has no holes, so each is joined to the outline by a cut of no width."""
    ring, *holes = (shapely.get_coordinates(each)[:-1] for each in shapely.get_rings(polygon))
    for hole in holes:
        near = np.square(ring - hole[0]).sum(axis=1).argmin()
        ring = np.concatenate([ring[: near + 1], hole, hole[:1], ring[near:]])
    return ring
