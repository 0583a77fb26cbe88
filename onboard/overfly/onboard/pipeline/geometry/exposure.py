"""What a frame states of where it was taken, and what it leaves for the pictures to tell."""

import math
from dataclasses import dataclass
from itertools import compress

import msgspec

from overfly.onboard.frame import Frame
from overfly.onboard.pipeline.geometry.optics import optics_of
from overfly.onboard.pipeline.geometry.projection import ground_at
from overfly.onboard.pipeline.geometry.view import (
    MAX_HEIGHT,
    MIN_HEIGHT,
    POSITION_ERROR,
    Camera,
    Unlocated,
    View,
)
from overfly.shared.geo.earth import MAX_LATITUDE, offset_between
from overfly.shared.geo.lens import Lens
from overfly.shared.geo.pose import Pose
from overfly.shared.geo.terrain import FLAT, Terrain
from overfly.shared.pixels import size_of

# One standard deviation of what a small drone states.
_TILT_ERROR, _UNSTATED_TILT_ERROR = math.radians(2), math.radians(8)
_HEADING_ERROR, _TRACK_ERROR = math.radians(4), math.radians(20)  # in a wind, the nose is off the track
# Where alignment starts from. Nothing is mapped by them.
_GUESSED_HEIGHT, _GUESSED_LENS = 60.0, Lens(field_of_view=72)
_FACTS = Unlocated.HEIGHT, Unlocated.LOW, Unlocated.LENS, Unlocated.HEADING


@dataclass(frozen=True, slots=True)
class Exposure:
    """`view` has a guess for each fact that the frame `lacks`."""

    index: int
    name: str
    time: float
    view: View
    lacks: tuple[Unlocated, ...]
    height: float | None  # metres above the take-off point
    altitude: float | None  # metres above any level, such as the sea's

    @property
    def stated(self) -> View | Unlocated:
        """The view, if it needs no guess; or the first fact that it lacks."""
        return self.lacks[0] if self.lacks else self.view


def exposure_of(frame: Frame, pose: Pose | None, camera: Camera, terrain: Terrain = FLAT) -> Exposure | None:
    """None without a position. `camera` has completed `pose`, and `terrain` is 0 at the take-off point."""
    if pose is None or not (abs(pose.latitude) <= MAX_LATITUDE and abs(pose.longitude) <= 180):
        return None
    angles = pose.gimbal or pose.attitude
    if not math.isfinite((pose.heading or 0.0) + angles.pitch + angles.roll):
        return None
    lens, level = camera.lens or frame.lens, pose.height
    ground = ground_at(terrain, pose.longitude, pose.latitude)
    if level is not None and not abs(level) <= MAX_HEIGHT:
        level = None
    elif camera.height is not None:  # the user's is above the ground itself
        level = camera.height + ground
    low = level is not None and level - ground < MIN_HEIGHT
    missing = level is None, low, lens is None, pose.heading is None
    view = View(
        pose.latitude,
        pose.longitude,
        _GUESSED_HEIGHT if level is None or low else level - ground,
        pose.camera(),
        optics_of(lens or _GUESSED_LENS, size_of(frame.pixels), frame.orientation),
        _position_error(pose),
        _TILT_ERROR if pose.states_tilt else _UNSTATED_TILT_ERROR,
        _TRACK_ERROR if pose.heading_source == "GPS track" else _HEADING_ERROR,
        terrain,
    )
    lacks = tuple(compress(_FACTS, missing))
    return Exposure(
        frame.index, frame.name or f"frame {frame.index}", frame.time, view, lacks, level, pose.altitude
    )


def blurred(pose: Pose, other: Pose) -> Pose:
    """With the doubt in its accuracy that the picture was really taken at the `other` pose."""
    moved = offset_between(pose.longitude, pose.latitude, (other.longitude, other.latitude))
    swung = math.dist(pose.camera()[:, 0], other.camera()[:, 0]) * (pose.height or 0.0)
    return msgspec.structs.replace(pose, accuracy=round(math.hypot(_position_error(pose), *moved, swung), 2))


def _position_error(pose: Pose) -> float:
    return pose.accuracy if pose.accuracy is not None and 0 <= pose.accuracy < 1e4 else POSITION_ERROR
