"""Files that a laptop leaves on the boot partition."""

import os
import shutil
from pathlib import Path

import numpy as np
import pytest
from PIL import Image
from tests.support.models import flat_model, save_flat_model

from overfly.onboard.config import load
from overfly.onboard.daemon.boot_import import take_in
from overfly.onboard.daemon.model_store import ModelStore
from overfly.onboard.daemon.precompile import blank_models
from overfly.shared.geo import terrain_file
from overfly.shared.geo.terrain import Terrain
from overfly.shared.link import keys
from overfly.shared.model import model_file

DEFAULTS = (Path(__file__).parents[3] / "deploy/overfly.toml").read_text()


@pytest.fixture
def boot(tmp_path):
    keys.pair(tmp_path)
    (boot := tmp_path / "boot").mkdir()
    shutil.copyfile(tmp_path / "aircraft.key", boot / "aircraft.key")  # readable by all, as on FAT
    save_flat_model(boot / "model.ofm", interest=["water"])
    (boot / "overfly.toml").write_text(DEFAULTS)
    return boot


@pytest.fixture
def state(tmp_path, boot):
    (state := tmp_path / "state").mkdir()
    assert take_in(boot, state)
    return state


def contents(folder):
    return {path.name: path.read_bytes() for path in folder.iterdir()}


def test_a_card_with_no_model_takes_the_default_config_and_may_start(tmp_path, boot):
    (boot / "model.ofm").unlink()
    (state := tmp_path / "state").mkdir()
    assert take_in(boot, state)
    config = load(state / "overfly.toml")
    assert ModelStore(config.model).load_if_any(config.untaught) is None


def test_a_new_card_gets_all_that_the_default_config_names_and_the_key_leaves_it(tmp_path, boot, state):
    config = load(state / "overfly.toml")
    assert model_file.load(config.model).interest == ("water",)
    assert keys.load(Path(config.link.keys), "aircraft") == keys.load(tmp_path, "aircraft")
    assert sorted(contents(boot)) == ["model.ofm", "overfly.toml", "report.txt"]
    assert (boot / "report.txt").read_text() == "Took model.ofm.\nTook aircraft.key.\nTook overfly.toml.\n"


def test_a_pushed_model_and_an_edited_config_outlive_restarts(boot, state):
    store = ModelStore(state / "model.ofm")
    store.replace(store.load(), flat_model(interest=["road"]))
    (state / "overfly.toml").write_text("threads = 2\n" + DEFAULTS)
    before = contents(state), contents(boot)
    assert take_in(boot, state)
    assert (contents(state), contents(boot)) == before


def test_files_as_laptops_save_them(boot, state):
    save_flat_model(boot / "Späte Ernte.OFM", interest=["soil"])
    (boot / "._Späte Ernte.OFM").write_bytes(b"\0\5\26\7")
    (boot / "Thumbs.db").touch()
    (boot / "old.ofm").mkdir()
    text = "threads = 3\n" + DEFAULTS
    (boot / "overfly.toml.txt").write_bytes(text.replace("\n", "\r\n").encode("utf-8-sig"))
    assert take_in(boot, state)
    store = ModelStore(state / "model.ofm")
    assert (store.load().interest, store.load_previous().interest) == (("soil",), ("water",))
    assert load(state / "overfly.toml").threads == 3


@pytest.mark.parametrize(
    ("name", "data", "expected"),
    [
        ("model.ofm", model_file.encode(flat_model())[:-9], "truncated"),
        ("model.ofm", b"", "model.ofm"),
        ("aircraft.key", b"hello", "It is not an Overfly key"),
        ("overfly.toml", b"modle = 'model.ofm'", "Did you mean model?"),
        ("overfly.toml", b"", "No source"),
        ("overfly.toml", DEFAULTS.replace("model.ofm", "autumn.ofm").encode(), "It names autumn.ofm"),
        ("overfly.toml", (DEFAULTS + "[view]\ncalibration = 'lens.yaml'").encode(), "It names lens.yaml"),
        ("lens.yaml", b"%YAML:1.0\n", "lens.yaml"),
    ],
    ids=range(8),
)
def test_a_bad_file_is_reported_and_changes_nothing(boot, state, name, data, expected):
    before = contents(state)
    (boot / name).write_bytes(data)
    assert not take_in(boot, state)
    assert expected in (boot / "report.txt").read_text()
    assert contents(state) | {".taken": b""} == before | {".taken": b""}


def test_a_scene_model_goes_beside_the_tile_model(boot, state):
    model_file.save(next(model for model in blank_models() if model.is_scene), boot / "scenes.ofm")
    save_flat_model(boot / "new.ofm", interest=["soil"])
    (boot / "overfly.toml").write_text(DEFAULTS + "[scenes]\nmodel = 'scenes.ofm'")
    assert take_in(boot, state)
    config = load(state / "overfly.toml")
    assert model_file.load(config.scenes.model).is_scene and model_file.load(config.model).interest == (
        "soil",
    )


def test_two_new_models_are_ambiguous(boot, state):
    for name in ("road", "soil"):
        save_flat_model(boot / f"{name}.ofm", interest=[name])
    assert not take_in(boot, state)
    assert "road.ofm and soil.ofm" in (boot / "report.txt").read_text()
    assert model_file.load(state / "model.ofm").interest == ("water",)


def test_a_second_try_is_taken_and_the_pushed_model_becomes_the_previous(boot, state):
    original = (boot / "model.ofm").read_bytes()
    save_flat_model(state / "model.ofm", interest=["road"])
    for data in (b"half a copy", original):
        (boot / "model.ofm").write_bytes(data)
        take_in(boot, state)
    assert "Took model.ofm" in (boot / "report.txt").read_text()
    assert ModelStore(state / "model.ofm").load_previous().interest == ("road",)


@pytest.mark.skipif(os.name != "posix" or os.geteuid() != 0, reason="needs root")
def test_root_writes_as_the_service(boot, tmp_path, monkeypatch):
    (state := tmp_path / "state").mkdir()
    os.chown(state, 900, 900)
    monkeypatch.chdir(state)  # the folders above are root's alone
    assert take_in(boot, Path())
    assert {path.stat().st_uid for path in state.iterdir()} == {900}
    assert os.geteuid() == 0


def test_terrain_is_taken_and_put_to_use_but_a_geotiff_or_a_damaged_file_is_not(boot, state):
    def report():
        take_in(boot, state)
        return (boot / "report.txt").read_text()

    (boot / "overfly.toml").write_text(f'{DEFAULTS}\n[map]\nterrain = "terrain.oft"\n')
    Image.fromarray(np.eye(8, dtype=np.float32)).save(boot / "farm.tif")  # the aircraft has no GDAL
    assert all(part in report() for part in ("farm.tif: It is a GeoTIFF", "It names terrain.oft"))
    for name in ("farm.tif", "overfly.toml"):
        (boot / name).rename(boot / f".{name}")
    large = terrain_file.encode(Terrain(8, 47, 1e-5, 1e-5, np.eye(1100)))  # larger than any model
    (boot / "Farm.OFT").write_bytes(large)
    assert report() == 'Took Farm.OFT.\nThe terrain is not in use. Set terrain = "terrain.oft" under [map].\n'
    (boot / ".overfly.toml").rename(boot / "overfly.toml")
    assert report() == "Took overfly.toml.\n"
    (boot / "Farm.OFT").write_bytes(large[:-1])
    assert "Refused Farm.OFT: It is truncated" in report()
    assert Path(load(state / "overfly.toml").map.terrain).read_bytes() == large
