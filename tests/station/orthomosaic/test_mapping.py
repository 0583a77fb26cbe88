"""Orthomosaics as GIS programs write them."""

from dataclasses import replace

import cv2
import numpy as np
import pyproj
import pytest
import rasterio
import rasterio.shutil
from rasterio import Affine
from tests.support.learned import random_model
from tests.support.models import COLOURS, flat_model, scene
from tests.support.orthomosaics import NORTH, TRUE, UTM, WEST, write_ortho

from overfly.shared import Recognizer
from overfly.shared.errors import OverflyError
from overfly.shared.model.grid import UNKNOWN, TileGrid
from overfly.station.export import export
from overfly.station.finished.finish import finish
from overfly.station.finished.raster import NOT_SEEN, UNRECOGNISED
from overfly.station.orthomosaic import tiling, windows
from overfly.station.orthomosaic.mapping import map_orthomosaic

FLAT = Recognizer(flat_model(ground_resolution=0.1))
POND = scene(645, 483, water=(160, 160, 480, 320))


def cells(path, recognizer=FLAT):
    raster = map_orthomosaic(path, recognizer).cells.raster
    return raster.on(raster.grid)


def textured(height, width):
    rng = np.random.default_rng(0)
    patches = cv2.resize(rng.integers(0, 200, (height // 90, width // 90, 3), np.uint8), (width, height))
    return patches + rng.integers(1, 40, patches.shape, np.uint8)


def swayed(tile=32, familiar=True, usual=2.0, limit=2.15, refined=False):
    """A recogniser whose certainty follows the wide surroundings alone."""
    model = random_model(tile, familiar=familiar, refined=refined, interest=("a", "b", "c"))
    if familiar:
        model.containers.radii[:] = 128
        model.description.familiarity.usual[:] = -4, usual, 0
        model.description.familiarity.limits[:] = 1000, limit, 1000
    return Recognizer(model)


@pytest.fixture
def small_windows(monkeypatch):
    def shrink():
        monkeypatch.setattr(tiling, "WINDOW", (1280, 768))
        monkeypatch.setattr(windows, "_PIECE", 400)

    return shrink


@pytest.mark.parametrize(
    ("tile", "familiar", "refined"),
    [(32, True, False), (48, True, False), (16, False, False), (16, False, True), (32, True, True)],
)
def test_windows_give_just_what_the_whole_picture_does(tile, familiar, refined, small_windows, tmp_path):
    image, recognizer = textured(2407, 2710), swayed(tile, familiar, refined=refined)
    whole, fine = recognizer.classify(image), recognizer.model.split
    small_windows()
    mapped = map_orthomosaic(write_ortho(tmp_path / "o.tif", image, tiled=familiar), recognizer).cells
    found = mapped.raster.on(mapped.raster.grid)
    certainty = replace(mapped.raster, sheets=mapped.source).on(mapped.raster.grid)
    np.testing.assert_array_equal(certainty[::2, ::2], whole.certainty[::fine, ::fine])
    expected = TileGrid(whole.labels, whole.memberships, 2 / fine, found.shape[::-1]).mask()
    assert len(np.unique(expected)) > 1 and (len(np.unique(whole.certainty)) > 5) == familiar
    np.testing.assert_array_equal(found, np.where(expected == UNKNOWN, UNRECOGNISED, expected))


@pytest.mark.parametrize("size", [0.0625, 0.2])
def test_nor_has_a_resampled_one_seams(size, small_windows, tmp_path):
    recognizer = Recognizer(random_model(interest=("a", "b", "c"), ground_resolution=0.125))
    path = write_ortho(tmp_path / "o.tif", textured(1900, 1400), size, tiled=True)
    whole = cells(path, recognizer)
    small_windows()
    assert len(np.unique(whole)) > 2 and (cells(path, recognizer) == whole).all()


@pytest.mark.parametrize("how", ["alpha", "mask", "nodata", "undeclared", "cog", "vrt", "16 bits"])
def test_gaps_are_unseen(how, tmp_path):
    shown = np.full(POND.shape[:2], 255, np.uint8)
    shown[:, :200] = shown[200:280, 304:384] = 0
    image = POND if how in ("alpha", "mask") else POND * (shown > 0)[..., None]
    options = {"alpha": {"alpha": shown}, "mask": {"mask": shown}, "undeclared": {}}.get(how, {"nodata": 0})
    path = write_ortho(tmp_path / "o.tif", image * np.uint16(257) if how == "16 bits" else image, **options)
    if how in ("cog", "vrt"):
        rasterio.shutil.copy(
            path, path := tmp_path / {"cog": "c.TIFF", "vrt": "v.vrt"}[how], driver=how.upper()
        )
    np.testing.assert_array_equal(cells(path) == NOT_SEEN, shown[::8, ::8] == 0)
    areas = finish(map_orthomosaic(path, FLAT).cells).areas
    assert areas.unrecognised == 0 and areas.unseen == pytest.approx(64, rel=0.01)
    assert areas.classes["water"] == pytest.approx(28 * 16 - 64, rel=0.01)


def test_a_gap_does_not_sway_the_ground_beside_it(tmp_path):
    image, recognizer = np.tile(textured(90, 90)[:32, :32], (20, 20, 1)), swayed(usual=-1, limit=3)
    whole = map_orthomosaic(write_ortho(tmp_path / "whole.tif", image), recognizer).cells
    image[np.add(*np.indices(image.shape[:2])) < 600] = 0
    cut = map_orthomosaic(write_ortho(tmp_path / "cut.tif", image, nodata=0), recognizer).cells
    seen = cut.raster.sheets != NOT_SEEN
    assert np.ptp(cut.source[seen]) <= np.ptp(whole.source[whole.raster.sheets != NOT_SEEN]) + 1
    assert set(cut.raster.sheets[seen]) == set(whole.raster.sheets.ravel()) - {NOT_SEEN}


@pytest.mark.parametrize(
    ("crs", "transform"),
    [
        (UTM, Affine(0.013, 0, WEST, 0, -0.013, NORTH)),
        (UTM, Affine(0.23, 0, WEST, 0, 0.23, NORTH) @ Affine.rotation(20)),
        ("EPSG:32632+5773", Affine(0.1, 0, WEST, 0, -0.1, NORTH)),
        ("EPSG:3857", Affine(0.2, 0, 1e6, 0, -0.2, 8.4e6)),
        ("EPSG:2263", Affine(0.3, 0, 1e6, 0, -0.3, 2e5)),
        ("EPSG:4326", Affine(1e-6, 0, 179.9997, 0, -1e-6, 60)),
    ],
)
def test_any_crs_and_resolution_keeps_its_grid_and_true_areas(crs, transform, tmp_path):
    finished = finish(
        map_orthomosaic(write_ortho(tmp_path / "o.tif", POND, crs=crs, transform=transform), FLAT).cells
    )
    corners = transform @ np.array([(0, 0), (645, 0), (645, 483), (0, 483)]).T
    degrees = pyproj.Transformer.from_crs(crs, 4326, always_xy=True).transform(*corners)
    area = abs(pyproj.Geod(ellps="WGS84").polygon_area_perimeter(*degrees)[0])
    assert finished.areas.seen == pytest.approx(area, rel=1e-4)
    if area > 100:  # the first is only five tiles wide
        assert finished.areas.classes["water"] == pytest.approx(
            area * 320 * 160 / POND[..., 0].size, rel=0.15
        )
    export(finished, tmp_path / "z.tif")
    with rasterio.open(tmp_path / "z.tif") as file, rasterio.open(tmp_path / "o.tif") as source:
        steps = np.array(~transform @ file.transform)
        assert file.crs == source.crs and steps == pytest.approx(
            np.diag(steps[::4].round()).ravel(), abs=1e-6
        )


def test_a_damaged_part_is_unseen(small_windows, tmp_path):
    small_windows()
    image = np.full((1200, 1200, 3), COLOURS["grass"], np.uint8) + textured(1200, 1200) % 8
    data = bytearray(
        (path := write_ortho(tmp_path / "o.tif", image, tiled=True, compress="deflate")).read_bytes()
    )
    with rasterio.open(path) as file:
        start = int(file.get_tag_item("BLOCK_OFFSET_2_2", "TIFF", 1))
    data[start : start + 99] = bytes(99)
    path.write_bytes(data)
    mapped = map_orthomosaic(path, FLAT)
    assert (
        "cannot be read" in mapped.shortfall and 0.5 < finish(mapped.cells).areas.seen / 14_400 / TRUE < 0.97
    )


def test_what_is_refused(tmp_path):
    export(finish(map_orthomosaic(write_ortho(tmp_path / "o.tif", POND), FLAT).cells), tmp_path / "z.tif")
    (tmp_path / "text.tif").write_text("no")
    rasterio.shutil.copy(write_ortho(tmp_path / "gone.tif", POND), tmp_path / "v.vrt", driver="VRT")
    (tmp_path / "gone.tif").unlink()
    for path, words in {
        tmp_path / "z.tif": "a map of classes",
        tmp_path / "text.tif": "Cannot read",
        tmp_path / "v.vrt": "gone.tif",
        write_ortho(tmp_path / "a.tif", POND, crs=None): "does not say where",
        write_ortho(tmp_path / "b.tif", POND, crs='LOCAL_CS["site",UNIT["metre",1]]'): "local coordinates",
        write_ortho(tmp_path / "c.tif", POND.astype(np.float32)): "float32",
        write_ortho(tmp_path / "d.tif", POND, 10): "--scale",
        write_ortho(tmp_path / "e.tif", POND * 0, nodata=0): "no data",
    }.items():
        with pytest.raises(OverflyError, match=words):
            map_orthomosaic(path, FLAT)
