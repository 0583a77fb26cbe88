"""A boundary in each format, and the areas inside it."""

import csv
import io
import json

import numpy as np
import pyogrio.raw
import pyproj
import pytest
import shapely
from tests.support.orthomosaics import NORTH, TRUE, UTM, WEST, cells_of

from overfly.shared.errors import DataError
from overfly.station.export import encode, export
from overfly.station.finished.boundary import read_boundary
from overfly.station.finished.finish import FinishOptions, finish
from overfly.station.finished.raster import NOT_SEEN, UNRECOGNISED

# Stripes 25 m wide. The second field hangs 20 m over the map's east edge.
GROUND = np.tile(np.repeat([0, 1, UNRECOGNISED, 0], 25), (100, 1))
FIELDS = [shapely.box(WEST + x, NORTH - 60, WEST + x + 50, NORTH - 20) for x in (10, 70)]
NAMES = ["=Süd <b>", "east"]


def in_degrees(shape):
    return shapely.transform(
        shape, pyproj.Transformer.from_crs(UTM, 4326, always_xy=True).transform, interleaved=False
    )


def saved(path, shapes=FIELDS, crs=UTM, **options):
    names = [np.array(NAMES[: len(shapes)], object)]
    pyogrio.raw.write(
        path, shapely.to_wkb(shapes), names, ["Name"], crs=crs, geometry_type="Polygon", **options
    )
    return path


def clipped(path):
    return finish(cells_of(GROUND), FinishOptions(boundary=read_boundary(path)))


@pytest.mark.parametrize("name", ["b.geojson", "b.gpkg", "b.shp", "b.kml"])
def test_each_field_has_its_areas(name, tmp_path):
    options = {"driver": "KML"} if name.endswith("kml") else {}
    finished = clipped(saved(tmp_path / name, **options))
    assert [field.name for field in finished.fields] == NAMES
    found = [[*f.classes.values(), f.unrecognised, f.unseen] for f in finished.fields]
    np.testing.assert_allclose(
        found, np.multiply([[15, 25, 0, 10, 0], [25, 0, 0, 5, 20]], 40 * TRUE), atol=0.1
    )
    assert finished.facts()["unseen"] == {"area_m2": 801, "hectares": 0.0801, "share": 0.2}
    assert sum(zone.area for zone in finished.zones) == pytest.approx(65 * 40 * TRUE, abs=0.1)
    assert (finished.raster.on(finished.raster.grid) != NOT_SEEN).sum() == 80 * 40


def test_csv_lists_areas_after_the_zones_and_is_still_ours(tmp_path):
    finished = finish(
        cells_of(GROUND),
        FinishOptions(boundary=read_boundary(saved(tmp_path / "b.gpkg")), crs=pyproj.CRS(UTM)),
    )
    rows, areas = (
        list(csv.DictReader(io.StringIO(encode(finished, s).decode("utf-8-sig"))))
        for s in (".csv", ".areas.csv")
    )
    assert sum(float(row["area_m2"] or 0) for row in rows) == pytest.approx(65 * 40 * TRUE, abs=0.1)
    (stripe,) = (row for row in rows[:3] if row["class"] == "b")
    assert [float(stripe["x"]), float(stripe["y"])] == pytest.approx([WEST + 37.5, NORTH - 40], abs=0.02)
    for table in rows[3:], areas:
        assert [table[1][key] for key in ("field", "class", "hectares", "share")] == [
            "'" + NAMES[0],
            "b",
            "0.1001",
            "0.5000",
        ]
        assert sum(float(row["share"]) for row in table) == pytest.approx(2)
    for name in ["z.csv", "z.areas.csv"] * 2:
        export(finished, tmp_path / name)


@pytest.mark.parametrize(
    "geometry",
    [
        FIELDS[0],
        FIELDS[0].boundary,
        shapely.force_3d(FIELDS[0]),
        shapely.GeometryCollection([FIELDS[0], FIELDS[0].centroid]),
    ],
)
def test_a_bare_geometry_as_people_save_it(geometry, tmp_path):
    text = json.dumps(in_degrees(geometry).__geo_interface__, indent=1)
    (path := tmp_path / "B.GeoJSON").write_text(text, "utf-8-sig", newline="\r\n")
    (field,) = clipped(path).fields
    assert field.name == "polygon 1" and field.total == pytest.approx(2000 * TRUE, abs=0.1)


def test_a_boundary_that_crosses_itself_or_another(tmp_path):
    bow = shapely.Polygon(np.array(FIELDS[0].exterior.coords)[[0, 2, 1, 3]])
    finished = clipped(saved(tmp_path / "b.gpkg", [bow, FIELDS[0]]))
    totals = [areas.total / TRUE for areas in (*finished.fields, finished.areas)]
    assert totals == pytest.approx([1000, 2000, 2000], abs=0.1)


def test_a_boundary_along_a_border_takes_nothing_from_beyond_it(tmp_path):
    finished = clipped(
        saved(tmp_path / "b.gpkg", [shapely.box(WEST + 24.99999, NORTH - 9, WEST + 50, NORTH)])
    )
    assert [zone.name for zone in finished.zones] == ["b"] and finished.gaps.is_empty


def test_what_is_refused(tmp_path):
    saved(tmp_path / "bare.shp").with_suffix(".prj").unlink()
    saved(saved(tmp_path / "two.gpkg", layer="farm"), layer="lakes")
    saved(tmp_path / "swapped.geojson", [shapely.transform(in_degrees(FIELDS[0]), np.fliplr)], "EPSG:4326")
    (tmp_path / "point.geojson").write_text('{"type": "Point", "coordinates": [9, 47]}')
    (tmp_path / "cut.kml").write_text("<kml")
    for name, words in {
        "bare.shp": "does not state its coordinate system",
        "two.gpkg": "farm, lakes",
        "swapped.geojson": "longitude first",
        "point.geojson": "no polygon",
        "cut.kml": "cannot be read",
        "b.dxf": r"\.gpkg",
    }.items():
        with pytest.raises(DataError, match=words):
            clipped(tmp_path / name)
