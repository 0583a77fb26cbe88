"""GeoPackages and other coordinate systems, read back by GDAL."""

import sqlite3
from contextlib import closing
from xml.etree import ElementTree

import numpy as np
import pyogrio.raw
import pyproj
import pytest
import rasterio
import shapely
from tests.support.maps import dotted

from overfly.shared.geo.zone_map import ZoneMap
from overfly.shared.geo.zones import MapGrid
from overfly.station.export import ExportError, export
from overfly.station.finished.cells import flight_cells
from overfly.station.finished.finish import FinishOptions, finish
from overfly.station.finished.grid import PlacementError, crs_named
from overfly.trainer.readers.gis.layers import read_layers
from overfly.trainer.readers.label_files import label_kind

NAMES = "water", "<forêt> 'x\""


def finished(longitude=8.0, **options):
    zone_map = ZoneMap.of(dotted(9, NAMES, MapGrid(47.0, longitude, 1.0)))
    return finish(flight_cells(zone_map), FinishOptions(**options))


@pytest.mark.parametrize(
    ("longitude", "crs", "expected"),
    [
        (8.0, None, 32632),
        (8.0, "EPSG:2056", 2056),
        (180.0, None, 32601),
        (180.0, "4326", 4326),
        (-122.3, "EPSG:2285", 2285),
    ],
)
def test_zones_have_their_place_and_area_in_any_crs(longitude, crs, expected, tmp_path):
    made = finished(longitude, crs=crs and crs_named(crs))
    export(made, tmp_path / "z.gpkg")
    meta, _, shapes, (ids, names, latitudes, longitudes, areas, *_) = pyogrio.raw.read(
        tmp_path / "z.gpkg", layer="zones"
    )
    assert (
        meta["crs"] == f"EPSG:{expected}" and ids.tolist() == list(range(1, 10)) and set(names) == set(NAMES)
    )
    back = pyproj.Transformer.from_crs(expected, 4326, always_xy=True).transform
    shapes = shapely.transform(shapely.from_wkb(shapes), back, interleaved=False)
    assert shapely.contains_xy(shapes, longitudes, latitudes).all()
    measured = [pyproj.Geod(ellps="WGS84").geometry_area_perimeter(shape)[0] for shape in shapes]
    np.testing.assert_allclose(measured, areas, 1e-3)
    _, kinds, totals, *_ = pyogrio.raw.read(tmp_path / "z.gpkg", layer="areas")[3]
    assert totals[kinds == "water"] == pytest.approx(areas[names == "water"].sum(), abs=1)
    export(made, tmp_path / "z.tif")
    with rasterio.open(tmp_path / "z.tif") as file:
        x, y = pyproj.Transformer.from_crs(4326, file.crs, always_xy=True).transform(longitudes, latitudes)
        x = np.where(x < file.bounds.left, x + 360, x)
        assert [NAMES[value] for (value,) in file.sample(zip(x, y, strict=True))] == names.tolist()
        assert file.crs.to_epsg() == (expected if crs else 4326)
        assert (file.read(1) < 2).sum() == pytest.approx(areas.sum(), rel=0.02)


def test_the_style_has_each_class_in_its_colour(tmp_path):
    export(finished(colours={NAMES[1]: (1, 2, 3)}), tmp_path / "z.gpkg")
    meta, _, _, columns = pyogrio.raw.read(
        tmp_path / "z.gpkg", layer="layer_styles", where="f_table_name='zones'"
    )
    style = ElementTree.fromstring(dict(zip(meta["fields"], columns, strict=True))["styleQML"][0])
    (symbol,) = (c.get("symbol") for c in style.iter("category") if c.get("value") == NAMES[1])
    assert style.find(f".//symbol[@name='{symbol}']//Option[@name='color']").get("value") == "1,2,3,255"


def test_it_is_ours_and_no_labels_until_it_is_edited(tmp_path):
    export(finished(), path := tmp_path / "z.gpkg")
    with closing(sqlite3.connect(path)) as database:  # as QGIS does to look at it
        database.executescript("PRAGMA journal_mode = WAL; PRAGMA journal_mode = DELETE")
    assert label_kind(path) is None and label_kind(path, named=True) == "layer"
    assert [set(layer.names) for layer in read_layers([path], True, [])] == [set(NAMES)]
    export(finished(), path)
    with closing(sqlite3.connect(path)) as database:
        database.executescript("PRAGMA journal_mode = WAL; UPDATE areas SET class = 'lake'")
        with pytest.raises(ExportError, match="edited"):
            export(finished(), path)
    with pytest.raises(ExportError, match="edited"):
        export(finished(), path)


def test_a_crs_that_does_not_suit():
    for name in "EPSG:99999", "EPSG:5703", "utm", "":
        with pytest.raises(PlacementError, match="EPSG:32617"):
            crs_named(name)
    assert "not meant for" in finished(crs=crs_named("EPSG:32732")).notes()[0]
    assert not finished(crs=crs_named("EPSG:3857")).notes()
