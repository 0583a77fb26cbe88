"""Paints pictures on a layout, in memory that does not grow with the mosaic.

Each picture is seen once: its pieces are warped and wait in a file until all the exposures are known.
"""

from collections import defaultdict
from collections.abc import Iterator
from typing import BinaryIO, NamedTuple

import cv2
import numpy as np

from overfly.shared.pixels import Bytes
from overfly.station.mosaic.exposure import colours_of, gains_of
from overfly.station.mosaic.layout import BLOCK, MosaicLayout, PictureLayer

_AROUND = np.ones((3, 3), np.uint8)


class _Cutout(NamedTuple):
    """The part of one picture that lies in one block."""

    picture: int
    cells: tuple[slice, slice]  # of its layer
    start: int  # in the file


class Canvas:
    """`add` each picture that has a layer in the layout, then take the `blocks`. `spool` is an empty file."""

    def __init__(self, layout: MosaicLayout, spool: BinaryIO) -> None:
        self._layout, self._spool = layout, spool
        self._pieces: dict[tuple[int, int], list[_Cutout]] = defaultdict(list)
        self.colours: dict[int, np.ndarray] = {}  # of the pictures so far

    def add(self, index: int, picture: Bytes) -> None:
        """Take a BGR picture, at any size."""
        layer, cell = self._layout.layers[index], self._layout.cell
        picture = cv2.cvtColor(_no_finer(picture, layer, cell), cv2.COLOR_BGR2BGRA)
        self.colours[index] = colours_of(picture, layer)
        pixels = layer.spots * np.array(picture.shape[1::-1], np.float32) - 0.5
        # A cell's weight reaches into those about it.
        rows, columns = np.nonzero(cv2.dilate(layer.weight, _AROUND)[1:-1, 1:-1])
        rows, columns, side = rows + 1, columns + 1, BLOCK // cell
        blocks = np.column_stack([rows + layer.top, columns + layer.left]) // side
        for down, across in np.unique(blocks, axis=0).tolist():
            if 0 <= down * BLOCK < self._layout.height and 0 <= across * BLOCK < self._layout.width:
                within = (blocks == (down, across)).all(axis=1)
                cells = _span(rows[within]), _span(columns[within])
                self._pieces[down, across].append(_Cutout(index, cells, self._spool.tell()))
                # Beyond the picture all four bands are 0, so the piece is already multiplied by its alpha.
                spots = _enlarged(pixels, cells, cell)
                self._spool.write(cv2.remap(picture, spots, None, cv2.INTER_LINEAR))  # type: ignore[call-overload]

    def blocks(self) -> Iterator[tuple[int, int, Bytes]]:
        """The left, the top and the RGBA pixels of each block that has any ground."""
        layout, cell = self._layout, self._layout.cell
        layers = [layout.layers[index] for index in self.colours]
        gains = gains_of(layers, list(self.colours.values()))
        factors = {
            index: np.dstack([gain, np.ones_like(layer.weight)]) * layer.weight[..., None]
            for index, layer, gain in zip(self.colours, layers, gains, strict=True)
        }
        for (down, across), pieces in sorted(self._pieces.items()):
            total: np.ndarray = np.zeros((BLOCK, BLOCK, 4), np.float32)
            for index, cells, start in pieces:
                factor, layer = _enlarged(factors[index], cells, cell), layout.layers[index]
                self._spool.seek(start)
                piece = np.frombuffer(self._spool.read(factor.size), np.uint8).reshape(factor.shape)
                top = (layer.top + cells[0].start) * cell - down * BLOCK
                left = (layer.left + cells[1].start) * cell - across * BLOCK
                part = total[top:, left:][: len(piece), : len(piece[0])]
                cv2.accumulateProduct(piece.astype(np.float32), factor, part)
            weights = cv2.merge([cv2.extractChannel(total, 3) + 1e-6] * 4)
            block = cv2.cvtColor(cv2.divide(total, weights, scale=255, dtype=cv2.CV_8U), cv2.COLOR_BGRA2RGBA)
            yield (
                across * BLOCK,
                down * BLOCK,
                block[: layout.height - down * BLOCK, : layout.width - across * BLOCK],
            )


def _span(numbers: np.ndarray) -> slice:
    return slice(int(numbers.min()), int(numbers.max()) + 1)


def _enlarged(values: np.ndarray, cells: tuple[slice, slice], cell: int) -> np.ndarray:
    """For each pixel of these cells, from the values at their middles and those of the cells about them."""
    rows, columns = cells
    wider = values[rows.start - 1 : rows.stop + 1, columns.start - 1 : columns.stop + 1]
    return cv2.resize(wider, None, fx=cell, fy=cell, interpolation=cv2.INTER_LINEAR)[cell:-cell, cell:-cell]


def _no_finer(picture: Bytes, layer: PictureLayer, cell: int) -> Bytes:
    """Halved until it is under twice as fine as the mosaic, or crop rows would turn into false stripes."""
    area = np.count_nonzero(layer.inside) * cell**2
    while picture.shape[0] * picture.shape[1] > 3.5 * area and min(picture.shape[:2]) >= 4:
        picture = cv2.resize(picture, None, fx=0.5, fy=0.5, interpolation=cv2.INTER_AREA)
    return picture
