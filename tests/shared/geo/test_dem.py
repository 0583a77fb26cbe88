import tracemalloc

import numpy as np
import pytest
import rasterio
from rasterio.transform import Affine
from tests.support.dems import HEIGHTS, UTM, hillside, on_earth, write_dem

from overfly.shared.errors import OverflyError
from overfly.shared.geo import dem
from overfly.shared.geo.earth import wrap

COLUMNS, ROWS = np.random.default_rng(0).uniform((4, 4), (96, 76), (200, 2)).T
FEET = "EPSG:2263", Affine(16, 0, 1_000_000, 0, -16, 200_000)
PLACES = {
    "utm": UTM,
    "turned": (UTM[0], Affine(4.5, -2.2, 334_000, -2.2, -4.5, 6_252_000)),
    "south up": (UTM[0], Affine(5, 0, 334_000, 0, 5, 6_252_000)),
    "degrees": ("EPSG:4326", Affine(8e-5, 0, 8.5, 0, -5e-5, 47.2)),
    "degrees at the antimeridian": ("EPSG:4326", Affine(5e-5, 0, 179.998, 0, -5e-5, -16.8)),
    "degrees from 0 to 360": ("EPSG:4326", Affine(5e-5, 0, 280, 0, -5e-5, 30)),
    "utm at the antimeridian": ("EPSG:32760", Affine(5, 0, 819_500, 0, -5, 8_140_000)),
    "web mercator": ("EPSG:3857", Affine(10, 0, 1_200_000, 0, -10, 8_400_000)),
}


def errors(terrain, place=UTM):
    longitudes, latitudes = on_earth(COLUMNS, ROWS, *place)
    return np.abs(terrain.at(wrap(longitudes), latitudes) - hillside(COLUMNS, ROWS))


@pytest.mark.parametrize("place", PLACES)
def test_heights_keep_their_place_in_any_coordinate_system(tmp_path, place):
    terrain = dem.convert(write_dem(tmp_path / "dem.tif", HEIGHTS, *PLACES[place]))
    assert errors(terrain, PLACES[place]).max() < 0.1  # half a pixel out would be 0.6
    assert terrain.heights.dtype == np.float32 and np.isfinite(terrain.heights).all()


@pytest.mark.parametrize(
    ("heights", "place", "stated", "unit"),
    [
        (HEIGHTS / 0.3048, UTM, {"units": "ft"}, None),
        (HEIGHTS / 0.3048, FEET, {"units": "US survey foot"}, None),
        (HEIGHTS / 0.3048, ("EPSG:2263+6360", FEET[1]), {}, None),
        (HEIGHTS, ("EPSG:2263+5703", FEET[1]), {}, None),
        (HEIGHTS, FEET, {"units": "Meters"}, None),
        (HEIGHTS / 0.3048, FEET, {}, "feet"),
        ((HEIGHTS * 100).astype(np.int32), UTM, {"units": "m"}, "cm"),
        (((HEIGHTS - 200) * 50).astype(np.uint16), UTM, {"scales": 0.02, "offsets": 200}, None),
    ],
)
def test_heights_in_any_unit_become_metres(tmp_path, heights, place, stated, unit):
    terrain = dem.convert(write_dem(tmp_path / "dem.tif", heights, *place, **stated), unit)
    assert errors(terrain, place).max() < 0.1


@pytest.mark.parametrize(
    ("mark", "declared"), [(0, 0), (np.nan, np.nan), (np.nan, None), (-9999, None), (-3.4e38, None)]
)
def test_gaps_are_filled_from_the_ground_around_them(tmp_path, mark, declared):
    heights = HEIGHTS.copy()
    heights[45:65, 15:35] = heights[:, -2:] = mark
    terrain = dem.convert(write_dem(tmp_path / "dem.tif", heights, nodata=declared))
    assert errors(terrain).max() < 2  # the ground rises 8 m across the hole
    assert HEIGHTS.min() - 0.01 < terrain.heights.min() < terrain.heights.max() < HEIGHTS.max()


def test_a_place_is_cut_out(tmp_path):
    longitude, latitude = on_earth(70, 25)
    terrain = dem.convert(write_dem(tmp_path / "dem.tif"), around=(latitude, longitude), radius=50)
    assert terrain.heights.shape == (20, 20)
    assert terrain.at(longitude, latitude) == pytest.approx(hillside(70, 25), abs=0.1)


def test_a_dem_of_the_whole_earth_is_read_up_to_its_edge(tmp_path):
    heights = np.tile(np.arange(3600, dtype=np.int16), (10, 1))
    path = write_dem(tmp_path / "dem.tif", heights, "EPSG:4326", Affine(0.1, 0, -180, 0, -0.1, 1))
    terrain = dem.convert(path, around=(0.5, 179.9), radius=50_000)
    assert terrain.at(179.75, 0.5) == pytest.approx(3597, abs=0.2)


def test_a_huge_dem_is_never_read_whole(tmp_path, monkeypatch):
    monkeypatch.setattr(dem, "MAX_NODES", 256)
    side, place = 8192, {"crs": UTM[0], "transform": UTM[1] @ Affine.scale(0.4), "nodata": -9999}
    sparse = {"tiled": True, "sparse_ok": True, "dtype": "float32"}
    with rasterio.open(tmp_path / "dem.tif", "w", "GTiff", side, side, 1, **place, **sparse) as file:
        file.write(np.full((512, 512), 40, np.float32), 1, window=((0, 512), (0, 512)))
        file.write(np.full((512, 512), 90, np.float32), 1, window=((6144, 6656), (4096, 4608)))
    longitude, latitude = on_earth(4352, 6400, UTM[0], place["transform"])
    tracemalloc.start()
    try:
        whole = dem.convert(tmp_path / "dem.tif")
        part = dem.convert(tmp_path / "dem.tif", around=(latitude, longitude), radius=200)
        assert tracemalloc.get_traced_memory()[1] < 4 * side**2 / 20
    finally:
        tracemalloc.stop()
    assert max(whole.heights.shape) == 256 and part.heights.shape == (200, 200)
    assert [whole.at(longitude, latitude), part.at(longitude, latitude)] == pytest.approx([90, 90])
    assert whole.heights.min() == pytest.approx(40)


@pytest.mark.filterwarnings("ignore::rasterio.errors.NotGeoreferencedWarning")
@pytest.mark.parametrize(
    ("written", "asked", "message"),
    [
        ({"heights": np.ones((3, 8, 8), np.uint8)}, {}, r"dem\.tif is a colour picture, not a DEM"),
        ({"heights": np.ones((4, 8, 8), np.uint16)}, {}, "is a colour picture"),
        ({"heights": np.ones((8, 8), np.uint8)}, {}, "such as a hillshade"),
        ({"crs": None, "transform": None}, {}, "does not say where it lies"),
        ({"crs": "EPSG:4326"}, {}, "lies off the earth"),
        ({"crs": FEET[0], "transform": FEET[1]}, {}, "could be feet or metres.*--unit"),
        ({"units": "degC"}, {}, "'degC', an unknown unit"),
        ({"heights": HEIGHTS * 100}, {}, "has no heights from -500 to 9000 m"),
        ({}, {"around": (10, 10)}, r"nothing near 10,10\. Its middle is at -33\.86"),
        ({}, {"around": (151.2, -33.9)}, "Give a latitude, then a longitude"),
        ({"transform": UTM[1] @ Affine.scale(600)}, {}, "km of .* is too much.*--around"),
    ],
)
def test_bad_input_is_explained(tmp_path, written, asked, message):
    with pytest.raises(OverflyError, match=message):
        dem.convert(write_dem(tmp_path / "dem.tif", **written), **asked)
