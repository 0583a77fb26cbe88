"""A DEM's way from a GeoTIFF to the pipeline, through each verb that takes one."""

import json
from unittest.mock import patch

import numpy as np
import pytest
from tests.support.commands import failure_of
from tests.support.daemons import ANY_PORT
from tests.support.dems import hillside, on_earth, write_dem
from tests.support.models import save_flat_model

from overfly.onboard.config import load
from overfly.onboard.daemon.daemon import Daemon
from overfly.onboard.pipeline.pipeline import Pipeline
from overfly.station.simulator.photos import write_flight
from overfly.station.simulator.scenery import Scenery
from overfly.station.simulator.settings import Settings
from overfly.station.simulator.survey import Survey

SUMMIT = on_earth(70, 25)


@pytest.fixture(autouse=True)
def site(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    ground = Scenery(np.full((100, 100, 3), 90, np.uint8), 1.0, SUMMIT[::-1])
    write_flight(Survey(ground, Settings(size=(160, 120), speed=100)), tmp_path / "photos")
    save_flat_model(tmp_path / "model.ofm")
    write_dem(tmp_path / "dem.tif")
    (tmp_path / "a.toml").write_text(
        f'model = "model.ofm"\nsource = "photos"\nrecorder.enabled = false\nlink.publish = "{ANY_PORT}"\n'
        'map.terrain = "terrain.oft"\n'
    )
    assert failure_of("terrain", "dem.tif") is None


def test_replay_takes_either_kind_of_file_and_the_daemon_takes_its_config(tmp_path, monkeypatch):
    with patch.object(Pipeline, "__init__", autospec=True, side_effect=Pipeline.__init__) as built:
        for name in ("dem.tif", "terrain.oft"):
            assert failure_of("replay", "photos", "--model=model.ofm", "--terrain", name) is None
        monkeypatch.chdir("photos")
        Daemon(load(tmp_path / "a.toml", {"photo_rate": 100})).run()
    given = filter(None, (call.kwargs.get("terrain") for call in built.call_args_list))
    assert [terrain.at(*SUMMIT) for terrain in given] == pytest.approx([hillside(70, 25)] * 3, abs=0.1)


def test_check_says_when_the_terrain_is_of_another_site_or_unsound(capsys):
    def check(*options):
        capsys.readouterr()
        failure_of("check", "--config=a.toml", "--json", *options)
        rows = map(json.loads, capsys.readouterr().out.splitlines())
        return next(f"{row['verdict']}: {row['text']}" for row in rows if row["check"] == "terrain")

    longitude, latitude = on_earth(10, 70)
    assert failure_of("terrain", "dem.tif", f"--around={latitude},{longitude}", "--radius=40", "-ob") is None
    assert "Wrote b: 80 × 80 m about -33.86" in capsys.readouterr().out
    assert check().startswith("ok: ")
    assert check("--terrain=b").startswith("warn: The aircraft is outside it.")
    assert check("--terrain=model.ofm").startswith("fail: model.ofm is not an Overfly terrain.")


def test_converting_replaces_an_earlier_terrain_and_nothing_else(tmp_path):
    assert failure_of("terrain", "dem.tif", "--unit=ft") is None
    for name in ("dem.tif", "model.ofm"):
        before = (tmp_path / name).read_bytes()
        assert name in failure_of("terrain", "dem.tif", "-o", name)
        assert (tmp_path / name).read_bytes() == before
    assert "Give --around" in failure_of("terrain", "dem.tif", "--radius=500")
