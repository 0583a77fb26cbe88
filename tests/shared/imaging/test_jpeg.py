import io

import cv2
import numpy as np
import pytest
from PIL import Image

from overfly.shared.errors import FrameError
from overfly.shared.imaging.images import decode_image
from overfly.shared.imaging.jpeg import encode_jpeg
from overfly.shared.pixels import Yuv420, to_bgr

GROUND = cv2.resize(np.random.default_rng(0).integers(0, 256, (40, 50, 3), np.uint8), (203, 157))


def jpeg(mode="RGB", **options):
    file = io.BytesIO()
    Image.fromarray(GROUND).convert(mode).save(file, "JPEG", quality=90, **options)
    return file.getvalue()


@pytest.mark.parametrize("reduce", [1, 2, 4, 8])
@pytest.mark.parametrize(
    "options", [{}, {"subsampling": 0}, {"progressive": True}, {"mode": "L"}, {"mode": "CMYK"}]
)
def test_pixels_are_opencvs(reduce, options):
    data = jpeg(**options)
    flags = getattr(cv2, f"IMREAD_REDUCED_COLOR_{reduce}", cv2.IMREAD_COLOR)
    difference = decode_image(data, "a", reduce).astype(int) - cv2.imdecode(
        np.frombuffer(data, np.uint8), flags
    )
    assert np.abs(difference).max() <= (2 if options.get("mode") == "CMYK" else 0)


DAMAGE = {
    "second half zeros": lambda d, n: d[: n // 2].ljust(n, b"\0"),
    "zeros up to the end marker": lambda d, n: d[: n // 2].ljust(n - 2, b"\0") + d[-2:],
    "erased flash": lambda d, n: d[: n // 2].ljust(n, b"\xff"),
    "a sector of zeros": lambda d, n: d[:4096] + bytes(4096) + d[8192:],
    "a sector of another file": lambda d, n: d[:4096] + np.random.default_rng(1).bytes(4096) + d[8192:],
    "a sector missing": lambda d, n: d[:4096] + d[8192:],
    "cut and closed": lambda d, n: d[: n // 2] + d[-2:],
}


@pytest.mark.parametrize("reduce", [1, 8])
@pytest.mark.parametrize("options", [{}, {"progressive": True}, {"restart_marker_rows": 1}])
@pytest.mark.parametrize("damage", DAMAGE)
def test_damage_is_refused_by_name_and_in_silence(damage, options, reduce, capfd):
    data = jpeg(**options)
    with pytest.raises(FrameError, match=r"a\.jpg is damaged"):
        decode_image(DAMAGE[damage](data, len(data)), "a.jpg", reduce)
    assert capfd.readouterr().err == ""


def test_what_cameras_add_to_a_sound_picture_is_no_damage():
    data = jpeg()
    tables = data.index(b"\xff\xdb")
    padded, between_headers = data[:-2] + bytes(300) + data[-2:], data[:tables] + b"\0\0" + data[tables:]
    for odd in (data + bytes(5000), data + data[:900], padded, between_headers):
        np.testing.assert_array_equal(decode_image(odd, "a"), decode_image(data, "a"))


LAYOUTS = {
    "packed": lambda plane: plane.copy(),
    "padded": lambda plane: np.pad(plane, ((0, 0), (0, 21)))[:, :-21],
    "interleaved": lambda plane: np.dstack([plane, ~plane])[..., 0],
    "upside down": lambda plane: plane[::-1].copy()[::-1],
    "read-only": lambda plane: np.frombuffer(plane.tobytes(), np.uint8).reshape(plane.shape),
}


@pytest.mark.parametrize("layout", LAYOUTS)
@pytest.mark.parametrize("size", [(202, 156), (203, 157), (2, 2)])
@pytest.mark.parametrize("colours", [(True, "bt601"), (False, "bt601"), (True, "bt709")])
def test_planes_are_encoded_as_well_as_their_picture(layout, size, colours):
    y, v, u = cv2.split(cv2.cvtColor(GROUND[: size[1], : size[0]], cv2.COLOR_BGR2YCrCb))
    frame = Yuv420(*map(LAYOUTS[layout], (y, u[::2, ::2], v[::2, ::2])), *colours)
    picture = to_bgr(frame)
    ours, theirs = (decode_image(encode_jpeg(pixels, 90), "a") for pixels in (frame, picture))
    assert cv2.PSNR(ours, picture) > cv2.PSNR(theirs, picture) - 0.5
