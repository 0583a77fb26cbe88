"""A class for each cell of a grid, held only where there is ground."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np

from overfly.shared.geo.zones import MAX_CLASSES, PATCH
from overfly.shared.imaging.overlay import Rgb
from overfly.station.finished.grid import CellGrid

# Below these, a value is an index into the map's classes.
NO_ZONE, UNRECOGNISED, NOT_SEEN = range(MAX_CLASSES, 256)
_LATTICE = 16  # cells between those that are projected exactly


@dataclass(frozen=True, eq=False)
class ClassRaster:
    """Square sheets of a grid's cells, so that a long, thin flight costs only the ground that it shows."""

    grid: CellGrid
    corners: np.ndarray  # int64, sheets × 2: the column and row of each one's first cell, in reading order
    sheets: np.ndarray  # uint8, sheets × PATCH × PATCH

    @classmethod
    def of(cls, grid: CellGrid, cells: np.ndarray) -> Self:
        """The raster that holds an array of the grid's rows × columns."""
        corners = np.argwhere((_in_sheets(cells) != NOT_SEEN).any(axis=(2, 3)))[:, ::-1] * PATCH
        return cls(grid, corners, sheets_of(cells, corners))

    def sheet_at(self, columns: np.ndarray, rows: np.ndarray) -> np.ndarray:
        """The index of the sheet that holds each of these cells, or −1."""
        keys = _key(columns, rows)
        found = np.searchsorted(self._keys[:-1], keys)
        return np.where(self._keys[found] == keys, found, -1)

    def at(self, columns: np.ndarray, rows: np.ndarray) -> np.ndarray:
        """The values of the cells in these whole columns and rows. Off the map they are NOT_SEEN."""
        sheet = self.sheet_at(columns, rows)
        if not len(self.sheets):
            return np.full(sheet.shape, NOT_SEEN, np.uint8)
        return np.where(sheet < 0, np.uint8(NOT_SEEN), self.sheets[sheet, rows % PATCH, columns % PATCH])

    def on(self, grid: CellGrid, window: tuple[int, int, int, int] | None = None) -> np.ndarray:
        """The value under the middle of each cell of any grid, as an array of its rows × columns.

        `window` is the left, top, width and height of a part of that grid.
        """
        left, top, width, height = window or (0, 0, grid.columns, grid.rows)
        if grid is self.grid:
            return self.at(np.arange(left, left + width), np.arange(top, top + height)[:, None])
        (xs, across), (ys, down) = _lattice(left, width), _lattice(top, height)
        lattice = np.stack(np.meshgrid(xs, ys), axis=-1).reshape(-1, 2)
        cells = self.grid.to_cells(grid.to_crs(lattice, grid.crs), grid.crs).T.reshape(2, len(ys), -1)
        return self.at(*np.floor(down @ cells @ across.T).astype(np.int64))

    @cached_property
    def _keys(self) -> np.ndarray:
        return np.append(_key(*self.corners.T), np.iinfo(np.int64).max)


def sheets_of(cells: np.ndarray, corners: np.ndarray) -> np.ndarray:
    """The sheets of a uint8 array that start at these corners. Past its edges they hold NOT_SEEN."""
    return _in_sheets(cells)[corners[:, 1] // PATCH, corners[:, 0] // PATCH]


def palette(colours: Sequence[Rgb]) -> np.ndarray:
    """The red, green and blue of each value that a class raster can hold, given those of its classes."""
    table = np.zeros((256, 3), np.uint8)
    table[: len(colours)] = np.reshape(colours, (-1, 3))
    table[[NO_ZONE, UNRECOGNISED, NOT_SEEN]] = (222, 222, 216), (170, 170, 170), (255, 255, 255)
    return table


def legend_of(classes: Sequence[str]) -> dict[int, str]:
    """The name of each value that ground can have in a class raster."""
    return {**dict(enumerate(classes)), NO_ZONE: "no zone", UNRECOGNISED: "unrecognised"}


def _in_sheets(cells: np.ndarray) -> np.ndarray:
    padded = np.pad(cells, [(0, -side % PATCH) for side in cells.shape], constant_values=NOT_SEEN)
    return padded.reshape(len(padded) // PATCH, PATCH, -1, PATCH).swapaxes(1, 2)


def _key(columns: np.ndarray, rows: np.ndarray) -> np.ndarray:
    return (rows // PATCH << 32) + columns // PATCH


def _lattice(first: int, count: int) -> tuple[np.ndarray, np.ndarray]:
    """The middles of some of a run of cells, and the weights that interpolate all from those."""
    knots = np.arange(0, count + _LATTICE, _LATTICE)
    return first + knots + 0.5, np.maximum(1 - np.abs(np.arange(count)[:, None] - knots) / _LATTICE, 0)
