"""What one autopilot says between its boot and the next, live or in a telemetry log."""

import math

from overfly.onboard.autopilot import wire
from overfly.onboard.clock import RemoteClock
from overfly.onboard.quaternion import attitude_of
from overfly.onboard.track import PoseTrack
from overfly.shared.pose import Attitude

_NOT_AN_AUTOPILOT = 8  # MAV_AUTOPILOT_INVALID
# MAV_TYPEs that do not fly, yet may name an autopilot: tracker, ground station, companion, gimbal, camera
_NOT_AIRCRAFT = {5, 6, 18, 26, 27, 30}
_ARMED = 128
_FIX_3D = 3
_YAW_LOCK, _YAW_IN_VEHICLE_FRAME, _YAW_IN_EARTH_FRAME = 16, 32, 64
_EARLIEST_UTC = 1e9  # without GPS time, autopilots count from 1970 or 2000
_REORDERING = 3.0  # seconds by which a message may be overtaken
_LATEST = 10.0  # seconds after which a message is more likely from another boot than delayed


def is_autopilot(message: wire.Message) -> bool:
    return (
        message.kind is wire.HEARTBEAT
        and message.fields["autopilot"] != _NOT_AN_AUTOPILOT
        and message.fields["type"] not in _NOT_AIRCRAFT
    )


class Vehicle:
    """The track runs on the autopilot's own clock, so that no delay in delivery can bend it."""

    def __init__(self, system: int, component: int, gimbal: bool, keep: float | None = None) -> None:
        self.system, self.component = system, component
        self.track = PoseTrack(keep)
        self.clock = RemoteClock()
        self.first: float | None = None  # the earliest uptime heard, in seconds
        self.uptime = 0.0  # and the latest
        self.booted_utc: float | None = None
        self.armed: bool | None = None
        self.arming: int | None = None
        self.has_attitude = self.has_gimbal = False
        self._gimbal = gimbal
        self._fixes: dict[int, int] = {}  # by the id of each receiver's message
        self._accuracy: float | None = None
        self._yaw: float | None = None

    @property
    def has_fix(self) -> bool:
        """Also true until a receiver is heard: an autopilot sends 0, 0 while it has no position."""
        return max(self._fixes.values(), default=_FIX_3D) >= _FIX_3D

    def sent(self, message: wire.Message) -> bool:
        if message.kind is wire.GIMBAL_DEVICE_ATTITUDE_STATUS:  # from the gimbal itself or on its behalf
            return self._gimbal and message.system == self.system
        return message.system == self.system and message.component == self.component

    def rebooted(self, message: wire.Message, now: float) -> bool:
        """Whether this message, which it sent, comes from a later boot."""
        if self.first is None or "time_boot_ms" not in message.fields:
            return False
        uptime = message.fields["time_boot_ms"] / 1e3
        step, lateness = uptime - self.uptime, now - uptime - self.clock.offset
        return step < -_REORDERING or (step > _REORDERING and lateness > _LATEST)

    def take(self, message: wire.Message, now: float) -> None:
        kind, fields = message.kind, message.fields
        time = self.uptime
        if "time_boot_ms" in fields:
            time = fields["time_boot_ms"] / 1e3
            self.clock.heard(time, now)
            self.uptime = max(self.uptime, time)
            self.first = time if self.first is None else self.first
        if kind is wire.ATTITUDE:
            attitude = Attitude(*(math.degrees(fields[name]) for name in ("yaw", "pitch", "roll")))
            self.track.add_attitude(time, attitude)
            self.has_attitude, self._yaw = True, attitude.yaw
        elif kind is wire.GLOBAL_POSITION_INT and self.has_fix:
            height = fields["relative_alt"] / 1e3
            self.track.add_position(time, fields["lat"] / 1e7, fields["lon"] / 1e7, height, self._accuracy)
        elif kind is wire.GPS_RAW_INT or kind is wire.GPS2_RAW:
            self._fixes[kind.id] = fields["fix_type"]
            if kind is wire.GPS_RAW_INT:
                stated = fields["fix_type"] >= _FIX_3D and 0 < fields["h_acc"] < 2**32 - 1
                self._accuracy = fields["h_acc"] / 1e3 if stated else None
        elif kind is wire.SYSTEM_TIME and fields["time_unix_usec"] / 1e6 > _EARLIEST_UTC:
            self.booted_utc = fields["time_unix_usec"] / 1e6 - time
        elif kind is wire.FLIGHT_INFORMATION:
            self.arming = fields["arming_time_utc"] or None
        elif kind is wire.HEARTBEAT:
            self.armed = bool(fields["base_mode"] & _ARMED)
        elif kind is wire.GIMBAL_DEVICE_ATTITUDE_STATUS and self._yaw is not None:
            # A gimbal stamps with a clock of its own, so it is placed at the autopilot's latest time.
            quaternion = [fields[name] for name in "wxyz"]
            if gimbal := gimbal_against_earth(quaternion, fields["flags"], self._yaw):
                self.track.add_gimbal(time, gimbal)
                self.has_gimbal = True


def gimbal_against_earth(quaternion: list[float], flags: int, heading: float) -> Attitude | None:
    """A gimbal's pitch and roll are against the horizon; its flags say what its yaw is against."""
    if not 0.9 < math.hypot(*quaternion) < 1.1:
        return None
    gimbal = attitude_of(*quaternion)
    if flags & _YAW_IN_EARTH_FRAME or (flags & _YAW_LOCK and not flags & _YAW_IN_VEHICLE_FRAME):
        return gimbal
    return Attitude((gimbal.yaw or 0.0) + heading, gimbal.pitch, gimbal.roll)
