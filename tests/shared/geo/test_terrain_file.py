import hashlib
import sys

import msgpack
import numpy as np
import pytest
from tests.support.dems import hillside, on_earth, write_dem

from overfly.shared.errors import OverflyError
from overfly.shared.geo import terrain_file
from overfly.shared.geo.terrain import FLAT, Terrain
from overfly.shared.geo.terrain_file import TerrainError, covers, decode, encode

SLOPE = Terrain(179.999, -16.8, 0.001, 0.002, np.array([[10, 20, 30], [50, 60, 110]], np.float32))


@pytest.mark.parametrize("terrain", [SLOPE, FLAT])
def test_a_terrain_comes_back_as_it_was(terrain):
    again = decode(encode(terrain))
    assert again[:4] == terrain[:4] and again.heights.dtype == np.float32
    np.testing.assert_allclose(again.heights, terrain.heights, atol=0.001)


def test_heights_and_cover_across_the_antimeridian():
    assert SLOPE.at(-179.9995, -16.799) == pytest.approx((25 + 85) / 2)
    assert covers(SLOPE, -179.9995, -16.799)
    assert not any(covers(SLOPE, *place) for place in [(-179.99, -16.8), (180, -16.81), (0, -16.8)])


def test_the_largest_terrain_fits_its_file():
    assert decode(encode(FLAT._replace(east_step=1e-4, north_step=1e-4, heights=np.zeros((2048, 2048)))))


def test_every_cut_and_every_changed_byte_is_refused():
    blob = encode(SLOPE)
    for at in range(len(blob)):
        for damaged in (blob[:at], blob[:at] + bytes([blob[at] ^ 4]) + blob[at + 1 :]):
            with pytest.raises(TerrainError):
                decode(damaged)


@pytest.mark.parametrize(
    "change",
    [{"rows": 3}, {"columns": 0}, {"east_step": 0}, {"span": float("nan")}, {"south": 90}, {"other": 1}],
)
def test_a_sound_checksum_does_not_pass_unsound_fields(change):
    fields = msgpack.unpackb(encode(SLOPE))
    body = msgpack.packb(msgpack.unpackb(fields["body"]) | change)
    with pytest.raises(TerrainError, match="is not a valid terrain"):
        decode(msgpack.packb(fields | {"body": body, "sha256": hashlib.sha256(body).digest()}))


def test_other_files_are_named_for_what_they_are(tmp_path):
    newer = msgpack.packb(msgpack.unpackb(encode(SLOPE)) | {"version": 2})
    for data, message in [
        (newer, "version 2, newer"),
        (b"ncols 4\nnrows 6\n", "is not an Overfly terrain"),
        (encode(SLOPE).ljust(terrain_file.MAX_BYTES + 9), "it is over"),
        (b"II*\0 and no more", "Give a sound GeoTIFF"),
    ]:
        (tmp_path / "site.oft").write_bytes(data)
        with pytest.raises(OverflyError, match=rf"site\.oft.*{message}"):
            terrain_file.load(tmp_path / "site.oft")
    with pytest.raises(TerrainError, match="No such file"):
        terrain_file.load(tmp_path / "absent.oft")


def test_a_geotiff_is_read_with_rasterio_and_without_it_the_way_to_convert_is_given(tmp_path, monkeypatch):
    path = write_dem(tmp_path / "DEM.TIFF")
    assert terrain_file.load(path).at(*on_earth(70, 25)) == pytest.approx(hillside(70, 25), abs=0.1)
    monkeypatch.setitem(sys.modules, "rasterio", None)
    with pytest.raises(TerrainError, match=r"DEM\.TIFF is a GeoTIFF.*`overfly terrain DEM\.tif`"):
        terrain_file.load(path)
