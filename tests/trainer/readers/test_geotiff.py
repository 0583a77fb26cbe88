import json
import shutil
import tracemalloc
import warnings

import numpy as np
import pyogrio.raw
import pyproj
import pytest
import rasterio
import shapely
from tests.support.labels import BOXES, PHOTO, TRUTH, assert_is_scene, corners, read, write
from tests.support.maps import dotted

from overfly.shared.errors import DataError
from overfly.shared.geo.zone_map import ZoneMap
from overfly.shared.geo.zones import MapGrid
from overfly.station.export import export
from overfly.trainer.readers import read_datasets

UTM = "EPSG:32615"
EAST, NORTH, PIXEL = 576_000, 5_188_000, 0.25
PLANES = PHOTO[..., ::-1].transpose(2, 0, 1)


def write_tiff(path, planes=PLANES, size=None, crs=UTM, **options):
    path.parent.mkdir(exist_ok=True)
    count, height, width = planes.shape
    options.setdefault("transform", rasterio.Affine(PIXEL, 0, EAST, 0, -PIXEL, NORTH))
    with rasterio.open(
        path, "w", "GTiff", *(size or (width, height)), count, crs, dtype=planes.dtype, **options
    ) as file:
        file.write(planes, window=((0, height), (0, width)))
    return path


def ring(box, crs=UTM):
    move = pyproj.Transformer.from_crs(UTM, crs, always_xy=True).transform
    return [move(EAST + x * PIXEL, NORTH - y * PIXEL) for x, y in [*corners(box), box[:2]]]


def layer(crs=UTM, stated=True, boxes=BOXES, fields=lambda name: {"fid": 1, "Class": name}):
    features = [
        {"properties": fields(name), "geometry": {"type": "MultiPolygon", "coordinates": [[ring(box, crs)]]}}
        for name, box in boxes.items()
    ]
    name = "urn:ogc:def:crs:" + crs.replace(":", "::")
    return {
        "features": features,
        **({"crs": {"type": "name", "properties": {"name": name}}} if stated else {}),
    }


@pytest.fixture
def root(tmp_path):
    write_tiff(tmp_path / "ortho.tif")
    write(tmp_path / "labels.geojson", layer())
    return tmp_path


@pytest.mark.parametrize(
    ("crs", "stated"),
    [(UTM, True), (UTM, False), ("OGC:CRS84", False), ("EPSG:4326", True), ("EPSG:3857", True)],
)
def test_polygons_in_any_crs_give_the_same_samples(root, crs, stated):
    write(root / "labels.geojson", layer(crs, stated))
    assert_is_scene(dataset := read(root))
    assert dataset.examples[0].ground_resolution == pytest.approx(PIXEL, rel=1e-3)


def test_either_file_or_both_can_be_named(root):
    assert_is_scene(read(root / "ortho.tif"))
    assert_is_scene(read(root / "labels.geojson"))
    assert_is_scene(read(write_tiff(root / "elsewhere" / "b.tif"), root / "labels.geojson"))


@pytest.mark.parametrize(
    ("crs", "pixel", "north", "metres"),
    [("EPSG:3857", 2, 8_399_738, 1.002), ("EPSG:4326", 1e-5, 60, 0.788), ("EPSG:2263", 1, 200_000, 0.3048)],
)
def test_resolution_is_in_metres_of_ground(tmp_path, crs, pixel, north, metres):
    write_tiff(tmp_path / "a" / "1.tif", crs=crs, transform=rasterio.Affine(pixel, 0, 10, 0, -pixel, north))
    assert read(tmp_path, training=False).examples[0].ground_resolution == pytest.approx(metres, rel=2e-3)


def test_16_bits_extra_bands_and_a_height_model_beside_it(root):
    write_tiff(root / "ortho.tif", np.concatenate([PLANES, PLANES[:2]]).astype(np.uint16) * 257)
    write_tiff(root / "dsm.tif", PLANES[:1].astype(np.float32))
    assert_is_scene(dataset := read(root))
    assert "dsm.tif" in dataset.notes[0]


def test_holes_and_transparent_pixels_are_unlabelled(root):
    alpha = np.full((1, 48, 64), 255, np.uint8)
    alpha[..., :10] = 0
    write_tiff(root / "ortho.tif", np.concatenate([PLANES, alpha]), photometric="RGB", alpha="YES")
    content = layer()
    content["features"][1]["geometry"]["coordinates"][0].append(ring(BOXES["water"]))
    content["features"][2]["properties"]["Class"] = None
    content["features"].append({"properties": {"Class": "x"}, "geometry": None})
    write(root / "labels.geojson", content)
    dataset = read(root)
    np.testing.assert_array_equal(
        dataset.examples[0].read_mask(), np.where((TRUTH == 2) | (alpha[0] == 0), 255, TRUTH)
    )
    assert "2 features" in dataset.notes[0]


def test_a_layer_for_each_class(tmp_path):
    write_tiff(tmp_path / "ortho.tif")
    for name, box in BOXES.items():
        write(tmp_path / f"{name}.geojson", layer(boxes={name: box}, fields=lambda name: {"id": 1}))
    assert_is_scene(read(tmp_path))


def test_a_gigapixel_raster_is_read_by_windows(root):
    write_tiff(root / "ortho.tif", size=(40_000, 30_000), tiled=True, sparse_ok=True)
    write(root / "labels.geojson", layer(boxes={**BOXES, "sand": (19_990, 14_990, 20_010, 15_010)}))
    tracemalloc.start()
    try:
        dataset = read(root)
        first = dataset.examples[0].read_image()
        peak = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    assert peak < 50e6
    assert [e.size for e in dataset.examples] == [(1000, 1000)] * 5
    assert sum(e.areas for e in dataset.examples).tolist() == [384, 608, 400, 64]
    np.testing.assert_array_equal(first[:48, :64], PHOTO)


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (layer("EPSG:32616", stated=False), r"No polygon of .*labels\.geojson lies on .*ortho\.tif"),
        (
            layer(fields=lambda name: {"a": name, "b": "Ann"}),
            "has the fields a, b; expected a field named class",
        ),
        (layer(fields=lambda name: {"id": 3}), "has no filled field"),
        ({**layer(), "crs": {"properties": {"name": "mine"}}}, "unknown CRS 'mine'"),
        ({"features": [{"geometry": {"type": "Polygon", "coordinates": [[1]]}}]}, "feature 1 has a broken"),
        (layer(boxes={"a": (0, 0, np.inf, 5)}), "feature 1 has a broken"),
        ({**layer(), "crs": layer("EPSG:4326")["crs"]}, "No polygon .* read as WGS 84"),
        ({"features": []}, "has no labelled ground"),
    ],
)
def test_bad_polygons(root, content, message):
    write(root / "labels.geojson", content)
    with pytest.raises(DataError, match=message):
        read(root)


def test_bad_rasters(root):
    write_tiff(root / "ortho.tif", crs=None)
    with pytest.raises(DataError, match="needs a GeoTIFF with a CRS"):
        read(root)
    write_tiff(root / "ortho.tif", PLANES.astype(np.uint16) * 8)
    with pytest.raises(DataError, match="values up to only 1480"):
        read(root)
    write(root / "ortho.tif", "II*")
    with pytest.raises(DataError, match=r"ortho\.tif is damaged"):
        read(root)


def write_layer(path, boxes=BOXES, crs=UTM, stated=True, field="Class", **options):
    shapes = shapely.to_wkb([shapely.Polygon(ring(box, crs)) for box in boxes.values()])
    path.parent.mkdir(exist_ok=True)
    with warnings.catch_warnings(action="ignore"):  # of a layer with no CRS
        pyogrio.raw.write(
            path,
            shapes,
            [np.array(list(boxes), object)] if field else [],
            [field] if field else [],
            geometry_type="Polygon",
            crs=crs if stated else None,
            **options,
        )
    return path


@pytest.mark.parametrize("suffix", [".gpkg", ".shp"])
@pytest.mark.parametrize(("crs", "stated"), [(UTM, True), (UTM, False), ("EPSG:4326", True)])
def test_a_geopackage_or_shapefile_gives_the_same_samples(tmp_path, suffix, crs, stated):
    path = write_layer(tmp_path / "gis" / f"areas{suffix}", crs=crs, stated=stated)
    tiff = write_tiff(tmp_path / "flight" / "ortho.tif")
    zipped = shutil.make_archive(tmp_path / "areas", "zip", path.parent)
    for paths in [tmp_path], [path, tiff], [path.parent, tiff.parent], [zipped, tiff]:
        assert_is_scene(read(*paths))
    assert_is_scene(dataset := read(*path.parent.iterdir(), tiff))
    assert dataset.sources == (str(path),)


def test_the_layers_of_a_geopackage_may_be_its_classes(tmp_path):
    write_tiff(tmp_path / "ortho.tif")
    for name, box in BOXES.items():
        write_layer(tmp_path / "site.gpkg", {name: box}, field=None, layer=name)
    assert_is_scene(read(tmp_path))


def test_a_projects_other_layers_are_left_out(root):
    write_layer(root / "boundary.shp", {"North field": (0, 0, 64, 48)}, field="name")
    assert_is_scene(dataset := read(root))
    assert "boundary.shp" in dataset.notes[0] and dataset.sources == (str(root / "labels.geojson"),)


def test_a_broken_layer_is_named(root):
    write_layer(root / "areas.shp").with_suffix(".dbf").unlink()
    with pytest.raises(DataError, match=r"lacks its areas\.dbf"):
        read(root)
    with pytest.raises(DataError, match=r"a\.gpkg cannot be read"):
        read(write(root / "a.gpkg", "not a database"))


def test_overflys_own_maps_are_labels_only_if_named_or_edited(root):
    longitude, latitude = ring((32, 24, 32, 24), "OGC:CRS84")[0]
    zone_map = ZoneMap.of(dotted(4, ("sand", "reed"), MapGrid(latitude, longitude, 0.2)))
    for name in "zones.geojson", "zones.tif":
        export(zone_map, root / name)
    write(root / "pretty.geojson", json.loads((root / "zones.geojson").read_bytes()))
    for named in root, root / "ortho.tif", root / "labels.geojson":
        assert_is_scene(read(named))
    assert all(name in " ".join(read(root).notes) for name in ("zones.geojson", "pretty.geojson"))
    assert read(root / "zones.geojson").classes == ("reed", "sand")
    (root / "labels.geojson").unlink()
    (root / "pretty.geojson").unlink()
    with pytest.raises(DataError, match="Overfly's own maps"):
        read(root)
    write(root / "zones.geojson", (root / "zones.geojson").read_text().replace("sand", "clay"))
    assert read(root).classes == ("clay", "reed")


def test_windows_have_footprints_and_those_without_labels_are_kept_for_the_teacher(tmp_path):
    write_tiff(tmp_path / "site" / "ortho.tif", size=(5000, 900), tiled=True, sparse_ok=True)
    write(tmp_path / "site" / "labels.geojson", layer())
    dataset = read_datasets([tmp_path / "site"])
    windows = (*dataset.examples, *dataset.unlabelled)
    assert len(dataset.examples) == 1 and sum(window.size[0] for window in windows) == 5000
    assert windows[-1].read_image().shape == (900, windows[-1].size[0], 3) and not windows[-1].areas.any()
    corners = ring((5000 - windows[-1].size[0], 0, 5000, 900), "EPSG:4326")[:4]
    assert windows[-1].footprint == pytest.approx(np.array(corners), abs=1e-7)
