import json
import logging
import re
import threading
import time
from collections import Counter
from pathlib import Path

import cv2
import numpy as np
import pytest
import rasterio
import shapely
from pymavlink.dialects.v20 import common as mavlink
from tests.support import flights
from tests.support.commands import failure_of
from tests.support.daemons import flying
from tests.support.flights import GRASS, WATER, in_metres, photograph, pose_at, save_photo
from tests.support.footage import write_video
from tests.support.models import save_flat_model
from tests.support.proxy import free_port
from tests.support.waiting import until

from overfly.onboard.frame import Frame
from overfly.onboard.pipeline.geometry.view import Camera
from overfly.onboard.pipeline.pipeline import Pipeline
from overfly.onboard.recorder import Recorder, RecorderOptions
from overfly.onboard.replay import replay as run_replay
from overfly.shared.geo.lens import Lens
from overfly.shared.geo.pose import Attitude, Mount, Pose
from overfly.shared.imaging.photo_meta import read_photo_meta
from overfly.shared.recognizer import Recognizer
from overfly.station import Subscriber
from overfly.station.export import encode

NORTHS = range(0, 41, 10)
POND = shapely.Point(10, 20).buffer(7)
VIEW = "--field-of-view", str(flights.FIELD_OF_VIEW)


def ground(x, y):
    return np.where(np.hypot(x - 10, y - 20) < 7, WATER, GRASS)


@pytest.fixture
def replay(tmp_path, monkeypatch, capsys):
    """Runs the verb in tmp_path, exporting map.geojson; gives its failure if any, and all it printed."""
    monkeypatch.chdir(tmp_path)
    for name in "handlers", "propagate":  # the verb takes over the log
        monkeypatch.setattr(logging.getLogger("overfly"), name, getattr(logging.getLogger("overfly"), name))
    save_flat_model("model.ofm", tile=8, interest=["water"], ground_resolution=0.107)
    command = "replay", "--model", "model.ofm", "--export", "map.geojson"
    return lambda *arguments: (failure_of(*command, *arguments), "".join(capsys.readouterr()))


def photos(size=(480, 320), located=True, **options):
    Path("flight").mkdir()
    for index, north in enumerate(NORTHS):
        picture = photograph(ground, 0, north, angles=(30, 0, 0), size=size)
        pose = pose_at(0, north, yaw=30.0) if located else None
        save_photo(Path(f"flight/{index}.JPG"), picture, pose, second=index, **options)


def video():
    write_video(
        Path("flight.mp4"), [photograph(ground, 0, north, angles=(30, 0, 0)) for north in NORTHS], rate=1
    )


def exported():
    return json.loads(Path("map.geojson").read_bytes())["features"]


def assert_the_pond(within=1.0):
    (feature,) = exported()
    assert feature["properties"]["class"] == "water"
    assert in_metres(shapely.geometry.shape(feature["geometry"])).hausdorff_distance(POND) < within


def test_photos_need_no_option_and_give_the_same_map_each_time(replay):
    photos()
    failure, output = replay("flight", "--export", "map.csv")
    assert failure is None and "Located 5 of 5 frames" in output and Path("map.csv").exists()
    assert_the_pond()
    first = Path("map.geojson").read_bytes()
    facts = json.loads(replay("flight", "--json")[1].splitlines()[0])
    assert facts["classes"]["water"]["zones"] == 1 and Path("map.geojson").read_bytes() == first


@pytest.mark.parametrize("options", [(), ("--height", 40)])
def test_larger_photos_are_brought_to_the_models_scale(replay, options, monkeypatch):
    photos(size=(960, 640))
    classify, seen = Recognizer.classify, set()

    def spy(self, pixels, scale, best_guess):
        seen.add((pixels.shape[1], round(scale, 1)))
        return classify(self, pixels, scale=scale)

    monkeypatch.setattr(Recognizer, "classify", spy)
    replay("flight", *options)
    assert seen == {(480, 1.0)}
    assert_the_pond()


def test_photos_with_only_a_position(replay):
    photos(xmp=False)
    failure, output = replay("flight")
    assert failure is None and all(
        f"Worked out the {fact} of 5 frames" in output for fact in ("height", "heading")
    )
    assert_the_pond(1.5)
    Path("map.geojson").unlink()
    failure, output = replay("flight", "--no-check-heading")
    assert "No frame was located" in failure
    assert re.search(r"5 of 5 frames are unlocated \(no height\): give --height", output)
    assert exported() and all(feature["geometry"] is None for feature in exported())


def test_a_photos_pixel_is_located_in_its_own_size(replay):
    photos(size=(1920, 1280), xmp=False)
    summary = run_replay(Path("flight"), Recognizer.load("model.ofm"))
    truth = [axis[200, 1500] for axis in flights.ground_in_view(0, 20, 40, (30, 0, 0), (1920, 1280))]
    assert flights.to_metres(*summary.locate("2.JPG", 1500.5, 200.5)) == pytest.approx(truth, abs=0.3)
    assert summary.locate("2.JPG", 1921, 0) is None and summary.locate("9.JPG", 5, 5) is None
    facts = summary.facts()
    assert facts["aligned"] == 5 and facts["gap_m"] < 0.1
    # No height is stated, so the first look was at four times the model's scale.
    assert summary.map.grid.cell == pytest.approx(0.75 * 8 * 0.107, rel=0.1)


def test_the_other_verbs_solve_the_ground_resolution_too(replay, capsys):
    photos(size=(960, 640), xmp=False)
    for name in "1", "3":
        shapes = [
            {"label": label, "shape_type": "rectangle", "points": points}
            for label, points in (("grass", [[0, 0], [200, 640]]), ("other", [[760, 0], [960, 640]]))
        ]
        labels = {"shapes": shapes, "imagePath": f"{name}.JPG", "imageWidth": 960, "imageHeight": 640}
        Path(f"flight/{name}.json").write_text(json.dumps(labels))
    assert not failure_of("classify", "model.ofm", "flight")
    assert [json.loads(line)["scale"] for line in capsys.readouterr().out.splitlines()] == pytest.approx(
        [0.5] * 5, rel=0.03
    )
    assert not failure_of("train", "flight", "-o", "trained.ofm", "--method", "paper", "--tile", 16)
    assert Recognizer.load("trained.ofm").model.ground_resolution == pytest.approx(0.107 / 2, rel=0.03)
    capsys.readouterr()
    assert not failure_of("suggest", "model.ofm", "flight", "-o", "next")
    assert "state no height" not in capsys.readouterr().err


def test_an_unreadable_photo_makes_the_result_partial(replay):
    photos()
    Path("flight/2.JPG").write_bytes(Path("flight/2.JPG").read_bytes()[:3000])
    failure, output = replay("flight")
    assert failure == 3 and "2.JPG" in output and re.search("partial.*read 4 of 5", output)
    assert_the_pond()


def test_a_video_with_subtitles(replay):
    video()
    assert "--log" in replay("flight.mp4")[1]
    poses = [pose_at(0, north) for north in NORTHS]
    Path("FLIGHT.SRT").write_text(
        "".join(
            f"{i + 1}\n00:00:0{i},000 --> 00:00:0{i + 1},000\n"
            f"[latitude: {pose.latitude:.7f}] [longitude: {pose.longitude:.7f}] "
            "[rel_alt: 40.0 abs_alt: 850.0]\n\n"
            for i, pose in enumerate(poses)
        )
    )
    assert "give --field-of-view" in replay("flight.mp4", "--no-check-heading")[1]
    assert "give --pitch" in replay("flight.mp4", *VIEW, "--heading", 30, "--no-check-heading")[1]
    failure, output = replay("flight.mp4", "--mosaic", "mosaic.tif", "--crs", "EPSG:4326")
    assert failure is None and "Worked out the lens of 5 frames" in output
    with rasterio.open("mosaic.tif") as file:
        pond, grass = file.sample([flights.to_degrees(10, 20), flights.to_degrees(-10, 20)])
    assert (pond.argmax(), grass.argmax()) == (2, 1)
    assert_the_pond(1.5)


@pytest.mark.parametrize(("altitude", "textured"), [(40, True), (60, True), (340, True), (40, False)])
def test_a_bare_altitude_is_not_taken_for_the_height(replay, altitude, textured):
    pictures = [photograph(ground, 0, north, angles=(30, 0, 0), textured=textured) for north in NORTHS]
    write_video(Path("flight.mp4"), pictures, rate=1)
    Path("flight.srt").write_text(
        "".join(
            f"00:00:0{i},000 --> 00:00:0{i + 1},000\n"
            f"[latitude: {pose.latitude:.7f}] [longitude: {pose.longitude:.7f}] [altitude: {altitude}]\n\n"
            for i, pose in enumerate(pose_at(0, north) for north in NORTHS)
        )
    )
    output = replay("flight.mp4", *VIEW, "--heading", 30)[1]
    if not textured:
        assert "Located 0 of 5" in output and "give --height" in output
        replay("flight.mp4", *VIEW, "--heading", 30, "--height", 40)
    assert_the_pond(1.5)


@pytest.mark.parametrize("flight", ["flight", "flight.mp4"])
def test_a_telemetry_log_with_a_time_offset(replay, flight):
    photos(located=False) if flight == "flight" else video()
    link, start = mavlink.MAVLink(None, 1, 1), 1714557600 - 7200 - 3  # the camera's clock is two hours ahead
    with Path("flight.tlog").open("wb") as log:
        for tick in range(50):
            pose, boot = pose_at(0, 2 * tick - 30), 60_000 + 200 * tick
            place = round(pose.latitude * 1e7), round(pose.longitude * 1e7), 850_000, 40_000
            for message in (
                link.heartbeat_encode(2, 3, 128, 0, 4),
                link.gps_raw_int_encode(boot * 1000, 3, *place[:3], 100, 100, 0, 0, 12),
                link.global_position_int_encode(boot, *place, 1000, 0, 0, 3000),
                link.attitude_encode(boot, 0, 0, np.radians(30), 0, 0, 0),
            ):
                log.write((start * 10**6 + tick * 200_000).to_bytes(8) + message.pack(link))
    assert "--time-offset" in replay(flight, "--log", "flight.tlog", *VIEW)[0]
    offset = -7200 if flight == "flight" else 3
    assert replay(flight, "--log", "flight.tlog", "--time-offset", offset, *VIEW)[0] is None
    assert_the_pond()


def test_a_recording_keeps_its_mounting_and_takes_a_new_model(replay):
    camera = Camera(mount=Attitude(0.0, -75), lens=Lens(field_of_view=flights.FIELD_OF_VIEW))
    pipeline = Pipeline(Recognizer.load("model.ofm"), camera=camera)
    with Recorder(RecorderOptions(folder="recordings", frame_rate=240)) as recorder:
        for index, north in enumerate((0, 10, 20)):
            picture, pose = photograph(ground, 0, north, angles=(0, 15, 0)), pose_at(0, north)
            used = pipeline.process(Frame(picture, 5.0 * index, index, pose=pose)).pose
            time.sleep(0.02)  # so that a frame is due
            recorder.frame(Frame(picture, 5.0 * index, index, lens=camera.lens, pose=used))
            until(lambda: recorder.health().frames > index)  # noqa: B023
    assert replay("recordings")[0] is None
    assert_the_pond()
    save_flat_model("model.ofm", ["grass", "water"])
    replay("recordings")
    assert {feature["properties"]["class"] for feature in exported()} == {"grass", "water"}


@pytest.mark.parametrize("mount", [None, Mount(stabilised=True)])
def test_a_recording_flown_looking_straight_down_asks_for_no_pitch(replay, mount):
    pose = Pose(latitude=47.0, longitude=8.0, height=40.0, attitude=Attitude(0.0), mount=mount)
    with Recorder(RecorderOptions(folder="recordings")) as recorder:
        recorder.frame(Frame(photograph(ground, 0, 0), 0.0, 0, lens=Lens(field_of_view=60), pose=pose))
        until(lambda: recorder.health().frames)
    failure, output = replay("recordings")
    assert failure is None and exported() and "--pitch" not in output


def test_a_recording_replays_at_the_scale_it_was_flown_with(replay, tmp_path, monkeypatch):
    with flying(tmp_path, {"view.scale": 0.5}) as daemon:
        until(lambda: daemon.meter.frames > 1)
    classify, seen = Recognizer.classify, []
    monkeypatch.setattr(
        Recognizer, "classify", lambda *given, scale, **_: seen.append(scale) or classify(*given, scale=scale)
    )
    for options, scale in ((), 0.5), (("--scale", 2), 2):
        seen.clear()
        assert replay("card", *options)[0] is None
        assert set(seen) == {scale}


def test_a_subscriber_to_a_published_replay_can_export_the_same_map(replay):
    photos()
    endpoint = f"tcp://127.0.0.1:{free_port()}"
    with Subscriber(endpoint, until_end=True, timeout=60) as subscriber:
        listener = threading.Thread(target=list, args=(subscriber,))
        listener.start()
        assert replay("flight", "--publish", endpoint, "--speed", 3)[0] is None
        listener.join()
        assert encode(subscriber.map, ".geojson") == Path("map.geojson").read_bytes()
    assert_the_pond()


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (("nowhere",), "There is no nowhere"),
        ((".", "--export", "map.shp"), ".geojson"),
        ((".", "--calibration", "model.ofm"), "not an OpenCV calibration"),
        ((".", "--calibration", "model.ofm", *VIEW), "Give one"),
        ((".",), "no photos"),
    ],
)
def test_mistakes_get_a_message_and_write_nothing(replay, arguments, message):
    assert message in replay(*arguments)[0] and not Path("map.geojson").exists()


def labelled_points(folder, photos):
    """Class and ground point of every 20th pixel inside the polygons, by a projection of the test's own."""
    for labels in sorted(folder.glob("*.json")):
        pose = read_photo_meta(photos / f"{labels.stem}.JPG").pose
        yaw = np.radians(pose.gimbal.yaw + 180 * ("DJI_0024" <= labels.stem <= "DJI_0029"))
        for shape in json.loads(labels.read_bytes())["shapes"]:
            mask = cv2.fillPoly(np.zeros((1080, 1920), np.uint8), [np.int32(shape["points"])], 1)
            y, x = np.argwhere(mask[10::20, 10::20]).T * 20 + 10
            right, up = np.array([x - 960, 540 - y]) * pose.height * 6.2 / 3.61 / 1920  # its sensor and lens
            east, north = right * np.cos(yaw) + up * np.sin(yaw), up * np.cos(yaw) - right * np.sin(yaw)
            yield shape["label"], *flights.to_degrees(east, north, (pose.longitude, pose.latitude))


def mean_recall(features, folder, photos):
    """A point counts if it is in a zone of its class and in none of another."""
    zones = [(f["properties"]["class"], shapely.geometry.shape(f["geometry"])) for f in features]
    hits, points = Counter(), Counter()
    for name, x, y in labelled_points(folder, photos):
        inside = np.array([shapely.contains_xy(shape, x, y) for _, shape in zones])
        own = np.array([zone == name for zone, _ in zones])
        hits[name] += (inside[own].any(axis=0) & ~inside[~own].any(axis=0)).sum()
        points[name] += len(x)
    recalls = {name: round(float(hits[name] / points[name]), 3) for name in points}
    print(folder.name, recalls)
    return np.mean(list(recalls.values()))


@pytest.mark.slow
def test_the_brighton_flight(replay, data, teacher):
    photos = data / "brighton"
    assert failure_of("train", photos, "-o", "model.ofm") is None
    assert re.search(r"contradict the heading of (DJI_\S+ ){3}and 3 more", replay(photos)[1])
    features = exported()
    for name in "road", "water":
        areas = [f["properties"]["area_m2"] for f in features if f["properties"]["class"] == name]
        assert max(areas) > 0.9 * sum(areas)
    replay(photos, "--no-check-heading")
    for labels in photos, Path(__file__).parents[2] / "docs/brighton/test":
        assert mean_recall(features, labels, photos) >= 0.9
    assert mean_recall(exported(), photos, photos) < mean_recall(features, photos, photos) - 0.03


def test_a_replay_that_locates_nothing_fails_and_writes_only_to_new_files(replay):
    photos()
    assert replay("flight")[0] is None
    Path("flight").rename("located")
    photos(located=False)
    assert "map.geojson is kept" in replay("flight", "--export", "new.csv")[0]
    assert_the_pond()
    assert ",water,,,,,,,2.JPG,1," in Path("new.csv").read_text()
    Path("map.geojson").unlink()
    assert "No frame was located" in replay("flight")[0]
    assert {feature["geometry"] for feature in exported()} == {None}
