"""Knowing Overfly's own files from the user's.

A result carries a seal, which names its kind and holds a checksum of the file. Editors often keep such a
mark, but they cannot keep it true, so a result that the user has worked on is known to be theirs.
"""

import hashlib
import io
import mmap
import re
import zlib
from collections.abc import Mapping
from enum import StrEnum
from pathlib import Path
from typing import TYPE_CHECKING, Any, BinaryIO

if TYPE_CHECKING:
    from PIL.Image import Image


class ResultKind(StrEnum):
    """What a file of Overfly's holds."""

    MODEL = "model"
    TERRAIN = "terrain"
    REPORT = "report"
    FLIGHT_REPORT = "flight report"
    SUPPORT = "support file"
    PICTURE = "mask or overlay"
    MOSAIC = "mosaic"
    MAP = "map"
    NO_ZONES = "map without zones"
    NO_GROUND = "map without ground"

    @property
    def seal(self) -> str:
        """The text to put near the start of such a file. `sealed` fills in its checksum."""
        return f"Overfly {self} {'0' * _DIGITS}"


_DIGITS = 16
_SEAL = re.compile(rb"Overfly (%b) ([0-9a-f]{%d})" % ("|".join(ResultKind).encode(), _DIGITS))
_HEAD = 2048  # bytes within which a seal lies, other than in a TIFF or a GeoPackage
_SQLITE, _SQLITE_HEAD = b"SQLite format 3\0", 1 << 16  # the table of contents lies within so many bytes
_SQLITE_COUNTERS = 100  # bytes of header, which change when a GIS only looks at the file
_TIFF = b"II*\0"
_COMPRESSION, _TILE_WIDTH, _GDAL_METADATA = 259, 322, 42112  # TIFF tags
_PNG = b"\x89PNG\r\n\x1a\n\0\0\0\rIHDR"

# Files without a seal: models and terrain, which have their own checksum; CSV, which has no room for one;
# and what version 0.1 wrote. Each is known by how it starts, down to the byte.
_GEOJSON = rb'\{"type":"FeatureCollection","features":\[\n'
_KML = rb"<\?xml version='1.0' encoding='utf-8'\?>\n<kml [^>]*>\n  <Document>\n    <name>Overfly map</name>"
_CSV = rb"(\xef\xbb\xbf)?id,class,latitude,longitude,area_m2,confidence,sightings,uncertainty_m"
_CSV_MORE = rb"(,x,y)?(,frame,zones,area_px)?(,field,hectares,share)?\r\n"
_CSV_AREAS = rb"(\xef\xbb\xbf)?field,class,area_m2,hectares,share\r\n"
_CSV_ROW = re.compile(  # a zone, a frame's unlocated zones, or an area
    rb"\d+,.*(,-?\d[-.\de]*[.e][-\d]+){4},\d+,\d+\.\d+((,-?\d[-.\de]+){2})?(,,,){,2}"
    rb"|,.*,{7}.*,\d+,\d+(,,,)?|.*,\d+\.\d{4},\d\.\d{4}"
)
_CLASSIFY = b"Written by overfly classify"
_UNSEALED = {
    ResultKind.MODEL: [rb".\xa6format\xadoverfly-model"],
    ResultKind.TERRAIN: [rb".\xa6format\xafoverfly-terrain"],
    ResultKind.REPORT: [rb'<!doctype html>\n.{,60}<meta name="generator" content="Overfly">\n'],
    ResultKind.PICTURE: [
        _PNG + rb".{21}tEXtSoftware\0" + _CLASSIFY + rb".*IDAT\x78\x01",
        rb"\xff\xd8.{18}\xff\xfe.." + _CLASSIFY,
    ],
    ResultKind.MAP: [
        _GEOJSON + rb'\{"type":"Feature","id":\d+,"properties":\{"id":\d+,"class":"[^\n]*?","latitude":',
        _KML,
        _CSV + _CSV_MORE + rb"\d",
        _CSV_AREAS + b".",
        rb'<GDALMetadata>.*"CLASS_253" sample="0">no zone<.*"CLASS_254" sample="0">unrecognised<',
        _PNG + rb"\0\0\x05\x28\0\0\x03\xc0\x08\x06.{11}pHYs\0\0\x12\x74.{13}IDAT",  # 1320 × 960, 120 dpi
    ],
    ResultKind.NO_ZONES: [
        _GEOJSON + rb'(\n\],"coverage":|\{"type":"Feature","properties":\{"class":"[^\n]*?","frame":)',
        _CSV + _CSV_MORE + rb"(\Z|,)",
        _CSV_AREAS,
    ],
}
_DEMO_PICTURES = {  # version 0.1 gave these no mark at all: name, and then kind, width and height
    "overlay.png": (ResultKind.PICTURE, 1600, 600),
    "map.png": (ResultKind.MAP, 1920, 720),
}


def written_by_overfly(path: Path) -> bool:
    """Whether a file began as a result of Overfly's, edited since or not. Only its start is read."""
    try:
        with path.open("rb") as file:
            return _claimed_kind(_head(file), path) is not None
    except OSError:
        return False


def kind_of(path: Path) -> ResultKind | None:
    """What a file is if it stands as Overfly wrote it; None if it is the user's, or was edited."""
    if not (path.is_file() and written_by_overfly(path)):
        return None
    if (log := Path(f"{path.resolve()}-wal")).is_file() and log.stat().st_size:  # edits in an open GeoPackage
        return None
    with path.open("rb") as file:
        if seal := _seal_in(_head(file)):
            with mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as data:  # a mosaic may be huge
                whole = _checksum(data, data.find(seal[0], 0) + len(seal[0])) == seal[2]
            return ResultKind(seal[1].decode()) if whole else None
    return _verified_kind(path.read_bytes(), path)


def stated_kind(data: bytes) -> ResultKind | None:
    """What the bytes of a file that is about to be written say that it is."""
    return _claimed_kind(_head(io.BytesIO(data)))


def sealed(data: bytes) -> bytes:
    """A whole file, with the checksum of its seal filled in. One with no seal is returned as it is."""
    if not (seal := _seal_in(_head(io.BytesIO(data)))):
        return data
    filled, start = bytearray(data), data.index(seal[0])
    end = start + len(seal[0])
    filled[end - _DIGITS : end] = _checksum(data, end)
    if data.startswith(_PNG):  # the seal ends a text chunk, which has a checksum too
        filled[end : end + 4] = zlib.crc32(filled[data.rindex(b"tEXt", 0, start) : end]).to_bytes(4)
    return bytes(filled)


def seal_in_place(data: mmap.mmap, kind: ResultKind) -> None:
    """As `sealed`, for a large file that has been written with this kind's seal."""
    end = data.find(kind.seal.encode(), 0) + len(kind.seal)
    data[end - _DIGITS : end] = _checksum(data, end)


def png_result(picture: "Image", kind: ResultKind) -> bytes:
    """A picture as a PNG file with a seal, for `write_result`."""
    from PIL.PngImagePlugin import PngInfo

    file, text = io.BytesIO(), PngInfo()
    text.add_text("Software", kind.seal)
    picture.save(file, "PNG", pnginfo=text, compress_level=1)
    return file.getvalue()


def _head(file: BinaryIO) -> bytes:
    """Where a mark would be: the first bytes, or a TIFF's GDAL metadata, which may lie anywhere."""
    head = file.read(_HEAD)
    if head.startswith(_SQLITE):
        return head + file.read(_SQLITE_HEAD)
    if not head.startswith(_TIFF) or len(head) < 8:
        return head
    return str(_tiff_tags(file).get(_GDAL_METADATA, "")).encode("latin-1", "replace")


def _tiff_tags(file: BinaryIO) -> Mapping[int, Any]:
    from PIL.TiffImagePlugin import ImageFileDirectory_v2

    file.seek(0)
    tags = ImageFileDirectory_v2(file.read(8))
    file.seek(tags.next or 0)
    tags.load(file)
    return tags


def _seal_in(head: bytes) -> re.Match[bytes] | None:
    return None if head[1:8] == b"\xa6format" else _SEAL.search(head)  # a model's class names are no seal


def _claimed_kind(head: bytes, path: Path | None = None) -> ResultKind | None:
    if seal := _seal_in(head):
        return ResultKind(seal[1].decode())
    for kind, starts in _UNSEALED.items():
        if any(re.match(start, head, re.DOTALL) for start in starts):
            return kind
    if path and path.name in _DEMO_PICTURES and written_by_overfly(path.with_name("model.ofm")):
        kind, width, height = _DEMO_PICTURES[path.name]
        if head.startswith(_PNG + width.to_bytes(4) + height.to_bytes(4)) and head[37:41] == b"IDAT":
            return kind
    return None


def _verified_kind(data: bytes, path: Path) -> ResultKind | None:
    head = _head(io.BytesIO(data))
    kind = _claimed_kind(head, path)
    if re.match(_GEOJSON, head):  # a polygon that the user added has none of our figures
        *features, last = data.split(b"\n")[1:-1] or [b""]
        ours = all(not line or b'"uncertainty_m":' in line or b'"area_px":' in line for line in features)
        return kind if ours and last.startswith(b'],"coverage":') else None
    if re.match(_CSV + b"|" + _CSV_AREAS, head):  # a spreadsheet writes numbers in its own way
        return kind if all(map(_CSV_ROW.fullmatch, data.splitlines()[1:])) else None
    if data.startswith(_TIFF):  # a GIS keeps the tags in its copy, but seldom the packing
        tags = _tiff_tags(io.BytesIO(data))
        return kind if (tags.get(_COMPRESSION), tags.get(_TILE_WIDTH)) == (8, 256) else None
    return kind


def _checksum(data: bytes | mmap.mmap, end: int) -> bytes:
    """Of all but the seal's digits, which stop at `end`, and the four bytes that a PNG derives from them."""
    start = _SQLITE_COUNTERS * (data[: len(_SQLITE)] == _SQLITE)
    digest = hashlib.sha256(memoryview(data)[start : end - _DIGITS])
    digest.update(memoryview(data)[end + 4 :])
    return digest.hexdigest()[:_DIGITS].encode()
