"""The daemon's health."""

from types import SimpleNamespace

import numpy as np
import pytest

from overfly.onboard.daemon import status
from overfly.onboard.daemon.status import Meter
from overfly.shared.messages import Status
from overfly.shared.model.grid import UNKNOWN, TileGrid
from overfly.station.client.lines import as_json_line, as_text


@pytest.mark.parametrize("best_guess", [False, True])
def test_the_meter_reports_the_last_seconds_and_a_stall(best_guess):
    meter, labels = Meter(best_guess), np.uint8([[0, 0], [0, 0 if best_guess else UNKNOWN]])
    grid = TileGrid(labels, np.float32([[[1], [1]], [[1], [0]]]), 8, (16, 16))
    result = SimpleNamespace(grid=grid, pose=None, unlocated=None)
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


def test_names_cannot_drive_the_terminal():
    message = Status(version=1, session="a", sequence=1, time=0, state="running", problems=["\x1b[2J\x9b\n"])
    assert as_text(message, 0.1).isprintable()
    assert as_json_line(message, 0.1).isprintable()
