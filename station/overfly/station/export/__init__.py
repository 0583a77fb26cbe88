"""A map as files for other programs. It may be a replay's, a recording's or a subscriber's."""

from collections.abc import Iterable, Mapping, Sequence
from importlib import import_module
from pathlib import Path
from typing import NamedTuple

from overfly.shared.geo.zone_map import ZoneMap
from overfly.shared.geo.zones import UnlocatedZones
from overfly.shared.imaging.overlay import Rgb, class_colours
from overfly.shared.results import OutputError, check_outputs, write_result
from overfly.shared.seals import ResultKind, sealed


class ExportError(OutputError):
    """A map that cannot be written as asked."""


class ExportStyle(NamedTuple):
    """What a file holds besides the map, where its format has a place for it."""

    seal: str
    title: str
    colours: list[Rgb]  # of the map's classes


# Each module has encode(zone_map, unlocated, style) -> bytes, and is imported only when it is asked for.
FORMATS = {
    ".geojson": "geojson",
    ".json": "geojson",
    ".kml": "kml",
    ".csv": "table",
    ".tif": "geotiff",
    ".tiff": "geotiff",
    ".png": "picture",
}


def encode(
    zone_map: ZoneMap,
    suffix: str,
    unlocated: Sequence[UnlocatedZones] = (),
    *,
    title: str = "Overfly map",
    colours: Mapping[str, Rgb] | None = None,
) -> bytes:
    """A map as the bytes of a file in the format that `suffix` names, such as ".kml".

    GeoJSON and CSV list the `unlocated` too, with no position. KML and PNG carry the `title`.
    `colours` gives each class its own in place of the usual one.
    """
    kind = ResultKind.NO_ZONES if zone_map.patches else ResultKind.NO_GROUND
    seal = (ResultKind.MAP if zone_map.zones else kind).seal
    chosen = [colours[name] for name in zone_map.classes] if colours else class_colours(zone_map.classes)
    style = ExportStyle(seal, title, chosen)
    return sealed(import_module(_module(suffix, suffix)).encode(zone_map, unlocated, style))


def export(zone_map: ZoneMap, path: Path, unlocated: Sequence[UnlocatedZones] = ()) -> None:
    """Write a map to a file, whole or not at all, in the format that the path's suffix names.

    Raises ExportError rather than replace anything but an earlier export, or a fuller one by an empty one.
    """
    path = Path(path)
    _module(path.suffix, str(path))
    try:
        write_result(path, encode(zone_map, path.suffix, unlocated))
    except OutputError as error:
        raise ExportError(str(error)) from error


def check(paths: Iterable[Path], inputs: Sequence[Path | None] = ()) -> None:
    """Raise an error if a map could not be exported to one of these paths. Call it before a long replay."""
    paths = list(dict.fromkeys(paths))
    for path in paths:
        import_module(_module(path.suffix, str(path)))
    check_outputs([(path, ResultKind.MAP) for path in paths], inputs)


def _module(suffix: str, name: str) -> str:
    if suffix.lower() not in FORMATS:
        raise ExportError(f"Cannot tell the format of {name}. End its name in {', '.join(FORMATS)}.")
    return f"{__name__}.{FORMATS[suffix.lower()]}"
