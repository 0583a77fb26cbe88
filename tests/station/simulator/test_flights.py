"""The simulator against the real pipeline and the real daemon."""

import json
import shlex
import subprocess
import sys
from pathlib import Path

import numpy as np
import pyproj
import pytest
import rasterio
import shapely
from shapely import affinity
from tests.support.models import CLASSES, flat_model, paint, save_flat_model
from tests.support.proxy import free_port

from overfly.shared import Recognizer
from overfly.shared.outlines import outline
from overfly.station.simulator import photos
from overfly.station.simulator.camera import ground_resolution
from overfly.station.simulator.realtime import flight
from overfly.station.simulator.scenery import Scenery
from overfly.station.simulator.scoring import score_map
from overfly.station.simulator.settings import Settings, SimulationError
from overfly.station.simulator.survey import Survey

OVERFLY = str(Path(sys.executable).with_name("overfly"))
ORIGINS = {
    "north": (50.85, 34.6),
    "south": (-43.5, -70.6),
    "antimeridian": (-16.8, 180),
    "arctic": (78, -179.9995),
}
# In metres east and north of the origin. None is symmetric about it, so a mirrored or turned map fails.
SHAPES = {
    "water": shapely.Point(-8, 22).buffer(19),
    "soil": affinity.rotate(shapely.box(22, -38, 62, -8), 25),
    "road": shapely.LineString([(-62, 30), (-48, -25), (-5, -32)]).buffer(7),
}
CAMERA = {"height": 50, "size": (400, 300), "tilt": 15}
MODEL = {"tile": 12, "interest": list(SHAPES), "ground_resolution": ground_resolution(Settings(**CAMERA))}
TILE = MODEL["tile"] * MODEL["ground_resolution"]  # 2.5 m


def ground_at(origin):
    north, east = (np.mgrid[300:-300:-1, -400:400] + np.reshape([-0.5, 0.5], (2, 1, 1))) * 0.2
    truth = np.full(east.shape, CLASSES.index("grass"), np.uint8)
    for name, shape in SHAPES.items():
        shapely.prepare(shape)
        truth[shapely.contains_xy(shape, east, north)] = CLASSES.index(name)
    return Scenery(paint(truth, 1), 0.2, origin, truth, CLASSES)


def edge_errors(zone_map, origin):
    """For each class, the most by which its one zone's edge and the true edge part, in metres."""
    assert sorted(zone.name for zone in zone_map.zones.values()) == sorted(SHAPES)

    def in_metres(points):
        latitude, longitude = (np.full(len(points), angle, float) for angle in origin)
        bearing, _, distance = pyproj.Geod(ellps="WGS84").inv(longitude, latitude, *points.T)
        return (distance * (np.sin(np.radians(bearing)), np.cos(np.radians(bearing)))).T

    errors = {}
    for zone in zone_map.zones.values():
        parts = shapely.get_parts(shapely.transform(outline(zone_map, zone.id), in_metres))
        whole = shapely.union_all(shapely.buffer(parts, 0.001))  # closes the cut at the antimeridian
        errors[zone.name] = shapely.hausdorff_distance(whole.boundary, SHAPES[zone.name].boundary, 0.1)
    return errors


@pytest.mark.parametrize("place", ORIGINS)
def test_with_exact_pose_and_15_degrees_of_tilt_edges_lie_within_a_tile(tmp_path, place):
    survey = Survey(ground_at(ORIGINS[place]), Settings(**CAMERA))
    outcome = photos.record(survey, tmp_path, recognizer=Recognizer(flat_model(**MODEL)))
    errors = edge_errors(outcome.map, ORIGINS[place])
    assert max(errors.values()) <= TILE, errors


def test_the_score_falls_with_gps_noise_and_with_the_wrong_truth(tmp_path):
    ground, recognizer = ground_at(ORIGINS["north"]), Recognizer(flat_model(**MODEL))
    exact, noisy = (
        photos.record(
            Survey(ground, Settings(gps_noise=n, **CAMERA)), tmp_path / str(n), False, recognizer
        ).map
        for n in (0, 5)
    )
    score = score_map(exact, ground, list(SHAPES))
    assert min(score.iou.values()) > 0.85
    assert score.edges.p95_m < TILE / 2 and np.hypot(*score.edges.shift_m) < TILE / 4
    assert score_map(noisy, ground, list(SHAPES)).miou < score.miou - 0.1
    renamed = Scenery(ground.image, 0.2, ground.origin, ground.truth, ("grass", "Water", "Road", "Soil"))
    assert score_map(exact, renamed, list(SHAPES)).iou == {"water": 0, "soil": score.iou["soil"], "road": 0}


@pytest.mark.slow
def test_a_live_flight_across_the_antimeridian_gives_the_same_edges(tmp_path):
    # It flies in real time: slowly enough that frames lost to a pause of 3 s leave no ground unseen.
    survey = Survey(ground_at(ORIGINS["antimeridian"]), Settings(speed=15, rate=5, **CAMERA))
    outcome = flight.fly(survey, save_flat_model(tmp_path / "model.ofm", **MODEL))
    errors = edge_errors(outcome.map, ORIGINS["antimeridian"])
    assert max(errors.values()) <= TILE, errors


def test_a_daemon_that_cannot_start_is_reported(tmp_path):
    with pytest.raises(SimulationError, match=r"(?s)The daemon has exited.*absent\.ofm"):
        flight.fly(Survey(ground_at((0, 1)), Settings(**CAMERA)), tmp_path / "absent.ofm")


@pytest.fixture
def options(tmp_path):
    """For a GeoTIFF in UTM with its truth, seen from high enough for one short line."""
    ground = ground_at((0, 0))
    place = {"crs": "EPSG:32756", "transform": rasterio.Affine(0.2, 0, 334_000, 0, -0.2, 6_252_000)}
    for name, bands in (("ortho", ground.image[..., ::-1].transpose(2, 0, 1)), ("truth", ground.truth[None])):
        with rasterio.open(
            tmp_path / f"{name}.tif", "w", "GTiff", 800, 600, len(bands), dtype="uint8", **place
        ) as file:
            file.write(bands)
    save_flat_model(tmp_path / "model.ofm", **MODEL)
    return shlex.split("ortho.tif --truth truth.tif --height 90 --speed 40 --rate 4 --json")


def simulate(folder, *options):
    return subprocess.run([OVERFLY, "simulate", *options], cwd=folder, capture_output=True, text=True)


def test_the_verb_writes_replays_scores_and_exports(tmp_path, options):
    done = simulate(tmp_path, *options, "--write=flight", "--model=model.ofm", "--export=map.geojson")
    assert done.returncode == 0, done.stderr
    report = json.loads(done.stdout)
    assert (report["frames"], report["zones"]) == (len(list((tmp_path / "flight").iterdir())), 3)
    assert report["score"]["miou"] > 0.8
    features = json.loads((tmp_path / "map.geojson").read_text())["features"]
    assert {feature["properties"].get("class") for feature in features} >= set(SHAPES)


@pytest.mark.slow
def test_the_verb_serves_a_daemon_that_is_started_apart(tmp_path, options):
    options += ["--serve", "--port=0", f"--publish=tcp://127.0.0.1:{free_port()}"]
    options += [f"--class={name}" for name in CLASSES]
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True, "cwd": tmp_path}
    with subprocess.Popen([OVERFLY, "simulate", *options], **pipes) as simulator:
        try:
            advice = next(line for line in simulator.stderr if line.startswith("Waiting for: overfly"))
            arguments = shlex.split(advice.replace("MODEL", "model.ofm"))[3:]
            with subprocess.Popen([OVERFLY, *arguments], cwd=tmp_path) as daemon:
                try:
                    report = json.loads(simulator.communicate(timeout=300)[0])
                finally:
                    daemon.terminate()
        finally:
            simulator.terminate()
    assert report["zones"] == 3
    assert report["score"]["miou"] > 0.8


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("", "Give --model, --write or --serve"),
        ("--write=out --origin=151.2,-33.9", "give a latitude from -85 to 85"),
        ("--write=out --area=big", "--area is 'big'"),
        ("--write=out --area=100x100 --height=30 --relief=40", "would not clear the ground"),
        ("--write=out absent.tif", "absent.tif: No such file"),
    ],
)
def test_the_verb_explains_mistakes_and_writes_nothing(tmp_path, arguments, message):
    done = simulate(tmp_path, *arguments.split())
    assert (done.returncode, done.stdout, list(tmp_path.iterdir())) == (1, "", [])
    assert message in done.stderr
    assert "Traceback" not in done.stderr
