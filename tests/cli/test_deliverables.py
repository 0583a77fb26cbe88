"""From an orthomosaic to a client's files, in the colours that the user chose."""

import json
from pathlib import Path

import cv2
import msgpack
import numpy as np
import pyogrio.raw
import pytest
import rasterio
import shapely
from tests.support.commands import failure_of
from tests.support.models import save_flat_model, scene
from tests.support.orthomosaics import NORTH, UTM, WEST, write_ortho

from overfly.onboard.daemon.model_store import summarise
from overfly.shared.imaging.overlay import class_colours
from overfly.shared.model import model_file

REPLAY = "replay", "ortho.tif", "--model", "m.ofm"


@pytest.fixture(autouse=True)
def site(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    save_flat_model(Path("m.ofm"), interest=["water", "grass"], ground_resolution=0.1)
    image = scene(960, 640, water=(160, 160, 480, 320), road=(0, 480, 960, 640), soil=(800, 0, 960, 160))
    image[:160, 800:] = 0
    write_ortho(Path("ortho.tif"), image, nodata=0)


def test_an_orthomosaic_inside_a_boundary(capsys):
    field = shapely.box(WEST + 32, NORTH - 40, WEST + 96, NORTH)
    pyogrio.raw.write("b.gpkg", [field.wkb], [], [], crs=UTM, geometry_type="Polygon")
    exports = [part for name in ("z.gpkg", "z.tif", "z.png", "z.kml") for part in ("--export", name)]
    assert failure_of(*REPLAY, "--boundary", "b.gpkg", "--json", *exports) is None
    facts = json.loads(capsys.readouterr().out)
    assert facts["classes"]["water"]["zones"] == 1 and facts["located"] == 1 and not facts["partial"]
    assert facts["classes"]["water"]["share"] == pytest.approx(0.1, abs=0.002)
    assert facts["unseen"]["share"] == pytest.approx(0.1, abs=0.002) and facts["hectares"] == 0.2562
    meta, _, shapes, (_, names, *_) = pyogrio.raw.read("z.gpkg", layer="zones")
    for name, area in zip(names, shapely.area(shapely.from_wkb(shapes)), strict=True):
        assert area == pytest.approx(facts["classes"][name]["area_m2"], rel=0.003) and meta["crs"] == UTM
    assert failure_of(*REPLAY, "--boundary", "z.gpkg") is None
    assert "Inside the boundary, 0.256 ha" in capsys.readouterr().out
    assert "takes no --height or --stabilised" in failure_of(*REPLAY, "--height", 50, "--stabilised")


def test_colours_are_kept_in_the_model_and_used_everywhere(capsys):
    released = Path("m.ofm").read_bytes()
    assert b"colours" not in released
    assert failure_of("colours", "m.ofm", "Water = 0A141E", "road=navy") is None
    assert "#0a141e chosen  water" in capsys.readouterr().out
    assert msgpack.unpackb(Path("m.ofm").read_bytes())["version"] == 2
    assert class_colours(["road"], summarise(model_file.load("m.ofm")).colours) == [(0, 0, 128)]
    assert failure_of(*REPLAY, "--export", "z.tif", "--export", "z.kml") is None
    assert failure_of("classify", "m.ofm", "ortho.tif", "--masks", "masks") is None
    with rasterio.open("z.tif") as zones, rasterio.open("masks/ortho.png") as mask:
        assert zones.colormap(1)[0][:3] == mask.colormap(1)[2][:3] == (10, 20, 30)
        assert zones.colormap(1)[1] == mask.colormap(1)[0]
    assert "801e140a" in Path("z.kml").read_text()
    assert "grass, road" in failure_of("colours", "m.ofm", "lake=blue")
    assert "no colour" in failure_of("colours", "m.ofm", "water=wet")
    assert failure_of("colours", "m.ofm", "water=default", "road=default") is None
    assert Path("m.ofm").read_bytes() == released


def test_a_mask_keeps_its_place_and_its_gaps():
    for _ in range(2):
        assert failure_of("classify", "m.ofm", "ortho.tif", "--masks", "masks", "--best-guess") is None
        with rasterio.open("masks/ortho.png") as mask, rasterio.open("ortho.tif") as ortho:
            assert (mask.crs, mask.transform) == (ortho.crs, ortho.transform)
            np.testing.assert_array_equal(mask.dataset_mask(), ortho.dataset_mask())
            mask.stats()  # as a GIS does, which rewrites the file beside it


def test_training_takes_colours():
    for name in "water", "grass":
        Path("chips", name).mkdir(parents=True)
        for number in range(4):
            cv2.imwrite(f"chips/{name}/{number}.png", scene(32, 32, name) + number)
    train = "train", "chips", "-o", "new.ofm", "--method", "paper", "--tile", 8, "--colour"
    assert "names no class" in failure_of(*train, "navy")
    assert failure_of(*train, "water=navy", "--report", "r.html") is None
    assert (
        model_file.load("new.ofm").colours == {"water": "#000080"} and "#000080" in Path("r.html").read_text()
    )
