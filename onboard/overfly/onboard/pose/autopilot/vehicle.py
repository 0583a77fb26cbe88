"""What one autopilot says between its boot and the next, live or in a telemetry log."""

import math

from pymavlink.dialects.v20 import common as mavlink

from overfly.onboard.pose.autopilot.wire import Message
from overfly.onboard.pose.clock import RemoteClock
from overfly.onboard.pose.gimbal import GimbalReports
from overfly.onboard.pose.track import PoseTrack
from overfly.shared.geo.pose import Attitude

# These do not fly, yet may name an autopilot.
_NOT_AIRCRAFT = {
    mavlink.MAV_TYPE_ANTENNA_TRACKER,
    mavlink.MAV_TYPE_GCS,
    mavlink.MAV_TYPE_ONBOARD_CONTROLLER,
    mavlink.MAV_TYPE_GIMBAL,
    mavlink.MAV_TYPE_ADSB,
    mavlink.MAV_TYPE_CAMERA,
}
_FIX_3D = mavlink.GPS_FIX_TYPE_3D_FIX
_GIMBAL = mavlink.MAVLINK_MSG_ID_GIMBAL_DEVICE_ATTITUDE_STATUS
# The messages whose stamps are the autopilot's, at the moment of which they speak.
_STAMPED = {
    mavlink.MAVLINK_MSG_ID_ATTITUDE,
    mavlink.MAVLINK_MSG_ID_GLOBAL_POSITION_INT,
    mavlink.MAVLINK_MSG_ID_SYSTEM_TIME,
}
# A gimbal is named by its number, or by its component.
_GIMBAL_NUMBERS = {number: number for number in range(2, 7)} | {
    mavlink.MAV_COMP_ID_GIMBAL2 + later: 2 + later for later in range(5)
}
_EARLIEST_UTC = 1e9  # without GPS time, autopilots count from 1970 or 2000
_REORDERING = 3.0  # seconds by which a message may be overtaken
_LATEST = 10.0  # seconds after which a message is more likely from another boot than delayed


def is_autopilot(message: Message) -> bool:
    """Whether a message is the heartbeat of an aircraft's autopilot."""
    return (
        message.get_msgId() == mavlink.MAVLINK_MSG_ID_HEARTBEAT
        and message.autopilot != mavlink.MAV_AUTOPILOT_INVALID
        and message.type not in _NOT_AIRCRAFT
    )


class Vehicle:
    """The track runs on the autopilot's own clock, so that no delay in delivery can bend it."""

    def __init__(self, heartbeat: Message, gimbal: bool, keep: float | None = None) -> None:
        self.heartbeat = heartbeat  # the first, which says who it is
        self.system, self.component = heartbeat.get_srcSystem(), heartbeat.get_srcComponent()
        self.track = PoseTrack(keep, live=keep is not None)
        self.clock = RemoteClock()
        self.first: float | None = None  # the earliest uptime heard, in seconds
        self.uptime = 0.0  # and the latest
        self.booted_utc: float | None = None
        self.armed: bool | None = None
        self.arming: int | None = None
        self.has_attitude = False
        self._gimbal = gimbal
        self._first_gimbal = math.inf
        self._fixes: dict[int, int] = {}  # by the id of each receiver's message
        self._accuracy: float | None = None
        self._attitude: Attitude | None = None
        self._reports = GimbalReports(self.track)

    @property
    def has_fix(self) -> bool:
        """Also true until a receiver is heard: an autopilot sends 0, 0 while it has no position."""
        return max(self._fixes.values(), default=_FIX_3D) >= _FIX_3D

    @property
    def has_gimbal(self) -> bool:
        return self._reports.heard

    def sent(self, message: Message) -> bool:
        """Whether a message comes from this autopilot, or from the gimbal that carries our camera."""
        if message.get_srcSystem() != self.system:
            return False
        if message.get_msgId() == _GIMBAL:  # from the gimbal itself or on its behalf
            return self._gimbal
        return message.get_srcComponent() == self.component

    def rebooted(self, message: Message, now: float) -> bool:
        """Whether this message, which it sent, comes from a later boot."""
        if self.first is None or message.get_msgId() not in _STAMPED:
            return False
        uptime = message.time_boot_ms / 1e3
        step, lateness = uptime - self.uptime, now - uptime - self.clock.offset
        return step < -_REORDERING or (step > _REORDERING and lateness > _LATEST)

    def take(self, message: Message, now: float) -> None:
        """Update the track and the state from a message that it sent, received at `now`."""
        kind, time = message.get_msgId(), self.uptime
        if kind in _STAMPED:
            time = message.time_boot_ms / 1e3
            self.clock.heard(time, now)
            self.uptime = max(self.uptime, time)
            self.first = time if self.first is None else self.first
        match kind:
            case mavlink.MAVLINK_MSG_ID_ATTITUDE:
                attitude = Attitude(*map(math.degrees, (message.yaw, message.pitch, message.roll)))
                self.track.add_attitude(time, attitude)
                self.has_attitude, self._attitude = True, attitude
            case mavlink.MAVLINK_MSG_ID_GLOBAL_POSITION_INT if self.has_fix:
                place = message.lat / 1e7, message.lon / 1e7
                self.track.add_position(time, *place, self._height(message), self._accuracy)
            case mavlink.MAVLINK_MSG_ID_GPS_RAW_INT:
                self._fixes[kind] = message.fix_type
                stated = message.fix_type >= _FIX_3D and 0 < message.h_acc < 2**32 - 1
                self._accuracy = message.h_acc / 1e3 if stated else None
            case mavlink.MAVLINK_MSG_ID_GPS2_RAW:
                self._fixes[kind] = message.fix_type
            case mavlink.MAVLINK_MSG_ID_SYSTEM_TIME if message.time_unix_usec / 1e6 > _EARLIEST_UTC:
                self.booted_utc = message.time_unix_usec / 1e6 - time
            case mavlink.MAVLINK_MSG_ID_FLIGHT_INFORMATION:
                self.arming = message.arming_time_utc or None  # despite its name, counted from the boot
            case mavlink.MAVLINK_MSG_ID_HEARTBEAT:
                self.armed = bool(message.base_mode & mavlink.MAV_MODE_FLAG_SAFETY_ARMED)
            case mavlink.MAVLINK_MSG_ID_GIMBAL_DEVICE_ATTITUDE_STATUS:
                self._take_gimbal(message)

    def _height(self, position: Message) -> float | None:
        """Until it has a home, PX4 gives the altitude above the sea in place of the height above home."""
        if self.heartbeat.autopilot == mavlink.MAV_AUTOPILOT_PX4 and position.relative_alt == position.alt:
            return None
        return position.relative_alt / 1e3

    def _take_gimbal(self, status: Message) -> None:
        """Of several gimbals, the camera is on the first."""
        number = _GIMBAL_NUMBERS.get(status.gimbal_device_id or status.get_srcComponent(), 1)
        self._first_gimbal = min(self._first_gimbal, number)
        if number != self._first_gimbal or self._attitude is None:
            return
        # A gimbal stamps with a clock of its own, so it is placed at the autopilot's latest time.
        self._reports.add_status(self.uptime, status.q, status.flags, self._attitude)
