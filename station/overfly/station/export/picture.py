"""The map as a picture to look at: north up, with a legend and axes in metres."""

import io
import warnings
from collections.abc import Sequence

import numpy as np
from matplotlib.figure import Figure
from matplotlib.patches import Patch

from overfly.shared.geo.zone_map import ZoneMap
from overfly.shared.geo.zones import PATCH, UnlocatedZones
from overfly.shared.text import printable
from overfly.station.export.raster import NOT_SEEN, class_raster, legend_of, palette

_NUMBERED = 30  # the largest zones carry their ids


def encode(zone_map: ZoneMap, unlocated: Sequence[UnlocatedZones], seal: str) -> bytes:
    """A PNG's bytes, showing the classes and the ids of the largest zones."""
    raster, extent, step = class_raster(zone_map, longest=2048)
    colours, grid = palette(zone_map), extent.grid
    west, north, side = extent.west * PATCH * grid.cell, extent.north * PATCH * grid.cell, step * grid.cell
    figure = Figure((11, 8), dpi=120, layout="constrained")
    axes = figure.subplots()
    bounds = west, west + raster.shape[1] * side, north - raster.shape[0] * side, north
    axes.imshow(colours[raster], extent=bounds, interpolation="nearest")
    axes.set_xlabel(f"metres east of {grid.longitude:.6f}°")
    axes.set_ylabel(f"metres north of {grid.latitude:.6f}°")
    for zone in sorted(zone_map.zones.values(), key=lambda zone: -zone.area_dm2)[:_NUMBERED]:
        x, y = np.multiply(grid.to_cells(zone.longitude, zone.latitude), grid.cell)
        box = {"boxstyle": "round,pad=0.15", "facecolor": "white", "alpha": 0.8, "linewidth": 0}
        axes.text(x, y, str(zone.id), size=8, ha="center", va="center", bbox=box)
    names = legend_of(zone_map)
    shown = [value for value in np.unique(raster).tolist() if value != NOT_SEEN]
    swatches = [Patch(facecolor=colours[value] / 255, edgecolor="black") for value in (*shown, NOT_SEEN)]
    legend = figure.legend(swatches, [""] * len(swatches), loc="outside right upper", frameon=False)
    for text, name in zip(legend.get_texts(), [*(names[value] for value in shown), "not seen"], strict=True):
        text.set(text=printable(name)[:40], parse_math=False)
    picture = io.BytesIO()
    with warnings.catch_warnings(action="ignore"):  # of letters that the font lacks
        figure.savefig(picture, format="png", metadata={"Software": seal})
    return picture.getvalue()
