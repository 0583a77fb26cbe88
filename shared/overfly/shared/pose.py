"""Where the aircraft is and which way it and its camera point."""

import msgspec


class Attitude(msgspec.Struct, frozen=True):
    """Degrees, intrinsic Z-Y-X with Z down: yaw clockwise from true north, nose up, right wing down."""

    yaw: float | None  # None when no heading is known
    pitch: float = 0.0
    roll: float = 0.0


class Pose(msgspec.Struct, frozen=True, kw_only=True):
    latitude: float  # WGS 84, degrees
    longitude: float
    height: float | None  # metres above the ground, taken as flat; None when unknown
    attitude: Attitude = Attitude(None)  # the aircraft's
    gimbal: Attitude | None = None  # the camera's own against the earth; pitch −90 is straight down
    accuracy: float | None = None  # horizontal, in metres, when the receiver states it
