import math

import numpy as np
import pytest

from overfly.onboard.pose.gimbal import GimbalReports
from overfly.shared.geo.pose import Attitude

LOCKED = 4 | 8 | 32  # roll and pitch locked, yaw in the vehicle's frame: as ArduPilot flags every gimbal
FLIGHT = [
    Attitude(40, -15 * math.sin(t / 9) - 3, 6 * math.sin(t / 5)) for t in range(100)
]  # it leans back from 14 on


def quaternion(roll, pitch, yaw=0.0):
    (cr, sr), (cp, sp), (cy, sy) = ((math.cos(a), math.sin(a)) for a in np.radians([roll, pitch, yaw]) / 2)
    return [
        cr * cp * cy + sr * sp * sy,
        sr * cp * cy - cr * sp * sy,
        cr * sp * cy + sr * cp * sy,
        cr * cp * sy - sr * sp * cy,
    ]


def degrees_between(camera, pitch):
    return math.degrees(math.acos(min(1, camera.matrix()[:, 0] @ Attitude(40, pitch).matrix()[:, 0])))


@pytest.mark.parametrize("target", [-90, -60, 0])
def test_a_servo_gimbals_joints_are_added_to_the_lean(target):
    reports = GimbalReports()
    cameras = [reports.of_status(quaternion(-a.roll, target - a.pitch), LOCKED, a) for a in FLIGHT]
    assert max(degrees_between(camera, target) for camera in cameras[25:]) < 0.5


def test_a_tilt_servo_alone_rolls_with_the_aircraft_and_stops_at_its_limit():
    reports = GimbalReports()
    for step, aircraft in enumerate(FLIGHT):
        joint = max(-90 - aircraft.pitch, -90)
        camera = reports.of_status(quaternion(0, joint), LOCKED, aircraft)
        assert step < 25 or np.allclose(
            camera.matrix(), aircraft.matrix() @ Attitude(0, joint).matrix(), atol=0.01
        )


@pytest.mark.parametrize("slew", [0, 0.7])
def test_a_gimbal_that_reports_against_the_horizon_is_believed(slew):
    reports, noise = GimbalReports(), np.random.default_rng(0).normal(0, 0.1, (100, 2))
    for step, aircraft in enumerate(FLIGHT):
        pitch = -90 + slew * step
        camera = reports.of_status(quaternion(noise[step, 0], pitch + noise[step, 1]), LOCKED, aircraft)
        assert degrees_between(camera, pitch) < 0.5
