"""The channels that Foxglove draws: its own JSON schemas, with what replay needs beside their fields."""

from typing import Annotated, Any

import msgspec

from overfly.shared.geo.lens import Lens
from overfly.shared.geo.pose import Pose

CAMERA, POSE, SOLVED, MAP, GEOJSON = "camera", "pose", "solved", "map", "geojson"


class Stamp(msgspec.Struct, frozen=True):
    """A time in seconds and nanoseconds, as Foxglove writes it."""

    sec: int
    nsec: int


class Capture(msgspec.Struct, frozen=True, kw_only=True):
    """What replay needs to know of a recorded frame."""

    time: float  # of the exposure, on the recording's clock
    index: int
    name: str | None = None
    utc: float | None = None
    lens: Lens | None = None
    pose: Pose | None = None
    ground_resolution: float | None = None
    orientation: Annotated[int, msgspec.Meta(ge=1, le=8)] = 1
    scale: Annotated[float, msgspec.Meta(ge=0.01, le=100)] | None = None


class Image(msgspec.Struct, frozen=True, kw_only=True):
    """A record of the camera channel: a JPEG and its capture."""

    timestamp: Stamp
    frame_id: str = "camera"
    format: str = "jpeg"
    data: bytes
    capture: Capture


class Fix(msgspec.Struct, frozen=True, kw_only=True):
    """A record of the pose channel."""

    timestamp: Stamp
    frame_id: str = "aircraft"
    latitude: float
    longitude: float
    altitude: float  # above the ground; 0 when unknown
    position_covariance: tuple[float, ...] = (0.0,) * 9
    position_covariance_type: int = 0  # unknown
    pose: Pose


class SolvedFrame(msgspec.Struct, frozen=True):
    """A keyframe's camera as alignment found it. The height is above the ground beneath it."""

    index: int
    pose: Pose
    lens: Lens


class FixedFrame(SolvedFrame, frozen=True):
    """A frame's vote on the map, once it can no longer move: all that is needed to cast it again."""

    frames: int  # that it stands for
    weight: float
    errors: tuple[float, float]  # of its tilt and its heading, in radians
    nodes: tuple[float, float, float, float]  # of the ground: the first's west and south, and their steps
    heights: list[list[float]]  # metres at those nodes, in rows from the south


class Solved(msgspec.Struct, frozen=True, omit_defaults=True):
    """Keyframes that were aligned or moved, and votes that were fixed. A frame's last entry is its best."""

    frames: list[SolvedFrame]
    fixed: list[FixedFrame] = []


class GeoJson(msgspec.Struct, frozen=True):
    """A record of the geojson channel: the map's zones, for Foxglove to draw."""

    geojson: str


def stamp(nanoseconds: int) -> Stamp:
    """The Stamp of a time in nanoseconds."""
    return Stamp(*divmod(nanoseconds, 10**9))


def _object(**properties: dict[str, Any]) -> dict[str, Any]:
    return {"type": "object", "properties": properties}


_TEXT, _NUMBER, _INTEGER = {"type": "string"}, {"type": "number"}, {"type": "integer"}
_HEAD = {"timestamp": _object(sec=_INTEGER, nsec=_INTEGER), "frame_id": _TEXT}

SCHEMAS = {
    CAMERA: (
        "foxglove.CompressedImage",
        _object(**_HEAD, format=_TEXT, data={"type": "string", "contentEncoding": "base64"}),
    ),
    POSE: (
        "foxglove.LocationFix",
        _object(
            **_HEAD,
            latitude=_NUMBER,
            longitude=_NUMBER,
            altitude=_NUMBER,
            position_covariance={"type": "array", "items": _NUMBER},
            position_covariance_type=_INTEGER,
        ),
    ),
    GEOJSON: ("foxglove.GeoJSON", _object(geojson=_TEXT)),
}
