"""Decides, from comparisons of neighbouring checkpoints, what to add to each one's heading."""

import math
from collections import deque
from dataclasses import dataclass, field

from overfly.onboard.pipeline.alignment.motion import Verdict
from overfly.onboard.pipeline.geometry.view import View
from overfly.shared.geo.earth import wrap

# All in degrees.
SAME_LEG = 45.0
_CLEAR = 30.0  # a smaller contradiction is never a clear one
_REVERSED = 135.0  # so large a contradiction needs no second witness
_VAGUE = 35.0  # an estimate with a larger error supplies no heading


@dataclass(slots=True)
class _Estimate:
    turn: float
    error: float
    confirmed: bool = False

    def fits(self, turn: float) -> bool:
        return abs(wrap(self.turn - turn)) <= max(_CLEAR, 3 * self.error)


@dataclass(slots=True)
class Checkpoint:
    view: View
    name: str
    next: "Checkpoint | None" = None
    inbound: _Estimate | None = None  # from the comparison with the checkpoint before
    outbound: _Estimate | None = None  # and with the next
    closed: bool = False  # both have been made
    decided: bool = False
    turn: float | None = None  # None when it states no heading and none was found

    @property
    def estimates(self) -> list[_Estimate]:
        return [estimate for estimate in (self.inbound, self.outbound) if estimate]


@dataclass(slots=True)
class Checkpoints:
    notes: list[str] = field(default_factory=list)
    _recent: deque[Checkpoint] = field(default_factory=lambda: deque(maxlen=3))
    # The correction in force, the stated heading it was found on, and whether it has held on another too.
    _turn: float = 0.0
    _leg: float = 0.0
    _everywhere: bool = False
    _supplying: bool = False

    @property
    def last(self) -> Checkpoint | None:
        return self._recent[-1] if self._recent else None

    def add(self, view: View, name: str) -> Checkpoint:
        point = Checkpoint(view, name)
        if self._recent:
            self._recent[-1].next = point
        self._recent.append(point)
        return point

    def carried(self, heading: float) -> float:
        """The correction for a heading that the pictures say nothing of: one found on this leg, or none."""
        return self._turn if self._everywhere or abs(wrap(heading - self._leg)) <= SAME_LEG else 0.0

    def judge(self, verdict: Verdict | None) -> None:
        """Take in the comparison of the last two checkpoints."""
        if len(self._recent) < 2:
            return
        *_, middle, last = self._recent
        middle.closed = True
        if verdict:
            middle.outbound = _Estimate(verdict.first, verdict.error)
            last.inbound = _Estimate(verdict.second, verdict.error)
            # One bad position bends the two comparisons that share it in opposite ways.
            if middle.inbound and abs(wrap(middle.inbound.turn - verdict.first)) <= max(
                10, 2 * verdict.error
            ):
                for estimate in self._recent[0].outbound, middle.inbound, middle.outbound, last.inbound:
                    if estimate:
                        estimate.confirmed = True
        for point in self._recent:
            if not (point.decided or self._ripe(point)):
                break
            self.decide(point)

    def decide(self, point: Checkpoint) -> None:
        """With what is known by now."""
        if not point.decided:
            heading = point.view.heading
            point.turn = self._supply(point) if heading is None else self._correct(point, heading)
            point.decided = True

    def _ripe(self, point: Checkpoint) -> bool:
        if point.view.heading is None:
            return point.closed
        carried = self.carried(point.view.heading)
        if self._trusted(point, carried) or any(estimate.fits(carried) for estimate in point.estimates):
            return True
        return point.closed and not (point.outbound and point.next and not point.next.closed)

    def _trusted(self, point: Checkpoint, carried: float) -> list[_Estimate]:
        confirmed = [estimate for estimate in point.estimates if estimate.confirmed]
        return confirmed or [e for e in point.estimates if abs(wrap(e.turn - carried)) > _REVERSED]

    def _correct(self, point: Checkpoint, heading: float) -> float:
        turn = carried = self.carried(heading)
        if not (trusted := self._trusted(point, carried)):
            return carried
        found = _mean(trusted)
        if abs(found.turn) <= _CLEAR or (found.fits(0) and not found.fits(carried)):
            turn = 0.0
        elif not found.fits(carried):
            # A camera mounted sideways, or a reversed yaw, is out by exactly a right angle or two.
            square = 90.0 * round(found.turn / 90)
            turn = square if square and abs(found.turn - square) <= max(15, found.error) else found.turn
        elif carried % 90:
            turn = wrap(carried + wrap(found.turn - carried) / 4)
        if abs(wrap(turn - self._turn)) > _CLEAR:
            self._everywhere = False
            self.notes.append(
                f"From {point.name} the pictures contradict the heading: corrected by {abs(turn):.0f}°."
                if turn
                else f"From {point.name} the stated heading is right again."
            )
        elif abs(wrap(heading - self._leg)) > SAME_LEG:
            self._everywhere = True
        self._turn, self._leg = turn, heading
        return turn

    def _supply(self, point: Checkpoint) -> float | None:
        estimates = [estimate for estimate in point.estimates if estimate.error <= _VAGUE]
        if not estimates or not estimates[0].fits(estimates[-1].turn):
            return None
        if not self._supplying:
            self._supplying = True
            self.notes.append(f"No heading is stated: from {point.name} it is worked out from the pictures.")
        return _mean(estimates).turn


def _mean(estimates: list[_Estimate]) -> _Estimate:
    """Weighted by precision. The error is the best one's, since the two share a position."""
    east = sum(math.sin(math.radians(e.turn)) / e.error**2 for e in estimates)
    north = sum(math.cos(math.radians(e.turn)) / e.error**2 for e in estimates)
    return _Estimate(math.degrees(math.atan2(east, north)), min(e.error for e in estimates))
