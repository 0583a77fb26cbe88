"""Hills, and the measure of zone edges, against worked values."""

from dataclasses import replace

import cv2
import numpy as np
import pytest
import shapely
from tests.support.dems import hillside, on_earth, write_dem
from tests.support.models import flat_model

from overfly.onboard.replay import replay
from overfly.shared import Recognizer
from overfly.shared.geo import terrain_file
from overfly.shared.geo.pose import Attitude
from overfly.station.simulator import scoring
from overfly.station.simulator.camera import SimulatedCamera
from overfly.station.simulator.geotiff import read_relief
from overfly.station.simulator.photos import record
from overfly.station.simulator.relief import Relief, hills
from overfly.station.simulator.scenery import Scenery
from overfly.station.simulator.settings import Settings, SimulationError
from overfly.station.simulator.survey import Survey
from overfly.trainer.readers import read_datasets

NORTH, EAST = np.mgrid[150:-151:-1, -200:201].astype(np.float32)
GREY = Scenery(np.full((*EAST.shape, 3), 100, np.uint8), 1.0, (-33.9, -70.6))
CAMERA = Settings(height=100, field_of_view=90, size=(204, 150))  # a focal length of 102 px


def shaped(heights, ground=GREY):
    return replace(ground, relief=Relief(heights.astype(np.float32), ground.extent))


@pytest.mark.parametrize("spot", [(40, 20), (-60, -45), (0, 50)])
def test_a_spot_on_a_slope_appears_where_it_should(spot):
    glow = 255 * np.exp(-((EAST - spot[0]) ** 2 + (NORTH - spot[1]) ** 2) / 4)
    ground = shaped(0.2 * EAST - 0.1 * NORTH, Scenery(cv2.merge([glow.astype(np.uint8)] * 3), 1.0, (0, 0)))
    seen = cv2.moments(SimulatedCamera(ground, CAMERA).photo(7, -4, Attitude(0))[..., 0])
    below = 100 - (0.2 * spot[0] - 0.1 * spot[1])
    expected = 101.5 + 102 * (spot[0] - 7) / below, 74.5 - 102 * (spot[1] + 4) / below
    assert (seen["m10"] / seen["m00"], seen["m01"] / seen["m00"]) == pytest.approx(expected, abs=0.15)


def test_a_plateau_looks_like_flat_ground_from_that_much_lower():
    image = cv2.merge([(128 + 100 * np.sin(EAST / 9) * np.cos(NORTH / 7)).astype(np.uint8)] * 3)
    flat = Scenery(image, 1.0, (0, 0), (EAST > NORTH).astype(np.uint8), ("a", "b"))
    high = SimulatedCamera(shaped(np.full(EAST.shape, 30), flat), CAMERA)
    low, state = SimulatedCamera(flat, replace(CAMERA, height=70)), (5, 9, Attitude(40, 8, -5))
    assert np.abs(high.photo(*state).astype(int) - low.photo(*state)).max() <= 2
    assert (high.truth(*state) != low.truth(*state)).mean() < 0.001


def test_a_ridge_hides_the_ground_behind_it():
    ridge = shaped(np.clip(50 - 5 * np.abs(EAST - 60), 0, None)).relief
    rays = np.array([[[0.3, 1.0, 1.5]], [[0, 0, 0]], [[-1, -1, -1]]])
    # The second meets the near slope, where 100 − x = 5 (x − 50), and not the level ground at 100.
    assert ridge.meet((0, 0, 100), rays)[0][0] == pytest.approx([30, 350 / 6, 150], abs=0.05)


def test_hills_are_seeded_and_have_the_height_asked_for():
    first, again, other = (hills(seed, (400, 300), 30) for seed in (0, 0, 1))
    assert first.limits == pytest.approx((-30, 30), abs=1e-3)
    assert np.array_equal(first.heights, again.heights) and np.abs(first.heights - other.heights).max() > 10
    assert np.hypot(*np.gradient(first.heights, 2)).max() < 1


def test_a_flight_must_clear_the_hills_and_its_lines_overlap_on_them():
    ground = replace(GREY, relief=hills(0, GREY.extent, 50))
    assert Survey(ground, CAMERA).route.length == pytest.approx(
        Survey(GREY, replace(CAMERA, height=50)).route.length
    )
    with pytest.raises(SimulationError, match=r"rises 50 m above take-off. Give a --height of 5[23] or"):
        Survey(ground, replace(CAMERA, height=51))
    with pytest.raises(SimulationError, match="--relief is -3"):
        hills(0, GREY.extent, -3)


def test_attitude_error_wanders_has_the_size_asked_for_and_changes_nothing_else():
    exact, rough = (Survey(GREY, replace(CAMERA, gps_noise=3, attitude_error=error)) for error in (0, 5))
    times = np.arange(0, 1000, 0.5)
    true, stated = (
        np.array([(a.yaw, a.pitch, a.roll) for a in (survey.pose(t).attitude for t in times)])
        for survey in (exact, rough)
    )
    errors = (stated - true + 180) % 360 - 180
    assert errors.std(axis=0) == pytest.approx([5, 5, 5], rel=0.2)
    assert np.diff(errors, axis=0).std() < 2 and np.abs(stated).max() <= 180
    assert (rough.true_state(9), rough.pose(9).latitude) == (exact.true_state(9), exact.pose(9).latitude)


@pytest.mark.parametrize("labelled", [False, True])
def test_the_true_dem_is_written_apart_from_the_photos(tmp_path, labelled):
    ground = shaped(0.1 * EAST - 0.05 * NORTH, replace(GREY, truth=(EAST > 0).view(np.uint8), classes="ab"))
    frames = record(Survey(ground, replace(CAMERA, speed=400)), tmp_path, labelled).frames
    assert frames == len(list(tmp_path.rglob("*.jpg")))
    assert not labelled or len(read_datasets([tmp_path]).examples) == frames
    assert labelled or replay(tmp_path, Recognizer(flat_model())).frames == frames
    latitude, longitude = ground.to_earth(120, -80)
    assert terrain_file.load(tmp_path / "truth/dem.tif").at(longitude, latitude) == pytest.approx(
        16, abs=0.02
    )


def test_a_dem_shapes_the_ground(tmp_path):
    ground = replace(GREY, origin=on_earth(50, 40)[::-1])
    relief = read_relief(write_dem(tmp_path / "dem.tif"), ground)
    columns, rows = np.array([[70.0, 20, 55]]), np.array([[25.0, 60, 50]])
    level = hillside(columns, rows) - relief.at(*ground.projection(*on_earth(columns, rows)))
    assert np.ptp(level) < 0.1
    assert sum(relief.limits) == pytest.approx(0, abs=1e-3)


@pytest.mark.parametrize(("shift", "wider"), [((0, 0), 0), ((9, -23), 0), ((-6, 4), 3)])
def test_edges_are_measured_without_the_common_shift(monkeypatch, shift, wider):
    """A round pond, mapped too far `wider` on every side, and a field that is mapped true."""
    shapes = shapely.Point(-80, 20).buffer(40), shapely.box(20, -90, 150, 60)
    truth = np.select([shapely.contains_xy(shape, EAST, NORTH) for shape in shapes], [2, 1]).astype(np.uint8)
    ground = replace(GREY, truth=truth, classes=("grass", "field", "pond"))

    def paint_zones(zone_map, ground, classes, back=(0, 0)):
        places = EAST - shift[0] - back[0], NORTH - shift[1] + back[1]
        inside = [shapely.contains_xy(shape, *places) for shape in (shapes[0].buffer(wider), shapes[1])]
        return np.select(inside, [0, 1], 255).astype(np.uint8)

    monkeypatch.setattr(scoring, "paint_zones", paint_zones)
    edges = scoring.score_map(None, ground, ("Pond", "Field")).edges
    assert edges.shift_m == shift
    assert (edges.median_m, edges.p95_m) == pytest.approx((0, wider), abs=0.3)
