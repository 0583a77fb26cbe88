import json
import re

import numpy as np
import pyogrio.raw
import pyproj
import pytest
import shapely
from tests.support.commands import failure_of
from tests.support.recordings import record_survey

from overfly.shared.errors import OverflyError
from overfly.station.change import ChangeOptions, compare
from overfly.station.change.registration import Registration, register
from overfly.station.export import export
from overfly.station.finished.boundary import Boundary
from overfly.station.finished.cells import MapCells
from overfly.station.finished.finish import finish
from overfly.station.finished.grid import CellGrid
from overfly.station.finished.raster import NO_ZONE, NOT_SEEN, UNRECOGNISED, ClassRaster

CLASSES = "grass", "road", "water", "wood"
SIDE, POND = 0.5, 15.0  # metres: a cell, and the pond's radius
X, Y = (np.mgrid[:240, :320][::-1] + 0.5) * SIDE


def site(pond=POND, x=X, y=Y):
    cells = np.zeros(x.shape, np.uint8)
    cells[(np.sin(x / 9) + np.cos(y / 7) > 0.8) & (x > 90)] = 3
    cells[(abs(y - 20 - x / 8) < 3) | (abs(x - 80) < 2.5)] = 1
    cells[np.hypot(x - 40, y - 75) < pond] = 2
    return cells


def grid_at(east=0.0, north=0.0, home=(8.0, 47.0)):
    crs = pyproj.CRS(f"+proj=aeqd +lon_0={home[0]} +lat_0={home[1]} +datum=WGS84")
    return CellGrid(crs, (SIDE, 0, east - 80, 0, -SIDE, north + 60), *X.shape[::-1])


def saved(path, cells, classes=CLASSES, **place):
    raster = ClassRaster.of(grid_at(**place), cells)
    source = np.zeros(raster.sheets.shape, np.uint8)
    export(finish(MapCells(raster, classes, source, np.zeros((1, 4), np.int64), 0)), path)
    return path


@pytest.mark.parametrize(
    ("first", "second", "home"),
    [("gpkg", "gpkg", (11.9, 60.0)), ("tif", "geojson", (180.0, -17.0)), ("geojson", "tif", (8.0, 47.0))],
)
def test_a_pond_that_doubled_is_all_that_changed_on_a_shifted_map(tmp_path, first, second, home):
    before = saved(tmp_path / f"a.{first}", site(), home=home)
    found = compare(before, saved(tmp_path / f"b.{second}", site(POND * 2**0.5), east=7, north=-4, home=home))
    ((was, now, area, zones),) = found.transitions
    assert (was, now, zones) == ("grass", "water", 1) and area == pytest.approx(np.pi * POND**2, rel=0.02)
    assert found.shift == pytest.approx((7, -4), abs=0.2) and found.compared == pytest.approx(19200, rel=0.01)
    assert found.totals["water"][1] / found.totals["water"][0] == pytest.approx(2, rel=0.02)
    assert not found.notes


def test_a_slight_turn_and_scale_are_removed():
    factor, middle = 1.01 * np.exp(0.015j), 80 + 60j
    there = (X + 1j * Y - middle - (3 - 5j)) / factor + middle
    second = site(POND, there.real, there.imag)
    found = register(site(), second, 40)
    assert found.factor == pytest.approx(factor, abs=0.003)
    back = found.undone(second)
    assert (back != site())[back != NOT_SEEN].mean() < 0.01


def test_nothing_is_moved_without_borders_to_go_by():
    road, empty = (abs(X - 80) < 3).astype(np.uint8), np.zeros(X.shape, np.uint8)
    assert (
        register(empty, road, 40) == register(road, empty, 40) == register(road, road, 40) == Registration()
    )
    assert register(road, np.roll(road, 9, axis=1), 40).shift == pytest.approx(9, abs=0.6)


def test_ground_that_either_did_not_see_or_know_is_no_change(tmp_path):
    first, second = site(), site(0)
    first[:, :80], second[:, 80:120] = NOT_SEEN, UNRECOGNISED
    found = compare(saved(tmp_path / "a.gpkg", first), saved(tmp_path / "b.tif", second))
    assert not found.transitions and found.compared == pytest.approx(100 * 120, rel=0.01)
    assert found.unrecognised == pytest.approx(20 * 120, rel=0.02)


def test_strips_and_specks_count_only_when_asked_to(tmp_path):
    second = site(POND + 1)
    second[200:205, 20:25] = 3
    maps = saved(tmp_path / "a.tif", site()), saved(tmp_path / "b.tif", second)
    found, all_of_it = compare(*maps), compare(*maps, ChangeOptions(min_width=0, min_area=0, max_shift=0))
    assert not found.transitions and found.slight == pytest.approx(np.pi * 31 + 6.25, rel=0.15)
    assert all_of_it.changed == pytest.approx(found.slight, rel=0.15) and len(all_of_it.transitions) == 2


def test_classes_are_matched_by_name_and_a_class_of_interest_can_grow(tmp_path):
    first, second = (np.where(site(r) == 2, n, NO_ZONE).astype(np.uint8) for r, n in ((POND, 0), (20, 1)))
    before = saved(tmp_path / "a.tif", first, ("water",))
    found = compare(before, saved(tmp_path / "b.tif", second, ("mud", "Water")))
    assert found.transitions[0][:3] == ("no zone", "water", pytest.approx(np.pi * 175, rel=0.03))
    assert "Only one map has mud" in found.notes[0]


def test_a_boundary_gives_each_fields_change(tmp_path):
    grid = grid_at()
    fields = [shapely.box(0, 0, 80, 240), shapely.box(200, 0, 320, 240)]
    fields = [shapely.transform(box, lambda xy: grid.to_crs(xy, pyproj.CRS(4326))) for box in fields]
    options = ChangeOptions(boundary=Boundary(tmp_path, ["west", "east"], fields))
    found = compare(saved(tmp_path / "a.tif", site()), saved(tmp_path / "b.tif", site(0)), options)
    assert found.changed == pytest.approx(np.pi * POND**2 / 2, rel=0.03)
    assert found.totals["water"] == pytest.approx((found.changed, 0), rel=0.03)
    assert "In west, 0.035 ha changed." in found.lines() and "In east, 0.000 ha changed." in found.lines()


def test_the_verb_prints_and_exports_the_same_hectares(tmp_path, capsys):
    maps = saved(tmp_path / "a.gpkg", site()), saved(tmp_path / "b.gpkg", site(0), east=3)
    assert failure_of("change", *maps, "--json", "--export", tmp_path / "c.gpkg") is None
    (change,) = json.loads(capsys.readouterr().out)["changes"]
    _, _, (shape,), _ = pyogrio.raw.read(tmp_path / "c.gpkg", layer="zones", where="class = 'water → grass'")
    assert shapely.from_wkb(shape).area / 1e4 == pytest.approx(change["hectares"], rel=0.005)
    assert "it is an input" in failure_of("change", *maps, "--export", maps[0])
    assert failure_of("change", *maps) is None
    assert float(re.search(r"lay (\S+) m east", capsys.readouterr().out)[1]) == pytest.approx(3, abs=SIDE / 2)


def test_a_recording_is_a_map(tmp_path):
    folder = record_survey(tmp_path / "flight")
    found = compare(folder, folder)
    assert found.compared > 0 and not found.transitions and found.shift == (0, 0)


def test_maps_that_cannot_be_compared(tmp_path):
    before = saved(tmp_path / "a.tif", site())
    (tmp_path / "own.geojson").write_text('{"type":"FeatureCollection","features":[]}')
    for after, message in (
        (saved(tmp_path / "near.tif", site(), east=3000), "3.0 km apart"),
        (saved(tmp_path / "far.gpkg", site(), home=(-100, -40)), "do not overlap"),
        (saved(tmp_path / "other.tif", site(), tuple("abcd")), "different classes"),
        (saved(tmp_path / "blind.tif", site() * 0 + UNRECOGNISED), "no ground that both"),
        (saved(tmp_path / "b.kml", site()), "is no map"),
        (tmp_path / "own.geojson", "what ground was seen"),
    ):
        with pytest.raises(OverflyError, match=message):
            compare(before, after)
