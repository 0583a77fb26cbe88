"""Where a frame's pixels lie on the ground, which is taken to be flat and level."""

import math
from dataclasses import dataclass
from enum import StrEnum
from functools import lru_cache

import cv2
import msgspec
import numpy as np

from overfly.onboard.frame import Frame
from overfly.onboard.pipeline.geometry.projection import REACH, Projection, ground_to_pixels, rays_to_ground
from overfly.shared.geo.earth import MAX_LATITUDE, metres_per_degree, wrap
from overfly.shared.geo.lens import Lens
from overfly.shared.geo.pose import STRAIGHT_DOWN, Attitude, Mount, Pose
from overfly.shared.pixels import size_of

MIN_HEIGHT, MAX_HEIGHT = 2.0, 20_000.0  # metres; lower down, the height's own error is as large as it is


# One standard deviation of what a small drone states, where it does not say.
POSITION_ERROR = 2.0  # metres
_TILT_ERROR, _UNSTATED_TILT_ERROR = math.radians(2), math.radians(8)

# By EXIF orientation: takes an offset from the middle of the stored picture to one in the turned picture.
_TURNS = {
    1: ((1, 0), (0, 1)),
    2: ((-1, 0), (0, 1)),
    3: ((-1, 0), (0, -1)),
    4: ((1, 0), (0, -1)),
    5: ((0, 1), (1, 0)),
    6: ((0, -1), (1, 0)),
    7: ((0, -1), (-1, 0)),
    8: ((0, 1), (-1, 0)),
}


class Unlocated(StrEnum):
    """Why a frame has no place on the map."""

    POSE = "no position"
    HEIGHT = "no height"
    WILD = "implausible height"
    LOW = "on the ground"
    LENS = "no lens"
    HEADING = "no heading"
    HORIZON = "no ground in view"


class Camera(msgspec.Struct, frozen=True, kw_only=True, forbid_unknown_fields=True):
    """What the user says of the camera. Each overrides what frames and poses state."""

    lens: Lens | None = None
    mount: Attitude = STRAIGHT_DOWN  # against the airframe; unused while a gimbal reports
    stabilised: bool = False  # a gimbal that does not report keeps the camera level
    height: float | None = None  # metres above the ground
    heading: float | None = None  # degrees, for a flight that holds one
    scale: float | None = None  # enlarges frames to the scale of the training images

    def complete(self, pose: Pose) -> Pose:
        """The pose with these settings in it, so that a recording of it needs none of them."""
        if self.stabilised or self.mount != STRAIGHT_DOWN:
            stabilised = self.stabilised or bool(pose.mount and pose.mount.stabilised)
            pose = msgspec.structs.replace(pose, mount=Mount(self.mount, stabilised))
        if self.height is not None:
            pose = msgspec.structs.replace(pose, height=self.height)
        if self.heading is not None:
            attitude = msgspec.structs.replace(pose.attitude, yaw=self.heading)
            gimbal = pose.gimbal and msgspec.structs.replace(pose.gimbal, yaw=None)
            pose = msgspec.structs.replace(pose, attitude=attitude, gimbal=gimbal)
        return pose

    def ground_resolution(self, pose: Pose | None, lens: Lens | None, width: int) -> float | None:
        """Metres a pixel of a picture stored at this width. A given height serves even with no pose."""
        height, lens = pose.height if pose else self.height, self.lens or lens
        if lens is None or height is None or not 0 < height <= MAX_HEIGHT:
            return None
        return lens.ground_resolution(width, height, pose.camera() if pose else self.mount.matrix())


class Optics:
    """A lens at one frame size. A ray is (forward, right, down) from the camera, with forward 1."""

    def __init__(self, lens: Lens, size: tuple[int, int], orientation: int) -> None:
        self.lens, self.size = lens, size
        self.stored_width = size[0] if orientation < 5 else size[1]
        turn, focal_length = np.array(_TURNS[orientation], float), lens.focal_length(self.stored_width)
        self.focal_length = focal_length  # pixels
        # Takes a distorted (right, down, 1) to pixels from the frame's top left corner.
        self.to_pixels = np.column_stack(
            [
                turn * (focal_length, focal_length * lens.aspect),
                turn @ lens.centre * self.stored_width + np.divide(size, 2),
            ]
        )
        self.distortion = np.zeros(8)
        self.distortion[: len(lens.distortion)] = lens.distortion
        steps = np.arange(4) / 4
        across = np.concatenate([steps, np.ones(4), 1 - steps, np.zeros(4)])
        self.border = self.rays(np.column_stack([across, np.roll(across, 4)]) * size)
        # Beyond the frame the distortion polynomial may fold back into it.
        self.widest = float((self.border[:, 1:] ** 2).sum(axis=1).max()) * 1.001

    def rays(self, pixels: np.ndarray) -> np.ndarray:
        points = (pixels - self.to_pixels[:, 2]) @ np.linalg.inv(self.to_pixels[:, :2]).T
        if self.lens.distortion:
            # OpenCV 5 folded undistortPointsIter into undistortPoints. Five rounds, the default, are too few.
            undistort = getattr(cv2, "undistortPointsIter", cv2.undistortPoints)
            until = cv2.TERM_CRITERIA_COUNT | cv2.TERM_CRITERIA_EPS, 100, 1e-9
            points = undistort(points[:, None], np.eye(3), self.distortion, R=None, P=None, criteria=until)[
                :, 0
            ]
        return np.column_stack([np.ones(len(points)), points])


_optics = lru_cache(maxsize=8)(Optics)


@dataclass(frozen=True, slots=True)
class View:
    """A camera over the ground. Offsets are metres east and north of the point beneath it."""

    latitude: float
    longitude: float
    height: float
    heading: float | None  # as stated; when None, `rotation` takes it to be north
    rotation: np.ndarray  # turns a ray into north, east, down
    optics: Optics
    position_error: float  # metres
    tilt_error: float  # radians

    @property
    def ground_resolution(self) -> float:
        return self.optics.lens.ground_resolution(self.optics.stored_width, self.height, self.rotation)

    @property
    def projection(self) -> Projection:
        optics = self.optics
        lens = optics.distortion, optics.to_pixels, optics.widest, optics.size
        return Projection(self.height, self.rotation, *lens)

    def turned(self, degrees: float) -> "View":
        """With its heading moved clockwise."""
        rotation = Attitude(degrees).matrix() @ self.rotation
        heading = wrap((self.heading or 0.0) + degrees)
        place, errors = (self.latitude, self.longitude, self.height), (self.position_error, self.tilt_error)
        return View(*place, heading, rotation, self.optics, *errors)

    def offsets(self, pixels: np.ndarray) -> np.ndarray:
        """Of pixels (x, y); NaN for those near or above the horizon."""
        offsets, within = rays_to_ground(self.projection, self.optics.rays(pixels))
        offsets[~within] = np.nan
        return offsets

    def pixels_of(self, places: np.ndarray) -> np.ndarray:
        """The pixel (x, y) that shows each (longitude, latitude); NaN for those out of view."""
        offsets = wrap(places - (self.longitude, self.latitude)) * metres_per_degree(self.latitude)
        seen = ground_to_pixels(self.projection, offsets)
        return np.where(seen[:, 2:] >= 0, seen[:, :2], np.nan)

    def border(self) -> np.ndarray | None:
        """Offsets round the ground that is mapped; None when no ground is near enough."""
        offsets, within = rays_to_ground(self.projection, self.optics.border)
        return offsets if within.any() or self.rotation[2, 0] > 1 / math.hypot(1, REACH) else None

    def to_degrees(self, offsets: np.ndarray) -> np.ndarray:
        """Longitude and latitude. Longitude runs on past ±180."""
        return offsets / metres_per_degree(self.latitude) + (self.longitude, self.latitude)

    def offset_of(self, other: "View") -> tuple[float, float]:
        east, north = metres_per_degree(self.latitude)
        return wrap(other.longitude - self.longitude) * east, (other.latitude - self.latitude) * north


def blurred(pose: Pose, other: Pose) -> Pose:
    """With the doubt in its accuracy that the picture was really taken at the `other` pose."""
    east, north = metres_per_degree(pose.latitude)
    moved = wrap(other.longitude - pose.longitude) * east, (other.latitude - pose.latitude) * north
    swung = math.dist(pose.camera()[:, 0], other.camera()[:, 0]) * (pose.height or 0.0)
    return msgspec.structs.replace(pose, accuracy=round(math.hypot(_position_error(pose), *moved, swung), 2))


def _position_error(pose: Pose) -> float:
    return pose.accuracy if pose.accuracy is not None and 0 <= pose.accuracy < 1e4 else POSITION_ERROR


def view_of(frame: Frame, pose: Pose | None, camera: Camera) -> View | Unlocated:
    """The view from `pose`, which `camera` has completed, or why there is none. It may lack a heading."""
    lens = camera.lens or frame.lens
    if pose is None or not (abs(pose.latitude) <= MAX_LATITUDE and abs(pose.longitude) <= 180):
        return Unlocated.POSE
    if pose.height is None or not pose.height <= MAX_HEIGHT:
        return Unlocated.HEIGHT
    if pose.height < MIN_HEIGHT:
        return Unlocated.LOW
    if lens is None:
        return Unlocated.LENS
    angles = pose.gimbal or pose.attitude
    if not math.isfinite((pose.heading or 0.0) + angles.pitch + angles.roll):
        return Unlocated.POSE
    return View(
        pose.latitude,
        pose.longitude,
        float(pose.height),
        pose.heading,
        pose.camera(),
        _optics(lens, size_of(frame.pixels), frame.orientation),
        _position_error(pose),
        _TILT_ERROR if pose.states_tilt else _UNSTATED_TILT_ERROR,
    )
