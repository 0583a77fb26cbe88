"""What a gimbal's reported angles mean.

MAVLink says that pitch and roll are against the horizon. Several versions of ArduPilot report the joints of a
servo gimbal instead, which are against the airframe, under the same flags (AP_Mount_Servo.cpp). Only their
motion tells the two apart: a joint moves against the aircraft's lean, and a stabilised angle holds still.
"""

import math
from collections import deque

from pymavlink.dialects.v20 import common as mavlink

from overfly.onboard.pose.quaternion import attitude_of
from overfly.onboard.pose.track import PoseTrack
from overfly.shared.geo.earth import wrap
from overfly.shared.geo.pose import Attitude

_LEAN = 2.0  # degrees of change in the lean that make one piece of evidence
# Pieces for joints, less those against. A pilot's slew may mimic them one way, but hardly both.
_EACH_WAY, _MOST = 2, 20
_UPRIGHT = 89.9  # degrees of pitch, beyond which a report cannot tell yaw from roll
_REMEMBERED = 3000  # reports


class GimbalReports:
    """Takes one gimbal's reports in order, and puts the camera's angles against the earth into `track`."""

    def __init__(self, track: PoseTrack) -> None:
        self.heard = False
        self._track = track
        self._evidence = [0, 0]  # from leaning back, and forward
        self._compared: tuple[float, float] | None = None  # the reported pitch, and the lean in its plane
        self._pan, self._rolls = 0.0, False
        # What to correct, should these turn out to be joints: the time, the aircraft, pan, roll and tilt.
        self._believed: deque[tuple[float, Attitude, float, float, float]] = deque(maxlen=_REMEMBERED)

    def add_status(self, time: float, quaternion: list[float], flags: int, aircraft: Attitude) -> None:
        """A GIMBAL_DEVICE_ATTITUDE_STATUS, whose flags say what its yaw is against. A void one is ignored."""
        if not 0.9 < math.hypot(*quaternion) < 1.1:
            return
        from_north = flags & mavlink.GIMBAL_DEVICE_FLAGS_YAW_IN_EARTH_FRAME or (
            flags & mavlink.GIMBAL_DEVICE_FLAGS_YAW_LOCK
            and not flags & mavlink.GIMBAL_DEVICE_FLAGS_YAW_IN_VEHICLE_FRAME
        )
        stated = attitude_of(*quaternion)
        yaw = (stated.yaw or 0.0) + (0.0 if from_north else aircraft.yaw or 0.0)
        self.add_angles(time, Attitude(yaw, stated.pitch, stated.roll), aircraft)

    def add_angles(self, time: float, stated: Attitude, aircraft: Attitude) -> None:
        """Angles whose yaw is from north."""
        self.heard = True
        pan, tilt, roll = (stated.yaw or 0.0) - (aircraft.yaw or 0.0), stated.pitch, stated.roll
        if math.isfinite(pan + tilt + roll + aircraft.pitch + aircraft.roll):
            self._believed.append((time, aircraft, *self._as_joints(pan, roll, tilt, aircraft)))
        if min(self._evidence) < _EACH_WAY:
            self._track.add_gimbal(time, stated)
            return
        while self._believed:
            time, aircraft, pan, roll, tilt = self._believed.popleft()
            # The pan servo carries the roll servo, which carries the tilt servo.
            camera = aircraft.matrix() @ Attitude(pan, 0, roll).matrix() @ Attitude(0, tilt).matrix()
            self._track.add_gimbal(time, Attitude.of(camera))

    def _as_joints(
        self, pan: float, roll: float, tilt: float, aircraft: Attitude
    ) -> tuple[float, float, float]:
        if abs(wrap(roll)) > 90:  # tilted past straight down
            pan, roll, tilt = pan + 180, wrap(roll + 180), math.copysign(180, tilt) - tilt
        upright = _UPRIGHT < abs(tilt) < 180 - _UPRIGHT
        if not upright:
            self._pan, self._rolls = pan, self._rolls or abs(roll) > 1
        cos, sin = math.cos(math.radians(self._pan)), math.sin(math.radians(self._pan))
        if upright:  # where the tilt servo has often reached its stop, and is no evidence
            return self._pan, -(aircraft.roll * cos + aircraft.pitch * sin) * self._rolls, tilt
        self._weigh(tilt, aircraft.pitch * cos - aircraft.roll * sin)
        return pan, roll, tilt

    def _weigh(self, tilt: float, lean: float) -> None:
        earlier = self._compared = self._compared or (tilt, lean)
        tilted, leant = tilt - earlier[0], lean - earlier[1]
        if abs(leant) >= _LEAN:
            self._compared = tilt, lean
            # Neither holds while the pilot turns the gimbal.
            vote = (abs(tilted + leant) < abs(leant) / 3) - (abs(tilted) < abs(leant) / 3)
            self._evidence[leant < 0] = max(-_MOST, min(self._evidence[leant < 0] + vote, _MOST))
