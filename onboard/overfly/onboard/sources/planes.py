"""A decoded FFmpeg picture as the pipeline's frame."""

from typing import TYPE_CHECKING, Literal

import numpy as np

from overfly.onboard.frame import Frame
from overfly.shared.imaging.images import upright
from overfly.shared.pixels import Bytes, Pixels, Yuv420

if TYPE_CHECKING:
    from av import VideoFrame
    from av.video.plane import VideoPlane

# FFmpeg's AVColorRange and AVColorSpace
_FULL_RANGE = 2
_BT709, _UNSPECIFIED, _BT470BG, _SMPTE170M = 1, 2, 5, 6

_ORIENTATIONS = (1, 8, 3, 6)  # EXIF's, by quarter turns counter-clockwise


def frame_of(picture: "VideoFrame", time: float, index: int, time_error: float = 0.0) -> Frame:
    """The picture as a player shows it. Upright 8-bit 4:2:0, the usual kind, is not copied."""
    orientation = _ORIENTATIONS[round(picture.rotation / 90) % 4]
    return Frame(_pixels(picture, orientation), time, index, orientation=orientation, time_error=time_error)


def _pixels(picture: "VideoFrame", orientation: int) -> Pixels:
    name = picture.format.name
    matrix = _matrix(picture)
    if matrix is None or not name.startswith(("yuv", "yuyv", "uyvy", "nv", "p01")):
        return upright(picture.to_ndarray(format="bgr24"), orientation)
    full_range = name.startswith("yuvj") or picture.color_range == _FULL_RANGE
    if name not in ("yuv420p", "yuvj420p"):
        kept = "JPEG" if full_range else "MPEG"
        picture = picture.reformat(format="yuv420p", src_color_range=kept, dst_color_range=kept)
    y, u, v = (upright(_view(plane), orientation) for plane in picture.planes)
    return Yuv420(y, u, v, full_range, matrix)


def _matrix(picture: "VideoFrame") -> Literal["bt601", "bt709"] | None:
    if picture.colorspace == _UNSPECIFIED:  # players go by size: HD is BT.709
        return "bt709" if picture.width >= 1280 or picture.height > 576 else "bt601"
    if picture.colorspace == _BT709:
        return "bt709"
    return "bt601" if picture.colorspace in (_BT470BG, _SMPTE170M) else None


def _view(plane: "VideoPlane") -> Bytes:
    rows = np.frombuffer(memoryview(plane), np.uint8, plane.height * plane.line_size)
    return rows.reshape(plane.height, plane.line_size)[:, : plane.width]
