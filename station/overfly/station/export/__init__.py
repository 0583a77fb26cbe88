"""A map as files for other programs. It may be a replay's, a recording's or a subscriber's."""

import os
from collections.abc import Iterable, Sequence
from importlib import import_module
from pathlib import Path

from overfly.shared.errors import OverflyError
from overfly.shared.files import write_atomically
from overfly.shared.geo.zone_map import ZoneMap
from overfly.shared.geo.zones import UnlocatedZones


class ExportError(OverflyError):
    """A map that cannot be written as asked."""


# Each module has encode(zone_map, unlocated) -> bytes, and is imported only when it is asked for.
FORMATS = {
    ".geojson": "geojson",
    ".json": "geojson",
    ".kml": "kml",
    ".csv": "table",
    ".tif": "geotiff",
    ".tiff": "geotiff",
    ".png": "picture",
}


def encode(zone_map: ZoneMap, suffix: str, unlocated: Sequence[UnlocatedZones] = ()) -> bytes:
    """A map as the bytes of a file in the format that `suffix` names, such as ".kml".

    GeoJSON and CSV list the `unlocated` too, with no position.
    """
    return bytes(import_module(_module(suffix, suffix)).encode(zone_map, unlocated))


def export(zone_map: ZoneMap, path: Path, unlocated: Sequence[UnlocatedZones] = ()) -> None:
    """Write a map to a file, whole or not at all, in the format that the path's suffix names."""
    check([path])
    write_atomically(path, encode(zone_map, path.suffix, unlocated))


def check(paths: Iterable[Path]) -> None:
    """Raise an error if a map could not be exported to one of these paths. Call it before a long replay."""
    for path in paths:
        import_module(_module(path.suffix, str(path)))
        if path.is_dir() or not path.parent.is_dir():
            problem = "it is a folder" if path.is_dir() else f"there is no folder {path.parent}"
            raise ExportError(f"Cannot export to {path}: {problem}. Name a file in a folder that exists.")
        if not os.access(path.parent, os.W_OK):
            raise ExportError(f"Cannot export to {path}: its folder is read-only. Choose another.")


def _module(suffix: str, name: str) -> str:
    if suffix.lower() not in FORMATS:
        raise ExportError(f"Cannot tell the format of {name}. End its name in {', '.join(FORMATS)}.")
    return f"{__name__}.{FORMATS[suffix.lower()]}"
