"""CVAT's labelmap.txt: a line a class, `name:red,green,blue:parts:actions`."""

import re
from dataclasses import dataclass
from pathlib import Path
from typing import TypeAlias

from overfly.shared.errors import DataError
from overfly.trainer.data.dataset import UNLABELLED
from overfly.trainer.data.names import fold
from overfly.trainer.readers.label_files import read_text
from overfly.trainer.readers.merge import NO_CLASS

Colour: TypeAlias = tuple[int, ...]  # red, green, blue
_LINE = re.compile(
    r"(.+?)\s*:\s*(?:(\d{1,3})\s*,\s*(\d{1,3})\s*,\s*(\d{1,3})\s*(?::[^:]*){0,2}|:[^:]*:[^:]*)"
)


@dataclass(frozen=True, slots=True)
class Legend:
    """The class names of a set of masks, and the colour that stands for each."""

    path: Path
    names: tuple[str, ...]
    colours: dict[Colour, int]  # to an index into names


def read_legend(path: Path) -> Legend:
    """Parse a labelmap.txt. Raises DataError, naming the line, for one that is malformed."""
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
