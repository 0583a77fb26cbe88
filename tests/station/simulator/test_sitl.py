"""ArduCopter flies the simulated camera. OVERFLY_SITL names its binary, which has copter.parm beside it."""

import json
import os
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from tests.support.arducopter import AREA, HOME

from overfly.onboard.pose.logs import read_log
from overfly.onboard.recorder import Recording
from overfly.onboard.replay import ReplayOptions, replay
from overfly.shared.model import model_file
from overfly.shared.recognizer import Recognizer
from overfly.station import demo
from overfly.station.simulator.scenery import synthetic_ground
from overfly.station.simulator.scoring import paint_zones, score_map
from overfly.trainer.fit import silent
from overfly.trainer.training import train

pytestmark = [
    pytest.mark.slow,
    pytest.mark.timeout(1500),
    pytest.mark.skipif(
        not os.environ.get("OVERFLY_SITL"), reason="set OVERFLY_SITL to ArduCopter's simulator"
    ),
]


@pytest.fixture(scope="module")
def flight(tmp_path_factory):
    """The folder that the flight leaves. Its model is the demo's, which learns on other landscapes."""
    folder = tmp_path_factory.mktemp("sitl")
    model_file.save(train(demo._photos(1, silent), tile=demo.TILE, teacher=False).model, folder / "model.ofm")
    pilot = [sys.executable, "-m", "tests.support.arducopter", Path(os.environ["OVERFLY_SITL"]).resolve()]
    simulate = ["--model", "model.ofm", "--recordings", "recordings", "--json"]
    environment = os.environ | {"PYTHONPATH": str(Path(__file__).parents[3]), "MAVLINK20": "1"}
    alone = ["unshare", "--net", "--map-root-user", "--pid", "--fork", "--kill-child"]
    subprocess.run([*alone, *pilot, *simulate], cwd=folder, env=environment, check=True, timeout=900)
    return folder


def test_the_daemon_maps_the_survey(flight):
    report = json.loads((flight / "report.json").read_text())
    print(report)
    assert report["score"]["miou"] >= 0.9


@pytest.mark.parametrize("log", ["logs/*.BIN", "flight.tlog"])
def test_replay_with_the_autopilots_log_agrees(flight, log):
    recognizer, ground = Recognizer.load(flight / "model.ofm"), synthetic_ground(0, HOME, AREA)
    summary = replay(flight / "recordings", recognizer, ReplayOptions(log=max(flight.glob(log))))
    maps = summary.map, Recording(flight / "recordings").map_at()
    replayed, flown = (paint_zones(zone_map, ground, recognizer.model.interest) for zone_map in maps)
    score, same = score_map(summary.map, ground, recognizer.model.interest), (replayed == flown).mean()
    print(score, f"\nThe same as the daemon's on {same:.3f} of the ground")
    assert score.miou >= 0.9 and same >= 0.95
    assert any("seldom looks down" in note for note in summary.notes)


def test_its_servo_gimbal_and_its_triggers_are_read(flight):
    log = read_log(max(flight.glob("logs/*.BIN")))
    poses = [log.track.at(time) for time in log.triggers]
    assert len(poses) >= 5 and max(abs(pose.attitude.pitch) for pose in poses) > 10
    assert np.abs([pose.gimbal.pitch for pose in poses]).max() < 3
