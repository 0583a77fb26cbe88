"""Tokens on disk, so that training again after more labelling does not compute them again."""

import hashlib
import os
import zlib
from contextlib import suppress
from pathlib import Path

import numpy as np

from overfly.shared.pixels import Bytes
from overfly.trainer.teacher.encoder import PATCH, Encoder

MOST_BYTES = 1_000_000_000
_SUFFIX = ".tokens"


class TokenCache:
    """An encoder's tokens, kept by the pixels they came from. What cannot be read is computed again."""

    def __init__(self, encoder: Encoder) -> None:
        self._encoder = encoder
        self._folder = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache", "overfly", "tokens")

    def __call__(self, picture: Bytes) -> np.ndarray:
        """The encoder's answer in float16, which is the same whether it was kept or not."""
        shape = picture.shape[0] // PATCH, picture.shape[1] // PATCH, -1
        key = hashlib.sha256(self._encoder.digest + repr(shape).encode() + picture.tobytes())
        file = self._folder / (key.hexdigest() + _SUFFIX)
        with suppress(OSError):
            data = file.read_bytes()
            if data[4:] and data[:4] == _checksum(data[4:]):
                file.touch()
                return np.frombuffer(data, np.float16, offset=4).reshape(shape)
        tokens = self._encoder(picture).astype(np.float16)
        with suppress(OSError):
            self._folder.mkdir(0o700, parents=True, exist_ok=True)
            file.write_bytes(_checksum(tokens.tobytes()) + tokens.tobytes())
        return tokens

    def trim(self, most: int = MOST_BYTES) -> None:
        """Delete the files longest unused, until `most` bytes are left."""
        with suppress(OSError):  # another training may be trimming too
            files = {file: file.stat() for file in self._folder.glob(f"*{_SUFFIX}")}
            for file in sorted(files, key=lambda each: -files[each].st_mtime_ns):
                most -= files[file].st_size
                if most < 0:
                    file.unlink()


def _checksum(data: bytes) -> bytes:
    return zlib.crc32(data).to_bytes(4)
