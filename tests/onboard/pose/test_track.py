import numpy as np
import pytest

from overfly.onboard.pose.track import PoseTrack
from overfly.shared.geo.pose import Attitude


def northward(times, **options):
    track = PoseTrack(**options)
    for time in times:
        track.add_position(time, 47 + time * 1e-4, 8.0, 50 + time)
    return track


def test_pose_is_interpolated_to_the_exposure_whatever_order_samples_come_in():
    pose = northward([2, 0, 1, 1]).at(1.25)
    assert (pose.latitude, pose.height) == pytest.approx((47.000125, 51.25), abs=1e-9)
    assert pose.attitude.yaw is None and pose.accuracy is None


def test_angles_take_the_short_way_round():
    track = PoseTrack()
    for time, longitude, yaw in (0, 179.9999, 350.0), (1, -179.9997, 20.0):
        track.add_position(time, -17, longitude, None)
        track.add_attitude(time, Attitude(yaw, 2 * time, -4 * time))
    pose = track.at(0.5)
    assert pose.longitude == pytest.approx(-179.9999, abs=1e-9) and pose.height is None
    assert (pose.attitude.yaw % 360, pose.attitude.pitch, pose.attitude.roll) == pytest.approx((5, 1, -2))


@pytest.mark.parametrize(
    "other", [Attitude(-150.0, -90, 180), Attitude(-150.0, -90, -180), Attitude(100.0, -90, -70)]
)
def test_two_spellings_of_a_downward_view_do_not_spin_it(other):
    track = northward([0, 1])
    track.add_gimbal(0, Attitude(30.0, -90, 0))
    track.add_gimbal(1, other)
    assert track.at(0.5).camera() == pytest.approx(Attitude(30.0, -90).matrix())


def test_motion_is_carried_on_briefly_and_then_the_pose_is_stale():
    track = northward(np.arange(0, 1.01, 0.02))
    assert track.at(1.2).latitude == pytest.approx(47.00012, abs=1e-9)
    assert track.at(1.5) is None and track.at(-1) is None
    assert northward([0, 1, 6, 7]).at(3) is None


def test_a_live_aircraft_is_not_taken_for_still_beside_a_lone_position():
    track = northward([0, 1, 4], live=True)
    assert track.at(3.8) is None and track.at(4.2) is None
    assert northward([0], live=True).at(0.2) is None
    assert northward([0, 1, 4, 5], live=True).at(5.2).latitude == pytest.approx(47.00052, abs=1e-9)
    assert northward([0, 1, 4]).at(4.2).latitude == pytest.approx(47.0004, abs=1e-9)  # a log has no better


def test_a_stale_attitude_is_not_taken_for_level_flight():
    track = northward(range(10))
    track.add_attitude(0, Attitude(0.0, 0, 30))
    assert track.at(0).attitude.roll == 30 and track.at(5) is None


def test_history_is_bounded():
    track = northward(np.arange(0, 100, 0.1), keep=5)
    assert len(track) < 80 and track.at(96) and not track.at(50)


def test_positions_without_a_fix_are_ignored():
    track = PoseTrack()
    for latitude, longitude in (0, 0), (91, 0), (float("nan"), 8):
        track.add_position(0, latitude, longitude, 10)
    assert len(track) == 0
