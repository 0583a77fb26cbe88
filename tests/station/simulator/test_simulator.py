"""The simulator by itself, against worked values."""

import math

import cv2
import numpy as np
import pyproj
import pytest

from overfly.shared.geo.pose import Attitude
from overfly.shared.imaging.photo_meta import read_photo_meta
from overfly.station.simulator.camera import SimulatedCamera, as_gimbal
from overfly.station.simulator.photos import write_flight
from overfly.station.simulator.route import Route
from overfly.station.simulator.scenery import Scenery, synthetic_ground
from overfly.station.simulator.settings import Settings, SimulationError
from overfly.station.simulator.survey import Survey
from overfly.trainer.fit import silent
from overfly.trainer.readers import read_datasets

GREY = Scenery(np.full((300, 400, 3), 100, np.uint8), 1.0, (-33.9, -70.6))
TAN_15 = 0.267949


@pytest.mark.parametrize(
    ("attitude", "spot", "pixel"),
    [
        # From 100 m with a focal length of 100 px, a metre of level ground is a pixel.
        (Attitude(0), (30, 20), (30, -20)),
        (Attitude(90), (30, 20), (-20, -30)),  # flying east, north is to the left
        (Attitude(0, 15, 0), (0, 100 * TAN_15), (0, 0)),  # nose up, the belly faces forward
        (Attitude(0, 15, 0), (0, 0), (0, 100 * TAN_15)),
        (Attitude(0, 0, 15), (-100 * TAN_15, 0), (0, 0)),  # right wing down, the belly faces left
        (Attitude(90, 15, 15), (100 * TAN_15, 100 * TAN_15 / 0.965926), (0, 0)),  # roll comes after pitch
    ],
)
def test_a_spot_on_the_ground_appears_where_it_should(attitude, spot, pixel):
    north, east = np.ogrid[100:-101:-1, -100:101]
    glow = 255 * np.exp(-((east - 7 - spot[0]) ** 2 + (north + 4 - spot[1]) ** 2) / 8)
    ground = Scenery(cv2.merge([glow.astype(np.uint8)] * 3), 1.0, (0, 0))
    photo = SimulatedCamera(ground, Settings(height=100, field_of_view=90, size=(200, 150))).photo(
        7, -4, attitude
    )
    seen = cv2.moments(photo[..., 0])
    assert (seen["m10"] / seen["m00"] - 99.5, seen["m01"] / seen["m00"] - 74.5) == pytest.approx(
        pixel, abs=0.1
    )


@pytest.mark.parametrize(
    ("attitude", "gimbal"),
    [((30, 0, 0), (30, -90, 0)), ((30, 15, 0), (30, -75, 0)), ((0, 0, 15), (-90, -75, 90))],
)
def test_the_cameras_own_angles(attitude, gimbal):
    found = as_gimbal(Attitude(*attitude))
    assert (found.yaw, found.pitch, found.roll) == pytest.approx(gimbal, abs=1e-6)


@pytest.mark.parametrize("extent", [(400, 300), (150, 700), (90, 60), (10, 10)])
def test_the_route_is_smooth_points_the_way_it_goes_and_sees_everything(extent):
    route = Route(extent, (100, 75), overlap=0.3)
    points = [route.at(distance) for distance in np.arange(0, route.length + 0.01, 0.5)]
    path = np.array([(point.east, point.north) for point in points])
    ahead = np.array([(math.sin(h := math.radians(point.heading)), math.cos(h)) for point in points])
    np.testing.assert_allclose(np.diff(path, axis=0), 0.5 * ahead[:-1], atol=0.01)
    spots = (np.random.default_rng(0).random((300, 1, 2)) - 0.5) * extent - path
    along, across = (spots * ahead).sum(axis=2), (spots * ahead[:, ::-1] * (1, -1)).sum(axis=2)
    assert ((np.abs(along) < 37.5) & (np.abs(across) < 50)).any(axis=1).all()


def test_tilt_is_the_angle_from_level():
    _, _, attitude = Survey(GREY, Settings(tilt=15)).true_state(3)
    assert min(abs(attitude.pitch), abs(attitude.roll)) > 5
    assert as_gimbal(attitude).pitch == pytest.approx(-75)


def test_a_stop_of_light_is_a_factor_of_two_before_gamma():
    middles = [Survey(GREY, Settings(light=stops)).photo(5)[300, 400, 0] for stops in (-1, 0, 1)]
    assert middles == [73, 100, 137]


def test_gps_noise_has_the_size_asked_for():
    exact, noisy = (Survey(GREY, Settings(gps_noise=noise)) for noise in (0, 3))
    a, b = (np.array([(p.longitude, p.latitude) for p in map(s.pose, range(2000))]).T for s in (exact, noisy))
    errors = pyproj.Geod(ellps="WGS84").inv(*a, *b)[2]
    assert np.sqrt(np.mean(errors**2) / 2) == pytest.approx(3, rel=0.15)


def test_photos_state_the_pose_and_lens(tmp_path):
    survey = Survey(GREY, Settings(size=(160, 120), speed=200, rate=3, tilt=10))
    photos = sorted(write_flight(survey, tmp_path / "flight").iterdir())
    first, meta, pose = read_photo_meta(photos[0]), read_photo_meta(photos[2]), survey.pose(2 / 3)
    assert (meta.pose.latitude, meta.pose.longitude) == pytest.approx(
        (pose.latitude, pose.longitude), abs=1e-8
    )
    assert (meta.pose.height, meta.lens.field_of_view) == pytest.approx((120, 80))
    assert meta.utc - first.utc == pytest.approx(2 / 3, abs=1e-3)
    np.testing.assert_allclose(meta.pose.camera(), pose.camera(), atol=1e-5)
    with pytest.raises(SimulationError, match="is not empty"):
        write_flight(survey, tmp_path / "flight")


def test_labelled_photos_are_a_data_set(tmp_path):
    survey = Survey(synthetic_ground(0, area=(150, 100)), Settings(size=(160, 120), speed=200))
    write_flight(survey, tmp_path, labelled=True)
    dataset = read_datasets([tmp_path], silent)
    assert dataset.classes == survey.ground.classes
    np.testing.assert_array_equal(dataset.examples[0].read_mask(), survey.truth(0))
    assert dataset.examples[0].ground_resolution == pytest.approx(120 * 2 * math.tan(math.radians(40)) / 160)


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"height": 0}, "--height is 0; give 2 to"),
        ({"speed": math.nan}, "--speed is nan"),
        ({"tilt": 60}, "--tilt is 60"),
        ({"size": (100, 9000)}, "--size is 100x9000"),
        ({"height": 2, "speed": 0.5, "field_of_view": 10}, "would take .* hours"),
        ({"speed": 0.5, "rate": 60}, "would take .* photos"),
    ],
)
def test_impossible_flights_are_refused(settings, message, tmp_path):
    with pytest.raises(SimulationError, match=message):
        write_flight(Survey(GREY, Settings(**settings)), tmp_path)
    assert not any(tmp_path.iterdir())
