"""Reading one MCAP file that may be cut short or damaged.

The mcap library's readers allocate whatever a length field claims and stop at the first fault.
"""

import io
import struct
import zlib
from collections.abc import Iterator
from pathlib import Path
from typing import BinaryIO, NamedTuple

import zstandard
from mcap.data_stream import ReadDataStream
from mcap.exceptions import McapError
from mcap.opcode import Opcode
from mcap.records import Channel, Chunk, Metadata

from overfly.onboard.recorder.layout import ENDING, MAX_RECORD, METADATA, VERSION
from overfly.shared.errors import OverflyError

_MAGIC = b"\x89MCAP0\r\n"
_RECORD = struct.Struct("<BQ")  # opcode, length
_MESSAGE = struct.Struct("<H4xQ8x")  # channel, log time
_CHUNK_SPAN = struct.Struct("<QQ")
_FAULTS = (McapError, struct.error, ValueError, OverflowError, zstandard.ZstdError)


class RecordingError(OverflyError):
    """A recording that cannot be read."""


class Record(NamedTuple):
    """One message of a recording, not yet decoded."""

    topic: str
    time: float  # seconds on the recording's clock, which never steps back
    data: bytes  # JSON


class Ending(NamedTuple):
    """What the recorder noted as it closed a segment. Version 0.1 noted nothing."""

    last: bool  # of its flight
    lost_frames: int


class SegmentReader:
    """A torn end, which every power cut leaves, is no fault. Other damage is counted and passed over."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self.faults = 0
        self.finished = False
        self.ending: Ending | None = None  # known, like `finished`, once the file has been read
        self._topics: dict[int, str] = {}

    def records(self) -> Iterator[Record]:
        unsound = False
        for chunk in self._chunks(MAX_RECORD):
            self.faults, unsound = self.faults + unsound, False
            try:
                yield from filter(None, (self._interpret(*record) for record in _unpack(chunk)))
            except _FAULTS:
                unsound = True
        # A file's length can reach the card before its last bytes do.
        self.faults += unsound and self.finished

    def span(self) -> tuple[float, float] | None:
        """First and last time, from the chunks' headers alone."""
        size = _CHUNK_SPAN.size
        spans = [_CHUNK_SPAN.unpack(head) for head in self._chunks(size) if len(head) == size]
        return (spans[0][0] / 1e9, spans[-1][1] / 1e9) if spans else None

    def _chunks(self, most: int) -> Iterator[bytes]:
        """The first `most` bytes of each chunk. Only chunks have a checksum, so nothing else is believed."""
        with self.path.open("rb") as file:
            size, self.finished = _size_and_ending(file)
            start = file.read(len(_MAGIC))
            if start != _MAGIC:
                self.faults += not _MAGIC.startswith(start.rstrip(b"\0"))
                return
            versioned = False
            while len(head := file.read(_RECORD.size)) == _RECORD.size:
                opcode, length = _RECORD.unpack(head)
                end = file.tell() + length
                if opcode == Opcode.DATA_END and length <= 4:
                    return
                if not opcode or length > MAX_RECORD or end > size:
                    self.faults += self.finished or length > MAX_RECORD
                    return
                if opcode == Opcode.METADATA:
                    versioned |= self._read_metadata(file.read(length))
                elif opcode == Opcode.CHUNK:
                    if not versioned:
                        self.faults += 1
                        return
                    yield file.read(min(length, most))
                elif opcode not in (Opcode.HEADER, Opcode.MESSAGE_INDEX):
                    self.faults += 1
                file.seek(end)
            self.faults += self.finished

    def _read_metadata(self, body: bytes) -> bool:
        """Returns whether it states the version that we read."""
        try:
            record = Metadata.read(ReadDataStream(io.BytesIO(body)))
            if record.name == ENDING:
                self.ending = Ending(record.metadata["last"] == "1", int(record.metadata["lost_frames"]))
        except (*_FAULTS, KeyError):
            return False
        version = record.metadata.get("version", "") if record.name == METADATA else ""
        if version.isdigit() and version != str(VERSION):
            raise RecordingError(
                f"{self.path} is a recording of version {version[:9]}; expected {VERSION}. Update Overfly."
            )
        return version == str(VERSION)

    def _interpret(self, opcode: int, body: memoryview) -> Record | None:
        if opcode == Opcode.CHANNEL:
            channel = Channel.read(ReadDataStream(io.BytesIO(body)))
            self._topics[channel.id] = channel.topic[:256]
        elif opcode == Opcode.MESSAGE:
            number, nanoseconds = _MESSAGE.unpack_from(body)
            if number in self._topics:
                return Record(self._topics[number], nanoseconds / 1e9, bytes(body[_MESSAGE.size :]))
            self.faults += 1
        return None


def is_unfinished(path: Path) -> bool:
    """Whether a segment has been begun and not closed."""
    with path.open("rb") as file:
        return not _size_and_ending(file)[1] and file.read(len(_MAGIC)) == _MAGIC


def _size_and_ending(file: BinaryIO) -> tuple[int, bool]:
    size = file.seek(0, io.SEEK_END)
    file.seek(max(len(_MAGIC), size - len(_MAGIC)))
    finished = file.read() == _MAGIC
    file.seek(0)
    return size, finished


def _unpack(body: bytes) -> Iterator[tuple[int, memoryview]]:
    chunk = Chunk.read(ReadDataStream(io.BytesIO(body)))
    if chunk.uncompressed_size > MAX_RECORD:
        raise ValueError("too large")
    data = zstandard.ZstdDecompressor().stream_reader(chunk.data).read(chunk.uncompressed_size)
    if zlib.crc32(data) != chunk.uncompressed_crc:
        raise ValueError("wrong checksum")
    position = 0
    while position < len(data):
        opcode, length = _RECORD.unpack_from(data, position)
        position += _RECORD.size + length
        if position > len(data):
            raise ValueError("a record runs past its chunk")
        yield opcode, memoryview(data)[position - length : position]
