"""Joins a flight's aligned pictures into one mosaic. It is a quick look, not an orthophoto."""

import statistics
from collections.abc import Callable
from pathlib import Path
from typing import Any, NamedTuple

import pyproj

from overfly.onboard.replay.summary import Summary
from overfly.onboard.sources import open_flight
from overfly.shared.pixels import to_bgr
from overfly.shared.results import result_file
from overfly.shared.seals import ResultKind
from overfly.shared.text import counted
from overfly.station.mosaic.cog import CAVEAT, write_cog
from overfly.station.mosaic.layout import MosaicError, MosaicLayout
from overfly.station.mosaic.placed import PlacedPicture

__all__ = ["Mosaic", "MosaicError", "write_mosaic"]

RESOLUTION, _USUAL_PIXELS = 0.1, 1e9  # by default: metres a pixel, and the most pixels
_ENLARGEMENT = 4  # the most by which a mosaic may be finer than its pictures


class Mosaic(NamedTuple):
    """A mosaic that has been written."""

    path: Path
    width: int
    height: int
    resolution: float  # metres a pixel
    crs: str
    pictures: int  # that it is made of

    def facts(self) -> dict[str, Any]:
        """What `overfly replay --json` prints of it."""
        size = {"width": self.width, "height": self.height, "resolution_m": self.resolution}
        return {"path": str(self.path), **size, "crs": self.crs, "pictures": self.pictures}

    def line(self) -> str:
        """The figures of `facts` as a line for a terminal."""
        size = f"{self.width:,} × {self.height:,} px at {self.resolution:g} m"
        return f"The mosaic is {size}, from {counted(self.pictures, 'picture')}. {CAVEAT}"


def write_mosaic(
    flight: Path,
    summary: Summary,
    path: Path,
    resolution: float | None = None,
    crs: pyproj.CRS | None = None,
    *,
    most_pixels: float = _USUAL_PIXELS,
    progress: Callable[[str, int, int], None] = lambda task, done, total: None,
) -> Mosaic:
    """Write a cloud-optimised GeoTIFF of the flight that `replay` gave this summary of.

    `resolution` is in metres a pixel. By default it is 0.1, or more for coarse pictures or to keep within
    `most_pixels`. The default `crs` is the site's UTM zone. Raises MosaicError, or OutputError.
    """
    pictures = {i: placed for i, view in summary.views.items() if (placed := PlacedPicture.of_view(view))}
    if not pictures:
        raise MosaicError("No frame was located, so there is no mosaic.")
    own = statistics.median(
        each.ground_resolution for each in list(summary.photos.values()) or summary.views.values()
    )
    if resolution is None:
        layout = MosaicLayout(pictures, max(RESOLUTION, round(own, 2)), crs, most_pixels)
    elif resolution >= (finest := float(f"{own / _ENLARGEMENT:.2g}")):
        layout = MosaicLayout(pictures, resolution, crs)
    else:
        raise MosaicError(
            f"The pictures show {own:.2g} m a pixel, so a mosaic at {resolution:g} m would only be larger. "
            f"Give a --mosaic-resolution of {finest:g} or more."
        )
    with (
        result_file(path, ResultKind.MOSAIC) as draft,
        open_flight(flight, lambda meta: own / layout.resolution) as source,
    ):
        frames = source.only(set(layout.layers))
        count = write_cog(layout, ((f.index, to_bgr(f.pixels)) for f in frames), draft, progress)
    return Mosaic(path, layout.width, layout.height, layout.resolution, layout.crs.to_string(), count)
