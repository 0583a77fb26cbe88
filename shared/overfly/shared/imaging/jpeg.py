"""Encodes and decodes JPEG. Decoding reports damage, which OpenCV would hide."""

import re
from collections.abc import Callable

import cv2
import simplejpeg

from overfly.shared.pixels import Bytes, Pixels, Yuv420, size_of, to_bgr

_HARMLESS = re.compile(r"Invalid SOS parameters|Unsupported color conversion")
_LEFT_OVER = re.compile(r"(\d+) extraneous bytes before marker 0xd9")
_SLACK = 8  # bytes that some cameras leave after the last block
_END = b"\xff\xd9"
_FINEST_QUICK = 90  # above this quality, the rounding of simplejpeg's quicker transform shows


class DamagedJpegError(ValueError):
    """Some of the picture's blocks are missing or garbled."""


def encode_jpeg(pixels: Pixels, quality: int) -> bytes:
    """A JPEG file's bytes, with chroma halved each way. Planes in JPEG's own colours go in as they are."""
    own = isinstance(pixels, Yuv420) and pixels.full_range and pixels.matrix == "bt601"
    even = not any(side % 2 for side in size_of(pixels))  # libjpeg would read past an odd edge
    if isinstance(pixels, Yuv420) and own and even and quality <= _FINEST_QUICK:
        planes = pixels.y, pixels.u, pixels.v
        rows = (plane if plane.strides[0] > 0 and plane.strides[1] == 1 else plane.copy() for plane in planes)
        return simplejpeg.encode_jpeg_yuv_planes(*rows, quality)
    return cv2.imencode(".jpg", to_bgr(pixels), [cv2.IMWRITE_JPEG_QUALITY, quality])[1].tobytes()


def decode_jpeg(
    data: bytes, reduce: int, room: Callable[[tuple[int, ...]], Bytes] | None = None
) -> Bytes | None:
    """BGR as stored, with the sides divided by `reduce`; None for an oddity that is no sign of damage.

    `room` is given the shape of the picture as stored, and gives an array to decode it into.
    """
    try:
        height, width, *_ = simplejpeg.decode_jpeg_header(data)
    except (ValueError, KeyError):  # stray bytes between the headers, or a rare subsampling
        return None
    least = {"min_height": -(-height // reduce), "min_width": -(-width // reduce)} if reduce > 1 else {}
    try:
        return simplejpeg.decode_jpeg(data, "BGR", buffer=room and room((height, width, 3)), **least)
    except ValueError as error:
        if _HARMLESS.search(str(error)) or _is_padding(str(error), data):
            return None
        raise DamagedJpegError(error) from error


def _is_padding(warning: str, data: bytes) -> bool:
    """Bytes left at the end are picture data if the decoder lost its place; a camera pads with zeros."""
    if not (found := _LEFT_OVER.search(warning)):
        return False
    count = int(found[1])
    # Any more zeros than were left over have been decoded as picture.
    return (count <= _SLACK or bytes(count) + _END in data) and bytes(count + 2 * _SLACK) + _END not in data
