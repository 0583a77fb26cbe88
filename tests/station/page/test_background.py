import math

import cv2
import numpy as np
import pyproj
import pytest
import rasterio
from rasterio.transform import Affine

from overfly.shared.errors import OverflyError
from overfly.station.page.backgrounds.geotiff import Background

QUARTERS = np.array([[(200, 30, 30), (30, 200, 30)], [(30, 30, 200), (90, 90, 90)]], np.uint8)


def write(path, crs, middle, step, side=64, scale=1, overviews=()):
    """Four flat colours round `middle`. Returns the longitude and latitude of the middle of each."""
    x, y = pyproj.Transformer.from_crs(4326, crs, always_xy=True).transform(*middle)
    transform = Affine(step, 0, x - step * side / 2, 0, -step, y + step * side / 2)
    kind = np.uint8 if scale == 1 else np.uint16
    bands = QUARTERS.transpose(2, 0, 1).repeat(side // 2, 1).repeat(side // 2, 2).astype(kind) * scale
    with rasterio.open(path, "w", "GTiff", side, side, 3, crs, transform, kind) as file:
        file.write(bands)
        file.build_overviews(list(overviews))
    to_earth, reach = pyproj.Transformer.from_crs(crs, 4326, always_xy=True), step * side / 4
    return [to_earth.transform(x + east, y + north) for north in (reach, -reach) for east in (-reach, reach)]


def colour_at(background, zoom, longitude, latitude):
    east, north = pyproj.Proj("EPSG:3857")(longitude, latitude)
    x, y = (int((0.5 + metres / (math.tau * 6378137)) * 256 * 2**zoom) for metres in (east, -north))
    data, _ = background.tile(zoom, x // 256, y // 256)
    return cv2.imdecode(np.frombuffer(data, np.uint8), cv2.IMREAD_COLOR)[y % 256, x % 256, ::-1]


@pytest.mark.parametrize(
    ("crs", "middle", "step"),
    [
        ("EPSG:32615", (-91.99, 46.84), 0.5),
        ("EPSG:4326", (151.2, -33.9), 1e-5),
        ("EPSG:4326", (180.0, -16.8), 1e-5),
        ("EPSG:32760", (179.99999, -16.8), 2),
    ],
)
def test_tiles_put_the_picture_where_it_lies(tmp_path, monkeypatch, crs, middle, step):
    monkeypatch.setattr(
        "overfly.station.page.backgrounds.geotiff._OUTLINE", 64
    )  # so that both ways are taken
    places = write(tmp_path / "ortho.tif", crs, middle, step, side=256, overviews=[2, 4])
    background = Background(tmp_path / "ortho.tif")
    for zoom in range(background.finest - 4, background.finest + 1):
        found = [colour_at(background, zoom, *place) for place in places]
        assert np.abs(found - QUARTERS.reshape(4, 3).astype(int)).max() < 12
    assert background.tile(background.finest, 5, 5) is None and background.tile(99, 0, 0) is None


def test_deep_bands_have_one_white_in_every_tile(tmp_path, monkeypatch):
    monkeypatch.setattr("overfly.station.page.backgrounds.geotiff._OUTLINE", 64)
    places = write(tmp_path / "ortho.tif", "EPSG:32632", (8.5, 47.4), 1, side=1024, scale=40)
    background = Background(tmp_path / "ortho.tif")
    assert colour_at(background, background.finest, *places[3]) == pytest.approx([90 / 200 * 255] * 3, abs=4)


def test_a_picture_with_no_place_is_refused(tmp_path):
    cv2.imwrite(tmp_path / "plain.tif", QUARTERS)
    (tmp_path / "text.tif").write_text("not a picture")
    for name, words in (("plain.tif", "does not say where it lies"), ("text.tif", "Give a sound GeoTIFF")):
        with pytest.raises(OverflyError, match=words):
            Background(tmp_path / name)
