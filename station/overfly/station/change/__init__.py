"""Compares two maps of one site: what turned into what."""

import cmath
import math
from collections import Counter
from dataclasses import dataclass, replace
from pathlib import Path

import cv2
import numpy as np
import pyproj
import shapely
from rasterio.features import geometry_mask
from rasterio.transform import Affine

from overfly.shared.errors import DataError
from overfly.shared.geo.earth import metres_between, metres_per_degree
from overfly.shared.geo.zones import MAX_CLASSES
from overfly.shared.imaging.overlay import class_colours
from overfly.shared.text import listed
from overfly.station.change.comparison import Comparison, Transition
from overfly.station.change.registration import register
from overfly.station.change.saved_map import SavedMap, read_map
from overfly.station.finished.boundary import Boundary
from overfly.station.finished.cells import MapCells
from overfly.station.finished.finish import FinishOptions, finish
from overfly.station.finished.grid import DEGREES, CellGrid, utm_zone
from overfly.station.finished.raster import NO_ZONE, NOT_SEEN, UNRECOGNISED, ClassRaster, legend_of

__all__ = ["ChangeOptions", "Comparison", "compare"]

UNCHANGED, _OTHER = "unchanged", "other"
_FINEST, _MOST_CELLS = 0.25, 16e6  # metres, and the cells of the grid on which the maps are compared
_PALE = 236, 236, 232
_ELSEWHERE = 100_000.0  # metres between the middles of two maps
_SUSPECT = 0.3  # of the ground; more change than this is more often a poor map


@dataclass(frozen=True, slots=True, kw_only=True)
class ChangeOptions:
    """The options of `overfly change`."""

    max_shift: float = 20.0  # metres each way; 0 trusts both maps' positions
    min_width: float = 2.0  # metres; a narrower strip is taken for an unsteady border
    min_area: float = 10.0  # square metres
    boundary: Boundary | None = None
    crs: pyproj.CRS | None = None


def compare(before: Path, after: Path, options: ChangeOptions | None = None) -> Comparison:
    """What changed from one exported or recorded map to another, in the first's position.

    Ground that either did not see or recognise is left out. Raises OverflyError if they share none.
    """
    options, maps = options or ChangeOptions(), (read_map(before), read_map(after))
    grid = _shared_grid(maps, options.max_shift)
    side, (classes, notes) = grid.cell_size[0], _matched(maps)
    first, second = (_renumbered(each, classes)[each.on(grid)] for each in maps)
    found = register(first, second, options.max_shift / side)
    second = found.undone(second)
    counted = np.maximum(first, second) < UNRECOGNISED
    if options.boundary:
        outline = options.boundary.on(grid)
        counted &= geometry_mask(outline, counted.shape, Affine.identity(), invert=True)
    if not counted.any():
        raise DataError(f"There is no ground that both {before} and {after} saw and recognised.")

    names = legend_of(classes)
    values, pairs = _transitions(first, second, names, options.min_width / side, options.min_area / side**2)
    raster, labels = ClassRaster.of(grid, values), (UNCHANGED, *(f"{a} → {b}" for a, b in pairs))
    cells = MapCells(raster, labels, np.zeros(raster.sheets.shape, np.uint8), np.zeros((1, 4), np.int64), 0)
    hues = class_colours([f"{now} {number}" for number, (_, now) in enumerate(pairs)])  # of what it became
    title, colours = f"From {before.name} to {after.name}", dict(zip(labels, [_PALE, *hues], strict=True))
    wanted = FinishOptions(min_area=options.min_area, crs=options.crs, colours=colours, title=title)
    finished = finish(cells, replace(wanted, boundary=options.boundary))

    areas, zones = finished.areas.classes, Counter(zone.name for zone in finished.zones)
    transitions = [Transition(*pair, areas[n], zones[n]) for pair, n in zip(pairs, labels[1:], strict=True)]
    compared = sum(areas.values())
    each_cell = compared / np.count_nonzero(counted)
    sums = np.array([np.bincount(each[counted], minlength=256) for each in (first, second)]).T * each_cell
    differing, total = np.count_nonzero((first != second) & counted) * each_cell, compared - areas[UNCHANGED]
    if total > _SUSPECT * compared:
        notes.append(
            "So much change may mean that the model does not suit one of the flights, or that the maps lie "
            "further apart than --max-shift. Look at both."
        )
    # The grid's north is not quite true north.
    east, north = np.array([found.shift.real, found.shift.imag]) @ _metres_a_cell(grid)
    return Comparison(
        map=finished,
        transitions=sorted((each for each in transitions if each.area), key=lambda each: -each.area),
        totals={name: tuple(sums[v].tolist()) for v, name in names.items() if sums[v].any()},
        compared=compared,
        slight=max(differing - total, 0.0),
        unrecognised=finished.areas.unrecognised,
        shift=(float(east), float(north)),
        turn=math.degrees(cmath.phase(found.factor)),
        scale=abs(found.factor),
        notes=[*notes, *(each.note for each in maps if each.note and sums[NO_ZONE].sum() > 0.01 * compared)],
    )


def _shared_grid(maps: tuple[SavedMap, SavedMap], margin: float) -> CellGrid:
    """A grid in metres over the ground that both may show."""
    crs, middles = utm_zone(*maps[0].extent.centre), [each.extent.centre[::-1] for each in maps]
    if (apart := metres_between(*middles)) < _ELSEWHERE:
        boxes = []
        for each in maps:
            cover = each.extent.covering(crs, 1.0)
            west, north = cover.transform[2::3]
            boxes.append(shapely.box(west, north - cover.rows, west + cover.columns, north).buffer(margin))
        if (common := shapely.intersection(*boxes)).area:
            west, south, east, north = common.bounds
            side = max(_FINEST, min(each.cell for each in maps) / 2, math.sqrt(common.area / _MOST_CELLS))
            size = math.ceil((east - west) / side), math.ceil((north - south) / side)
            return CellGrid(crs, (side, 0, west, 0, -side, north), *size)
    raise DataError(f"The maps do not overlap: their middles are {apart / 1000:,.1f} km apart.")


def _metres_a_cell(grid: CellGrid) -> np.ndarray:
    """East and north, for a column and for a row."""
    return grid.steps(DEGREES) * metres_per_degree(grid.centre[1])


def _matched(maps: tuple[SavedMap, SavedMap]) -> tuple[list[str], list[str]]:
    """The classes of both, matched in any letter case, and a note on those that only one has."""
    ours, theirs = ({name.casefold(): name for name in each.classes} for each in maps)
    names = theirs | ours
    if len(names) > MAX_CLASSES or (ours and theirs and not ours.keys() & theirs.keys()):
        lists = " against ".join(listed(each.classes) for each in maps)
        raise DataError(f"The maps have different classes: {lists}. Map both flights with one model.")
    lone = [name for key, name in names.items() if (key in ours) != (key in theirs)]
    note = f"Only one map has {listed(lone)}. If their models differ, map both flights with the same one."
    return sorted(names.values()), [note] * bool(lone)


def _renumbered(saved: SavedMap, classes: list[str]) -> np.ndarray:
    """A table from its own values to those of `classes`."""
    table, keys = np.full(256, NOT_SEEN, np.uint8), [name.casefold() for name in classes]
    table[: len(saved.classes)] = [keys.index(name.casefold()) for name in saved.classes]
    table[[NO_ZONE, UNRECOGNISED]] = NO_ZONE, UNRECOGNISED
    return table


def _transitions(
    first: np.ndarray, second: np.ndarray, names: dict[int, str], width: float, least: float
) -> tuple[np.ndarray, list[tuple[str, str]]]:
    """A raster that is 0 where nothing changed and n for the nth kind of change, and each kind's classes.

    A change is `width` cells wide and has `least` cells. Unrecognised and unseen cells keep those values.
    """
    worst = np.maximum(first, second)
    known = worst < UNRECOGNISED
    changed = _wide((first != second) & known, width)
    kinds, numbers = np.unique(first[changed].astype(np.uint16) << 8 | second[changed], return_inverse=True)
    order = np.argsort(-np.bincount(numbers), kind="stable")
    pairs = [(names[kind >> 8], names[kind & 255]) for kind in kinds[order].tolist()]
    pairs[MAX_CLASSES - 2 :] = [(_OTHER, _OTHER)] * (len(pairs) > MAX_CLASSES - 2)
    values = worst * ~known
    values[changed] = np.minimum(order.argsort()[numbers] + 1, len(pairs))
    _drop_small(values, changed, least)
    return values, pairs


def _wide(mask: np.ndarray, width: float) -> np.ndarray:
    """The parts in which a circle of so many cells fits, with their corners."""
    radius = width / 2
    # Distances run between the middles of cells.
    cores = cv2.distanceTransform(mask.view(np.uint8), cv2.DIST_L2, cv2.DIST_MASK_PRECISE) >= radius + 0.5
    return mask & (cv2.distanceTransform((~cores).view(np.uint8), cv2.DIST_L2, 5) <= 1.5 * radius + 0.5)


def _drop_small(values: np.ndarray, changed: np.ndarray, least: float) -> None:
    """Make each patch of under so many cells unchanged, whatever it borders."""
    _, numbers, facts, _ = cv2.connectedComponentsWithStats(changed.view(np.uint8), connectivity=4)
    values[changed & (facts[:, cv2.CC_STAT_AREA] < least).take(numbers.astype(np.int32, copy=False))] = 0
