"""A picture tinted by class, and the colours that every view gives the classes."""

import colorsys
import re
from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, TypeAlias

import cv2
import numpy as np

from overfly.shared.model.grid import UNKNOWN
from overfly.shared.pixels import Bytes
from overfly.shared.text import printable

if TYPE_CHECKING:
    from overfly.shared.model.model import Model

Rgb: TypeAlias = tuple[int, ...]

# Mostly Okabe and Ito's colours and Paul Tol's, which are made for colour-blind readers. Covers that lie
# side by side differ in lightness too. None is white or grey, which maps use for ground without a zone.
_WATER = "water|lake|river|sea|pond|flood"
_BLUES = "0072b2", "56b4e9"  # kept for water, so that nothing else is taken for it
_PALETTE = {  # in the order in which classes with none of these words get them
    "ee3377": "",
    "332288": "",
    "44e0d0": "",
    "7a4a12": "",
    "b07cff": "",
    "999933": "crop|field",
    "ffb3c7": "building|roof|residential|urban",
    "882255": "road|highway|track|path|asphalt",
    "e69f00": "beach|sand|soil|bare|^land",
    "ccee77": "grass|pasture|meadow",
    "009e73": "forest|tree|wood|vegetation",
    **dict.fromkeys(_BLUES, _WATER),
}
TINT = 0.45
_BAND = 1 << 17  # pixels that are painted together, while they are in cache


def class_colours(classes: Sequence[str], chosen: Mapping[str, str] | None = None) -> list[Rgb]:
    """Red, green and blue for each class. Adding classes at the end changes no earlier one's colour.

    `chosen` has the user's codes, by class. Past a dozen classes no palette keeps all apart for every eye.
    """
    free, colours = dict(_PALETTE), []
    for k, name in enumerate(classes):
        plain = name.casefold().replace("_", " ")
        named = [code for code, words in free.items() if words and re.search(rf"\b({words})", plain)]
        if codes := named or [code for code in free if code not in _BLUES]:
            del free[codes[0]]
        codes = [chosen[name][1:]] if chosen and name in chosen else codes
        colours.append(tuple(bytes.fromhex(codes[0])) if codes else _extra_colour(k))
    return colours


def model_colours(model: "Model", classes: Sequence[str] = ()) -> dict[str, Rgb]:
    """The colours of a model's classes, or of `classes`, in order. Those of interest match its maps'."""
    order = list(dict.fromkeys([*model.interest, *model.classes, *classes]))
    colours = dict(zip(order, class_colours(order, model.colours), strict=True))
    return {name: colours[name] for name in classes or model.classes}


def _extra_colour(k: int) -> Rgb:
    return tuple(round(255 * c) for c in colorsys.hls_to_rgb(k * 0.618 % 1, (0.3, 0.5, 0.7)[k % 3], 0.8))


def draw_mask(
    bgr: Bytes,
    mask: Bytes,
    classes: Sequence[str],
    legend: bool = True,
    colours: Sequence[Rgb] = (),
    copy: bool = True,
) -> Bytes:
    """The frame with known ground tinted and outlined. The mask may be of another size."""
    height, width = bgr.shape[:2]
    if mask.shape != (height, width):
        mask = cv2.resize(mask, (width, height), interpolation=cv2.INTER_NEAREST_EXACT)
    colours = [colour[::-1] for colour in colours or class_colours(classes)]
    table = np.zeros((256, 1, 3), np.uint8)
    table[: len(classes), 0] = np.reshape(colours, (-1, 3))
    reach = 2 * max(1, min(height, width) // 600) + 1
    borders = cv2.morphologyEx(mask, cv2.MORPH_GRADIENT, np.ones((reach, reach), np.uint8))
    picture, rows = bgr.copy() if copy else bgr, -(-_BAND // width)
    for top in range(0, height, rows):
        band = slice(top, top + rows)
        paint = cv2.applyColorMap(mask[band], table)
        tinted = cv2.addWeighted(picture[band], 1 - TINT, paint, TINT, 0)
        cv2.copyTo(paint, borders[band], tinted)
        cv2.copyTo(tinted, (mask[band] != UNKNOWN).view(np.uint8), picture[band])
    if legend:
        seen = cv2.calcHist([mask], [0], None, [256], [0, 256]).ravel()
        entries = [(name, colours[k]) for k, name in enumerate(classes) if seen[k]]
        _draw_legend(picture, entries + [("unknown (not tinted)", (0, 0, 0))] * bool(seen[UNKNOWN]))
    return picture


def _draw_legend(picture: Bytes, entries: Sequence[tuple[str, Rgb]]) -> None:
    """A thin strip along the top, unless it would take over a fifth of the picture."""
    height, width = picture.shape[:2]
    line = max(16, min(height, width) // 48)
    font, scale, weight = cv2.FONT_HERSHEY_SIMPLEX, line / 44, max(1, line // 24)
    placed, left, top, right = [], 0, 0, 0
    for name, colour in entries:
        name = printable(name)[:40]
        length = line * 3 // 2 + cv2.getTextSize(name, font, scale, weight)[0][0]
        if left and left + length > width:
            left, top = 0, top + line
        placed.append((name, colour, left, top))
        left += length
        right = max(right, left)
    if top + line > height / 5 or right > width:
        return
    white, pad = (255, 255, 255), line // 6
    picture[: top + line, :right] //= 3
    for name, colour, left, top in placed:
        for ink, thickness in ((colour, cv2.FILLED), (white, 1)):
            cv2.rectangle(
                picture, (left + pad, top + pad), (left + line - pad, top + line - pad), ink, thickness
            )
        cv2.putText(
            picture, name, (left + line, top + line * 3 // 4), font, scale, white, weight, cv2.LINE_AA
        )
