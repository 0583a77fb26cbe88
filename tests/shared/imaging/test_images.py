import struct
import zlib

import cv2
import numpy as np
import pytest
from PIL import Image, ImageOps
from tests.support.labels import PHOTO, save, save_photo, write

from overfly.shared.errors import FrameError
from overfly.shared.imaging.images import find_images, read_header, read_image


@pytest.mark.parametrize("suffix", ["jpg", "png", "webp", "tif"])
@pytest.mark.parametrize("orientation", range(1, 9))
def test_orientation_agrees_with_pillow(tmp_path, suffix, orientation):
    exif = Image.Exif()
    exif[0x0112] = orientation
    path = save(tmp_path / f"a.{suffix}", PHOTO, exif=exif, lossless=True)
    with path.open("rb") as file:
        expected = np.asarray(ImageOps.exif_transpose(Image.open(file)))[..., ::-1]
    assert read_header(path).size == expected.shape[1::-1] == ((48, 64) if orientation > 4 else (64, 48))
    assert np.abs(read_image(path).astype(int) - expected).max() <= 2


@pytest.mark.parametrize("suffix", [".png", ".tif"])
def test_grey_alpha_and_16_bits_become_bgr(tmp_path, suffix):
    grey = PHOTO[..., 1]
    forms = [
        (grey, np.dstack([grey] * 3)),
        (grey.astype(np.uint16) * 257, np.dstack([grey] * 3)),
        (np.dstack([PHOTO, np.full_like(grey, 255)]), PHOTO),
        (PHOTO.astype(np.uint16) * 257, PHOTO),
    ]
    for stored, expected in forms:
        image = read_image(
            write(tmp_path / f"ліс é{suffix.upper()}", cv2.imencode(suffix, stored)[1].tobytes())
        )
        assert image.dtype == np.uint8
        np.testing.assert_array_equal(image, expected)


@pytest.mark.parametrize("suffix", [".png", ".tif"])
def test_12_bits_stored_in_16_are_refused_but_a_dark_picture_is_not(tmp_path, suffix):
    def read(pixels):
        return read_image(write(tmp_path / f"a{suffix}", cv2.imencode(suffix, pixels)[1].tobytes()))

    with pytest.raises(FrameError, match="16 bits a pixel but values up to only"):
        read(PHOTO.astype(np.uint16) * 16)
    np.testing.assert_array_equal(read(PHOTO // 32), PHOTO // 32)
    assert not read(np.zeros((8, 8), np.uint16)).any()


def test_reduced_reading_is_upright_too(tmp_path):
    assert read_image(save_photo(tmp_path / "a.jpg", orientation=6), 4).shape == (12, 16, 3)


@pytest.mark.parametrize("suffix", ["jpg", "png", "tif"])
@pytest.mark.parametrize("kept", [0, 0.05, 0.8])
def test_a_truncated_file_is_refused_by_name(tmp_path, suffix, kept):
    path = save(tmp_path / f"cut.{suffix}", np.random.default_rng(0).integers(0, 255, (64, 64, 3), np.uint8))
    path.write_bytes(path.read_bytes()[: int(path.stat().st_size * kept)])
    with pytest.raises(FrameError, match=rf"cut\.{suffix} is damaged"):
        read_image(path)


def test_a_huge_picture_is_refused_from_its_header(tmp_path):
    data = bytearray(save_photo(tmp_path / "a.png").read_bytes())
    data[16:24] = struct.pack(">II", 40_000, 30_000)
    data[29:33] = struct.pack(">I", zlib.crc32(data[12:29]))
    with pytest.raises(FrameError, match=r"40000 × 30000 px; expected at most 160 megapixels"):
        read_image(write(tmp_path / "a.png", bytes(data)))


def test_finding_skips_system_files_and_survives_a_link_loop(tmp_path):
    for name in ["b.JPG", "a.png", "sub/c.tiff", "._a.png", "__MACOSX/d.jpg", "@eaDir/e.jpg", "Thumbs.db"]:
        write(tmp_path / name, "")
    (tmp_path / "sub" / "up").symlink_to(tmp_path)
    assert [p.name for p in find_images([tmp_path, tmp_path / "a.png"])] == ["a.png", "b.JPG", "c.tiff"]
    assert [p.name for p in find_images([tmp_path], recursive=False)] == ["a.png", "b.JPG"]
    with pytest.raises(FrameError, match="nowhere does not exist"):
        find_images([tmp_path / "nowhere"])


@pytest.mark.parametrize("compression", ["tiff_lzw", "tiff_adobe_deflate"])
def test_a_tiff_with_damaged_strips_is_refused_and_one_with_black_rows_is_not(tmp_path, compression):
    pixels, path = np.random.default_rng(0).integers(1, 256, (400, 300, 3), np.uint8), tmp_path / "a.tif"
    pixels[:20] = 0
    Image.fromarray(pixels).save(path, compression=compression)
    assert np.array_equal(read_image(path), pixels[..., ::-1])
    data = path.read_bytes()
    third = len(data) // 3
    path.write_bytes(data[:third] + bytes(third) + data[2 * third :])
    with pytest.raises(FrameError, match="damaged"):
        read_image(path)
