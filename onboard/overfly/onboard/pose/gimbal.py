"""What a gimbal's reported angles mean.

MAVLink says that pitch and roll are against the horizon. Several versions of ArduPilot report the joints of a
servo gimbal instead, which are against the airframe, under the same flags (AP_Mount_Servo.cpp). Only their
motion tells the two apart: a joint moves against the aircraft's lean, and a stabilised angle holds still.
"""

import math

from pymavlink.dialects.v20 import common as mavlink

from overfly.onboard.pose.quaternion import attitude_of
from overfly.shared.geo.earth import wrap
from overfly.shared.geo.pose import Attitude

_LEAN = 2.0  # degrees of change in the lean that make one piece of evidence
_ENOUGH, _MOST = 2, 20  # pieces, for joints less those against
_UPRIGHT = 89.9  # degrees of pitch, beyond which a report cannot tell yaw from roll


class GimbalReports:
    """Turns one gimbal's reports, taken in order, into the camera's angles against the earth."""

    def __init__(self) -> None:
        self._evidence = [0, 0]  # from leaning back, and forward: a pilot's slew may mimic one, but not both
        self._compared: tuple[float, float] | None = None  # the reported pitch, and the lean in its plane
        self._pan, self._rolls = 0.0, False

    def of_status(self, quaternion: list[float], flags: int, aircraft: Attitude) -> Attitude | None:
        """From GIMBAL_DEVICE_ATTITUDE_STATUS, whose flags say what its yaw is against. None if it is void."""
        if not 0.9 < math.hypot(*quaternion) < 1.1:
            return None
        from_north = flags & mavlink.GIMBAL_DEVICE_FLAGS_YAW_IN_EARTH_FRAME or (
            flags & mavlink.GIMBAL_DEVICE_FLAGS_YAW_LOCK
            and not flags & mavlink.GIMBAL_DEVICE_FLAGS_YAW_IN_VEHICLE_FRAME
        )
        stated = attitude_of(*quaternion)
        yaw = (stated.yaw or 0.0) + (0.0 if from_north else aircraft.yaw or 0.0)
        return self.of_angles(Attitude(yaw, stated.pitch, stated.roll), aircraft)

    def of_angles(self, stated: Attitude, aircraft: Attitude) -> Attitude:
        """From angles whose yaw is from north."""
        pan, tilt, roll = (stated.yaw or 0.0) - (aircraft.yaw or 0.0), stated.pitch, stated.roll
        if abs(wrap(roll)) > 90:  # tilted past straight down
            pan, tilt, roll = pan + 180, math.copysign(180, tilt) - tilt, wrap(roll + 180)
        upright = _UPRIGHT < abs(tilt) < 180 - _UPRIGHT
        if not upright:
            self._pan, self._rolls = pan, self._rolls or abs(roll) > 1
        cos, sin = math.cos(math.radians(self._pan)), math.sin(math.radians(self._pan))
        if upright:  # where the tilt servo has often reached its stop, and says nothing
            roll = -(aircraft.roll * cos + aircraft.pitch * sin) * self._rolls
        else:
            self._weigh(tilt, aircraft.pitch * cos - aircraft.roll * sin)
        if min(self._evidence) < _ENOUGH:
            return stated
        # The pan servo carries the roll servo, which carries the tilt servo.
        return Attitude.of(
            aircraft.matrix() @ Attitude(self._pan, 0, roll).matrix() @ Attitude(0, tilt).matrix()
        )

    def _weigh(self, tilt: float, lean: float) -> None:
        earlier = self._compared = self._compared or (tilt, lean)
        tilted, leant = tilt - earlier[0], lean - earlier[1]
        if abs(leant) >= _LEAN:
            self._compared = tilt, lean
            # Neither holds while the pilot turns the gimbal.
            vote = (abs(tilted + leant) < abs(leant) / 3) - (abs(tilted) < abs(leant) / 3)
            self._evidence[leant < 0] = max(-_MOST, min(self._evidence[leant < 0] + vote, _MOST))
