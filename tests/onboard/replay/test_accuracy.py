"""Real and simulated flights, with default options, against references that alignment never sees."""

from dataclasses import replace

import pytest
from tests.support.commands import failure_of
from tests.support.references import Reference

from overfly.onboard.replay import ReplayOptions, replay
from overfly.shared import Recognizer
from overfly.station.simulator.photos import write_flight
from overfly.station.simulator.relief import hills
from overfly.station.simulator.scenery import synthetic_ground
from overfly.station.simulator.scoring import score_map
from overfly.station.simulator.settings import Settings
from overfly.station.simulator.survey import Survey

pytestmark = pytest.mark.slow


def trained(labelled, folder):
    assert failure_of("train", labelled, "-o", folder / "model.ofm") is None
    return Recognizer.load(folder / "model.ofm")


@pytest.mark.parametrize(("site", "recall"), [("brighton", None), ("seneca", 0.85), ("caliterra", 0.93)])
def test_a_real_flight(data, tmp_path, site, recall):
    reference = Reference(data, site)
    summary = replay(reference.folder, trained(reference.folder, tmp_path))
    assert reference.gap(summary.locate) <= 0.3 and summary.aligned >= 0.95 * summary.frames
    within, stated = reference.uncertainty(summary.locate, summary.map)
    assert within >= 0.9 and stated <= 5
    if recall:
        found, shift = reference.recall(summary.map)
        assert found >= recall
        assert site != "seneca" or reference.road_in_one_zone(summary.map, shift) >= 0.8


def test_hills_with_a_poor_fix_and_attitude(tmp_path):
    settings = Settings(height=100, gps_noise=3, attitude_error=5, rate=1)
    lesson = Survey(synthetic_ground(100), replace(settings, speed=10, rate=0.1))
    recognizer = trained(write_flight(lesson, tmp_path / "labelled", labelled=True), tmp_path)
    flat = synthetic_ground(0)
    survey = Survey(replace(flat, relief=hills(0, flat.extent, 30)), settings)
    photos = write_flight(survey, tmp_path / "flight")
    summary = replay(photos, recognizer)
    assert summary.aligned == summary.frames and not summary.alignment.overruled
    assert score_map(summary.map, flat, recognizer.model.interest).edges.median_m < 1
    # By default a rim beside the landscape's black surround is unknown, which moves the outermost edges.
    guessed = replay(photos, recognizer, ReplayOptions(best_guess=True))
    assert score_map(guessed.map, flat, recognizer.model.interest).edges.p95_m < 2.5  # exact poses give 2.0
