"""The map as a picture to look at: north up, with a legend and axes in metres."""

import io
import textwrap
from collections.abc import Sequence
from contextlib import suppress

import numpy as np
from matplotlib.figure import Figure
from matplotlib.font_manager import fontManager, get_font
from matplotlib.patches import Patch
from matplotlib.patheffects import withStroke
from matplotlib.text import Text

from overfly.shared.geo.zone_map import ZoneMap
from overfly.shared.geo.zones import PATCH, UnlocatedZones
from overfly.shared.text import printable
from overfly.station.export import ExportStyle
from overfly.station.export.raster import NOT_SEEN, class_raster, legend_of, palette

_NUMBERED = 30  # the largest zones carry their ids
_ROOM = 1 / 40  # of the map's longer side, which an id needs to itself
_FONT = "DejaVu Sans"  # comes with matplotlib


def encode(zone_map: ZoneMap, unlocated: Sequence[UnlocatedZones], style: ExportStyle) -> bytes:
    """A PNG's bytes, showing a title, the classes and the ids of the largest zones."""
    raster, extent, step = class_raster(zone_map, longest=2048)
    colours, grid = palette(style.colours), extent.grid
    west, north, side = extent.west * PATCH * grid.cell, extent.north * PATCH * grid.cell, step * grid.cell
    figure = Figure((11, 8), dpi=120, layout="constrained")
    axes = figure.subplots()
    bounds = west, west + raster.shape[1] * side, north - raster.shape[0] * side, north
    axes.imshow(colours[raster], extent=bounds, interpolation="nearest")
    axes.set_xlabel(f"metres east of {grid.longitude:.6f}°")
    axes.set_ylabel(f"metres north of {grid.latitude:.6f}°")
    _write(axes.set_title("", loc="left"), style.title, 80)
    room, taken = _ROOM * max(raster.shape) * side, np.empty((0, 2))
    for zone in sorted(zone_map.zones.values(), key=lambda zone: -zone.area_dm2)[:_NUMBERED]:
        place = np.multiply(grid.to_cells(zone.longitude, zone.latitude), grid.cell)
        if zone.area >= room**2 and (np.abs(taken - place).max(axis=1) > room).all():
            taken, rim = np.vstack([taken, place]), [withStroke(linewidth=1.8, foreground="white")]
            axes.text(place[0], place[1], str(zone.id), size=7, ha="center", va="center", path_effects=rim)
    names = legend_of(zone_map)
    shown = [value for value in np.unique(raster).tolist() if value != NOT_SEEN]
    swatches = [Patch(facecolor=colours[value] / 255, edgecolor="black") for value in (*shown, NOT_SEEN)]
    legend = figure.legend(swatches, [""] * len(swatches), loc="outside right upper", frameon=False)
    for text, name in zip(legend.get_texts(), [*(names[value] for value in shown), "not seen"], strict=True):
        _write(text, name, 28)
    picture = io.BytesIO()
    figure.savefig(picture, format="png", metadata={"Software": style.seal, "Title": printable(style.title)})
    return picture.getvalue()


def _write(text: Text, words: str, width: int) -> None:
    """In whichever installed fonts have its letters. A letter that none has is spelled as its code."""
    words, families = printable(words), []
    lacking = set(words)
    for font in sorted(fontManager.ttflist, key=lambda font: (font.name != _FONT, font.name)):
        # matplotlib's last resort has a box for every letter.
        if lacking and font.name not in families and not font.name.startswith("Last Resort"):
            with suppress(OSError, RuntimeError):  # removed or broken since it was listed
                face = get_font(font.fname)
                if found := {letter for letter in lacking if face.get_char_index(ord(letter))}:
                    families.append(font.name)
                    lacking -= found
    words = "".join(f"<U+{ord(letter):04X}>" if letter in lacking else letter for letter in words)
    text.set(text=textwrap.fill(words, width, max_lines=3), family=families or _FONT, parse_math=False)
