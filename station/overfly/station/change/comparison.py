"""What a comparison of two maps found."""

from dataclasses import dataclass
from typing import Any, NamedTuple

from overfly.station.finished.areas import HECTARE
from overfly.station.finished.finished_map import FinishedMap

_MOST_LINES = 20  # of transitions


class Transition(NamedTuple):
    """The area that turned from one class into another, and the number of places where it did."""

    before: str
    after: str
    area: float
    zones: int


@dataclass(frozen=True, slots=True, kw_only=True)
class Comparison:
    """The changes between two maps, in square metres. `map` has classes such as "grass → water"."""

    map: FinishedMap
    transitions: list[Transition]  # the largest first
    totals: dict[str, tuple[float, float]]  # by class, before and after, over the ground compared
    compared: float
    slight: float  # that differs, but in strips too narrow or patches too small to count
    unrecognised: float  # by either map, of the ground that both saw
    shift: tuple[float, float]  # metres east and north at which the later map lay
    turn: float  # degrees clockwise
    scale: float
    notes: list[str]

    @property
    def changed(self) -> float:
        return sum(each.area for each in self.transitions)

    def facts(self) -> dict[str, Any]:
        """What `overfly change --json` prints."""
        changes = [
            {"before": before, "after": after, "hectares": _hectares(area), "zones": zones}
            for before, after, area, zones in self.transitions
        ]
        return {
            "compared_ha": _hectares(self.compared),
            "changed_ha": _hectares(self.changed),
            "changed_share": round(self.changed / self.compared, 4),
            "slight_ha": _hectares(self.slight),
            "unrecognised_ha": _hectares(self.unrecognised),
            "shift_m": [round(metres, 2) for metres in self.shift],
            "turn_deg": round(self.turn, 2),
            "scale": round(self.scale, 4),
            "changes": changes,
            "classes": {
                name: {"before_ha": _hectares(before), "after_ha": _hectares(after)}
                for name, (before, after) in self.totals.items()
            },
            "fields": self.map.facts()["fields"],
            "notes": self.notes,
        }

    def lines(self) -> list[str]:
        """The figures of `facts` as lines for a terminal."""
        lines = [
            f"{self.changed / HECTARE:,.3f} ha changed, or {self.changed / self.compared:.1%} of the "
            f"{self.compared / HECTARE:,.3f} ha that both maps know."
        ]
        shown = self.transitions[:_MOST_LINES]
        width = max((len(each.before + each.after) + 3 for each in shown), default=0)
        for before, after, area, zones in shown:
            places = f"{zones:6,} zone{'s' * (zones != 1)}"
            lines.append(f"  {f'{before} → {after}':{width}} {area / HECTARE:10,.3f} ha {places}")
        if more := len(self.transitions) - len(shown):
            lines.append(f"  and {more} smaller kinds, which --json and the exports list")
        for field in self.map.fields if len(self.map.fields) > 1 else ():
            changed = sum(list(field.classes.values())[1:])
            lines.append(f"In {field.name}, {changed / HECTARE:,.3f} ha changed.")
        lines.append("Before and after:")
        width = max(map(len, self.totals))
        for name, (was, now) in self.totals.items():
            by = f"{now / was - 1:+7.1%}" if was else "    new"
            lines.append(f"  {name:{width}} {was / HECTARE:10,.3f} ha {now / HECTARE:10,.3f} ha {by}")
        east, north = self.shift
        if east or north:
            ways = f"{abs(east):.1f} m {'east' if east > 0 else 'west'} and "
            ways += f"{abs(north):.1f} m {'north' if north > 0 else 'south'}"
            lines.append(f"The later map lay {ways} of the earlier one, and was moved back.")
        lines.append(f"Not counted: {self.slight / HECTARE:,.3f} ha of narrow strips and small patches.")
        if self.unrecognised:
            lines.append(
                f"Not compared: {self.unrecognised / HECTARE:,.3f} ha that either did not recognise."
            )
        return lines + self.notes


def _hectares(area: float) -> float:
    return round(area / HECTARE, 4)
