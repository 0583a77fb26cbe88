"""Finding and decoding the text files that hold labels."""

import json
import os
from pathlib import Path
from typing import Any, TypeVar

import msgspec

from overfly.shared.errors import DataError
from overfly.trainer.data.names import fold

T = TypeVar("T")


def read_text(path: Path) -> str:
    """A UTF-8 file's text, without any byte order mark; DataError for another encoding."""
    try:
        return path.read_text(encoding="utf-8-sig")
    except UnicodeDecodeError as error:
        raise DataError(f"{path} is not UTF-8 text. Save it again as UTF-8.") from error


def read_json(path: Path) -> Any:
    """A JSON file's contents; DataError if it is not valid JSON."""
    try:
        return json.loads(path.read_bytes())
    except (ValueError, RecursionError) as error:
        raise DataError(f"{path} is not valid JSON: {error}. Save or export it again.") from error


def read_as(path: Path, kind: type[T], format_name: str) -> T:
    """A JSON file's contents as `kind`; otherwise DataError, saying that it is not a `format_name` file."""
    try:
        return msgspec.convert(read_json(path), kind, strict=False)
    except msgspec.ValidationError as error:
        raise DataError(f"{path} is not a {format_name} file: {error}. Save or export it again.") from error


def child(folder: Path, *names: str) -> Path | None:
    """The first of these names that the folder has, in any letter case."""
    inside = {fold(name): name for name in os.listdir(folder)} if folder.is_dir() else {}  # noqa: PTH208
    return next((folder / inside[name] for name in names if name in inside), None)
