"""The model file: one msgpack map holding a version, a checksum and the model (docs/model-file.md)."""

import os
from pathlib import Path

import msgpack
import msgspec

from overfly.shared.envelope import Envelope
from overfly.shared.errors import ModelError
from overfly.shared.model.arrays import restore_array, store_array
from overfly.shared.model.model import Model
from overfly.shared.results import write_result

VERSION = 1
MAX_BYTES = 1 << 20
_REMEDY = "Copy it again from where it was trained, or make one with `overfly train`."
_ENVELOPE = Envelope("model", VERSION, MAX_BYTES, ModelError, _REMEDY)


def encode(model: Model) -> bytes:
    """The bytes of a model's file."""
    body = msgpack.packb(msgspec.to_builtins(model, builtin_types=(bytes,), enc_hook=store_array))
    return _ENVELOPE.wrap(body)


def decode(blob: bytes, name: str = "The model") -> Model:
    """The model in a file's bytes, with every shape and bound checked; or ModelError, which uses `name`."""
    body = _ENVELOPE.unwrap(blob, name)
    try:
        return msgspec.convert(msgpack.unpackb(body), Model, builtin_types=(bytes,), dec_hook=restore_array)
    except (ModelError, msgspec.ValidationError, ValueError) as error:
        raise ModelError(f"{name} is not a valid model: {error}. {_REMEDY}") from error


def save(model: Model, path: str | os.PathLike[str]) -> None:
    """Write a model's file, whole or not at all. Raises OutputError rather than replace any other file."""
    write_result(Path(path), encode(model))


def load(path: str | os.PathLike[str]) -> Model:
    """Read and check a model's file. Raises ModelError if it is missing, damaged or too new."""
    try:
        blob = _ENVELOPE.read(Path(path))
    except OSError as error:
        raise ModelError(
            f"Cannot read the model {path}: {error.strerror}. Give a file that `overfly train` wrote."
        ) from error
    return decode(blob, str(path))
