"""A recording that holds less than was flown says so, and flights go only to make room."""

import json
import shutil
import time

import msgspec
import numpy as np
import pytest
from mcap.writer import Writer
from tests.support.commands import failure_of
from tests.support.maps import status
from tests.support.models import save_flat_model
from tests.support.waiting import until

from overfly.onboard.frame import Frame
from overfly.onboard.recorder import Recorder, RecorderOptions, layout, segment, space
from overfly.onboard.recorder import recorder as recorder_module
from overfly.onboard.sources import open_source

NOISE = np.random.default_rng(0).integers(0, 256, (96, 128, 3), np.uint8)


@pytest.fixture(autouse=True)
def quick(monkeypatch):
    monkeypatch.setattr(recorder_module, "SYNC", 0.01)
    monkeypatch.setattr(recorder_module, "_CLOSING", 60)
    monkeypatch.setattr("overfly.onboard.recorder.card._RECOUNT", 0.01)


def recorder_in(folder, **more):
    return Recorder(RecorderOptions(folder=str(folder), **{"frame_rate": 240, "keep_free_mb": 0} | more))


def offer(recorder, index=0):
    before = recorder.health()
    time.sleep(1.5 / 240)
    recorder.frame(Frame(np.roll(NOISE, index, 0), index, index))
    until(lambda: (now := recorder.health()).frames + now.lost_frames > before.frames + before.lost_frames)
    until(lambda: not (recorder._frame_waiting or recorder._card._unsynced))


def shortfall(path):
    with open_source(path) as source:
        list(source)
    return source.shortfall()


@pytest.fixture
def flight(tmp_path, monkeypatch):
    """Three segments of a frame each, and the one that ends the flight."""
    monkeypatch.setattr(segment, "BYTES", 1)
    with recorder_in(tmp_path) as recorder:
        for index in range(3):
            offer(recorder, index)
            until(lambda: not recorder._card._segment)
    assert shortfall(tmp_path) is None
    return tmp_path / "flight-0001"


@pytest.mark.parametrize(
    ("lost", "said"),
    [([1], "One segment before"), ([1, 2], "2 segments before"), ([4], "went on after segment-0003")],
)
def test_a_lost_segment(flight, lost, said):
    for number in lost:
        (flight / f"segment-000{number}.mcap").unlink()
    assert said in shortfall(flight)
    assert shortfall(flight / "segment-0003.mcap") is None


@pytest.mark.parametrize(("number", "length"), [(2, 0), (2, 500), (4, -1)])
def test_a_segment_cut_short(flight, number, length):
    path = flight / f"segment-000{number}.mcap"
    path.write_bytes(path.read_bytes()[:length])
    assert f"cut short in {path.name}" in shortfall(flight)


def test_shed_frames_show_in_the_summary_the_json_and_the_status_of_their_own_flight(tmp_path, capsys):
    with recorder_in(card := tmp_path / "card", quota_mb=0.1) as recorder:
        for index in range(12):
            offer(recorder, index)
        kept = recorder.health().frames
        recorder.new_flight()
        until(lambda: recorder._card.folder is None)
        shutil.move(card / "flight-0001", tmp_path)
        until(lambda: recorder.health().state == "recording")
        offer(recorder)
    save_flat_model(model := tmp_path / "m.ofm")
    assert failure_of("replay", tmp_path / "flight-0001", "--model", model, "--json") == 3
    facts = json.loads(capsys.readouterr().out)
    assert facts["partial"] and facts["frames"] == kept and f"{12 - kept} of the frames" in facts["notes"][-1]
    assert failure_of("replay", tmp_path / "flight-0001", "--model", model) == 3
    assert "The result is partial" in capsys.readouterr().out
    assert shortfall(card) is None


@pytest.mark.parametrize(
    ("told", "said"),
    [
        ([{}, {"state": "ended"}], None),
        ([{"recorder": "shedding"}, "frame", {"state": "ended"}], None),
        ([{"recorder": "shedding"}, {}, "frame", {"state": "ended"}], "were not recorded"),
        ([{"recorder": "shedding", "state": "stopped"}], "were not recorded"),
        ([{}], "the rest is missing"),
        ([{"pose_age": 0.1}], None),  # the autopilot was armed again, and the daemon went on
    ],
)
def test_the_statuses_tell_for_a_recording_of_version_0_1(tmp_path, monkeypatch, told, said):
    add = Writer.add_metadata
    monkeypatch.setattr(Writer, "add_metadata", lambda *given: given[1] == layout.ENDING or add(*given))
    with recorder_in(tmp_path) as recorder:
        for each in ["frame", *told]:
            offer(recorder) if each == "frame" else recorder.message("status", status(**each))
    found = shortfall(tmp_path)
    assert said in found if said else found is None


def old_flight(root, number, size=300_000):
    (folder := root / f"flight-000{number}").mkdir()
    (folder / "segment-0001.mcap").write_bytes(bytes(size))
    return folder / "segment-0001.mcap"


@pytest.mark.parametrize("limit", ["card", "quota"])
def test_no_flight_goes_when_that_would_not_make_room(tmp_path, limit):
    old = [old_flight(tmp_path, number, 1000) for number in (1, 2)]
    full = {"keep_free_mb": 2 * shutil.disk_usage(tmp_path).free / 1e6}
    with recorder_in(
        tmp_path, delete_oldest=True, **full if limit == "card" else {"quota_mb": 0.01}
    ) as recorder:
        recorder.message("zones", 1)
        offer(recorder)
        assert recorder.health().lost_frames == 1
    assert all(path.exists() for path in old)


def test_what_the_user_put_in_a_flights_folder_stays(tmp_path):
    first, second = old_flight(tmp_path, 1), old_flight(tmp_path, 2)
    (notes := first.with_name("zones.geojson")).write_text("{}")
    with recorder_in(tmp_path, delete_oldest=True, quota_mb=0.7) as recorder:
        offer(recorder)
        assert recorder.health().frames == 1
    assert [path.exists() for path in (first, notes, second)] == [False, True, True]


def test_a_flight_that_is_being_written_or_played_stays(tmp_path, monkeypatch):
    def crowd():
        with recorder_in(tmp_path, delete_oldest=True, quota_mb=0.05) as other:
            offer(other)
            return other.health().frames

    monkeypatch.setattr(space, "_JUST_WRITTEN", 0)
    with recorder_in(tmp_path) as writer:
        for index in range(5):
            offer(writer, index)
        assert crowd() == 0
    with open_source(tmp_path / "flight-0001") as source:
        assert crowd() == 0 and len(list(source)) == 5
    assert crowd() == 1 and not (tmp_path / "flight-0001").exists()


def test_a_growing_segment_stays_though_its_daemon_holds_no_lock(tmp_path, monkeypatch):
    monkeypatch.setattr(space, "_JUST_WRITTEN", 600)
    (tmp_path / "flight-0001").mkdir()
    growing = segment.Segment(tmp_path / "flight-0001" / "segment-0001.mcap")
    growing.add("zones", 1, msgspec.json.encode(np.random.default_rng(0).bytes(60_000)))
    growing.sync()
    with recorder_in(tmp_path, delete_oldest=True, quota_mb=0.05) as other:
        offer(other)
    assert growing.path.exists()
    growing.close()
