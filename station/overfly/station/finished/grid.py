"""A grid of cells on the ground, in any coordinate system."""

from dataclasses import dataclass
from functools import cached_property, lru_cache
from typing import Any

import numpy as np
import pyproj
import shapely

from overfly.shared.errors import OverflyError
from overfly.shared.geo.earth import wrap

DEGREES = pyproj.CRS("EPSG:4326")
_ELLIPSOID = pyproj.Geod(ellps="WGS84")


class PlacementError(OverflyError):
    """A coordinate system that is unknown, or cannot hold the map."""


def crs_named(name: str) -> pyproj.CRS:
    """The coordinate system that an EPSG code, WKT or a PROJ string names. Raises PlacementError."""
    remedy = "Give a projected or geographic one, such as EPSG:32617."
    try:
        crs = pyproj.CRS.from_user_input(name.strip())
    except pyproj.exceptions.CRSError as error:
        raise PlacementError(f"There is no coordinate system {name!r}. {remedy}") from error
    if not (crs.is_projected or crs.is_geographic):
        raise PlacementError(f"{crs.name} is no coordinate system for a map. {remedy}")
    return crs


def utm_zone(longitude: float, latitude: float) -> pyproj.CRS:
    """The WGS 84 UTM zone that holds a place."""
    return pyproj.CRS((32601 if latitude >= 0 else 32701) + int((longitude + 180) % 360 // 6))


def moved(points: np.ndarray, source: pyproj.CRS, target: pyproj.CRS) -> np.ndarray:
    """Transform points (n × 2, east first) between coordinate systems. Raises PlacementError."""
    if source is target or source.srs == target.srs:
        return points
    try:
        x, y = points.T
        return np.column_stack(_transformer(source.srs, target.srs).transform(x, y, errcheck=True))
    except pyproj.exceptions.ProjError as error:
        raise PlacementError(
            f"Positions in {source.name} cannot be brought to {target.name}. Check both coordinate systems."
        ) from error


@lru_cache
def _transformer(source: str, target: str) -> pyproj.Transformer:
    return pyproj.Transformer.from_crs(source, target, always_xy=True)


@dataclass(frozen=True)
class CellGrid:
    """Where a raster's cells lie. Cell coordinates count columns and rows from its top left corner."""

    crs: pyproj.CRS
    transform: tuple[float, ...]  # a to f, as in rasterio: x = a × column + b × row + c, and so for y
    columns: int
    rows: int

    def to_crs(self, cells: np.ndarray, crs: pyproj.CRS) -> np.ndarray:
        """Convert cell coordinates (n × 2) to a coordinate system. Longitudes are not wrapped at ±180."""
        matrix = np.reshape(self.transform, (2, 3))
        points = moved(np.vstack([self._middle, cells]) @ matrix[:, :2].T + matrix[:, 2], self.crs, crs)
        if crs.is_geographic:
            points[:, 0] = _near(points[:, 0], wrap(points[0, 0]))
        return points[1:]

    def to_cells(self, points: np.ndarray, crs: pyproj.CRS) -> np.ndarray:
        """Convert points (n × 2) from a coordinate system to cell coordinates."""
        matrix = np.reshape(self.transform, (2, 3))
        points = moved(points, crs, self.crs) - matrix[:, 2]
        if self.crs.is_geographic:
            points[:, 0] = _near(points[:, 0], matrix[0, :2] @ self._middle)
        return points @ np.linalg.inv(matrix[:, :2]).T

    def steps(self, crs: pyproj.CRS) -> np.ndarray:
        """How far one column (first row) and one row (second) move x and y in `crs`, at the middle."""
        points = self.to_crs(self._middle + np.array([(0, 0), (1, 0), (0, 1)]), crs)
        return points[1:] - points[0]

    def areas(self, shapes: Any) -> np.ndarray:
        """The square metres, on the ellipsoid, of each of some shapes in cell coordinates."""
        areas = shapely.area(shapes := np.asarray(shapes, object))
        (across, down), turn = self._sides(shapely.bounds(shapes[areas > 0]).reshape(-1, 2, 2).mean(axis=1))
        areas[areas > 0] *= across * down * np.abs(np.sin(turn))
        return areas

    @cached_property
    def centre(self) -> tuple[float, float]:
        """The longitude and latitude of its middle."""
        return tuple(self.to_crs(self._middle[None], DEGREES)[0].tolist())

    @cached_property
    def cell_size(self) -> tuple[float, float]:
        """A cell's width and height on the ground at the middle, in metres."""
        return tuple(self._sides(self._middle[None])[0][:, 0].tolist())

    def covering(self, crs: pyproj.CRS, size: float | None = None) -> "CellGrid":
        """A north-up grid in `crs` that covers this one, with cells of `size` units or else like these."""
        steps = self.steps(crs)
        if size is None and crs.is_geographic:
            sizes = np.hypot(*steps)
        else:
            sizes = np.full(2, size or float(f"{np.sqrt(abs(np.linalg.det(steps))):.3g}"))
        frame = shapely.segmentize(shapely.box(0, 0, self.columns, self.rows), max(self._middle) / 16)
        points = self.to_crs(shapely.get_coordinates(frame), crs) / sizes
        (west, south), (east, north) = np.floor(points.min(axis=0)), np.ceil(points.max(axis=0))
        transform = sizes[0], 0, west * sizes[0], 0, -sizes[1], north * sizes[1]
        return CellGrid(crs, tuple(map(float, transform)), int(east - west), int(north - south))

    def metric_crs(self) -> pyproj.CRS:
        """Its own coordinate system if that is projected, and otherwise the UTM zone of its middle."""
        return self.crs if self.crs.is_projected else utm_zone(*self.centre)

    @property
    def _middle(self) -> np.ndarray:
        return np.array([self.columns, self.rows]) / 2

    def _sides(self, cells: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The width and height in metres of the cells at these places, and the angle between the two."""
        corners = (cells + np.array([(0, 0), (1, 0), (0, 1)])[:, None]).reshape(-1, 2)
        here, *others = self.to_crs(corners, DEGREES).reshape(3, -1, 2)
        bearings, _, lengths = np.stack([_ELLIPSOID.inv(*here.T, *other.T) for other in others], axis=1)
        return lengths, np.radians(bearings[0] - bearings[1])


def _near(longitudes: np.ndarray, middle: float) -> np.ndarray:
    return longitudes - 360 * np.round((longitudes - middle) / 360)
