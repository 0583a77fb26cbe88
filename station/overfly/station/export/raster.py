"""The map's cells as an array of classes, north up."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from overfly.shared.geo.zone_map import ZoneMap
from overfly.shared.geo.zones import MAX_CLASSES, PATCH, MapGrid, Patch
from overfly.shared.imaging.overlay import Rgb
from overfly.station.export import ExportError

# Below these, a value is an index into the map's classes.
NO_ZONE, UNRECOGNISED, NOT_SEEN = range(MAX_CLASSES, 256)


@dataclass(frozen=True, slots=True)
class Extent:
    """The patches from (west, south) up to but not including (east, north)."""

    grid: MapGrid
    west: int
    south: int
    east: int
    north: int

    @classmethod
    def of(cls, zone_map: ZoneMap) -> "Extent":
        if not (zone_map.grid and zone_map.patches):
            raise ExportError("No frame was located, so there is no raster. Export GeoJSON or CSV instead.")
        xs, ys = zip(*zone_map.patches, strict=True)
        return cls(zone_map.grid, min(xs), min(ys), max(xs) + 1, max(ys) + 1)

    @property
    def size(self) -> tuple[int, int]:
        """Columns and rows of cells."""
        return (self.east - self.west) * PATCH, (self.north - self.south) * PATCH

    def corner(self, patch: Patch) -> tuple[int, int]:
        """The column and row of its north-west cell."""
        return (patch.x - self.west) * PATCH, (self.north - 1 - patch.y) * PATCH


def classes_of(zone_map: ZoneMap, patch: Patch) -> np.ndarray:
    """The class of each cell of a patch. Specks are NO_ZONE, so that rasters agree with outlines."""
    labels = [piece.label if piece.zone in zone_map.zones else NO_ZONE for piece in patch.pieces]
    table = np.array([NOT_SEEN, UNRECOGNISED, NO_ZONE, *labels], np.uint8)
    return table[np.frombuffer(patch.cells(), np.uint8)].reshape(PATCH, PATCH)[::-1]


def class_raster(zone_map: ZoneMap, longest: int = 8192) -> tuple[np.ndarray, Extent, int]:
    """The map as an array of classes, its extent, and the step n between the cells that it samples.

    n is the least that keeps both sides within `longest`.
    """
    extent = Extent.of(zone_map)
    step = -(-max(extent.size) // longest)
    raster = np.full([-(-side // step) for side in extent.size[::-1]], NOT_SEEN, np.uint8)
    for patch in zone_map.patches.values():
        x, y = extent.corner(patch)
        cells = classes_of(zone_map, patch)[-y % step :: step, -x % step :: step]
        top, left = -(-y // step), -(-x // step)
        raster[top : top + cells.shape[0], left : left + cells.shape[1]] = cells
    return raster, extent, step


def palette(classes: Sequence[Rgb]) -> np.ndarray:
    """The red, green and blue of each value that a class raster can hold, given those of its classes."""
    colours = np.zeros((256, 3), np.uint8)
    colours[: len(classes)] = np.reshape(classes, (-1, 3))
    colours[[NO_ZONE, UNRECOGNISED, NOT_SEEN]] = (222, 222, 216), (170, 170, 170), (255, 255, 255)
    return colours


def legend_of(zone_map: ZoneMap) -> dict[int, str]:
    """The name of each value in a class raster."""
    return {**dict(enumerate(zone_map.classes)), NO_ZONE: "no zone", UNRECOGNISED: "unrecognised"}
