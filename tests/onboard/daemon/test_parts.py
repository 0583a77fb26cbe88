"""The daemon's small parts, and its flights."""

import time
from types import SimpleNamespace

import numpy as np
import pytest
from tests.support.daemons import first, flying, write_photos
from tests.support.scripted_autopilot import ScriptedAutopilot
from tests.support.waiting import until

from overfly.onboard.daemon import status
from overfly.onboard.daemon.map_outputs import note_of
from overfly.onboard.daemon.playback import Playback
from overfly.onboard.daemon.status import Meter
from overfly.onboard.recorder import layout
from overfly.onboard.sources import open_source
from overfly.shared.geo.zones import GroundZone
from overfly.shared.messages import Status
from overfly.station import Subscriber
from overfly.station.client.lines import as_json_line, as_text


def test_playback_waits_for_each_photo_and_a_slow_reader_gets_the_newest(tmp_path):
    with open_source(write_photos(tmp_path, 6)) as source:
        prepared, taken = [], []
        for frame, captured in Playback(source, 50, 1, lambda frame: prepared.append(time.monotonic())):
            taken.append((frame.index, captured))
            until(lambda: source.state == "ended")
    assert len(prepared) == 1
    assert len(taken) <= 2
    assert taken[-1][0] == 5
    assert taken[-1][1] >= prepared[0] + 5 / 50


def test_the_meter_reports_the_last_seconds_and_a_stall():
    meter = Meter()
    result = SimpleNamespace(
        grid=SimpleNamespace(labels=np.array([[0, 1, 2, 255]])), pose=None, unlocated=None
    )
    for tenth in range(200):
        meter.add(result, tenth / 10 - (0.009 if tenth == 190 else 0.002), tenth / 10)
    assert meter.report(19.95) == {
        "frame_rate": 10,
        "latency_ms": 2,
        "worst_latency_ms": 9,
        "unknown_share": 0.25,
    }
    assert meter.report(22.4)["frame_rate"] == pytest.approx(5, abs=0.2)
    assert meter.report(30) == {}


@pytest.mark.parametrize(
    ("path", "text", "expected"),
    [
        ("devices/platform/soc/soc:firmware/get_throttled", "50005\n", ["under-voltage", "throttled"]),
        ("devices/platform/soc/soc:firmware/get_throttled", "50000\n", []),
        ("class/hwmon/hwmon1/in0_lcrit_alarm", "1\n", ["under-voltage"]),
        ("class/thermal/thermal_zone0/temp", "81234\n", None),
    ],
)
def test_the_boards_readings(tmp_path, path, text, expected):
    (tmp_path / path).parent.mkdir(parents=True)
    (tmp_path / path).write_text(text)
    assert status.throttling(tmp_path) == expected
    assert status.temperature(tmp_path) == (81.2 if expected is None else None)
    assert bool(status.board_problem(status.temperature(tmp_path), expected)) == (expected != [])


def test_a_long_name_gives_way_to_the_position_in_a_pilots_note():
    note = note_of(GroundZone(1, "ö" * 60, -331234567, -1511234567, 123456, 90, 3, 20))
    assert note.endswith("ö 1235m2 -33.12346,-151.12346")
    assert len(note.encode()) <= 50


def test_names_cannot_drive_the_terminal():
    message = Status(version=1, session="a", sequence=1, time=0, state="running", problems=["\x1b[2J\x9b\n"])
    assert as_text(message, 0.1).isprintable()
    assert as_json_line(message, 0.1).isprintable()


def test_a_restart_carries_the_map_and_track_on_and_a_new_flight_does_not(tmp_path):
    with ScriptedAutopilot(speed=30.0) as autopilot:
        settings = {"autopilot.connection": autopilot.connection, "autopilot.system": 1}
        with (
            Subscriber("tcp://127.0.0.1:0", listen=True) as ground,
            flying(tmp_path, settings | {"link.dial": ground.address}, set_off=autopilot.started),
        ):
            first(ground, Status, lambda sent: sent.pose and sent.pose_age is not None)
            note = until(lambda: [m.text for m in autopilot.heard if m.get_type() == "STATUSTEXT"])[0]
        assert note.startswith("water ")
        zones, track = ground.map.zones, ground.track
        with (
            flying(tmp_path, settings, set_off=autopilot.started) as daemon,
            Subscriber(daemon.publisher.address) as ground,
        ):
            until(lambda: ground.caught_up and ground.track)
            assert zones
            assert track
            assert min(zones) in ground.map.zones
            assert ground.track[: len(track)] == track
            grid = ground.map.grid
            autopilot.reboot()
            until(lambda: ground.map.grid != grid)
            until(lambda: len(layout.flights(tmp_path / "card")) == 2)
            until(lambda: track[0] not in ground.track)
