"""Every format is read back by GDAL."""

import csv
import io
import json
import subprocess
import sys

import numpy as np
import pyogrio.raw
import pytest
import rasterio
import shapely
from PIL import Image
from tests.support.flights import GRASS, HOME, ROAD, WATER, LabelReader, in_metres, shoot, to_degrees
from tests.support.maps import dotted

from overfly.onboard.pipeline.pipeline import Pipeline
from overfly.shared.geo.zone_map import ZoneMap
from overfly.shared.geo.zones import UnlocatedZones
from overfly.station.export import ExportError, encode, export
from overfly.station.finished.raster import NO_ZONE, NOT_SEEN

NAMES = "grass", '=rø<b>ad & "co", $x^$\x07', "water", "soil"
HOMES = HOME, (-70.6, -33.4), (180.0, -16.8)


def ground(x, y):
    return np.where(abs(np.hypot(x, y) - 9) < 4, WATER, np.where(abs(y - 40) < 3, ROAD, GRASS))


def flown(home=HOME):
    pipeline = Pipeline(LabelReader(NAMES, NAMES[1:]), check_heading=False)
    for index in range(8):
        pipeline.process(shoot(ground, 1, 10 * index - 10, index=index, home=home))
    pipeline.flush()
    return ZoneMap.of(pipeline.snapshot())  # as a subscriber holds it


def features(path, **options):
    for layer, _ in pyogrio.list_layers(path):
        meta, _, geometries, columns = pyogrio.raw.read(path, layer=layer, **options)
        for row, geometry in enumerate(geometries):
            yield (
                {n: c[row] for n, c in zip(meta["fields"], columns, strict=True)},
                shapely.from_wkb(geometry),
            )


@pytest.mark.parametrize("home", HOMES)
@pytest.mark.parametrize("suffix", [".geojson", ".KML"])
def test_outlines(home, suffix, tmp_path):
    zone_map = flown(home)
    export(zone_map, tmp_path / f"map{suffix}")
    found = [(fields, shape) for fields, shape in features(tmp_path / f"map{suffix}") if fields.get("class")]
    assert len(found) == len(zone_map.zones) == 2
    for fields, shape in found:
        zone = min(zone_map.zones.values(), key=lambda zone: abs(zone.area - float(fields["area_m2"])))
        assert fields["class"].replace("\\x07", "\x07") == zone.name and float(fields["area_m2"]) == zone.area
        assert shape.is_valid and all(part.exterior.is_ccw for part in shapely.get_parts(shape))
        assert in_metres(shape, home).area == pytest.approx(zone.area, rel=0.01)
        assert all(
            -180 <= p.bounds[0] < p.bounds[2] <= min(180, p.bounds[0] + 1) for p in shapely.get_parts(shape)
        )
        assert (shape.geom_type == "MultiPolygon") == (home[0] == 180)
    (moat,) = (in_metres(shape, home) for fields, shape in found if fields["class"] == "water")
    assert [moat.intersects(shapely.Point(x, 1)) for x in (-9, 1, 9, 16)] == [True, False, True, False]


def test_geojson_holds_the_ground_covered_and_unlocated_zones(tmp_path):
    zone_map = flown()
    export(zone_map, tmp_path / "map.geojson", [UnlocatedZones("a.jpg", "water", 2, 300)])
    collection = json.loads((tmp_path / "map.geojson").read_bytes())
    covered = in_metres(shapely.geometry.shape(collection["coverage"]))
    assert covered.area == pytest.approx(zone_map.area_covered(), rel=0.01)
    fields, shape = list(features(tmp_path / "map.geojson"))[-1]
    assert (fields["class"], fields["frame"], fields["zones"], shape) == ("water", "a.jpg", 2, None)


def test_csv(tmp_path):
    export(zone_map := flown(), tmp_path / "map.csv")
    rows = list(features(tmp_path / "map.csv", X_POSSIBLE_NAMES="longitude", Y_POSSIBLE_NAMES="latitude"))
    for (fields, point), (_, zone) in zip(rows, sorted(zone_map.zones.items()), strict=True):
        assert int(fields["id"]) == zone.id == zone_map.piece_at(point.x, point.y).zone
    with (tmp_path / "map.csv").open(encoding="utf-8-sig", newline="") as file:
        assert {row["class"] for row in csv.DictReader(file)} == {"water", f"'{NAMES[1][:-1]}\\x07"}


@pytest.mark.parametrize("home", HOMES)
def test_geotiff(home, tmp_path):
    export(zone_map := flown(home), tmp_path / "map.tif")
    with rasterio.open(tmp_path / "map.tif") as file:
        longitudes, latitudes = to_degrees([9, -9, 0, 0, 30], np.array([0, 0, 0, 40, 0]), home)
        longitudes = np.where(longitudes < file.bounds.left, longitudes + 360, longitudes)
        values = [int(value[0]) for value in file.sample(zip(longitudes, latitudes, strict=True))]
        assert values == [1, 1, NO_ZONE, 0, NOT_SEEN] and file.nodata == NOT_SEEN
        assert file.crs.to_epsg() == 4326 and file.tags(1)["CLASS_1"] == "water"
        for (row, column), value in list(np.ndenumerate(file.read(1)))[::7]:
            piece = zone_map.piece_at(*file.xy(row, column))
            assert value == piece.label if piece and piece.zone in zone_map.zones else value >= NO_ZONE


def test_picture(tmp_path):
    export(flown(), tmp_path / "map.png")
    with Image.open(tmp_path / "map.png") as picture:
        assert sum(count > 10_000 for count, _ in picture.getcolors(1 << 20)) == 4


def test_an_empty_map(tmp_path):
    for name in "map.geojson", "map.kml", "map.csv":
        export(ZoneMap(), tmp_path / name)
    assert list(features(tmp_path / "map.geojson")) == []
    with pytest.raises(ExportError, match="No frame was located"):
        export(ZoneMap(), tmp_path / "map.tif")


@pytest.mark.parametrize(("name", "message"), [("map.shp", r"\.geojson"), ("missing/map.kml", "no folder")])
def test_what_cannot_be_written(name, message, tmp_path):
    with pytest.raises(ExportError, match=message):
        export(ZoneMap(), tmp_path / name)


def test_vector_formats_need_only_the_base_install():
    script = (
        "import sys; from overfly.cli.main import GROUND_MODULES\n"
        "sys.modules.update(dict.fromkeys(GROUND_MODULES))\n"
        "from overfly.shared.geo.zone_map import ZoneMap; from overfly.station.export import encode\n"
        "import overfly.onboard.replay\n"
        "assert all(encode(ZoneMap(), s) for s in ('.geojson', '.kml', '.csv'))"
    )
    subprocess.run([sys.executable, "-c", script], check=True)


@pytest.mark.filterwarnings("error")  # matplotlib warns of each letter that it draws as a box
def test_a_picture_has_its_title_its_given_colours_and_no_boxes_for_letters():
    zone_map, colours = ZoneMap.of(dotted(4, ("道路", "$x"))), {"道路": (1, 2, 3), "$x": (200, 9, 9)}
    picture = Image.open(io.BytesIO(encode(zone_map, ".png", title="flight-0007, noon", colours=colours)))
    assert picture.text["Title"] == "flight-0007, noon"
    assert set(colours.values()) < {colour for _, colour in picture.convert("RGB").getcolors(1 << 24)}
    assert b"80030201" in encode(zone_map, ".kml", colours=colours)
