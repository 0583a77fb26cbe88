"""Where a frame's pixels lie on the ground."""

import math
from dataclasses import dataclass
from enum import StrEnum

import msgspec
import numpy as np

from overfly.onboard.pipeline.geometry.optics import Optics
from overfly.onboard.pipeline.geometry.projection import REACH, Projection, ground_to_pixels, rays_to_ground
from overfly.shared.geo.earth import metres_per_degree, offset_between, offsets_between, wrap
from overfly.shared.geo.lens import Lens
from overfly.shared.geo.pose import STRAIGHT_DOWN, Attitude, Mount, Pose
from overfly.shared.geo.terrain import FLAT, Terrain

MIN_HEIGHT, MAX_HEIGHT = 2.0, 20_000.0  # metres; lower down, the height's own error is as large as it is


POSITION_ERROR = 2.0  # metres: one standard deviation, where the receiver states none


class Unlocated(StrEnum):
    """Why a frame has no place on the map."""

    POSE = "no position"
    HEIGHT = "no height"
    STRAY = "implausible position"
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


@dataclass(frozen=True, slots=True)
class View:
    """A camera over the ground. Offsets are metres east and north of the point beneath it."""

    latitude: float
    longitude: float
    height: float  # metres above the ground beneath it
    rotation: np.ndarray  # turns a ray into north, east, down
    optics: Optics
    position_error: float  # metres
    tilt_error: float  # radians
    heading_error: float
    terrain: Terrain = FLAT

    @property
    def place(self) -> np.ndarray:
        """Longitude and latitude."""
        return np.array([self.longitude, self.latitude])

    @property
    def ground_resolution(self) -> float:
        return self.optics.lens.ground_resolution(self.optics.stored_width, self.height, self.rotation)

    @property
    def gap(self) -> float | None:
        """Metres by which an aligned view still disagrees with its neighbours; None for any other."""
        return None if self.heading_error else self.tilt_error * self.height

    @property
    def projection(self) -> Projection:
        optics = self.optics
        lens = optics.distortion, optics.to_pixels, optics.widest, optics.size
        terrain, (east, north) = self.terrain, metres_per_degree(self.latitude)
        node, steps = (0.0, 0.0), (1 / (terrain.east_step * east), 1 / (terrain.north_step * north))
        if terrain is not FLAT:
            node = terrain.to_nodes(self.longitude, self.latitude)
        return Projection(self.height, self.rotation, *lens, terrain.heights, node, steps)

    def pose(self) -> Pose:
        """The pose that gives this view, with the camera's angles as a gimbal's."""
        gimbal, place = Attitude.of(self.rotation), (round(self.latitude, 8), round(self.longitude, 8))
        height, accuracy = round(self.height, 2), round(self.position_error, 2)
        return Pose(latitude=place[0], longitude=place[1], height=height, gimbal=gimbal, accuracy=accuracy)

    def offsets(self, pixels: np.ndarray) -> np.ndarray:
        """Of pixels (x, y); NaN for those near or above the horizon."""
        offsets, within = rays_to_ground(self.projection, self.optics.rays(pixels))
        offsets[~within] = np.nan
        return offsets

    def pixels_of(self, places: np.ndarray) -> np.ndarray:
        """The pixel (x, y) that shows each (longitude, latitude); NaN for those out of view."""
        east, north = offsets_between(self.place, places).T.copy()
        x, y, slope = ground_to_pixels(self.projection, np.zeros((1, 2)), east, north)[0]
        return np.where(slope >= 0, (x, y), np.nan).T

    def border(self) -> np.ndarray | None:
        """Offsets round the ground that is mapped; None when no ground is near enough."""
        offsets, within = rays_to_ground(self.projection, self.optics.border)
        return offsets if self._looks_down or within.any() else None

    def footprint(self) -> list[tuple[float, float]] | None:
        """Longitude and latitude of the corners of `border`, clockwise from the frame's top left."""
        if not self._looks_down and self.border() is None:
            return None
        east, north = metres_per_degree(self.latitude)
        corners = rays_to_ground(self.projection, self.optics.corners)[0].tolist()
        return [(wrap(x / east + self.longitude), y / north + self.latitude) for x, y in corners]

    def to_degrees(self, offsets: np.ndarray) -> np.ndarray:
        """Longitude and latitude. Longitude runs on past ±180."""
        return offsets / metres_per_degree(self.latitude) + (self.longitude, self.latitude)

    def offset_of(self, other: "View") -> tuple[float, float]:
        """Metres east and north to the other camera."""
        return offset_between(self.longitude, self.latitude, (other.longitude, other.latitude))

    @property
    def _looks_down(self) -> bool:
        """Whether the middle of the frame is within reach."""
        return self.rotation.item(2, 0) > 1 / math.hypot(1, REACH)
