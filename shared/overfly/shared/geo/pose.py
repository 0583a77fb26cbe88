"""Where the aircraft is and which way it and its camera point."""

import math
from functools import lru_cache
from typing import Literal

import msgspec
import numpy as np


class Attitude(msgspec.Struct, frozen=True):
    """Degrees, intrinsic Z-Y-X with Z down: yaw clockwise from true north, nose up, right wing down."""

    yaw: float | None  # None when no heading is known
    pitch: float = 0.0
    roll: float = 0.0

    @classmethod
    def of(cls, matrix: np.ndarray) -> "Attitude":
        """The angles, to a thousandth of a degree, whose `matrix` this is."""
        yaw = math.atan2(matrix[1, 0], matrix[0, 0])
        level = Attitude(-math.degrees(yaw)).matrix() @ matrix  # straight down, the roll makes up for any yaw
        angles = yaw, math.atan2(-level[2, 0], level[0, 0]), math.atan2(-level[1, 2], level[1, 1])
        return cls(*(round(math.degrees(angle), 3) for angle in angles))

    def matrix(self) -> np.ndarray:
        """The rotation from forward, right, down to north, east, down. An unknown yaw counts as north."""
        yaw, pitch, roll = math.radians(self.yaw or 0.0), math.radians(self.pitch), math.radians(self.roll)
        cy, cp, cr = math.cos(yaw), math.cos(pitch), math.cos(roll)
        sy, sp, sr = math.sin(yaw), math.sin(pitch), math.sin(roll)
        return np.array(
            [
                [cy * cp, cy * sp * sr - sy * cr, cy * sp * cr + sy * sr],
                [sy * cp, sy * sp * sr + cy * cr, sy * sp * cr - cy * sr],
                [-sp, cp * sr, cp * cr],
            ]
        )


STRAIGHT_DOWN = Attitude(0.0, -90.0)  # the usual mounting: the top of the picture is toward the nose


class Mount(msgspec.Struct, frozen=True):
    """How the camera sits while no gimbal reports."""

    attitude: Attitude = STRAIGHT_DOWN  # against the airframe
    stabilised: bool = False  # it follows the aircraft's yaw, but not its pitch and roll


_USUAL_MOUNT = Mount()
_mounted = lru_cache(maxsize=4)(Attitude.matrix)


class Pose(msgspec.Struct, frozen=True, kw_only=True):
    """The aircraft's position, height and attitude at one moment, and the way its camera points."""

    latitude: float  # WGS 84, degrees
    longitude: float
    height: float | None  # metres above the ground at the take-off point; None when unknown
    attitude: Attitude = Attitude(None)  # the aircraft's
    gimbal: Attitude | None = None  # the camera's own against the earth; pitch −90 is straight down
    mount: Mount | None = None  # None for the usual one
    accuracy: float | None = None  # horizontal, in metres, by the receiver and any doubt of the moment
    altitude: float | None = None  # metres above the sea by GPS, when a photo states it
    yaw_from: Literal["aircraft", "camera", "compass", "GPS track"] = "aircraft"  # what gave `attitude.yaw`

    @property
    def heading(self) -> float | None:
        """The gimbal's yaw, or failing that the aircraft's."""
        return self.attitude.yaw if self.gimbal is None or self.gimbal.yaw is None else self.gimbal.yaw

    @property
    def heading_source(self) -> str | None:
        """What stated `heading`: "gimbal", or as `yaw_from`. None without a heading."""
        if self.gimbal and self.gimbal.yaw is not None:
            return "gimbal"
        return None if self.attitude.yaw is None else self.yaw_from

    @property
    def states_tilt(self) -> bool:
        """Whether the camera's angle is known, or only taken to be straight down."""
        return bool(self.gimbal or self.mount or self.attitude.pitch or self.attitude.roll)

    def camera(self) -> np.ndarray:
        """The rotation from the camera's forward, right, down to north, east, down."""
        if self.gimbal is not None:
            return Attitude(self.heading, self.gimbal.pitch, self.gimbal.roll).matrix()
        mount = self.mount or _USUAL_MOUNT
        airframe = Attitude(self.attitude.yaw) if mount.stabilised else self.attitude
        return airframe.matrix().dot(_mounted(mount.attitude))
