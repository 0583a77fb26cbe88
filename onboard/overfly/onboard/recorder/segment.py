"""Writing one MCAP file of a recording."""

import os
import time
from contextlib import suppress
from pathlib import Path

import msgspec
from mcap.writer import Writer

from overfly.onboard.recorder.channels import SCHEMAS
from overfly.onboard.recorder.layout import ENDING, METADATA, VERSION
from overfly.shared.files import sync_folder

SECONDS = 60.0
BYTES = 32 * 2**20
_CHUNK = 256 * 2**10


class Segment:
    """Every `sync` ends a checksummed chunk, so a file cut anywhere keeps all that was synced."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self._opened = time.monotonic()
        self._file = path.open("xb")
        self.channels: dict[str, int] = {}
        self._writer = Writer(self._file, chunk_size=_CHUNK)
        self._writer.start(library="overfly")
        self._writer.add_metadata(METADATA, {"version": str(VERSION)})
        self._head = self._file.tell()
        self._named = False

    @property
    def size(self) -> int:
        return self._file.tell()

    @property
    def finished(self) -> bool:
        return self.size >= BYTES or time.monotonic() - self._opened >= SECONDS

    def add(self, topic: str, nanoseconds: int, data: bytes) -> None:
        if topic not in self.channels:
            schema = 0  # none: Foxglove shows such JSON as it is
            if topic in SCHEMAS:
                name, fields = SCHEMAS[topic]
                schema = self._writer.register_schema(name, "jsonschema", msgspec.json.encode(fields))
            self.channels[topic] = self._writer.register_channel(topic, "json", schema)
        self._writer.add_message(self.channels[topic], nanoseconds, data, nanoseconds)

    def sync(self) -> None:
        self._writer.flush()
        os.fsync(self._file.fileno())
        if not self._named:
            sync_folder(self.path.parent)
            self._named = True

    def close(self, last: bool = True, lost_frames: int = 0) -> None:
        """Finish the file, noting whether the flight ends here and the frames lost since the last note."""
        self._writer.add_metadata(ENDING, {"last": str(int(last)), "lost_frames": str(lost_frames)})
        self._writer.finish()
        self.sync()
        self._file.close()

    def abandon(self) -> None:
        """After a failed write. A full card must not collect an empty file for each retry."""
        with suppress(OSError):
            self._file.close()
        with suppress(OSError):
            if self.path.stat().st_size <= self._head:
                self.path.unlink()
