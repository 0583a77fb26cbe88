"""Counts how frames were placed, as their placements come and change. Its size does not grow."""

import statistics
from collections import Counter
from dataclasses import dataclass, field

from overfly.onboard.pipeline.alignment.aligner import Placement
from overfly.onboard.pipeline.alignment.findings import Fault
from overfly.onboard.pipeline.geometry.exposure import Exposure
from overfly.onboard.pipeline.geometry.view import Unlocated
from overfly.shared.text import printable

_NAMED = 3  # frames that a note names
_GAPS = 1024  # the latest keyframes, whose gaps are kept


@dataclass(frozen=True, slots=True)
class Alignment:
    """How the frames so far were placed."""

    aligned: int = 0  # frames
    gap: float | None = None  # metres by which overlapping frames still disagree: the median
    supplied: Counter[Unlocated] = field(default_factory=Counter)  # facts that only the pictures gave
    unlocated: Counter[Unlocated] = field(default_factory=Counter)
    overruled: Counter[Fault] = field(default_factory=Counter)
    notes: dict[Fault, str] = field(default_factory=dict)


class Tally:
    """Takes each sampled frame's placements in turn; the latest is the one that counts."""

    def __init__(self) -> None:
        self._aligned = 0
        self._supplied, self._unlocated, self._overruled = (
            Counter[Unlocated](),
            Counter[Unlocated](),
            Counter[Fault](),
        )
        self._worst: dict[Fault, dict[str, float]] = {fault: {} for fault in Fault}
        self._gaps: dict[int, float] = {}

    def count(self, exposure: Exposure, frames: int, placement: Placement) -> None:
        """Add a placement that stands for so many frames; with a negative number, take it back."""
        self._aligned += frames * placement.aligned
        if isinstance(placement.view, Unlocated):
            self._unlocated[placement.view] += frames
        else:
            self._supplied.update(dict.fromkeys(exposure.lacks, frames))
        for fault, size in placement.faults:
            self._overruled[fault] += frames
            worst = self._worst[fault]
            if frames < 0:
                worst.pop(exposure.name, None)
                continue
            worst[exposure.name] = size
            if len(worst) > 4 * _NAMED:
                del worst[min(worst, key=worst.__getitem__)]
        self._gaps.pop(exposure.index, None)
        if frames > 0 and placement.gap is not None:
            self._gaps[exposure.index] = placement.gap
            if len(self._gaps) > _GAPS:
                del self._gaps[next(iter(self._gaps))]

    def alignment(self) -> Alignment:
        gap = statistics.median(self._gaps.values()) if self._gaps else None
        notes = {
            fault: self._note(fault, count)
            for fault, count in self._overruled.items()
            if count and self._worst[fault]
        }
        return Alignment(self._aligned, gap, +self._supplied, +self._unlocated, +self._overruled, notes)

    def _note(self, fault: Fault, count: int) -> str:
        worst = self._worst[fault]
        names = sorted(sorted(worst, key=worst.__getitem__, reverse=True)[:_NAMED])
        frames = ", ".join(map(printable, names)) + (
            f" and {count - len(names)} more" if count > len(names) else ""
        )
        return fault.value.format(frames=frames, size=max(worst.values()))
