"""Decodes a JPEG and notices damage. OpenCV would paint over it, and only print libjpeg's warning."""

import re

import simplejpeg

from overfly.shared.pixels import Bytes

_HARMLESS = re.compile(r"Invalid SOS parameters|Unsupported color conversion")
_LEFT_OVER = re.compile(r"(\d+) extraneous bytes before marker 0xd9")
_SLACK = 8  # bytes that some cameras leave after the last block
_END = b"\xff\xd9"


class DamagedJpegError(ValueError):
    """Some of the picture's blocks are missing or garbled."""


def decode_jpeg(data: bytes, reduce: int) -> Bytes | None:
    """BGR as stored, with the sides divided by `reduce`; None for an oddity that is no sign of damage."""
    try:
        height, width, *_ = simplejpeg.decode_jpeg_header(data)
    except (ValueError, KeyError):  # stray bytes between the headers, or a rare subsampling
        return None
    least = {"min_height": -(-height // reduce), "min_width": -(-width // reduce)} if reduce > 1 else {}
    try:
        return simplejpeg.decode_jpeg(data, "BGR", **least)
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
