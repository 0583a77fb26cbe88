"""Files as each format version wrote them. If a test fails, mend the code or add a version, never a file."""

import json
import tomllib
from collections import Counter
from pathlib import Path

import msgspec
import numpy as np
import pytest
from tests.formats.frames import answers
from tests.support.models import flat_model

from overfly.onboard import config
from overfly.onboard.recorder import Recording, channels
from overfly.onboard.replay import replay
from overfly.shared import Recognizer
from overfly.shared.geo import terrain_file
from overfly.shared.geo.zones import MapChanges
from overfly.shared.messages import Scene, Status, Zones

HERE = Path(__file__).parent
RECORDS = {
    "status": Status,
    "zones": Zones,
    "scene": Scene,
    "map": MapChanges,
    "camera": channels.Image,
    "pose": channels.Fix,
    "geojson": channels.GeoJson,
}


def each(pattern):
    paths = sorted(HERE.glob(f"v*/{pattern}"))
    assert paths, f"no fixture matches {pattern}"
    return pytest.mark.parametrize("path", paths, ids=lambda path: path.relative_to(HERE).as_posix())


@each("*.ofm")
def test_a_model_gives_the_answers_it_was_released_with(path):
    given = answers(Recognizer.load(path))
    with np.load(path.with_suffix(".npz")) as released:
        assert len(np.unique(released["bgr memberships"])) > 1
        for name, expected in released.items():
            np.testing.assert_array_equal(given[name], expected, name, strict=True)


@each("flight-0001")
def test_a_recording_reads_whole(path):
    facts = json.loads(path.with_suffix(".json").read_text())
    recording = Recording(path)
    records = list(recording.records())
    assert Counter(record.topic for record in records) == facts["records"]
    for record in records:
        msgspec.json.decode(record.data, type=RECORDS[record.topic])
    assert [zone.properties() for zone in recording.map_at().zones.values()] == facts["zones"]
    assert not recording.damaged


@each("flight-0001")
def test_a_recording_replays_to_the_map_it_holds(path):
    flown = Recording(path).map_at().zones.values()
    again = replay(path, Recognizer(flat_model(interest=["water"]))).map.zones.values()
    assert len(again) == len(flown) > 0
    assert sum(zone.area for zone in again) == pytest.approx(sum(zone.area for zone in flown), rel=0.25)


@each("overfly.toml")
def test_a_config_keeps_every_value(path):
    def check(written, loaded):
        for key, value in written.items():
            if isinstance(value, dict):
                check(value, loaded[key])
            elif key in {"model", "source", "folder", "keys"}:
                assert loaded[key] == str(path.parent / value)
            else:
                assert loaded[key] == value

    check(tomllib.loads(path.read_text()), json.loads(msgspec.json.encode(config.load(path))))


def test_a_terrain_of_version_1_keeps_its_place_and_heights():
    terrain = terrain_file.load(HERE / "terrain-v1/slope.oft")
    assert terrain[:4] == (8.5, 47.25, 0.001, 0.002)
    np.testing.assert_allclose(terrain.heights, [[410, 420, 430], [450, 460, 510]], atol=0.001)
