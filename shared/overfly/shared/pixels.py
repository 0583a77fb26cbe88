"""The two forms a frame's pixels come in: a BGR array, or a camera's YUV420 planes."""

from dataclasses import dataclass
from typing import Literal, TypeAlias

import numpy as np


Bytes: TypeAlias = np.ndarray  # of uint8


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
    """Width and height."""
    height, width = (pixels.y if isinstance(pixels, Yuv420) else pixels).shape[:2]
    return width, height


def to_bgr(pixels: Pixels) -> Bytes:
    """The frame as a BGR array; an array is returned as it is."""
    if not isinstance(pixels, Yuv420):
        return pixels
    import cv2

    width, height = size_of(pixels)
    u, v = (plane.repeat(2, axis=0).repeat(2, axis=1)[:height, :width] for plane in (pixels.u, pixels.v))
    return cv2.cvtColor(cv2.merge([pixels.y, v, u]), cv2.COLOR_YCrCb2BGR)
