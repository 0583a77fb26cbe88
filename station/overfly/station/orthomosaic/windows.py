"""An orthomosaic's windows at the model's scale. Going down a column of them, each pixel is read once."""

import math
from collections.abc import Iterator, Sequence
from concurrent.futures import Executor
from typing import NamedTuple

import cv2
import numpy as np
from rasterio.errors import RasterioError
from rasterio.windows import Window

from overfly.shared.kernels.jit import kernel
from overfly.shared.pixels import Bytes, resized
from overfly.station.orthomosaic.picture import Orthomosaic
from overfly.station.orthomosaic.tiling import Span, Tiling

_PIECE = 1024  # px that a thread reads at once, each way; little enough to stay in the processor's cache
_MOST_READ = 4  # times the model's pixels, each way; GDAL averages finer ones down as it reads


class OrthoWindow(NamedTuple):
    """One window's pixels at the model's scale. They are valid until the next window is read."""

    columns: Span
    rows: Span
    bgr: Bytes
    seen: np.ndarray  # for each map cell of its tiles, whether most of it has data


class WindowReader:
    """Reads windows in pieces, on the threads of `pool`, and paints over their gaps."""

    def __init__(self, picture: Orthomosaic, tiling: Tiling, pool: Executor) -> None:
        self._picture, self._tiling, self._pool = picture, tiling, pool
        self.damaged: dict[tuple[int, int], str] = {}  # GDAL's reason, by the piece's first tile
        side = tiling.side
        self._read = [2 * side if tile > _MOST_READ * side else tile for tile in tiling.tile]  # a tile's px
        across, down = (max(_PIECE // max(read, side), 1) for read in self._read)
        # A strip is decoded whole, however little of it is wanted.
        self._piece = (
            (tiling.counts[0], max(across * down // tiling.counts[0], 1))
            if picture.striped
            else (across, down)
        )

    def down(self, columns: Span, spans: Sequence[Span]) -> Iterator[OrthoWindow]:
        """The windows of one column, from the top."""
        side, split, grid = self._tiling.side, self._tiling.split, self._picture.grid
        size = max(rows.stop - rows.start for rows in spans), columns.stop - columns.start
        bgr = np.zeros((size[0] * side, size[1] * side, 3), np.uint8)
        gaps = np.zeros(bgr.shape[:2], np.uint8)  # untouched, and so free, where there are none
        seen, holed = np.zeros(np.multiply(size, split), bool), np.zeros(size, bool)
        top = bottom = spans[0].start
        for rows in spans:
            for array, unit in (bgr, side), (seen, split), *[(gaps, side)] * bool(holed.any()), (holed, 1):
                _move_up(array, (rows.start - top) * unit, (bottom - rows.start) * unit)
            top, pieces = rows.start, []
            for up, low in _runs(bottom, rows.stop, self._piece[1]):
                for left, right in _runs(columns.start, columns.stop, self._piece[0]):
                    ys, xs = (up - top, low - top), (left - columns.start, right - columns.start)
                    parts = [
                        array[ys[0] * unit : ys[1] * unit, xs[0] * unit : xs[1] * unit]
                        for array, unit in ((bgr, side), (gaps, side), (seen, split), (holed, 1))
                    ]
                    pieces.append(self._pool.submit(self._load, (left, up, right, low), *parts))
            for piece in pieces:
                piece.result()
            bottom, count = rows.stop, rows.stop - top
            _paint_over(bgr, gaps, holed[:count], seen[: count * split], self._tiling)
            width = self._length(0, columns.start, columns.stop, grid.columns)
            height = self._length(1, top, bottom, grid.rows)
            yield OrthoWindow(columns, rows, bgr[:height, :width], seen[: count * split])

    def _length(self, axis: int, start: int, stop: int, pixels: int, side: int | None = None) -> int:
        """The pixels that these tiles have, at `side` to a tile. The last may be cut short."""
        tile = self._tiling.tile[axis]
        return math.ceil((min(stop * tile, pixels) - start * tile) * (side or self._tiling.side) / tile)

    def _load(
        self, box: tuple[int, ...], bgr: Bytes, gaps: Bytes, seen: np.ndarray, holed: np.ndarray
    ) -> None:
        tiling, grid, side = self._tiling, self._picture.grid, self._tiling.side
        # Enlarging interpolates between pixels, and so needs those beyond the piece.
        more = int(min(tiling.tile) < side)
        starts = [max(box[axis] - more, 0) for axis in (0, 1)]
        (left, top), limits = np.multiply(starts, tiling.tile).tolist(), (grid.columns, grid.rows)
        whole, read, wanted = (
            (
                self._length(0, starts[0], box[2] + more, limits[0], x),
                self._length(1, starts[1], box[3] + more, limits[1], y),
            )
            for x, y in (tiling.tile, self._read, (side, side))
        )
        try:
            pixels, shown = self._picture.read(Window(left, top, *whole), read)
        except RasterioError as error:
            self.damaged[box[0], box[1]] = str(error.__cause__ or error)
            pixels, shown = np.zeros((*read[::-1], 3), np.uint8), np.zeros(read[::-1], np.uint8)
        x, y = ((box[axis] - starts[axis]) * side for axis in (0, 1))
        part = np.s_[y : y + bgr.shape[0], x : x + bgr.shape[1]]
        pixels = _at_size(pixels, wanted)[part]
        height, width = pixels.shape[:2]
        bgr[:height, :width] = pixels
        if shown is None:
            seen[:], holed[:] = True, False
            return
        shown = _at_size(shown, wanted)[part]
        shown = cv2.copyMakeBorder(shown, 0, len(bgr) - height, 0, bgr.shape[1] - width, cv2.BORDER_REPLICATE)
        seen[:] = cv2.resize(shown, seen.shape[::-1], interpolation=cv2.INTER_AREA) > 127
        gaps[:] = shown < 255
        holed[:] = gaps.reshape(len(holed), side, -1).max(axis=1).reshape(*holed.shape, side).any(axis=2)


def _at_size(image: Bytes, size: tuple[int, int]) -> Bytes:
    return image if image.shape[1::-1] == size else np.asarray(resized(image, size))


def _runs(start: int, stop: int, step: int) -> Iterator[tuple[int, int]]:
    """Cut at multiples of `step`, which is where a file's blocks most often start."""
    for first in range(start - start % step, stop, step) if start < stop else ():
        yield max(first, start), min(first + step, stop)


def _move_up(array: np.ndarray, by: int, count: int) -> None:
    """In steps that do not overlap, for numpy would first copy it all."""
    for first in range(0, count, by) if by else ():
        last = min(first + by, count)
        array[first:last] = array[first + by : last + by]


def _paint_over(bgr: Bytes, gaps: Bytes, holed: np.ndarray, seen: np.ndarray, tiling: Tiling) -> None:
    """Fill gaps from the ground opposite, across the edge. Blackness would pass for strange surroundings."""
    if not holed.any() or not seen.any():
        return
    whole = ~holed
    whole[-1] &= len(holed) == 1  # the last tiles may be cut short
    whole[:, -1] &= holed.shape[1] == 1
    if not whole.any():
        return
    away, nearest = cv2.distanceTransformWithLabels(
        (~whole).view(np.uint8), cv2.DIST_C, 3, labelType=cv2.DIST_LABEL_PIXEL
    )
    targets = np.argwhere(holed & (away <= tiling.margin + 1))
    edges = np.argwhere(whole)[nearest[tuple(targets.T)].astype(int) - 1]
    opposite = (2 * edges - targets).clip(0, np.subtract(holed.shape, 1))
    sources = np.where(whole[tuple(opposite.T)][:, None], opposite, edges)
    _copy_tiles(bgr, gaps, targets, sources, tiling.side)


@kernel
def _copy_tiles(bgr: Bytes, gaps: Bytes, targets: np.ndarray, sources: np.ndarray, side: int) -> None:
    for k in range(len(targets)):
        top, left = targets[k, 0] * side, targets[k, 1] * side
        down, across = sources[k, 0] * side - top, sources[k, 1] * side - left
        for y in range(top, top + side):
            for x in range(left, left + side):
                if gaps[y, x]:
                    for channel in range(3):
                        bgr[y, x, channel] = bgr[y + down, x + across, channel]
