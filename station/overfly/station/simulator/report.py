"""The results of a simulated flight."""

from dataclasses import dataclass
from typing import Self

from overfly.shared.geo.zone_map import ZoneMap
from overfly.station.simulator.realtime.outside import OutsideAutopilot
from overfly.station.simulator.scoring import MapScore, score_map
from overfly.station.simulator.survey import Survey


@dataclass(frozen=True, slots=True)
class Outcome:
    """What a simulated flight produced: a count of frames, and the map if one was made."""

    frames: int | None = None  # written or classified; None if the daemon was never heard
    map: ZoneMap | None = None
    interest: tuple[str, ...] = ()  # the classes that could become zones


@dataclass(frozen=True, slots=True)
class Report:
    """The figures of a simulated flight, and its map's score. `str` gives them as text."""

    lines: int | None  # None when an outside autopilot chose the route
    length_m: int
    seconds: float
    frames: int | None
    zones: int | None
    score: MapScore | None

    @classmethod
    def of(cls, survey: Survey, outcome: Outcome, outside: OutsideAutopilot | None = None) -> Self:
        zones = score = None
        if outcome.map is not None:
            zones, score = len(outcome.map.zones), score_map(outcome.map, survey.ground, outcome.interest)
        if outside:
            return cls(None, round(outside.metres), round(outside.seconds, 1), outcome.frames, zones, score)
        route = survey.route
        return cls(route.lines, round(route.length), round(survey.duration, 1), outcome.frames, zones, score)

    def __str__(self) -> str:
        counts = {"lines": self.lines, "frames": self.frames, "zones": self.zones}
        known = ", ".join(f"{name} {count:,}" for name, count in counts.items() if count is not None)
        flight = f"Simulated {self.length_m:,} m in {self.seconds:,.0f} s: {known}."
        if self.zones is None:
            return flight
        return (
            f"{flight}\n{self.score or 'No score: that takes a truth mask with a class of interest in it.'}"
        )
