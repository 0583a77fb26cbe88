import base64
import errno
import json
import os
import shutil
import subprocess
import sys
import threading
import time

import msgspec
import numpy as np
import pytest
from mcap.reader import make_reader
from tests.support.models import scene
from tests.support.waiting import until

from overfly.onboard.frame import Frame
from overfly.onboard.pose.autopilot import Flight
from overfly.onboard.recorder import (
    Recorder,
    RecorderOptions,
    Recording,
    RecordingError,
    card,
    check_disk,
    layout,
    segment,
)
from overfly.onboard.recorder import recorder as recorder_module
from overfly.onboard.sources import SourceError, open_source
from overfly.shared.geo.lens import Lens
from overfly.shared.geo.pose import Attitude, Pose
from overfly.shared.geo.zone_map import PackedMap
from overfly.shared.geo.zones import GroundZone, MapChanges, MapGrid

POSE = Pose(latitude=47.0, longitude=8.0, height=50.0, attitude=Attitude(30.0, 1.0, 2.0))
NOISE = np.random.default_rng(0).integers(0, 256, (96, 128, 3), np.uint8)
FLIGHT = Flight(system=1, armed=True, uptime=100.0, host_boot="a", booted_at=5.0, booted_utc=None)


@pytest.fixture(autouse=True)
def quick(monkeypatch):
    monkeypatch.setattr(recorder_module, "SYNC", 0.01)
    monkeypatch.setattr(card, "RETRY", 0.02)
    monkeypatch.setattr(recorder_module, "_CLOSING", 60)  # a busy disk is not a stalled card


def options(folder, **more):
    return RecorderOptions(folder=str(folder), **{"frame_rate": 240, "keep_free_mb": 0} | more)


def values(path, topic="zones", **more):
    return [json.loads(record.data) for record in Recording(path).records({topic}, **more)]


def offer(recorder, frame):
    """Until it is recorded or refused, the room that it took is known, and the next would be taken."""

    def dealt_with():
        health = recorder.health()
        return health.frames + health.lost_frames

    before = dealt_with()
    time.sleep(1.5 / 240)
    recorder.frame(frame)
    until(lambda: dealt_with() > before and not (recorder._frame_waiting or recorder._card._unsynced))


def test_frames_come_back_with_all_that_replay_needs(tmp_path):
    pixels, lens = scene(64, 48, "water"), Lens(field_of_view=60, distortion=(0.1, 0, 0, 0))
    with Recorder(options(tmp_path)) as recorder:
        for index in range(3):
            offer(recorder, Frame(pixels, 500 + index / 2, index * 15, "a.jpg", 1.7e9, lens, POSE, 0.05, 6))
    with open_source(tmp_path) as source:
        frames = list(source)
    assert [frame.time for frame in frames] == pytest.approx([0, 0.5, 1], abs=1e-6)
    last = frames[-1]
    assert (last.name, last.utc, last.lens, last.pose, last.orientation) == ("a.jpg", 1.7e9, lens, POSE, 6)
    assert np.abs(last.pixels.astype(int) - pixels).max() <= 3
    assert (source.kind, source.shortfall()) == ("recording", None)


def test_the_mcap_library_reads_it_by_its_index_with_foxglove_schemas(tmp_path):
    with Recorder(options(tmp_path)) as recorder:
        recorder.frame(Frame(NOISE, 0, 0))
        recorder.pose(POSE)
        recorder.message("zones", {"class": "water", "area": np.float32(2)})
    with (tmp_path / "flight-0001" / "segment-0001.mcap").open("rb") as file:
        reader = make_reader(file, validate_crcs=True)
        assert reader.get_summary().statistics.message_count == 3
        found = {schema and schema.name: json.loads(m.data) for schema, _, m in reader.iter_messages()}
    assert base64.b64decode(found["foxglove.CompressedImage"]["data"]).startswith(b"\xff\xd8")
    assert found["foxglove.LocationFix"]["latitude"] == 47
    assert found[None] == {"class": "water", "area": 2}


def test_frames_are_recorded_at_their_rate_and_seldom_when_idle(tmp_path):
    for folder, rate, idle in ("slow", 0.001, False), ("idle", 240, True), ("none", 0, False):
        with Recorder(options(tmp_path / folder, frame_rate=rate)) as recorder:
            for index in range(5):
                recorder.frame(Frame(NOISE, 0, index), idle=idle)
                recorder.message("zones", index)
                time.sleep(0.01)
        assert len(values(tmp_path / folder, "camera")) == bool(rate)
    with pytest.raises(SourceError, match="holds no frames"):
        list(open_source(tmp_path / "none"))


def test_segments_roll_over_and_can_be_entered_at_any_time(tmp_path, monkeypatch):
    monkeypatch.setattr(segment, "BYTES", 1)
    with Recorder(options(tmp_path)) as recorder:
        for index in range(4):
            recorder.message("zones", index)
            until(lambda: len(list(tmp_path.glob("*/*.mcap"))) > index and not recorder._card._segment)  # noqa: B023
    times = [record.time for record in Recording(tmp_path).records()]
    assert (Recording(tmp_path).start, Recording(tmp_path).end) == (times[0], times[-1])
    assert values(tmp_path, since=times[2]) == [2, 3]
    assert values(tmp_path / "flight-0001" / "segment-0002.mcap") == [1]


def test_the_map_at_any_moment_needs_one_segment_and_outlives_a_lost_change(tmp_path, monkeypatch):
    def grow(number):
        zone = GroundZone(number, "water", 470_000_000, 80_000_000, 100 * number, 90, 3, 20)
        recorder.map(MapChanges(revision=number, next_id=number + 1, zones=(zone,)))
        recorder.message("zones", number)

    with Recorder(options(tmp_path)) as recorder:
        recorder.map(MapChanges(revision=0, whole=True, grid=MapGrid(47, 8, 1), classes=("water",)))
        grow(1)
        until(lambda: recorder._card.segment_has("zones"))
        with monkeypatch.context() as patch:
            patch.setattr(layout, "MAX_RECORD", 0)
            grow(2)
            until(lambda: recorder.health().lost_messages >= 2)
        grow(3)
        monkeypatch.setattr(segment, "BYTES", 1)
        until(lambda: not recorder._card.segment_has("zones"))
        grow(4)
    recording = Recording(tmp_path)
    moments = [record.time for record in recording.records({"zones"})]
    assert [sorted(recording.map_at(moment).zones) for moment in moments] == [[1], [1, 2, 3], [1, 2, 3, 4]]
    assert not recording.map_at(0).zones
    (tmp_path / "flight-0001" / "segment-0001.mcap").unlink()
    assert sorted(Recording(tmp_path).map_at().zones) == [1, 2, 3, 4]
    features = json.loads(values(tmp_path, "geojson")[-1]["geojson"])["features"]
    assert [feature["geometry"]["coordinates"] for feature in features] == [[8, 47]] * 4


def test_two_boots_at_the_same_date_then_a_jump_of_a_year(tmp_path, monkeypatch):
    for boot in range(2):
        monkeypatch.setattr(time, "time_ns", lambda: 1_700_000_000 * 10**9)
        with Recorder(options(tmp_path)) as recorder:
            for index, years in enumerate([0, 1, -1]):
                monkeypatch.setattr(time, "time_ns", lambda y=years: (1_700_000_000 + y * 31_536_000) * 10**9)
                recorder.message("zones", [boot, index])
    for boot in range(2):
        flight = tmp_path / f"flight-000{boot + 1}"
        assert values(flight) == [[boot, 0], [boot, 1], [boot, 2]]
        times = [record.time for record in Recording(flight).records()]
        assert times == sorted(times)
        assert times[-1] - times[0] < 3600
    with pytest.raises(RecordingError, match=r"2 flights.*flight-0002"):
        open_source(tmp_path)


def test_a_restart_within_a_flight_carries_on_and_any_other_starts_afresh(tmp_path, monkeypatch):
    def run(flight, number):
        with Recorder(options(tmp_path), flight) as recorder:
            recorder.message("zones", number)
            recorder.save_state(b"map %d" % number, flight)
        return recorder.carried_state

    later = msgspec.structs.replace(FLIGHT, uptime=104.0)
    assert run(FLIGHT, 1) is None
    monkeypatch.setattr(time, "time_ns", lambda: 0)
    assert run(later, 2) == b"map 1"
    first, second = Recording(tmp_path).records()
    assert second.time - first.time > 3.9
    assert run(msgspec.structs.replace(later, booted_at=86405.0), 3) is None
    assert run(later, 4) is None  # another flight came between
    state = tmp_path / "flight-0003" / "map.state"
    state.write_bytes(state.read_bytes().replace(b"map 4", b"map 5"))
    assert run(later, 5) is None
    assert run(None, 6) is None
    assert [values(flight) for flight in sorted(tmp_path.iterdir())] == [[1, 2], [3], [4], [5], [6]]


def test_a_new_flight_gets_its_own_recording_and_no_old_map(tmp_path):
    with Recorder(options(tmp_path), FLIGHT) as recorder:
        recorder.message("zones", 1)
        recorder.save_state(b"old", FLIGHT)
        recorder.new_flight()
        recorder.message("zones", 2)
    assert [values(flight) for flight in sorted(tmp_path.iterdir())] == [[1], [2]]
    assert not list(tmp_path.glob("*/map.state"))


def size(folder):
    return sum(path.stat().st_size for path in folder.rglob("*.mcap"))


def earlier_flight(root, number, megabytes):
    (root / f"flight-000{number}").mkdir()
    (root / f"flight-000{number}" / "segment-0001.mcap").write_bytes(bytes(int(megabytes * 1e6)))


def test_at_the_quota_frames_go_before_zones_and_earlier_flights_stay(tmp_path):
    earlier_flight(tmp_path, 1, 0.1)
    with Recorder(options(tmp_path, quota_mb=0.2)) as recorder:
        while not recorder.health().lost_frames:
            offer(recorder, Frame(np.roll(NOISE, recorder.health().frames, 0), 0, 0))
        recorder.message("zones", "kept")
        assert recorder.health().state == "shedding"
        assert "quota_mb" in recorder.health().problem
        until(lambda: recorder.message("filler", os.urandom(4000)) or recorder.health().state == "full")
    assert values(tmp_path / "flight-0002") == ["kept"]
    assert size(tmp_path / "flight-0001") == 100_000
    assert size(tmp_path) < 205_000  # closing writes an index


def test_the_oldest_flight_goes_when_that_is_asked_for(tmp_path):
    earlier_flight(tmp_path, 1, 0.5)
    earlier_flight(tmp_path, 2, 0.4)
    (tmp_path / "holiday").mkdir()
    with Recorder(options(tmp_path, quota_mb=1, delete_oldest=True)) as recorder:
        offer(recorder, Frame(NOISE, 0, 0))
    assert sorted(path.name for path in tmp_path.iterdir()) == ["flight-0002", "flight-0003", "holiday"]


def test_a_card_that_fills_is_reported_and_used_again_once_it_has_room(tmp_path, monkeypatch):
    def full(_):
        raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))

    with Recorder(options(tmp_path)) as recorder:
        with monkeypatch.context() as patch:
            patch.setattr(os, "fsync", full)
            until(lambda: recorder.message("zones", 0) or recorder.health().state == "failed")
            assert "No space left" in recorder.health().problem
        until(lambda: recorder.message("zones", 1) or recorder.health().state == "recording")
    assert values(tmp_path)[-1] == 1


def test_the_preflight_check(tmp_path):
    assert check_disk(options(tmp_path / "new")).problem is None
    assert not list((tmp_path / "new").iterdir())
    free = shutil.disk_usage(tmp_path).free / 1e6
    assert check_disk(options(tmp_path, keep_free_mb=2 * free)).state == "full"
    (tmp_path / "file").touch()
    assert check_disk(options(tmp_path / "file" / "below")).state == "failed"


def test_a_stalled_card_blocks_no_call_and_holds_bounded_memory(tmp_path, monkeypatch):
    stalled, freed = threading.Event(), threading.Event()
    monkeypatch.setattr(os, "fsync", lambda _: (stalled.set(), freed.wait()))
    monkeypatch.setattr(recorder_module, "_STALLED", 0.1)
    with Recorder(options(tmp_path)) as recorder:
        recorder.message("zones", "first")
        assert stalled.wait(60)
        for index in range(100):
            recorder.message("filler", "x" * 2**17)
            recorder.frame(Frame(NOISE, 0, index))
            recorder.save_state(b"map", FLIGHT)
        assert recorder.health().lost_messages == 100 - recorder_module.MOST_QUEUED // (2**17 + 2)
        assert "taken nothing" in until(lambda: recorder.health().problem)
        freed.set()
    assert len(values(tmp_path, "camera")) == 1


def test_a_stalled_card_holds_few_maps_and_each_flight_still_ends_with_its_own(tmp_path, monkeypatch):
    stalled, freed = threading.Event(), threading.Event()
    monkeypatch.setattr(os, "fsync", lambda _: (stalled.set(), freed.wait()))
    monkeypatch.setattr(recorder_module, "MOST_MAPS", 3)
    maps = PackedMap(), PackedMap()

    def change(zone_map, number):
        zone = GroundZone(number, "water", 470_000_000, 80_000_000, 100, 90, 3, 20)
        first = {"whole": True, "grid": MapGrid(47, 8, 1), "classes": ("water",)} if number == 1 else {}
        zone_map.apply(changes := MapChanges(revision=number, zones=(zone,), **first))
        recorder.map(changes, zone_map.copy())

    with Recorder(options(tmp_path)) as recorder:
        change(maps[0], 1)
        assert stalled.wait(60)
        for number in range(2, 11):
            change(maps[0], number)
        recorder.new_flight()
        for number in range(1, 6):
            change(maps[1], number)
        assert recorder.health().lost_messages == 6 + 2
        freed.set()
    flights = [tmp_path / "flight-0001", tmp_path / "flight-0002"]
    assert tuple(Recording(flight).map_at() for flight in flights) == maps
    assert [(each["revision"], "whole" in each) for each in values(flights[0], "map")] == [
        (1, True),
        (8, True),
        (9, False),
        (10, False),
    ]


def test_no_record_is_left_waiting_for_over_half_a_second(tmp_path, monkeypatch):
    """Which leaves the card the other half of the second that a power cut may cost."""
    monkeypatch.undo()
    naps = []

    class Alarm(threading.Event):
        def wait(self, timeout):
            naps.append(timeout)
            return super().wait(timeout)

    with Recorder(options(tmp_path)) as recorder:
        recorder._wake = Alarm()
        recorder.message("zones", "pond")
        until(lambda: len(naps) > 1)
        assert values(tmp_path) == ["pond"]
    assert max(naps) <= 0.5


def test_a_killed_process_has_synced_what_it_was_given_without_being_asked(tmp_path):
    code = f"""
import os, stat, time
from overfly.onboard.recorder import Recorder, RecorderOptions
fsync = os.fsync
os.fsync = lambda file: (fsync(file), stat.S_ISREG(os.fstat(file).st_mode) and print(flush=True))
recorder = Recorder(RecorderOptions(folder={str(tmp_path)!r}, keep_free_mb=0))
recorder.message("zones", "pond")
time.sleep(600)
"""
    with subprocess.Popen([sys.executable, "-c", code], stdout=subprocess.PIPE) as process:
        process.stdout.readline()
        process.kill()
    assert values(tmp_path) == ["pond"]
