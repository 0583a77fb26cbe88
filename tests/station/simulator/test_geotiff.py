import cv2
import numpy as np
import pyproj
import pytest
import rasterio
from rasterio.transform import Affine

from overfly.shared.errors import OverflyError
from overfly.station.simulator.geotiff import read_ground

UTM = "EPSG:32756", Affine(2, 0, 334_000, 0, -2, 6_252_000)
PLACES = {
    "utm": UTM,
    "turned": (UTM[0], Affine(1.8, -0.87, 334_000, -0.87, -1.8, 6_252_000)),
    "degrees at the antimeridian": ("EPSG:4326", Affine(2e-5, 0, 179.9989, 0, -2e-5, -16.8)),
    "web mercator": ("EPSG:3857", Affine(4, 0, 1_200_000, 0, -4, 8_400_000)),
}
MASK = np.zeros((80, 100), np.uint8)
MASK[10:20, 70:80] = 1
RGB = np.array([(40, 120, 60), (250, 20, 10)], np.uint8)[MASK].transpose(2, 0, 1)


def write(path, bands, crs=UTM[0], transform=UTM[1], palette=None, **options):
    shape = dict(zip(("count", "height", "width"), bands.shape, strict=True))
    with rasterio.open(
        path, "w", "GTiff", crs=crs, transform=transform, dtype=bands.dtype, **shape, **options
    ) as f:
        f.write(bands)
        if palette:
            f.write_colormap(1, palette)
    return path


@pytest.mark.parametrize("place", PLACES)
@pytest.mark.parametrize("truth", ["truth.tif", "truth.png"])
def test_the_picture_and_its_truth_keep_their_place(tmp_path, place, truth):
    crs, transform = PLACES[place]
    write(tmp_path / "truth.tif", MASK[None], crs, transform)
    cv2.imwrite(tmp_path / "truth.png", MASK)
    picture = write(tmp_path / "ortho.tif", RGB, crs, transform)
    ground = read_ground(picture, 0.1, truth=tmp_path / truth, classes=("grass", "roof"))
    roof = pyproj.Transformer.from_crs(crs, 4326, always_xy=True).transform(
        *rasterio.transform.xy(transform, 15, 75, offset="ul")
    )
    for found in (ground.image[..., 2] > 145, ground.truth == 1):
        assert np.argwhere(found).mean(axis=0)[::-1] == pytest.approx(ground.to_pixels([roof])[0], abs=0.6)
    assert ground.resolution == pytest.approx(2.05, abs=0.1)
    assert (ground.truth != 255).sum() == pytest.approx(MASK.size, rel=0.06)


@pytest.mark.parametrize(
    ("bands", "options"),
    [
        (np.concatenate([RGB, np.full_like(RGB[:1], 255)]), {"photometric": "RGB", "alpha": "YES"}),
        (RGB.astype(np.uint16) * 16, {}),
        (RGB.astype(np.float32) / 255, {"nodata": np.nan}),
        (RGB.astype(np.int16) * 16, {"nodata": -9999}),
        (RGB, {"nodata": 0}),
        (MASK[None], {"palette": {0: (40, 120, 60), 1: (250, 20, 10)}}),
    ],
)
def test_any_kind_of_raster_gives_the_same_colours(tmp_path, bands, options):
    ground = read_ground(write(tmp_path / "ortho.tif", bands, **options), 0.1)
    np.testing.assert_allclose(ground.image[[50, 16], [30, 76]], [(60, 120, 40), (10, 20, 250)], atol=6)


def test_only_the_area_and_the_detail_needed_are_read(tmp_path):
    ground = read_ground(write(tmp_path / "ortho.tif", RGB), finest=5, area=(100, 50))
    assert ground.image.shape == (10, 20, 3)
    assert ground.image.all()


@pytest.mark.filterwarnings("ignore::rasterio.errors.NotGeoreferencedWarning")
def test_bad_input_is_explained(tmp_path):
    ortho, text = write(tmp_path / "ortho.tif", RGB), tmp_path / "text.tif"
    text.write_text("not a picture")
    for path, options, message in [
        (text, {}, "Cannot read"),
        (write(tmp_path / "plain.tif", RGB, None, None), {}, "does not say where it lies"),
        (ortho, {"origin": (10, 10), "area": (100, 100)}, "shows nothing at 10,10"),
        (ortho, {"origin": (10, 10)}, "shows nothing at 10,10"),
        (ortho, {"area": (1e5, 1e5)}, "the limit is 64 megapixels"),
        (ortho, {"truth": ortho, "classes": ("a",)}, "one band of class numbers"),
        (
            ortho,
            {"truth": write(tmp_path / "mask.tif", MASK[None] * 7), "classes": ("a", "b")},
            "the value 7",
        ),
    ]:
        with pytest.raises(OverflyError, match=message):
            read_ground(path, 0.1, **options)
