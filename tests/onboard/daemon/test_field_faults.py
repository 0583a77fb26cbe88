"""Faults of cameras, streams, pose, disk and clock, through the real `overfly run` and `overfly replay`."""

import json
import math
import os
import re
import resource
import shutil
import subprocess
import time
from contextlib import contextmanager
from functools import partial

import cv2
import msgspec
import pytest
from tests.support import footage
from tests.support.cameras import FAKE_PI
from tests.support.daemons import OVERFLY
from tests.support.models import save_flat_model, scene
from tests.support.rtsp import rtsp_camera
from tests.support.saved import saved_map, saved_records
from tests.support.scripted_autopilot import LATITUDE, METRES_A_DEGREE, ScriptedAutopilot
from tests.support.waiting import until

from overfly.onboard.recorder import Recording
from overfly.shared.messages import Status, Zones
from overfly.station import Subscriber

pytestmark = pytest.mark.slow

POND = scene(320, 192, "grass", water=(128, 64, 192, 128))


class Rig:
    def __init__(self, folder):
        self.folder, self.flights = folder, folder / "flights"
        self.model = save_flat_model(folder / "model.ofm", interest=["water"])
        cv2.imwrite(str(folder / "pond.png"), POND)

    @contextmanager
    def daemon(
        self, source="picamera2", autopilot=None, config="", recorder="", camera=None, prelude="", **popen
    ):
        """Sets `process` and `ground`. Leaving stops the daemon, which must exit cleanly unless it has."""
        (self.folder / "overfly.toml").write_text(
            f'model = "model.ofm"\nsource = "{source}"\n{config}\n[link]\npublish = "tcp://127.0.0.1:0"\n'
            "[camera]\nsize = [320, 192]\nframe_rate = 30\ndeadline = 1\n"
            f'[recorder]\nfolder = "flights"\nframe_rate = 10\n{recorder}\n'
            + (
                f'[autopilot]\nconnection = "{autopilot.connection}"\nsystem = 1\nrate = 50\n'
                if autopilot
                else ""
            )
        )
        script = json.dumps({"picture": str(self.folder / "pond.png"), **(camera or {})})
        environment = os.environ | {"PYTHONPATH": FAKE_PI, "FAKE_CAMERA": script}
        command = [*OVERFLY[:2], prelude + OVERFLY[2], "run", "--config", self.folder / "overfly.toml"]
        with subprocess.Popen(
            command, env=environment, stderr=subprocess.PIPE, text=True, **popen
        ) as process:
            try:
                address = next(m[0] for line in process.stderr if (m := re.search(r"tcp://[\d.:]+", line)))
                with Subscriber(address) as self.ground:
                    self.process = process
                    yield
                if process.poll() is None:
                    process.terminate()
                    assert process.wait(30) == 0, process.stderr.read()
            finally:
                process.kill()

    def next(self, kind, wanted=lambda message: True):
        return until(lambda: isinstance(m := self.ground.receive(0.1), kind) and wanted(m) and m, 120)

    def replay(self, flight, *options, model=None):
        command = [*OVERFLY, "replay", flight, "--model", model or self.model, "--json", *options]
        done = subprocess.run(command, capture_output=True, text=True)
        assert "Traceback" not in done.stderr
        return done, json.loads(done.stdout or "null")


@pytest.fixture
def rig(tmp_path):
    return Rig(tmp_path)


def located(zones):
    return zones.footprint


def complains(words):
    return lambda status: any(words in problem for problem in status.problems)


def test_a_camera_blocks_on_frame_50(rig):
    with rig.daemon(camera={"block_at": 50, "mended_by": str(rig.folder / "mended")}):
        assert rig.next(Status, complains("gives no frames: No camera")).stalls >= 1
        (rig.folder / "mended").touch()
        rig.next(Zones, lambda zones: zones.frame > 50)
        rig.next(Status, lambda status: status.state == "running" and not complains("no frames")(status))


def test_a_stream_stalls_then_returns_and_shutdown_comes_in_a_stall(rig):
    with rtsp_camera(POND) as camera, rig.daemon(camera.url):
        assert [zone.area for zone in rig.next(Zones).zones] == [64 * 64]
        camera.flowing.clear()
        assert "s3cret" not in str(rig.next(Status, complains("gives no frames")))
        resumed = time.monotonic()
        camera.flowing.set()
        rig.next(Zones, lambda zones: zones.time > resumed)
        camera.flowing.clear()


def test_one_scene_as_jpeg_video_and_camera_buffer(rig):
    (rig.folder / "photos").mkdir()
    footage.write_photo(rig.folder / "photos" / "1.jpg", POND)
    footage.write_video(rig.folder / "pond.mp4", [POND] * 3, matrix="bt709")
    for source in "photos", "pond.mp4", "picamera2":
        with rig.daemon(source):
            rig.next(Zones) if source == "picamera2" else rig.process.wait(120)
    flights = list(rig.flights.iterdir())
    assert len(flights) == 3
    for flight in flights:
        zones = json.loads(next(Recording(flight).records({"zones"})).data)["zones"]
        assert [(zone["class"], zone["area"]) for zone in zones] == [("water", 64 * 64)]


def test_a_half_width_crop_in_a_crowd_of_strangers(rig):
    with (
        ScriptedAutopilot(crowd=True) as autopilot,
        rig.daemon(autopilot=autopilot, camera={"crop": [820, 616, 1640, 1232]}),
    ):
        zones = rig.next(Zones, located)
    longitudes = [longitude for longitude, _ in zones.footprint]
    width = (max(longitudes) - min(longitudes)) * 76_056  # metres a degree of longitude, there
    assert width == pytest.approx(50 * math.tan(math.radians(62.2 / 2)), rel=0.01)
    assert zones.pose.latitude == LATITUDE


def test_a_delivery_stall_then_1_hz_then_a_reboot(rig):
    def error(zones):
        return abs(zones.pose.latitude - autopilot.latitude(zones.time)) * METRES_A_DEGREE

    with ScriptedAutopilot(speed=15) as autopilot, rig.daemon(autopilot=autopilot):
        rig.next(Zones, located)
        autopilot.stalled, end = True, time.monotonic() + 2
        rig.next(Zones, lambda zones: zones.time > end and zones.unlocated)
        autopilot.stalled = False
        rig.next(Zones, located)
        autopilot.rate = 1.0
        until(lambda: autopilot.rate == 50)
        autopilot.reboot()
        rebooted = time.monotonic()
        until(lambda: autopilot.rate == 50)
        assert error(rig.next(Zones, lambda zones: zones.time > rebooted + 1 and zones.pose)) < 1
    before, _ = sorted(rig.flights.iterdir())
    recorded = [msgspec.json.decode(r.data, type=Zones) for r in Recording(before).records({"zones"})]
    assert max(error(zones) for zones in recorded if zones.pose) < 1  # a pond does not move


def test_a_kill_keeps_the_map_and_the_recording_replays_with_a_new_model(rig):
    mounted = "[view]\nmount = { yaw = 90, pitch = -70 }"
    with ScriptedAutopilot() as autopilot:
        with rig.daemon(autopilot=autopilot, config=mounted):
            (pond,) = until(lambda: list(rig.ground.map.zones.values()), 120)
            until(lambda: (saved := saved_map(rig.flights)) and pond.id in saved.zones)
            until(
                lambda: sum(bool(r["capture"].get("pose")) for r in saved_records(rig.flights, "camera")) > 30
            )
            rig.process.kill()
            rig.process.wait()
        blind = {"block_at": 0, "mended_by": str(rig.folder / "never")}  # any other view would outvote it
        with rig.daemon(
            autopilot=autopilot, config=mounted, camera=blind
        ):  # it sees no pond, yet knows of it
            until(lambda: pond.id in rig.ground.map.zones, 120)
    (flight,) = rig.flights.iterdir()
    assert pond.id in Recording(flight).map_at().zones
    (flight / "segment-0002.mcap").unlink()
    first = flight / "segment-0001.mcap"
    first.write_bytes(first.read_bytes()[:-77])
    model = save_flat_model(rig.folder / "new.ofm", ["grass", "road", "lake"], interest=["lake"])
    done, facts = rig.replay(flight, "--export", rig.folder / "zones.geojson", model=model)
    assert (done.returncode, facts["partial"], facts["classes"]["lake"]["zones"]) == (3, True, 1)
    (lake,) = [f["properties"] for f in json.loads((rig.folder / "zones.geojson").read_text())["features"]]
    assert (lake["latitude"], lake["longitude"]) == pytest.approx((pond.latitude, pond.longitude), abs=4e-5)


@pytest.mark.parametrize("how", ["nearly full", "writes fail"])
def test_publishing_goes_on_when_the_card_fills(rig, how):
    if how == "nearly full":
        options, words = (
            {"recorder": f"keep_free_mb = {shutil.disk_usage(rig.folder).total / 1e6}"},
            "MB free",
        )
    else:
        limit = partial(resource.setrlimit, resource.RLIMIT_FSIZE, (100, 100))
        spare = "import sys; sys.dont_write_bytecode = True\n"  # the limit would leave cut .pyc files to all
        options, words = {"preexec_fn": limit, "prelude": spare}, "Cannot record"
    with rig.daemon(**options):
        status = rig.next(Status, complains(words))
        assert status.recorder in ("full", "failed")
        assert rig.next(Zones, lambda zones: zones.time > status.time).zones


def test_two_boots_at_the_same_date_then_a_jump_of_a_year(rig):
    prelude = (
        "import os, time\n"
        f"time.time = lambda: 1.7e9 + 31536000 * os.path.exists({str(rig.folder / 'jump')!r})\n"
        "time.time_ns = lambda: int(time.time() * 1e9)\n"
    )
    for jump in False, True:
        with rig.daemon(prelude=prelude):
            rig.next(Zones)
            if jump:
                (rig.folder / "jump").touch()
                rig.next(Zones, lambda zones: zones.utc > 1.73e9)
    assert [flight.name for flight in sorted(rig.flights.iterdir())] == ["flight-0001", "flight-0002"]
    for flight in rig.flights.iterdir():
        times = [record.time for record in Recording(flight).records()]
        assert times == sorted(times)
        assert times[-1] - times[0] < 3600


def test_decoding_fails_at_frame_20_of_300(rig):
    video = footage.write_video(rig.folder / "a.mp4", footage.moving_frames(300))
    video.write_bytes(video.read_bytes()[: footage.packet_places(video)[20][0]])
    command = [
        *OVERFLY,
        "run",
        "--model",
        rig.model,
        "--source",
        video,
        "--no-record",
        "--publish",
        "tcp://127.0.0.1:0",
    ]
    for done in rig.replay(video)[0], subprocess.run(command, capture_output=True, text=True):
        assert done.returncode != 0
        assert re.search(r"read (18|19|20) of 300 frames; 28[012] failed", done.stdout + done.stderr)


def test_the_height_of_subtitles_or_none(rig):
    video = footage.write_video(rig.folder / "a.mp4", [POND] * 10)
    cue = (
        "1\n00:00:00,000 --> 00:00:01,000\n[focal_len: 240] [latitude: 47.000000] [longitude: 8.000000] {}\n"
    )
    angles = "[gb_yaw: 0.0 gb_pitch: -90.0 gb_roll: 0.0]"
    video.with_suffix(".SRT").write_text(cue.format(f"[rel_alt: 50 abs_alt: 850] {angles}"))
    side = 2 * 50 * math.tan(math.radians(71.6 / 2)) * 64 / 320
    assert rig.replay(video)[1]["classes"]["water"]["area_m2"] == pytest.approx(side**2, rel=0.15)
    video.with_suffix(".SRT").write_text(cue.format(angles))
    facts = rig.replay(video)[1]
    assert facts["located"] == 0
    assert "--height" in " ".join(facts["notes"])


@pytest.mark.parametrize(
    ("name", "offset", "place"),
    [("ardupilot_plane.tlog", 585, (-35.365, 149.164)), ("ardupilot_copter.bin", 122, (-35.362, 149.166))],
)
def test_a_video_with_a_real_flight_log(rig, data, name, offset, place):
    video = footage.write_video(rig.folder / "a.mp4", [POND] * 10)
    log, export = data / "telemetry" / name, rig.folder / "zones.geojson"
    options = "--log", log, "--time-offset", str(offset), "--field-of-view", "70", "--export", export
    assert rig.replay(video, *options)[1]["located"] == 10
    pond = json.loads(export.read_text())["features"][0]["properties"]
    assert (pond["latitude"], pond["longitude"]) == pytest.approx(place, abs=1e-3)
