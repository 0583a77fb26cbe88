import pytest

from overfly.onboard.sources.shutter import Shutter
from overfly.shared.geo.pose import Pose

FOCAL_LENGTH, METRES_A_DEGREE = 1600, 111_171


def flying(speed, height, climb=0.0):
    return lambda t: Pose(latitude=47 + speed * t / METRES_A_DEGREE, longitude=8, height=height + climb * t)


def film(shutter, light, poses, frames=40):
    """Exposes as libcamera does: shutter first, then gain from 1.12 to 24. Returns both, once steady."""
    for frame in range(frames):
        time = shutter.controls.get("ExposureTime") or min(light / 1.12, 33_000)
        gain = shutter.controls.get("AnalogueGain") or min(max(light / time, 1.12), 24)
        metadata = {"ExposureTime": time, "AnalogueGain": gain, "ColourGains": (1.7, 1.6)}
        changes = shutter.see(metadata, frame / 30, FOCAL_LENGTH, poses)
    assert not changes
    return time, gain


@pytest.mark.parametrize(("speed", "height"), [(15, 60), (25, 40), (5, 10), (10, 120)])
def test_the_ground_moves_little_during_an_exposure_as_the_light_changes(speed, height):
    shutter = Shutter(lock=False)
    for light in 300, 12_000, 3000, 200, 8000:
        time, gain = film(shutter, light, flying(speed, height))
        assert time / 1e6 * speed / height * FOCAL_LENGTH < 2.5
        assert time * gain == pytest.approx(light)


def test_at_dusk_blur_is_taken_before_darkness():
    time, gain = film(Shutter(lock=False), 100_000, flying(15, 60))
    assert (time * gain, gain) == pytest.approx((100_000, 8), rel=0.25)


def test_the_lock_waits_for_level_flight_and_ends_on_the_ground():
    shutter = Shutter(lock=True)
    for poses in (lambda moment: None), flying(0, 0), flying(0, 20, climb=3):
        film(shutter, 4000, poses)
        assert "ColourGains" not in shutter.controls
    film(shutter, 4000, flying(0, 60))
    time, gain = film(shutter, 500, flying(30, 40))  # faster, over a brighter field
    assert time * gain == pytest.approx(4000) and time == pytest.approx(1250, rel=0.01)
    time, gain = film(shutter, 500, flying(0, 0))
    assert time * gain == pytest.approx(500) and shutter.controls["ColourGains"] == (0, 0)
