"""A picture tinted by class, and the colours that every view gives the classes."""

import colorsys
import re
from collections.abc import Sequence
from typing import TypeAlias

import cv2
import numpy as np

from overfly.shared.model.grid import UNKNOWN
from overfly.shared.pixels import Bytes
from overfly.shared.text import printable

Rgb: TypeAlias = tuple[int, ...]

# Okabe and Ito's colours, then some of Paul Tol's; both sets are made for colour-blind readers.
# The words keep a lake from turning orange.
_PALETTE = {
    "0072b2": "water|lake|river|sea|pond|flood",
    "009e73": "forest|tree|wood|vegetation",
    "d55e00": "road|highway|track|path|asphalt",
    "f0e442": "grass|pasture|meadow|field|crop",
    "cc79a7": "building|roof|residential|urban",
    "e69f00": "beach|sand|soil|bare|^land",
    "56b4e9": "river|snow|ice",
    "332288": "",
    "882255": "",
    "ffffff": "",
    "999933": "grass|pasture|meadow",
    "aa4499": "",
}
TINT = 0.45
_BAND = 1 << 17  # pixels that are painted together, while they are in cache


def class_colours(classes: Sequence[str]) -> list[Rgb]:
    """Red, green and blue for each class. Past a dozen classes no palette keeps all apart for every eye."""
    free = dict(_PALETTE)
    chosen: dict[int, str] = {}
    for k, name in enumerate(classes):
        for code, words in free.items():
            if words and re.search(rf"\b({words})", name.casefold().replace("_", " ")):
                chosen[k] = code
                del free[code]
                break
    spare = iter(free)
    codes = [chosen.get(k) or next(spare, None) for k in range(len(classes))]
    return [tuple(bytes.fromhex(code)) if code else _extra_colour(k) for k, code in enumerate(codes)]


def _extra_colour(k: int) -> Rgb:
    return tuple(round(255 * c) for c in colorsys.hls_to_rgb(k * 0.618 % 1, (0.3, 0.55, 0.8)[k % 3], 0.8))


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
    table[: len(classes), 0] = colours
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
    """In the top left corner, unless the picture is too small for it to be read."""
    height, width = picture.shape[:2]
    line = min(max(16, min(height, width) // 32), height // (len(entries) + 1))
    font, scale, weight = cv2.FONT_HERSHEY_SIMPLEX, line / 44, max(1, line // 24)
    names = [printable(name)[:40] for name, _ in entries]
    right = 2 * line + max(cv2.getTextSize(name, font, scale, weight)[0][0] for name in names)
    if line < 10 or right > width:
        return
    white, pad = (255, 255, 255), line // 4
    picture[: line * len(entries) + 2 * pad, :right] //= 5
    for row, (name, (_, colour)) in enumerate(zip(names, entries, strict=True)):
        top, bottom = row * line + pad + pad // 2, (row + 1) * line + pad // 2
        for ink, thickness in ((colour, cv2.FILLED), (white, 1)):
            cv2.rectangle(picture, (2 * pad, top), (line + pad, bottom), ink, thickness)
        cv2.putText(
            picture, name, (line + 2 * pad, bottom - pad // 2), font, scale, white, weight, cv2.LINE_AA
        )
