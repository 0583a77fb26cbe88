"""Which of the two numbers in a subtitle's `GPS(…)` is the latitude. Aircraft differ, and none says."""

import math
import statistics
from collections.abc import Sequence
from pathlib import Path
from typing import Literal, NamedTuple, TypeAlias

from overfly.onboard.pose.logs.flight_log import LogError
from overfly.shared.geo.earth import metres_between

Place: TypeAlias = tuple[float, float]  # two coordinates in degrees
Dialect: TypeAlias = Literal["latitude first", "longitude first"]

_ROUNDING = 15.0  # metres by which two positions of four decimals may misjudge their distance
_SAME_SITE = 20_000.0  # metres
_MOST_COMPARED = 200  # cues


class GpsPair(NamedTuple):
    """A position as one cue writes it."""

    numbers: Place
    dialect: Dialect | None  # None if the cue is of no known aircraft
    from_home: tuple[Place, float] | None  # home, written in the same order, and the metres to it


def latitude_first(pairs: Sequence[GpsPair], near: Place | None, path: Path) -> bool:
    """Settle the order of one dialect's positions, or raise LogError. `near` is latitude and longitude.

    The file's own facts outrank what is known of its dialect.
    """
    fixes = [pair for pair in pairs if any(pair.numbers)]
    if not fixes:
        return False
    fixes = fixes[:: math.ceil(len(fixes) / _MOST_COMPARED)]
    middle = [statistics.median(pair.numbers[axis] for pair in fixes) for axis in (0, 1)]
    if max(map(abs, middle)) > 90:
        return abs(middle[1]) > 90
    as_written, swapped = (_misfit(fixes, step) for step in (1, -1))
    if max(as_written, swapped) > 3 * min(as_written, swapped) + _ROUNDING:
        return as_written < swapped
    if dialect := fixes[0].dialect:
        return dialect == "latitude first"
    if near:
        as_written, swapped = (metres_between(middle[::step], near) < _SAME_SITE for step in (1, -1))
        if as_written != swapped:
            return bool(as_written)
    raise LogError(
        f"{path} gives positions such as GPS({middle[0]:.4f}, {middle[1]:.4f}), and nothing in it says which "
        "number is the latitude. Put an .srt beside the video that spells them [latitude: …] [longitude: …], "
        "or give the flight's log with --log."
    )


def _misfit(pairs: Sequence[GpsPair], step: int) -> float:
    """Metres by which the stated distance from home is out, when positions are read in this direction."""
    errors = [
        abs(metres_between(pair.numbers[::step], pair.from_home[0][::step]) - pair.from_home[1])
        for pair in pairs
        if pair.from_home and any(pair.from_home[0])
    ]
    return statistics.fmean(errors) if errors else 0.0
