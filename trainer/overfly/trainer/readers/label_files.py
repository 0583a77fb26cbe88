"""Finding, recognising and decoding the files that hold labels."""

import json
import os
from pathlib import Path
from typing import Any, TypeVar

import msgspec

from overfly.shared.errors import DataError
from overfly.shared.seals import kind_of
from overfly.trainer.data.names import fold

T = TypeVar("T")
GDAL_SUFFIXES = (".gpkg", ".shp")
_CLASSIFIED = b'{"image": "'  # how each line that `classify` prints begins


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
    return convert(read_json(path), path, kind, format_name)


def convert(content: Any, path: Path, kind: type[T], format_name: str) -> T:
    """As read_as, for contents that have been read."""
    try:
        return msgspec.convert(content, kind, strict=False)
    except msgspec.ValidationError as error:
        raise DataError(f"{path} is not a {format_name} file: {error}. Save or export it again.") from error


def is_tiff(path: Path) -> bool:
    """Whether a file is named as a TIFF is."""
    return path.suffix.lower() in (".tif", ".tiff")


def is_own_map(path: Path) -> bool:
    """Whether this is a GeoJSON file or a GeoPackage as Overfly exported it."""
    return path.suffix.lower() in (".json", ".geojson", ".gpkg") and kind_of(path) is not None


def label_kind(path: Path, named: bool = False) -> str | None:
    """The kind of labels that a file holds: "labelme", "COCO", a GIS's "layer", or None.

    Overfly's own results hold none, unless the user `named` the file.
    """
    if not named and is_own_map(path):
        return None
    if path.suffix.lower() in GDAL_SUFFIXES:
        return "layer"
    if not path.name.lower().endswith((".json", ".geojson")):
        return None
    with path.open("rb") as file:
        if (line := file.readline(4096)).startswith(_CLASSIFIED) and b'"label": ' in line:
            return None
    content = read_json(path)
    keys = set(map(fold, content)) if isinstance(content, dict) else set()
    kinds = {"shapes": "labelme", "imagepath": "labelme", "annotations": "COCO", "features": "layer"}
    return next((kind for key, kind in kinds.items() if key in keys), None)


def child(folder: Path, *names: str) -> Path | None:
    """The first of these names that the folder has, in any letter case."""
    inside = {fold(name): name for name in os.listdir(folder)} if folder.is_dir() else {}  # noqa: PTH208
    return next((folder / inside[name] for name in names if name in inside), None)
