import math

import numpy as np
import pytest

from overfly.onboard.pose.gimbal import GimbalReports
from overfly.onboard.pose.track import PoseTrack
from overfly.shared.geo.pose import Attitude

LOCKED = 4 | 8 | 32  # roll and pitch locked, yaw in the vehicle's frame: as ArduPilot flags every gimbal
FLIGHT = [Attitude(40, -15 * math.sin(t / 9) - 3, 6 * math.sin(t / 5)) for t in range(100)]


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


def cameras_of(quaternions):
    reports = GimbalReports(track := PoseTrack())
    for time, (reported, aircraft) in enumerate(zip(quaternions, FLIGHT, strict=False)):
        track.add_position(time, 47, 8, 50)
        reports.add_status(time, reported, LOCKED, aircraft)
    return [track.at(time).gimbal for time in range(len(quaternions))]


@pytest.mark.parametrize("target", [-90, -60, 0])
def test_a_servo_gimbals_joints_are_added_to_the_lean_from_the_first_report(target):
    cameras = cameras_of([quaternion(-aircraft.roll, target - aircraft.pitch) for aircraft in FLIGHT])
    assert max(degrees_between(camera, target) for camera in cameras) < 0.5


def test_a_tilt_servo_alone_rolls_with_the_aircraft_and_stops_at_its_limit():
    joints = [max(-90 - aircraft.pitch, -90) for aircraft in FLIGHT]
    cameras = cameras_of([quaternion(0, joint) for joint in joints])
    for camera, aircraft, joint in zip(cameras, FLIGHT, joints, strict=True):
        assert np.allclose(camera.matrix(), aircraft.matrix() @ Attitude(0, joint).matrix(), atol=0.01)


@pytest.mark.parametrize("slew", [0, 0.7, 1.3])
def test_a_gimbal_that_reports_against_the_horizon_is_believed(slew):
    pitches, noise = -90 + slew * np.arange(100), np.random.default_rng(0).normal(0, 0.1, (100, 2))
    cameras = cameras_of([quaternion(roll, pitch) for roll, pitch in noise + np.outer(pitches, [0, 1])])
    assert max(map(degrees_between, cameras, pitches)) < 0.5
