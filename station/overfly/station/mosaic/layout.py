"""The mosaic's grid, and each picture's share of it. It is worked out on cells of many pixels."""

import math
from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np
import pyproj
from rasterio.transform import Affine

from overfly.shared.errors import OverflyError
from overfly.shared.geo.earth import moved_by, offsets_between, wrap
from overfly.station.finished.grid import DEGREES, moved, utm_zone
from overfly.station.mosaic.placed import PlacedPicture

BLOCK = 512  # pixels along the squares that are painted at a time
MOST_PIXELS = 4e9
_ACROSS, _MOST_ACROSS = 32, 256  # cells across a usual picture, and across the largest
_ALIKE = 3  # cells; of pictures that lie this near each other, one is enough
_MARGIN = 2  # cells round a picture's outline
_RIM, _RIM_COST = 0.1, 8.0  # a picture's outer tenth counts as up to so many cells further away
_ERROR_COST = 5.0  # and each metre of its error as so many metres


class MosaicError(OverflyError):
    """A mosaic that cannot be made as asked."""


@dataclass(slots=True, eq=False)
class PictureLayer:
    """One picture over a rectangle of cells. Each array has a value for the middle of each cell."""

    left: int
    top: int
    spots: np.ndarray  # x and y as shares of the picture's sides
    away: np.ndarray  # cells east and north of the place beneath the camera
    inside: np.ndarray  # from 0 at the picture's edge, and outside it, to 0.5 in its middle
    weight: np.ndarray  # 1 where it is the best picture, falling to 0 within a cell

    def keys(self) -> np.ndarray:
        """A number for each cell that it shows, which is the same in every layer."""
        rows, columns = np.nonzero(self.inside)
        return ((rows + self.top) << 32) + columns + self.left


class MosaicLayout:
    """A north-up grid in `crs` that holds the pictures, and by index a layer for each one that is needed.

    A pixel is `resolution` metres, or more if the grid would have over `fit` pixels. Without a `crs` the
    grid is in the site's UTM zone. Raises MosaicError if it would be too large.
    """

    def __init__(
        self,
        pictures: Mapping[int, PlacedPicture],
        resolution: float,
        crs: pyproj.CRS | None = None,
        fit: float = math.inf,
    ) -> None:
        middle = sorted((each.beneath for each in pictures.values()), key=lambda p: p[1])[len(pictures) // 2]
        self.crs = crs or utm_zone(*middle)
        self._longitude = middle[0]
        outlines = {index: self._project(each.outline) for index, each in pictures.items()}
        lows = np.array([outline.min(axis=0) for outline in outlines.values()])
        highs = np.array([outline.max(axis=0) for outline in outlines.values()])
        # The grid's units in a metre, which are seldom 1: feet, degrees, or a Mercator's stretched metres.
        steps = np.diff(self._project(moved_by(middle, np.array([(0, 0), (1, 0), (1, 1)]))), axis=0)
        units = np.hypot(*steps.T).mean() if self.crs.is_projected else abs(steps.diagonal())
        stated = 1 / self.crs.axis_info[0].unit_conversion_factor
        units = stated if self.crs.is_projected and abs(units / stated - 1) < 0.01 else units
        extent = (highs.max(axis=0) - lows.min(axis=0)) / units
        self.resolution = max(resolution, _rounded_up(math.sqrt(extent.prod() / fit)))
        if (extent / self.resolution).prod() > MOST_PIXELS:
            raise MosaicError(
                f"A mosaic of {extent[0]:,.0f} × {extent[1]:,.0f} m at {resolution:g} m a pixel would "
                f"have over {MOST_PIXELS / 1e9:g} gigapixels. Give a --mosaic-resolution of "
                f"{_rounded_up(math.sqrt(extent.prod() / MOST_PIXELS)):g} or more."
            )
        pixel = np.broadcast_to(self.resolution * units, 2) * (1, -1)
        self._corner = np.floor(np.array([lows[:, 0].min(), highs[:, 1].max()]) / pixel) * pixel
        self.transform = Affine(pixel[0], 0, self._corner[0], 0, pixel[1], self._corner[1])
        far = (np.array([highs[:, 0].max(), lows[:, 1].min()]) - self._corner) / pixel
        self.width, self.height = np.maximum(np.ceil(far), 1).astype(int).tolist()
        sides = ((highs - lows) / abs(pixel)).max(axis=1)
        wanted = max(np.percentile(sides, 75) / _ACROSS, sides.max() / _MOST_ACROSS, 1)
        self.cell = min(2 ** math.floor(math.log2(wanted) + 0.25), BLOCK)  # pixels
        self._step = pixel * self.cell

        distinct: dict[tuple[float, ...], int] = {}
        for index in sorted(pictures, key=lambda index: -pictures[index].error):
            cells = self._to_cells(outlines[index][:: len(outlines[index]) // 2])
            distinct[tuple((cells // _ALIKE).ravel().tolist())] = index
        self.layers = {i: self._layer(pictures[i], outlines[i]) for i in sorted(distinct.values())}
        self._share_out()

    def _project(self, places: np.ndarray) -> np.ndarray:
        """In degrees, longitudes run on past ±180."""
        points = moved(places, DEGREES, self.crs).copy()
        if self.crs.is_geographic:
            points[:, 0] = self._longitude + wrap(points[:, 0] - self._longitude)
        return points

    def _to_cells(self, points: np.ndarray) -> np.ndarray:
        return (points - self._corner) / self._step

    def _layer(self, picture: PlacedPicture, outline: np.ndarray) -> PictureLayer:
        """Its `weight` is as yet the cost of using it, in cells."""
        cells = self._to_cells(outline)
        left, top = (np.floor(cells.min(axis=0)).astype(int) - _MARGIN).tolist()
        right, bottom = (np.ceil(cells.max(axis=0)).astype(int) + _MARGIN).tolist()
        middles = np.dstack(np.meshgrid(np.arange(left, right), np.arange(top, bottom))) + 0.5
        places = moved(middles.reshape(-1, 2) * self._step + self._corner, self.crs, DEGREES)
        spots, shown = picture.spots_of(places)
        spots = np.nan_to_num(spots, nan=-1).clip(-1, 2).reshape(middles.shape).astype(np.float32, "C")
        inside = np.where(shown.reshape(spots.shape[:2]), 0.5 - abs(spots - 0.5).max(axis=2), 0)
        away = offsets_between(picture.beneath, places).reshape(middles.shape) / (self.cell * self.resolution)
        cost = np.hypot(*away.T).T + _RIM_COST * (1 - inside / _RIM).clip(0)
        cost += _ERROR_COST * picture.error / (self.cell * self.resolution)
        return PictureLayer(left, top, spots, away.astype(np.float32), inside, cost.astype(np.float32))

    def _share_out(self) -> None:
        layers = list(self.layers.values())
        cells, starts = cell_numbers(layers)
        costs = np.concatenate([layer.weight[layer.inside > 0] for layer in layers])
        least = np.full(len(costs), np.inf, np.float32)
        np.minimum.at(least, cells, costs)
        for layer, weights in zip(layers, np.split(1 - (costs - least[cells]), starts), strict=True):
            layer.weight[:] = 0
            layer.weight[layer.inside > 0] = weights.clip(0) ** 2
        self.layers = {index: layer for index, layer in self.layers.items() if layer.weight.any()}


def cell_numbers(layers: list[PictureLayer]) -> tuple[np.ndarray, np.ndarray]:
    """Numbers from 0 for the cells that the layers show, one layer after another; and where to split them."""
    keys = [layer.keys() for layer in layers]
    return np.unique(np.concatenate(keys), return_inverse=True)[1], np.cumsum(list(map(len, keys)))[:-1]


def _rounded_up(value: float) -> float:
    """To two figures."""
    step = 10.0 ** math.floor(math.log10(value or 1) - 1)
    return float(f"{math.ceil(value / step) * step:.2g}")
