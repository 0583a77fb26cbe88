"""OpenDroneMap's gcp_list.txt: a coordinate system, then a line for each mark of a point in a photo."""

import math
import re
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

from overfly.shared.errors import OverflyError
from overfly.shared.imaging.images import SUFFIXES

if TYPE_CHECKING:
    import pyproj

MOST_POINTS, _MOST_BYTES = 500, 4 << 20
_UTM = re.compile(r"WGS\s*84\s+UTM\s+(\d{1,2})\s*([NS])", re.IGNORECASE)
# A photo's name may hold spaces, and then its suffix tells where it ends.
_PHOTO = re.compile(rf"(.*?(?:{'|'.join(map(re.escape, SUFFIXES))})|\S+)(?:\s+(\S+).*)?", re.IGNORECASE)
_LAYOUT = "expected geo_x geo_y geo_z im_x im_y image_name, with spaces or tabs between and decimal points"


class ControlError(OverflyError):
    """Control points that cannot be used."""


class Mark(NamedTuple):
    """Where a point was marked. Pixels are of the photo as stored, and (0, 0) is the middle of the first."""

    photo: str
    x: float
    y: float
    line: int  # of the file


class ControlPoint(NamedTuple):
    """A surveyed point. Its height is not used."""

    name: str
    longitude: float
    latitude: float
    marks: list[Mark]


def read_gcp_list(path: Path) -> list[ControlPoint]:
    """The points in a file, in its order. Raises ControlError, naming the line, for one that is not sound."""
    if path.stat().st_size > _MOST_BYTES:
        raise ControlError(f"{path} is over {_MOST_BYTES >> 20} MiB, so it is no list of control points.")
    try:
        text = path.read_text("utf-8-sig")
    except UnicodeDecodeError as error:
        raise ControlError(f"{path} is not UTF-8 text. Save it as that.") from error
    lines = [(number, line.strip()) for number, line in enumerate(text.splitlines(), 1)]
    lines = [(number, line) for number, line in lines if line and not line.startswith("#")]
    if len(lines) < 2:
        raise ControlError(f"{path} marks no point; after a line with the coordinate system, {_LAYOUT}.")
    to_degrees = _projection(lines[0][1], f"{path}, line {lines[0][0]}")
    points: dict[tuple[float, float], ControlPoint] = {}
    for number, line in lines[1:]:
        try:
            *numbers, rest = line.split(maxsplit=5)
            east, north, _, x, y = map(float, numbers)
        except ValueError as error:
            raise ControlError(f"{path}, line {number}, is {line[:80]!r}; {_LAYOUT}.") from error
        longitude, latitude = to_degrees.transform(east, north)
        if not (abs(longitude) <= 180 and abs(latitude) <= 90 and math.isfinite(x + y)):
            raise ControlError(
                f"{path}, line {number}, gives no place on the earth or in the photo. "
                "The easting or longitude comes first."
            )
        photo, label = match.groups() if (match := _PHOTO.fullmatch(rest)) else (rest, None)
        point = ControlPoint(label or f"point {len(points) + 1}", longitude, latitude, [])
        points.setdefault((east, north), point).marks.append(Mark(photo, x, y, number))
        if len(points) > MOST_POINTS:
            raise ControlError(f"{path} has over {MOST_POINTS} points, which is the limit.")
    return list(points.values())


def _projection(header: str, where: str) -> "pyproj.Transformer":
    """To longitude and latitude."""
    import pyproj  # slow to load, and few replays need it

    name = header.strip("'\"")
    if (utm := _UTM.fullmatch(name)) and 1 <= int(utm[1]) <= 60:
        name = f"EPSG:{(32600 if utm[2] in 'Nn' else 32700) + int(utm[1])}"
    try:
        if name.lower().startswith("epsg:") or "+proj" in name:  # PROJ would guess at any other words
            return pyproj.Transformer.from_crs(name, 4326, always_xy=True)
    except pyproj.exceptions.ProjError:
        pass
    raise ControlError(
        f"{where}, is {header[:80]!r}; expected the coordinate system, such as EPSG:32617, "
        "WGS84 UTM 17N or a PROJ string."
    )
