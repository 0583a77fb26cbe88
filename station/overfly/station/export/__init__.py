"""Writes a finished, recorded or live map as files for other programs."""

from collections.abc import Iterable, Mapping, Sequence
from importlib import import_module
from pathlib import Path

from overfly.shared.geo.zone_map import ZoneMap
from overfly.shared.geo.zones import UnlocatedZones
from overfly.shared.imaging.overlay import Rgb
from overfly.shared.results import OutputError, check_outputs, write_result
from overfly.shared.seals import ResultKind, sealed
from overfly.station.finished.cells import flight_cells
from overfly.station.finished.finish import TITLE, FinishOptions, finish
from overfly.station.finished.finished_map import FinishedMap


class ExportError(OutputError):
    """A map that cannot be written as asked."""


# Each module has encode(finished, seal) -> bytes, and is imported only when it is asked for.
FORMATS = {
    ".gpkg": "geopackage",
    ".geojson": "geojson",
    ".json": "geojson",
    ".kml": "kml",
    ".areas.csv": "area_table",
    ".csv": "table",
    ".tif": "geotiff",
    ".tiff": "geotiff",
    ".png": "picture",
}


def encode(
    zone_map: ZoneMap | FinishedMap,
    suffix: str,
    unlocated: Sequence[UnlocatedZones] = (),
    *,
    title: str = TITLE,
    colours: Mapping[str, Rgb] | None = None,
) -> bytes:
    """A map as the bytes of a file in the format that `suffix` names, such as ".kml".

    A ZoneMap is written as it stands. GeoJSON and CSV list the `unlocated` too, with no position; KML and PNG
    carry the `title`; and `colours` replace the usual ones, by class. A FinishedMap has all three already.
    """
    module = import_module(_module(suffix))
    if isinstance(zone_map, ZoneMap):
        cells = flight_cells(zone_map, as_it_stands=True)
        zone_map = finish(cells, FinishOptions(title=title, colours=colours), unlocated)
    kind = ResultKind.NO_GROUND if zone_map.coverage.is_empty else ResultKind.NO_ZONES
    return sealed(module.encode(zone_map, (ResultKind.MAP if zone_map.zones else kind).seal))


def export(zone_map: ZoneMap | FinishedMap, path: Path, unlocated: Sequence[UnlocatedZones] = ()) -> None:
    """Write a map to a file, whole or not at all, in the format that the path's suffix names.

    Raises ExportError rather than replace anything but an earlier export, or a fuller one by an empty one.
    """
    try:
        write_result(Path(path), encode(zone_map, str(path), unlocated))
    except OutputError as error:
        raise ExportError(str(error)) from error


def check(paths: Iterable[Path], inputs: Sequence[Path | None] = ()) -> None:
    """Raise an error if a map could not be exported to one of these paths. Call it before a long replay."""
    paths = list(dict.fromkeys(paths))
    for path in paths:
        import_module(_module(str(path)))
    check_outputs([(path, ResultKind.MAP) for path in paths], inputs)


def require_ground(finished: FinishedMap) -> None:
    """Raise ExportError if the map has no located ground, which this format needs."""
    if finished.coverage.is_empty:
        raise ExportError("No frame was located, or none inside the boundary. Export GeoJSON or CSV instead.")


def _module(name: str) -> str:
    for suffix, module in FORMATS.items():
        if name.lower().endswith(suffix):
            return f"{__name__}.{module}"
    raise ExportError(f"Cannot tell the format of {name}. End its name in {', '.join(FORMATS)}.")
