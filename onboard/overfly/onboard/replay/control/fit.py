"""How well a flight fits its control points."""

import math
from dataclasses import dataclass
from typing import Any, NamedTuple

from overfly.shared.text import counted, listed

_ENOUGH = 4  # points from which a wrong one can be told


class PointFit(NamedTuple):
    """Errors are metres east + i × north, from where the point was surveyed to where the photos put it."""

    name: str
    longitude: float
    latitude: float
    marks: int  # that were used
    before: complex  # with no control
    error: complex | None  # with the other points alone as control; None if there are none
    blunder: bool  # so it was not used


@dataclass(frozen=True, slots=True)
class ControlFit:
    """The points that the photos show, and sentences on the marks and points that could not be used."""

    points: list[PointFit]
    notes: list[str]

    @property
    def used(self) -> list[PointFit]:
        return [point for point in self.points if not point.blunder]

    @property
    def before(self) -> float:
        """The root-mean-square metres by which the points were out with no control."""
        return _rms([point.before for point in self.used])

    @property
    def error(self) -> float | None:
        """The same with each left out in turn. None with a single point."""
        errors = [point.error for point in self.used if point.error is not None]
        return _rms(errors) if errors else None

    def facts(self) -> dict[str, Any]:
        """What `overfly replay --json` prints of it."""
        points = [
            {
                "name": point.name,
                "marks": point.marks,
                "before_m": round(abs(point.before), 3),
                "error_m": None if point.error is None else round(abs(point.error), 3),
                "east_m": None if point.error is None else round(point.error.real, 3),
                "north_m": None if point.error is None else round(point.error.imag, 3),
                "blunder": point.blunder,
            }
            for point in self.points
        ]
        error = self.error and round(self.error, 3)
        return {
            "before_m": round(self.before, 3),
            "error_m": error,
            "points": points,
            "notes": self.warnings(),
        }

    def headline(self) -> str:
        """A sentence or two with the overall errors."""
        tied = f"Tied to {counted(len(self.used), 'control point')}"
        if self.error is None:
            return f"{tied}, which was {self.before:.2f} m out. There is no other to check it by."
        return f"{tied}, which were {self.before:.2f} m out. Each left out in turn: {self.error:.2f} m (RMS)."

    def warnings(self) -> list[str]:
        """Sentences on blunders, on too few points, and on what was left out."""
        sentences = []
        if blunders := [
            f"{p.name} ({abs(p.error or p.before):,.1f} m out)" for p in self.points if p.blunder
        ]:
            sentences.append(
                f"Left out as wrong: {listed(blunders)}. Check the coordinates, and which target was marked."
            )
        if len(self.used) < _ENOUGH:
            sentences.append(f"With fewer than {_ENOUGH} control points, a wrong one may go unnoticed.")
        return sentences + self.notes

    def lines(self) -> list[str]:
        """All of it, for people."""
        width = max(len(point.name) for point in self.points)
        rows = [
            f"  {p.name:{width}} {abs(p.error):7.2f} m  {counted(p.marks, 'mark')}{', not used' * p.blunder}"
            for p in self.points
            if p.error is not None
        ]
        return [self.headline(), *rows, *self.warnings()]


def _rms(errors: list[complex]) -> float:
    return math.sqrt(sum(abs(error) ** 2 for error in errors) / len(errors))
