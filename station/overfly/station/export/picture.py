"""The map as a picture to look at: north up, with a legend and axes in metres."""

import io
import math
import textwrap
from contextlib import suppress

import numpy as np
import pyproj
import shapely
from matplotlib.figure import Figure
from matplotlib.font_manager import fontManager, get_font
from matplotlib.patches import Patch
from matplotlib.patheffects import withStroke
from matplotlib.text import Text

from overfly.shared.text import printable
from overfly.station.export import require_ground
from overfly.station.finished.finished_map import FinishedMap
from overfly.station.finished.grid import DEGREES, CellGrid, moved
from overfly.station.finished.raster import NOT_SEEN, legend_of, palette

_LONGEST = 1100  # pixels of map, which is as many as the figure has room for
_NUMBERED = 30  # the largest zones carry their ids
_ROOM = 1 / 40  # of the map's longer side, which an id needs to itself
_TINT = 0.45  # of a class's colour over a backdrop
_FONT = "DejaVu Sans"  # comes with matplotlib


def encode(finished: FinishedMap, seal: str) -> bytes:
    """A PNG's bytes, showing a title, the classes, any boundary and the ids of the largest zones."""
    require_ground(finished)
    longitude, latitude = (round(degrees, 6) for degrees in finished.raster.grid.centre)
    local = pyproj.CRS(f"+proj=aeqd +lon_0={longitude} +lat_0={latitude} +datum=WGS84")
    shapes = finished.placed([finished.coverage, *finished.boundary], local)
    west, south, east, north = shapely.total_bounds(shapes)
    side = max(east - west, north - south) / _LONGEST
    size = math.ceil((east - west) / side), math.ceil((north - south) / side)
    raster = finished.raster.on(grid := CellGrid(local, (side, 0, west, 0, -side, north), *size))
    colours, figure = palette(finished.colours), Figure((11, 8), dpi=120, layout="constrained")
    axes = figure.subplots()
    bounds = west, west + size[0] * side, north - size[1] * side, north
    painted = colours[raster]
    if finished.backdrop:
        from overfly.station.rasters import on_grid  # GDAL is slow to load

        painted = (_TINT * painted + (1 - _TINT) * on_grid(finished.backdrop, grid)).round().astype(np.uint8)
    axes.imshow(painted, extent=bounds, interpolation="nearest")
    for ring in shapely.get_rings(shapely.get_parts(shapes[1:])):
        axes.plot(*shapely.get_coordinates(ring).T, color="black", linewidth=1)
    axes.set_xlabel(f"metres east of {longitude:.6f}°")
    axes.set_ylabel(f"metres north of {latitude:.6f}°")
    _write(axes.set_title("", loc="left"), finished.title, 80)
    room, taken = _ROOM * _LONGEST * side, np.empty((0, 2))
    for zone in sorted(finished.zones, key=lambda zone: -zone.area_dm2)[:_NUMBERED]:
        (place,) = moved(np.array([(zone.longitude, zone.latitude)]), DEGREES, local)
        if zone.area >= room**2 and (np.abs(taken - place).max(axis=1) > room).all():
            taken, rim = np.vstack([taken, place]), [withStroke(linewidth=1.8, foreground="white")]
            axes.text(place[0], place[1], str(zone.id), size=7, ha="center", va="center", path_effects=rim)
    names = legend_of(finished.classes)
    shown = [value for value in np.unique(raster).tolist() if value != NOT_SEEN]
    swatches = [Patch(facecolor=colours[value] / 255, edgecolor="black") for value in (*shown, NOT_SEEN)]
    legend = figure.legend(swatches, [""] * len(swatches), loc="outside right upper", frameon=False)
    for text, name in zip(legend.get_texts(), [*(names[value] for value in shown), "unseen"], strict=True):
        _write(text, name, 28)
    picture = io.BytesIO()
    figure.savefig(picture, format="png", metadata={"Software": seal, "Title": printable(finished.title)})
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
