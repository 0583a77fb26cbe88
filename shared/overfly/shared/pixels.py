"""The two forms a frame's pixels come in: a BGR array, or a camera's YUV420 planes."""

from dataclasses import dataclass, replace
from functools import cache
from typing import Literal, TypeAlias

import numpy as np

from overfly.shared.errors import FrameError

Bytes: TypeAlias = np.ndarray  # of uint8
_PRIMARIES = {"bt601": (0.299, 0.114), "bt709": (0.2126, 0.0722)}  # red's and blue's share of luma


@dataclass(frozen=True, slots=True)
class Yuv420:
    """Views of a camera's or decoder's planes. Rows may be padded; nothing is copied."""

    y: Bytes
    u: Bytes  # half the size of y each way, rounded up
    v: Bytes
    full_range: bool = True
    matrix: Literal["bt601", "bt709"] = "bt601"


Pixels: TypeAlias = Bytes | Yuv420


def size_of(pixels: Pixels) -> tuple[int, int]:
    """A frame's width and height in pixels."""
    height, width = (pixels.y if isinstance(pixels, Yuv420) else pixels).shape[:2]
    return width, height


def rows_of(pixels: Pixels, top: int, bottom: int) -> Pixels:
    """A view of a frame's rows from `top` up to `bottom`, both of which are even."""
    if not isinstance(pixels, Yuv420):
        return pixels[top:bottom]
    half = slice(top // 2, bottom // 2)
    return replace(pixels, y=pixels.y[top:bottom], u=pixels.u[half], v=pixels.v[half])


def check_pixels(pixels: Pixels) -> None:
    """Raise FrameError unless this is a well-formed frame. Kernels do not check bounds themselves."""
    if isinstance(pixels, Yuv420):
        planes = (pixels.y, pixels.u, pixels.v)
        if not all(isinstance(p, np.ndarray) and p.dtype == np.uint8 and p.ndim == 2 for p in planes):
            raise FrameError("A YUV420 frame's planes must be two-dimensional uint8 arrays.")
        half = tuple((side + 1) // 2 for side in pixels.y.shape)
        if not pixels.u.shape == pixels.v.shape == half or pixels.matrix not in _PRIMARIES:
            raise FrameError(
                f"The frame has {pixels.matrix} chroma planes of {pixels.u.shape} and {pixels.v.shape}; "
                f"expected bt601 or bt709, and {half}. Slice off any row padding."
            )
    elif not isinstance(pixels, np.ndarray):
        raise FrameError(
            f"The frame is a {type(pixels).__name__}; expected a BGR array, as cv2.imread gives."
        )
    elif pixels.dtype != np.uint8 or pixels.shape[2:] != (3,):
        raise FrameError(
            f"The frame is {pixels.dtype} {pixels.shape}; expected uint8 (height, width, 3) in BGR order. "
            "Convert it first, for example with cv2.cvtColor."
        )
    if 0 in size_of(pixels):
        raise FrameError("The frame is empty; expected at least one pixel.")


def is_blank(pixels: Pixels) -> bool:
    """Whether the frame is black, or white, all over: a lens cap or a dazzled sensor, and no ground."""
    image = pixels.y if isinstance(pixels, Yuv420) else pixels
    margin = 32 if isinstance(pixels, Yuv420) and not pixels.full_range else 20
    if margin < image.item((0,) * image.ndim) < 255 - margin:
        return False
    sample = image[:: len(image) // 32 + 1, :: image.shape[1] // 32 + 1]
    return bool(max((sample <= margin).mean(), (sample >= 255 - margin).mean()) > 0.99)


@cache
def colour_terms(full_range: bool, matrix: str) -> np.ndarray:
    """How to reach full-range BT.601: luma's black level, then yy, yu, yv, uu, uv, vu and vv.

    Each term is in 128ths of the second channel, to add to the first. Chroma is taken about 128.
    """
    (kr, kb), (red, blue) = _PRIMARIES[matrix], _PRIMARIES["bt601"]
    luma_gain, gain = (1, 1) if full_range else (255 / 219, 255 / 224)
    b, r = 2 * (1 - kb) * gain, 2 * (1 - kr) * gain  # B − Y for each U, and R − Y for each V
    green = (1 - red - blue) / (1 - kr - kb)
    yu, yv = b * (blue - green * kb), r * (red - green * kr)
    u, v = 2 * (1 - blue), 2 * (1 - red)
    terms = (luma_gain - 1, yu, yv, (b - yu) / u - 1, -yv / u, -yu / v, (r - yv) / v - 1)
    return np.array([0 if full_range else 16, *(round(128 * term) for term in terms)], np.int16)


def to_bgr(pixels: Pixels) -> Bytes:
    """The frame as a BGR array; an array is returned as it is."""
    if not isinstance(pixels, Yuv420):
        return pixels
    from overfly.shared.kernels.colour import yuv_to_bgr

    terms = colour_terms(pixels.full_range, pixels.matrix)
    return yuv_to_bgr(pixels.y, pixels.u, pixels.v, terms)


def resized(pixels: Pixels, size: tuple[int, int]) -> Pixels:
    """The frame at another width and height, to the same bits on every CPU."""
    if not isinstance(pixels, Yuv420):
        return _resized(pixels, size)
    half = ((size[0] + 1) // 2, (size[1] + 1) // 2)
    return replace(pixels, y=_resized(pixels.y, size), u=_resized(pixels.u, half), v=_resized(pixels.v, half))


def _resized(image: Bytes, size: tuple[int, int]) -> Bytes:
    from overfly.shared.kernels.resample import resample

    # Interpolation alone would skip pixels past a halving, and alias fine texture.
    while image.shape[1] > 2 * size[0] and image.shape[0] > 2 * size[1]:
        height, width = image.shape[0] // 2, image.shape[1] // 2
        image = resample(image[: 2 * height, : 2 * width], width, height)
    return resample(image, *size)
