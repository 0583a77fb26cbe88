"""A raw map: cells with classes, before small zones are merged or borders drawn."""

from collections.abc import Mapping
from dataclasses import dataclass, field

import numpy as np

from overfly.shared.geo.earth import wrap
from overfly.shared.geo.zone_map import ZoneMap
from overfly.shared.geo.zones import PATCH, SPECK, GroundZone, MapGrid
from overfly.station.finished.grid import DEGREES, CellGrid
from overfly.station.finished.raster import NO_ZONE, NOT_SEEN, UNRECOGNISED, ClassRaster


@dataclass(frozen=True, eq=False)
class MapCells:
    """What `finish` takes, from a flight or an orthomosaic."""

    raster: ClassRaster
    classes: tuple[str, ...]
    # Each cell has a row of `sources`: a zone id or 0, confidence in percent, sightings, uncertainty in dm.
    source: np.ndarray  # of the shape of raster.sheets
    sources: np.ndarray
    least: float  # cells; by default, less is a sliver
    size: tuple[float, float] | None = None  # in cells, if the last column and row overhang the picture
    zones: Mapping[int, GroundZone] = field(default_factory=dict)  # those already made known, by id


def flight_cells(zone_map: ZoneMap, as_it_stands: bool = False) -> MapCells:
    """The cells of a flight's map. `as_it_stands` keeps the zones that it lists, and joins no slivers."""
    patches = sorted(zone_map.patches.values(), key=lambda patch: (-patch.y, patch.x))
    places = np.array([(patch.x, -1 - patch.y) for patch in patches], np.int64).reshape(-1, 2) * PATCH
    first, last = (places.min(axis=0), places.max(axis=0)) if patches else np.zeros((2, 2), np.int64)
    map_grid = zone_map.grid or MapGrid(0, 0, 1)
    (west, north), (across, along) = map_grid.to_degrees(int(first[0]), -int(first[1])), map_grid.steps
    grid = CellGrid(DEGREES, (across, 0, wrap(west), 0, -along, north), *(last - first + PATCH).tolist())
    values: list[int] = []
    sources, starts = [], []
    for patch in patches:
        starts.append(len(values))
        values += [NOT_SEEN, UNRECOGNISED, NO_ZONE]
        values += [
            NO_ZONE if as_it_stands and p.zone not in zone_map.zones else p.label for p in patch.pieces
        ]
        sources += [(0, 0, 0, 0)] * 3
        sources += [(p.zone, p.confidence_percent, p.sightings, p.uncertainty_dm) for p in patch.pieces]
    cells = np.frombuffer(b"".join(patch.cells() for patch in patches), np.uint8).reshape(-1, PATCH, PATCH)
    source = cells[:, ::-1] + np.array(starts, np.int32)[:, None, None]
    raster = ClassRaster(grid, places - first, np.array(values, np.uint8)[source])
    table = np.array(sources, np.int64).reshape(-1, 4)
    return MapCells(
        raster, zone_map.classes, source, table, 0 if as_it_stands else SPECK, zones=dict(zone_map.zones)
    )
