"""An orthomosaic's file: where it lies, and its pixels and gaps, read from any thread."""

from pathlib import Path
from queue import Empty, SimpleQueue
from typing import Any

import numpy as np
import pyproj
import rasterio
from rasterio.enums import ColorInterp, MaskFlags, Resampling
from rasterio.windows import Window

from overfly.shared.closing import Closing
from overfly.shared.geo.raster_file import RasterError, check_placed, driver_of, opened
from overfly.shared.pixels import Bytes
from overfly.station.finished.grid import CellGrid
from overfly.trainer.readers.gis.raster import Raster

_CORNER = 8  # px that must be pure black or white for a margin to be taken for one


class Orthomosaic(Closing):
    """A GeoTIFF, COG or VRT. Raises RasterError, or DataError, for one that cannot be mapped."""

    def __init__(self, path: Path) -> None:
        self._path, self._idle = path, SimpleQueue[Any]()
        with opened(path) as file:
            check_placed(file, path)
            self._raster = raster = Raster.open(path)
            _check_kind(raster, file)
            raster.check_range()
            self.grid = CellGrid(pyproj.CRS(raster.crs), tuple(raster.transform)[:6], *raster.size)
            self.striped = file.block_shapes[0][1] == file.width
            self.grey = len(set(raster.bands)) == 1 and raster.palette is None
            kinds, flags = file.colorinterp, file.mask_flag_enums[0]
            self._alpha = [kinds.index(ColorInterp.alpha) + 1] if ColorInterp.alpha in kinds else []
            self._masked = flags == [MaskFlags.per_dataset]
            self._bands = [*dict.fromkeys(raster.bands), *self._alpha]
            self.margin = None if raster.has_gaps or self._alpha else self._margin(file)
            self._nodata = int(file.nodata) if flags == [MaskFlags.nodata] else self.margin

    def read(self, window: Window, size: tuple[int, int]) -> tuple[Bytes, Bytes | None]:
        """A window's BGR pixels averaged down to `size`, and if some have no data, 0 for those and else 255.

        Raises RasterioError if that part of the file is damaged.
        """
        try:
            file = self._idle.get_nowait()
        except Empty:  # a handle serves one thread at a time
            file = rasterio.open(self._path.resolve(), driver=driver_of(self._path))
        try:
            method = Resampling.average if self._raster.palette is None else Resampling.nearest
            planes = file.read(self._bands, window=window, out_shape=size[::-1], resampling=method)
            shown = file.read_masks(1, window=window, out_shape=size[::-1]) if self._masked else None
        finally:
            self._idle.put(file)
        if self._alpha:
            shown = (planes[-1] > 0) * np.uint8(255)
        elif self._nodata is not None:
            shown = (planes != self._nodata).any(axis=0) * np.uint8(255)
        bgr = self._raster.to_bgr(planes[[0, 0, 0]] if self.grey else planes[:3])
        return bgr, None if shown is None or shown.all() else shown

    def close(self) -> None:
        while not self._idle.empty():
            self._idle.get().close()

    def _margin(self, file: Any) -> int | None:
        """The value of a pure black or white margin that the file does not declare."""
        lefts, tops = ((0, max(side - _CORNER, 0)) for side in self._raster.size)
        corners = [file.read(self._bands, window=Window(x, y, _CORNER, _CORNER)) for x in lefts for y in tops]
        values = () if self._raster.palette is not None else (0, np.iinfo(file.dtypes[0]).max)
        return next((value for value in values if any((corner == value).all() for corner in corners)), None)


def _check_kind(raster: Raster, file: Any) -> None:
    if not (raster.crs and (raster.crs.is_projected or raster.crs.is_geographic)):
        raise RasterError(
            f"{raster.path} is in local coordinates; expected a place on Earth. Assign it a CRS."
        )
    if not raster.bits or "CLASS_254" in file.tags(1):
        what = "a map of classes" if raster.bits else f"{file.dtypes[0]} values, as an elevation model does"
        raise RasterError(
            f"{raster.path} holds {what}; expected a picture of 8 or 16 bits. "
            "Give the orthomosaic, or export it from QGIS as a rendered image."
        )
