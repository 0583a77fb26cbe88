"""The one rule for every output: it replaces only an earlier result of its kind, and no fuller one.

A result carries a seal, which names its kind and holds a checksum of the file. Editors often keep such a
mark, but they cannot keep it true, so a result that the user has worked on is known to be theirs.
"""

import hashlib
import io
import os
import re
import tempfile
import zlib
from collections.abc import Iterable, Sequence
from enum import StrEnum
from pathlib import Path
from typing import TYPE_CHECKING, BinaryIO

from overfly.shared.errors import OverflyError
from overfly.shared.files import write_atomically

if TYPE_CHECKING:
    from PIL.Image import Image


class OutputError(OverflyError):
    """A result that cannot be written where it was asked for."""


class ResultKind(StrEnum):
    """What a file of Overfly's holds."""

    MODEL = "model"
    TERRAIN = "terrain"
    REPORT = "report"
    PICTURE = "mask or overlay"
    MAP = "map"
    NO_ZONES = "map without zones"
    NO_GROUND = "map without ground"

    @property
    def seal(self) -> str:
        """The text to put near the start of such a file. `sealed` fills in its checksum."""
        return f"Overfly {self} {'0' * _DIGITS}"


_MAPS = (ResultKind.NO_GROUND, ResultKind.NO_ZONES, ResultKind.MAP)  # the emptiest first
_DIGITS = 16
_SEAL = re.compile(rb"Overfly (%b) ([0-9a-f]{%d})" % ("|".join(ResultKind).encode(), _DIGITS))
_HEAD = 2048  # bytes within which a seal lies, other than in a TIFF
_GDAL_METADATA = 42112  # the TIFF tag
_PNG = b"\x89PNG\r\n\x1a\n\0\0\0\rIHDR"

# Files without a seal: models and terrain, which have their own checksum; CSV, which has no room for one;
# and what version 0.1 wrote. Each is known by how it starts, down to the byte.
_GEOJSON = rb'\{"type":"FeatureCollection","features":\[\n'
_KML = rb"<\?xml version='1.0' encoding='utf-8'\?>\n<kml [^>]*>\n  <Document>\n    <name>Overfly map</name>"
_CSV = rb"(\xef\xbb\xbf)?id,class,latitude,longitude,area_m2,confidence,sightings,uncertainty_m"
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
        _CSV + rb"(,frame,zones,area_px)?\r\n\d",
        rb'<GDALMetadata>.*"CLASS_253" sample="0">no zone<.*"CLASS_254" sample="0">unrecognised<',
        _PNG + rb"\0\0\x05\x28\0\0\x03\xc0\x08\x06.{11}pHYs\0\0\x12\x74.{13}IDAT",  # 1320 × 960, 120 dpi
    ],
    ResultKind.NO_ZONES: [
        _GEOJSON + rb'(\n\],"coverage":|\{"type":"Feature","properties":\{"class":"[^\n]*?","frame":)',
        _CSV + rb"(\r\n\Z|,frame,zones,area_px\r\n,)",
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
    return _verified_kind(path.read_bytes(), path)


def sealed(data: bytes) -> bytes:
    """A whole file, with the checksum of its seal filled in. One with no seal is returned as it is."""
    if not (seal := _SEAL.search(_head(io.BytesIO(data)))):
        return data
    filled, start = bytearray(data), data.index(seal[0])
    end = start + len(seal[0])
    filled[end - _DIGITS : end] = _checksum(data, end)
    if data.startswith(_PNG):  # the seal ends a text chunk, which has a checksum too
        filled[end : end + 4] = zlib.crc32(filled[data.rindex(b"tEXt", 0, start) : end]).to_bytes(4)
    return bytes(filled)


def png_result(picture: "Image", kind: ResultKind) -> bytes:
    """A picture as a PNG file with a seal, for `write_result`."""
    from PIL.PngImagePlugin import PngInfo

    file, text = io.BytesIO(), PngInfo()
    text.add_text("Software", kind.seal)
    picture.save(file, "PNG", pnginfo=text, compress_level=1)
    return file.getvalue()


def check_outputs(outputs: Iterable[tuple[Path, ResultKind]], inputs: Sequence[Path | None] = ()) -> None:
    """Raises OutputError now, before the long work, for a result that could not be written after it.

    No two `outputs` may be one file, and none may be among the files `inputs`, by any link or spelling.
    """
    read = {_identity(path) for path in inputs if path and path.exists()}
    names: dict[str, ResultKind] = {}
    folders: set[Path] = set()
    for path, kind in outputs:
        target = _target(path)
        if (name := str(target).casefold()) in names:  # as on Windows, macOS and memory cards
            raise OutputError(f"{path} is to be the {names[name]}. Give each result a name of its own.")
        names[name] = kind
        if target.exists() and _identity(target) in read:
            raise OutputError(f"{path} would be overwritten, and it is an input. Choose another name.")
        _check_place(path, target, kind)
        if target.parent not in folders:
            folders.add(target.parent)
            try:
                tempfile.TemporaryFile(dir=target.parent).close()
            except OSError as error:
                raise OutputError(f"Cannot write {path}: {error.strerror}. Choose another folder.") from error


def write_result(path: Path, data: bytes, durable: bool = True) -> None:
    """Seals `data` and writes it whole, through any symbolic link, keeping an earlier file's permissions.

    Raises OutputError, and changes nothing, if that would break the rule. `durable` waits for the disk.
    """
    kind = _claimed_kind(_head(io.BytesIO(data)))
    assert kind, "a result must carry a seal, or it could never be replaced"
    _check_place(path, target := _target(path), kind)
    write_atomically(target, sealed(data), durable=durable)


def _check_place(path: Path, target: Path, kind: ResultKind) -> None:
    if target.is_dir() or not target.parent.is_dir():
        problem = "it is a folder" if target.is_dir() else f"there is no folder {target.parent}"
        raise OutputError(f"Cannot write {path}: {problem}. Give a file name in a folder that exists.")
    if not os.path.lexists(target):
        return
    if not target.is_file() or target.stat().st_size:  # an empty file has nothing to lose
        earlier = kind_of(target)
        if earlier in _MAPS and kind in _MAPS:
            if _MAPS.index(earlier) > _MAPS.index(kind):
                raise OutputError(f"{path} is kept: it holds more than this {kind}. Choose another name.")
        elif earlier != kind:
            edited = earlier is None and target.is_file() and written_by_overfly(target)
            wanted = ResultKind.MAP if kind in _MAPS else kind
            what = "has been edited since Overfly wrote it" if edited else f"is not an Overfly {wanted}"
            raise OutputError(f"{path} would be overwritten, and it {what}. Choose another name.")
    if not os.access(target, os.W_OK):
        raise OutputError(f"{path} is read-only. Choose another name.")


def _target(path: Path) -> Path:
    return Path(os.path.realpath(path))  # Path.resolve raises on a loop of links


def _identity(path: Path) -> tuple[int, int]:
    status = path.stat()
    return status.st_dev, status.st_ino


def _head(file: BinaryIO) -> bytes:
    """Where a mark would be: the first bytes, or a TIFF's GDAL metadata, which may lie anywhere."""
    head = file.read(_HEAD)
    if not head.startswith(b"II*\0") or len(head) < 8:
        return head
    from PIL.TiffImagePlugin import ImageFileDirectory_v2

    tags = ImageFileDirectory_v2(head[:8])
    file.seek(tags.next or 0)
    tags.load(file)
    return str(tags.get(_GDAL_METADATA, "")).encode("latin-1", "replace")


def _claimed_kind(head: bytes, path: Path | None = None) -> ResultKind | None:
    for kind, starts in _UNSEALED.items():
        # A seal outranks the way that a file starts. A model's class names are no seal.
        if kind != ResultKind.MODEL and (seal := _SEAL.search(head)):
            return ResultKind(seal[1].decode())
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
    if kind != ResultKind.MODEL and (seal := _SEAL.search(head)):
        return kind if _checksum(data, data.index(seal[0]) + len(seal[0])) == seal[2] else None
    if re.match(_GEOJSON, head):  # a polygon that the user added has none of our figures
        *features, last = data.split(b"\n")[1:-1] or [b""]
        ours = all(not line or b'"uncertainty_m":' in line or b'"area_px":' in line for line in features)
        return kind if ours and last.startswith(b'],"coverage":') else None
    return kind


def _checksum(data: bytes, end: int) -> bytes:
    """Of all but the seal's digits, which stop at `end`, and the four bytes that a PNG derives from them."""
    digest = hashlib.sha256(memoryview(data)[: end - _DIGITS])
    digest.update(memoryview(data)[end + 4 :])
    return digest.hexdigest()[:_DIGITS].encode()
