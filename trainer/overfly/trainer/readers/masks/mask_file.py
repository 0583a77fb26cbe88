"""One class mask, stored as colours, a palette or grey levels, read against its legend."""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import zstandard
from PIL.Image import Image

from overfly.shared.errors import DataError
from overfly.shared.imaging.images import open_picture, orientation_of, upright
from overfly.shared.pixels import Bytes
from overfly.trainer.data.dataset import UNLABELLED, Dataset
from overfly.trainer.readers.masks.legend import Colour, Legend
from overfly.trainer.readers.photos import Photo

BLACK = (0, 0, 0)
BLANK = {BLACK, (255, 255, 255)}  # an unpainted canvas, unless the legend says otherwise
# Soft brushes leave many rare colours. One that covers more of the paint than this is a class.
MOST_STRAY = 0.05
_OPAQUE = 1 << 24  # a pixel's value is red + green × 256 + blue × 65536, plus this unless transparent
_BAND = 1 << 17  # pixels; copies of a band stay in cache, where those of a whole mask take 4 bytes a pixel


@dataclass(frozen=True, slots=True)
class _Mask:
    picture: Image
    orientation: int
    counts: dict[int, int]  # pixels of each number, transparent ones aside
    colours: Mapping[int, Colour]  # what each number looks like
    grey: bool  # stored as one channel


def read_pair(image: Path, path: Path, legend: Legend, in_colour: Callable[[], bool]) -> Dataset:
    """A data set of one image and its mask at `path`.

    `in_colour` says whether the data set's other masks are painted in colours.
    """
    mask = _load(path)
    meanings, numbered = _meanings(mask, legend)
    if numbered and list(mask.counts) == [0] and legend.colours and in_colour():
        # An unpainted canvas that was saved as grey is not the legend's first class.
        meanings = {0: legend.colours[BLACK]} if BLACK in legend.colours else {}
    stray = {v: n for v, n in mask.counts.items() if v not in meanings and mask.colours[v] not in BLANK}
    notes = []
    if stray:
        worst = max(stray, key=stray.__getitem__)
        painted = sum(stray.values()) + sum(mask.counts[value] for value in meanings)
        if numbered or stray[worst] > MOST_STRAY * painted or sum(stray.values()) > painted / 2:
            what = f"value {worst}" if mask.grey else "colour {},{},{}".format(*mask.colours[worst])
            share = stray[worst] / (mask.picture.width * mask.picture.height)
            raise DataError(
                f"{legend.path} does not match {path}: {share:.1%} of the mask "
                f"has the {what}, which the legend does not list. Add a line for it, named unlabeled if "
                "it is no class, or use the legend that came with the masks."
            )
        notes.append(f"A few pixels of the masks have colours that {legend.path} lacks, and are unlabelled.")
    draw = _kept(upright(_renumber(mask.picture, meanings), mask.orientation))
    return Photo.open(image).labelled(legend.names, draw, path, notes)


def is_in_colour(path: Path) -> bool:
    """Whether a mask file holds colours or a palette, rather than grey levels."""
    with open_picture(path, str(path)) as picture:
        return picture.mode in ("P", "RGB", "RGBA")


def _meanings(mask: _Mask, legend: Legend) -> tuple[dict[int, int], bool]:
    """The line of the legend that each value in the mask stands for, and whether values count lines."""
    by_colour = {v: legend.colours[c] for v, c in mask.colours.items() if c in legend.colours}
    others = [c for v, c in mask.colours.items() if v not in by_colour and c not in BLANK]
    looks_grey = bool(others) and all(map(_is_grey, mask.colours.values()))
    legend_is_grey = bool(legend.colours) and all(map(_is_grey, legend.colours))
    if not legend.colours or (mask.grey and not legend_is_grey):
        numbers = {
            v: v % _OPAQUE if v < _OPAQUE or not _is_grey(c) else c[0] for v, c in mask.colours.items()
        }
    elif looks_grey:
        numbers = {v: v if mask.grey else c[0] for v, c in mask.colours.items()}
    else:
        return by_colour, False
    lines = set(range(len(legend.names))) - legend.unlisted
    return by_colour | {v: line for v, line in numbers.items() if line in lines}, True


def _is_grey(colour: Colour) -> bool:
    return len(set(colour)) == 1


def _load(path: Path) -> _Mask:
    with open_picture(path, str(path)) as picture:
        if picture.format == "JPEG":
            raise DataError(f"{path} is a JPEG, which blurs the classes' colours. Export the masks as PNG.")
        turn = orientation_of(picture)
        picture.load()
    if picture.mode == "P":
        picture.apply_transparency()
        palette = np.resize(picture.getpalette("RGBA") or [0], (256, 4)).tolist()
        counts = {v: n for v, n in enumerate(picture.histogram()) if n and palette[v][3]}
        return _Mask(picture, turn, counts, {v: tuple(palette[v][:3]) for v in counts}, False)
    if len(picture.getbands()) == 1:
        levels = np.zeros(1 << 16, np.int64)
        for values in _bands(picture):
            part = np.bincount(values)
            levels[: len(part)] += part
        counts = {v: int(levels[v]) for v in np.flatnonzero(levels).tolist()}
        return _Mask(picture, turn, counts, {v: (v // 257 if v % 257 == 0 else v,) * 3 for v in counts}, True)
    plain = picture.mode in ("RGB", "RGBA") and "transparency" not in picture.info
    found = (picture if plain else picture.convert("RGBA")).getcolors(1 << 16)
    if found is None:
        raise DataError(f"{path} has the colours of a photo; expected a mask with one colour a class.")
    counts, colours = {}, {}
    for count, (red, green, blue, *alpha) in found:  # type: ignore[misc]
        if all(alpha):
            value = red | green << 8 | blue << 16 | _OPAQUE
            counts[value], colours[value] = counts.get(value, 0) + count, (red, green, blue)
    return _Mask(picture, turn, counts, colours, False)


def _bands(picture: Image) -> Iterator[np.ndarray]:
    """A number for each pixel, a few rows at a time."""
    rows = -(-_BAND // picture.width)
    for top in range(0, picture.height, rows):
        band = picture.crop((0, top, picture.width, min(top + rows, picture.height)))
        if len(band.getbands()) > 1:
            rgba = np.frombuffer(band.convert("RGBA").tobytes(), "<u4")
            yield np.minimum(rgba, rgba & (_OPAQUE - 1) | _OPAQUE)
            continue
        values = np.asarray(band.convert("L") if band.mode == "1" else band).ravel()
        if values.dtype != np.uint8:  # negative and undefined values mark no data
            values = np.where((values >= 0) & (values < 65535), values, 65535).astype(np.uint16)
        yield values


def _renumber(picture: Image, meanings: dict[int, int]) -> Bytes:
    # Zeroed memory costs nothing until it is touched, so the table holds the complement.
    table = np.zeros(2 * _OPAQUE if len(picture.getbands()) > 1 else 1 << 16, np.uint8)
    table[list(meanings)] = [UNLABELLED - line for line in meanings.values()]
    lines = np.concatenate([UNLABELLED - table.take(values) for values in _bands(picture)])
    return lines.reshape(picture.height, picture.width)


def _kept(mask: Bytes) -> Callable[[], Bytes]:
    """Packed, a mask takes about the room of its file, and unpacks some twenty times as fast."""
    # The copy frees the room that the compressor set aside for the worst case.
    packed, shape = bytearray(zstandard.compress(mask.data, 1)), mask.shape
    return lambda: np.frombuffer(zstandard.decompress(packed), np.uint8).reshape(shape)
