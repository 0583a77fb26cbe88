"""The survey pattern: parallel lines along the ground's longer side, joined by half circles."""

import math
from dataclasses import dataclass


@dataclass(frozen=True, slots=True)
class Waypoint:
    """A point on the route, in metres from the ground's centre, and the heading there."""

    east: float
    north: float
    heading: float  # degrees clockwise from north


class Route:
    """A survey's path. `at` gives the waypoint at any distance along it."""

    def __init__(self, extent: tuple[float, float], footprint: tuple[float, float], overlap: float) -> None:
        """Cover `extent` (east, north) with a camera that sees `footprint` (across, along), in metres."""
        self._northward = extent[1] > extent[0]
        across, along = footprint
        # The outer lines and the ends lie a little further out than a level camera needs.
        self._span = max(min(extent) - 0.85 * across, 0)
        self._line = max(max(extent) - 0.5 * along, 0)
        self.lines = 1 + math.ceil(self._span / (across * (1 - overlap)))
        self._radius = self._span / max(self.lines - 1, 1) / 2
        self.length = self.lines * self._line + (self.lines - 1) * math.pi * self._radius

    def at(self, distance: float) -> Waypoint:
        distance = min(max(distance, 0), self.length)
        lap = self._line + math.pi * self._radius
        index = min(int(distance / lap), self.lines - 1) if lap else 0
        done = distance - index * lap
        turned = max(done - self._line, 0) / self._radius if self._radius else 0
        way = -1 if index % 2 else 1
        x = way * (min(done, self._line) - self._line / 2 + self._radius * math.sin(turned))
        y = self._radius * (2 * index + 1 - math.cos(turned)) - self._span / 2
        dx, dy = way * math.cos(turned), math.sin(turned)
        if self._northward:
            x, y, dx, dy = y, x, dy, dx
        return Waypoint(x, y, math.degrees(math.atan2(dx, dy)))
