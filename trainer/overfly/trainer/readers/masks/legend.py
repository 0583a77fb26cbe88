"""The names of a set of masks' classes.

CVAT's labelmap.txt has a line a class, `name:red,green,blue:parts:actions`. Roboflow's _classes.csv has a
pixel value and a name in each row.
"""

import csv
import re
from dataclasses import dataclass
from pathlib import Path
from typing import TypeAlias

from overfly.shared.errors import DataError
from overfly.trainer.data.dataset import UNLABELLED
from overfly.trainer.data.names import fold
from overfly.trainer.readers.label_files import read_text
from overfly.trainer.readers.merge import NO_CLASS

LEGENDS = LABELMAP, ROBOFLOW = "labelmap.txt", "_classes.csv"
Colour: TypeAlias = tuple[int, ...]  # red, green, blue
_LINE = re.compile(
    r"(.+?)\s*:\s*(?:(\d{1,3})\s*,\s*(\d{1,3})\s*,\s*(\d{1,3})\s*(?::[^:]*){0,2}|:[^:]*:[^:]*)"
)


@dataclass(frozen=True, slots=True)
class Legend:
    """The class names of a set of masks, and the colour that stands for each."""

    path: Path
    names: tuple[str, ...]  # by pixel value
    colours: dict[Colour, int]  # to an index into names
    unlisted: frozenset[int] = frozenset()  # values that the file skips


def read_legend(path: Path) -> Legend:
    """Parse one of LEGENDS. Raises DataError, naming the line, for one that is malformed."""
    return _read_table(path) if fold(path.name) == ROBOFLOW else _read_labelmap(path)


def _read_table(path: Path) -> Legend:
    lines = read_text(path).splitlines(keepends=True)
    start = next((k for k, line in enumerate(lines) if re.search(r"pixel[ _]?value", line, re.I)), None)
    header = "" if start is None else lines[start]
    delimiter = next((mark for mark in "\t;," if mark in header), ",")
    rows = csv.reader(lines[start or 0 :], delimiter=delimiter, skipinitialspace=True)
    titles = [re.sub("[ _]", "", fold(title)) for title in next(rows, [])]
    if start is None or not {"pixelvalue", "class"} <= set(titles):
        raise DataError(
            f"{path} lacks the columns Pixel Value and Class. Export segmentation masks from Roboflow."
        )
    names: dict[int, str] = {}
    for row in rows:
        if not "".join(row).strip() or row[0].startswith("# "):
            continue
        cells = dict(zip(titles, map(str.strip, row), strict=False))
        number, name = re.fullmatch(r"(\d{1,3})(\.0*)?", cells.get("pixelvalue", "")), cells.get("class")
        value = int(number[1]) if number else 256
        if value == UNLABELLED and name is not None and fold(name) in NO_CLASS:
            continue
        too_long = any(map(str.strip, row[len(titles) :]))
        if value >= UNLABELLED or name is None or too_long or names.setdefault(value, name) != name:
            raise DataError(
                f"{path}, line {start + rows.line_num}, is {delimiter.join(row)[:80]!r}; expected a pixel "
                f"value of its own from 0 to {UNLABELLED - 1} and a name, as in 1, road"
            )
    if not names:
        raise DataError(f"{path} lists no classes. Export it again.")
    values = range(max(names) + 1)
    return Legend(
        path, tuple(names.get(v, "unlabeled") for v in values), {}, frozenset(values - names.keys())
    )


def _read_labelmap(path: Path) -> Legend:
    names: list[str] = []
    colours: dict[Colour, int] = {}
    for number, line in enumerate(map(str.strip, read_text(path).splitlines()), 1):
        if not line or line.startswith("#"):
            continue
        match = _LINE.fullmatch(line)
        colour = tuple(map(int, match.groups()[1:])) if match and match[2] else ()
        if not match or max(colour, default=0) > 255:
            raise DataError(
                f"{path}, line {number}, is {line[:80]!r}; expected a name and a colour, "
                "as in road:110,193,228::"
            )
        if colour in colours:
            both = {fold(names[colours[colour]]), fold(match[1])}
            if len(both) > 1 and not both <= NO_CLASS:
                raise DataError(
                    f"{path}, line {number}: {match[1]!r} has the colour of {names[colours[colour]]!r}, "
                    "so the masks cannot tell them apart. Give each class its own colour and export again."
                )
        if colour:
            colours[colour] = len(names)
        names.append(match[1])
    if not 0 < len(names) < UNLABELLED:
        raise DataError(f"{path} lists {len(names)} classes; expected 1 to {UNLABELLED - 1}, one a line.")
    return Legend(path, tuple(names), colours)
