"""Cells to a finished map: slivers joined, borders drawn, clipped to the boundary and measured."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np
import pyproj
import shapely

from overfly.shared.geo.earth import wrap
from overfly.shared.geo.zones import MAX_CLASSES, PATCH, GroundZone, UnlocatedZones
from overfly.shared.imaging.overlay import Rgb, class_colours
from overfly.station.finished.areas import Areas
from overfly.station.finished.borders import borders, faces
from overfly.station.finished.boundary import Boundary
from overfly.station.finished.cells import MapCells
from overfly.station.finished.finished_map import FinishedMap
from overfly.station.finished.grid import DEGREES
from overfly.station.finished.parts import Parts
from overfly.station.finished.raster import NOT_SEEN, UNRECOGNISED, ClassRaster

TITLE = "Overfly map"
_HAIR = 0.01  # cells
_SPARE = 1.005  # so that no zone falls below the least area when its borders are drawn


@dataclass(frozen=True, slots=True, kw_only=True)
class FinishOptions:
    """The options of `finish`."""

    min_area: float | None = None  # square metres; by default, the cells' own `least`
    boundary: Boundary | None = None
    crs: pyproj.CRS | None = None  # of GeoPackage and GeoTIFF
    colours: Mapping[str, Rgb] | None = None  # by class
    title: str = TITLE


def finish(
    cells: MapCells, options: FinishOptions | None = None, unlocated: Sequence[UnlocatedZones] = ()
) -> FinishedMap:
    """The finished map of a flight's or an orthomosaic's cells. Raises DataError if a boundary misses it."""
    options, grid, parts = options or FinishOptions(), cells.raster.grid, Parts.of(cells)
    least = cells.least if options.min_area is None else _SPARE * options.min_area / math.prod(grid.cell_size)
    regions, part_values = parts.joined(least)
    raster = replace(cells.raster, sheets=part_values[parts.numbers])
    polygons, names, coverage, holes = _outlines(raster, parts, regions)
    whole = shapely.area(polygons)
    if cells.size:
        frame = shapely.box(0, 0, *cells.size)
        polygons, (coverage,) = _clipped(polygons, frame), _clipped(np.array([coverage]), frame)
    gaps, fields, boundary, values = _one(holes), [], np.empty(0, object), part_values[names]
    if options.boundary and len(polygons):
        boundary, tree = options.boundary.on(grid), shapely.STRtree(polygons)
        for name, shape, total in zip(options.boundary.names, boundary, grid.areas(boundary), strict=True):
            near = tree.query(shape)
            inside = grid.areas(_clipped(polygons[near], shape))
            fields.append(Areas.of(name, cells.classes, values[near], inside, float(total)))
        site = shapely.union_all(boundary)
        polygons, raster = _clipped(polygons, site), _masked(raster, site)
        coverage, gaps = _without_hairs(coverage & site), _without_hairs(site - coverage)
    areas = grid.areas(polygons)
    total = float(areas.sum() + grid.areas(shapely.get_parts(gaps)).sum())
    listed = (areas > 0) & (values < MAX_CLASSES)
    cut = shapely.area(polygons) != whole
    zones, shapes = _zones(cells, parts, regions, part_values, *(a[listed] for a in (names, polygons, cut)))
    before, after = (np.bincount(v, parts.sizes, 256) for v in (parts.values, part_values))
    colours = dict(zip(cells.classes, class_colours(cells.classes), strict=True))
    colours.update(options.colours or {})
    return FinishedMap(
        raster=raster,
        classes=cells.classes,
        colours=[colours[name] for name in cells.classes],
        zones=zones,
        shapes=shapes,
        unrecognised=polygons[(areas > 0) & (values == UNRECOGNISED)],
        coverage=coverage,
        gaps=gaps,
        boundary=boundary,
        areas=Areas.of("", cells.classes, values, areas, total),
        fields=fields,
        joined=dict(zip(cells.classes, ((after - before) / np.maximum(before, 1)).tolist(), strict=False)),
        crs=options.crs,
        title=options.title,
        unlocated=unlocated,
    )


def _outlines(
    raster: ClassRaster, parts: Parts, regions: np.ndarray
) -> tuple[np.ndarray, np.ndarray, shapely.Geometry, np.ndarray]:
    """Each region's polygon and name, then the ground that they cover, and the holes in that."""
    if len(regions) == 1:
        return np.empty(0, object), np.empty(0, np.int64), shapely.MultiPolygon(), np.empty(0, object)
    sides = parts.sides[regions[parts.sides[:, 3]] != regions[parts.sides[:, 4]]]
    lines, firsts = borders(sides, raster.grid.columns, raster.grid.rows)
    names = np.unique(regions)[1:]
    sheet, row, column = np.unravel_index(parts.firsts[names], raster.sheets.shape)
    seeds = raster.corners[sheet] + np.column_stack([column, row]) + 0.5
    polygons, owners = faces(lines, seeds)
    outer, seen = faces(lines[sides[firsts, 3:].min(axis=1) == 0], seeds)
    coverage = _one(outer[seen >= 0])
    return polygons[owners >= 0], names[owners[owners >= 0]], coverage, outer[seen < 0]


def _zones(
    cells: MapCells,
    parts: Parts,
    regions: np.ndarray,
    values: np.ndarray,
    names: np.ndarray,
    polygons: np.ndarray,
    cut: np.ndarray,
) -> tuple[list[GroundZone], np.ndarray]:
    """The zones of the regions `names`, in order of id, and their shapes."""
    count, own = len(regions), parts.values == values  # parts that kept their class speak for the zone
    # A region takes the id that most of it had. The ids of an orthomosaic's run from the largest down.
    sizes = np.bincount(regions, parts.sizes, count)
    known, which = np.unique(parts.ids, return_inverse=True)
    heirs = np.lexsort((np.bincount(which, parts.sizes)[which], own))
    ids = np.zeros(count, np.int64)
    ids[regions[heirs]] = (parts.ids * own)[heirs]
    new = names[ids[names] == 0]
    ids[new[np.lexsort((new, -sizes[new]))]] = known[-1] + 1 + np.arange(len(new))
    changed = set(ids[regions[ids[regions] != parts.ids]].tolist()) | set(ids[names[cut]].tolist())
    changed |= set(parts.ids[ids[regions] != parts.ids].tolist())
    order = np.argsort(ids[names], kind="stable")
    numbers, starts = np.unique(ids[names[order]], return_index=True)
    shapes = polygons[order[starts]]
    for index in np.flatnonzero((lengths := np.diff(starts, append=len(order))) > 1):
        shapes[index] = _one(polygons[order[starts[index] :][: lengths[index]]])
    firsts, grid = names[order[starts]], cells.raster.grid
    weights = np.maximum(np.bincount(regions, parts.sizes * own, count), 1)
    means = [np.bincount(regions, total * own, count)[firsts] / weights[firsts] for total in parts.totals.T]
    middles = shapely.centroid(shapes)
    outside = ~shapely.contains_xy(shapes, shapely.get_coordinates(middles))
    middles[outside] = shapely.point_on_surface(shapes[outside])
    longitudes, latitudes = grid.to_crs(shapely.get_coordinates(middles), DEGREES).T
    figures = np.column_stack([latitudes * 1e7, wrap(longitudes) * 1e7, grid.areas(shapes) * 100, *means])
    rows = zip(numbers.tolist(), values[firsts].tolist(), figures.round().astype(int).tolist(), strict=True)
    zones = [
        (number not in changed and cells.zones.get(number)) or GroundZone(number, cells.classes[value], *row)
        for number, value, row in rows
    ]
    return zones, shapes


def _one(polygons: np.ndarray) -> shapely.Geometry:
    return polygons[0] if len(polygons) == 1 else shapely.MultiPolygon(list(shapely.get_parts(polygons)))


def _clipped(polygons: np.ndarray, outline: shapely.Geometry) -> np.ndarray:
    shapely.prepare(outline)
    touching = shapely.intersects(outline, polygons)
    crossing = touching & ~shapely.covers(outline, shapely.envelope(polygons))
    crossing[crossing] = ~shapely.covers(outline, polygons[crossing])
    clipped = np.where(touching, polygons, np.array([shapely.Polygon()]))
    for index in np.flatnonzero(crossing):
        clipped[index] = _without_hairs(polygons[index] & outline)
    return clipped


def _without_hairs(shape: shapely.Geometry) -> shapely.Geometry:
    """A cut that runs along a border leaves lines, and polygons as thin."""
    parts = shapely.get_parts(shape)
    return _one(parts[shapely.area(parts) >= _HAIR])


def _masked(raster: ClassRaster, outline: shapely.Geometry) -> ClassRaster:
    """Without the cells whose middles lie outside."""
    squares = shapely.box(*raster.corners.T, *(raster.corners + PATCH).T)
    touching = shapely.intersects(outline, squares)
    corners, sheets, middles = raster.corners[touching], raster.sheets[touching], np.arange(PATCH) + 0.5
    for index in np.flatnonzero(~shapely.covers(outline, squares[touching])):
        left, top = corners[index]
        sheets[index][~shapely.intersects_xy(outline, left + middles, top + middles[:, None])] = NOT_SEEN
    return ClassRaster(raster.grid, corners, sheets)
