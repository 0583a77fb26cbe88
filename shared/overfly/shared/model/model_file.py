"""The model file: a msgpack map of a version, a checksum and the model (docs/reference/model-file.md)."""

import hashlib
import os
from pathlib import Path

import msgpack
import msgspec

from overfly.shared.errors import ModelError
from overfly.shared.model.arrays import restore_array, store_array
from overfly.shared.model.model import Model
from overfly.shared.results import write_result

FORMAT = "overfly-model"
VERSION = 3
MAX_BYTES = 1 << 20
_START = msgpack.packb("format") + msgpack.packb(FORMAT)  # follows the map's one-byte header
_REMEDY = "Copy it again from where it was trained, or make one with `overfly train`."


def encode(model: Model) -> bytes:
    """The bytes of a model's file."""
    fields = msgspec.to_builtins(model, builtin_types=(bytes,), enc_hook=store_array)
    if not model.colours:
        del fields["colours"]  # version 1 has no such key
    body = msgpack.packb(fields)
    return msgpack.packb(
        {"format": FORMAT, "version": model.version, "sha256": hashlib.sha256(body).digest(), "body": body}
    )


def decode(blob: bytes, name: str = "The model") -> Model:
    """The model in a file's bytes, with every shape and bound checked; or ModelError, which uses `name`."""
    if len(blob) > MAX_BYTES:
        raise ModelError(f"{name} is not an Overfly model: it is over {MAX_BYTES >> 10} kB. {_REMEDY}")
    if not _START.startswith(blob[1 : 1 + len(_START)]):
        raise ModelError(f"{name} is not an Overfly model. {_REMEDY}")
    try:
        envelope = dict(msgpack.unpackb(blob))
        version = envelope["version"]
    except (ValueError, TypeError, KeyError) as error:
        raise ModelError(f"{name} is truncated or damaged. {_REMEDY}") from error
    if isinstance(version, int) and version > VERSION:
        raise ModelError(
            f"{name} has format version {version}, newer than the version {VERSION} that this Overfly reads. "
            "Upgrade Overfly."
        )
    body = envelope.get("body")
    if (
        version not in range(1, VERSION + 1)
        or not isinstance(body, bytes)
        or hashlib.sha256(body).digest() != envelope.get("sha256")
    ):
        raise ModelError(f"{name} is damaged or was altered: its checksum does not match. {_REMEDY}")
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
        with Path(path).open("rb") as file:
            blob = file.read(MAX_BYTES + 1)
    except OSError as error:
        raise ModelError(
            f"Cannot read the model {path}: {error.strerror}. Give a file that `overfly train` wrote."
        ) from error
    return decode(blob, str(path))
