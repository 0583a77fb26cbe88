"""Autopilots' quaternions as yaw, pitch and roll."""

import math

from overfly.shared.geo.pose import Attitude


def attitude_of(w: float, x: float, y: float, z: float) -> Attitude:
    """Yaw, pitch and roll in degrees, from a unit quaternion."""
    # From half-angle sums and differences, which stay sound for a camera that looks straight down.
    # There only yaw + roll is defined, and all of it is taken as yaw.
    down, up = math.hypot(w - y, z + x), math.hypot(w + y, z - x)
    half_sum = math.atan2(z + x, w - y)
    half_difference = math.atan2(z - x, w + y) if up > 1e-3 * down else half_sum
    yaw, roll = half_sum + half_difference, half_sum - half_difference
    pitch = 2 * math.atan2(up, down) - math.pi / 2
    return Attitude(*(math.degrees(math.remainder(angle, math.tau)) for angle in (yaw, pitch, roll)))
