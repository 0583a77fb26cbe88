"""The pipeline's second half: aligns sampled frames, and keeps their votes where the solution puts them."""

from collections import deque
from collections.abc import Callable
from typing import NamedTuple, TypeVar

from overfly.onboard.pipeline.alignment.aligner import Aligner, Placement
from overfly.onboard.pipeline.alignment.corrections import Corrections
from overfly.onboard.pipeline.fusion.evidence import FrameTiles, Sighting
from overfly.onboard.pipeline.fusion.mapper import Mapper
from overfly.onboard.pipeline.geometry.view import Unlocated, View
from overfly.onboard.pipeline.sampling import Sample
from overfly.onboard.pipeline.tally import Alignment, Tally
from overfly.shared.geo.zone_map import ZoneMap
from overfly.shared.geo.zones import MapChanges, MapError

T = TypeVar("T")
_UNALIGNED = 0.3  # of a vote, for a frame that could not be aligned with those about it
_FIXED = -1  # stands for the index of a revised frame that can no longer move, and may be another run's


class Vote(NamedTuple):
    """Where a frame votes and for how much: all of a sighting but what the model saw."""

    view: View
    frames: int = 1
    weight: float = 1.0

    def of(self, index: int, tiles: FrameTiles) -> Sighting:
        return Sighting(index, self.view, tiles, self.frames, self.weight)


class Progress(NamedTuple):
    """What mapping has to hand on. The map's changes must be passed on in order."""

    changes: MapChanges | None
    map: ZoneMap | None  # a copy of the map after those, if it is read on another thread
    solved: dict[int, View]  # by index: keyframes that are newly aligned, or whose votes have moved
    fixed: dict[int, Vote]  # by index: frames whose votes can no longer move
    alignment: Alignment


class Mapping:
    """For one thread; another may take from `progress`. Without `corrections` stated poses are believed.

    Only the last `memory` keyframes, if given, can still move. If `deferred`, none votes before `finish`.
    """

    def __init__(
        self, corrections: Corrections | None, memory: int | None, deferred: bool, min_area: float | None
    ) -> None:
        self.mapper = Mapper(min_area, movable=corrections is not None, packed=memory is not None)
        self.progress: deque[Progress] = deque()
        self.placements: dict[int, Placement] = {}  # by index, of the samples that can still move
        self.samples: dict[int, Sample] = {}
        # If set, `finish` maps what this makes of all the placements.
        self.adjust: Callable[[dict[int, Placement]], list[Placement]] | None = None
        self._in_flight = memory is not None
        self._aligner = Aligner(corrections, memory) if corrections else None
        self._corrections, self._deferred = corrections, deferred and corrections is not None
        self._tally, self._time = Tally(), 0.0
        self._votes: dict[int, Vote] = {}  # by index, of the samples that can still move and are located
        self._fixed: dict[int, Vote] = {}  # and of those fixed since the last progress
        # The samples that could still move when the model changed, until each is revised.
        self.outdated: dict[int, Vote | None] = {}
        self.failure: Exception | None = None  # what a job given to `run` raised

    def run(self, job: Callable[[], T]) -> T:
        """Do a job that changes this mapping. One that raises may leave it half changed, and is its last."""
        if self.failure:
            raise MapError(f"Mapping has failed: {self.failure!r}")
        try:
            return job()
        except Exception as error:
            self.failure = error
            raise

    def add(self, sample: Sample) -> None:
        exposure, self._time = sample.exposure, sample.exposure.time
        self.samples[exposure.index] = sample._replace(grey=None)
        if self._aligner is None:
            self._place([Placement(exposure.index, exposure.stated)], last=False)
            self._fix([exposure.index])
            return
        self._aligner.add(exposure, sample.grey)
        if self._deferred:
            self._aligner.correct(newest=True)
        elif sample.grey is not None:
            self._place(self._aligner.placements(), last=False)
            self._fix(self._aligner.forget())

    def finish(self, review: Callable[[dict[int, View]], None]) -> None:
        """Solve the flight so far as a whole, show `review` the views by frame, and map every frame."""
        placements = []
        if self._aligner:
            self._aligner.finish()
            placements = self._aligner.placements(everything=True)
        if self.adjust:
            placements = self.adjust(self.placements | {each.frame: each for each in placements})
        review({index: view for index, view, *_ in placements if isinstance(view, View)})
        self._place(placements, last=True)

    def retile(self, index: int, tiles: FrameTiles) -> None:
        """During a review, give a sample the tiles of another look at its frame."""
        self.samples[index] = self.samples[index]._replace(tiles=tiles)

    def outdate(self) -> None:
        """The frames so far were another model's. Their votes stay only until new ones replace them."""
        self._place(self._aligner.placements(everything=True) if self._aligner else [], last=False)
        self.mapper.outdate()
        self.outdated = {index: self._counted(index) for index in self.samples}

    def revise(self, index: int | None, tiles: FrameTiles, vote: Vote) -> None:
        """Count new tiles for a frame from before `outdate`. Give its index only if it is `outdated`."""
        if index is not None:
            vote = self.outdated.pop(index) or vote
        if index is not None and index in self.samples:
            self.retile(index, tiles)
            self.mapper.revise(vote.of(index, tiles), movable=True)
        else:
            self.mapper.revise(vote.of(_FIXED, tiles), movable=False)
        self._report({}, self.mapper.due(self._time) or self.mapper.backed_up)

    def end_revision(self) -> float:
        """Every frame that can be revised has been. Returns the square metres that none of them showed."""
        area = self.mapper.end_revision()
        self._report({}, flush=True)
        return area

    def _place(self, placements: list[Placement], last: bool) -> None:
        new, moved, solved = [], {}, {}
        for placement in placements:
            index, view = placement.frame, placement.view
            sample, before = self.samples[index], self.placements.get(index)
            if isinstance(view, View) and view.border() is None:
                placement = placement._replace(view=(view := Unlocated.HORIZON), aligned=False)
            if before:
                self._tally.count(sample.exposure, -sample.frames, before)
            self._tally.count(sample.exposure, sample.frames, placement)
            self.placements[index], sighting = placement, None
            self._votes.pop(index, None)
            if isinstance(view, View):
                alone = placement.aligned or not (self._corrections and any(self._corrections.around(index)))
                self._votes[index] = Vote(view, sample.frames, sample.weight * (1 if alone else _UNALIGNED))
                sighting = self._votes[index].of(index, sample.tiles)
                if placement.gap is not None:
                    solved[index] = view
            if index in self.outdated:
                self.outdated[index] = self._counted(index)
            elif before or self._deferred:
                moved[index] = sighting
            elif sighting:
                new.append(sighting)
        still = moved.keys() - self.mapper.move(moved, exactly=last)
        for sighting in new:
            self.mapper.add(sighting)
        if last:
            self.mapper.finish()
        solved = {index: view for index, view in solved.items() if index not in still}
        self._report(solved, last or self.mapper.due(self._time))

    def _report(self, solved: dict[int, View], flush: bool) -> None:
        changes = self.mapper.flush(self._time) if flush else None
        alignment = self._tally.alignment()
        if refused := self.mapper.refused:
            alignment.unlocated[Unlocated.WILD] = refused
        fixed, self._fixed = self._fixed, {}
        after = self.mapper.map.copy() if changes and self._in_flight else None
        self.progress.append(Progress(changes, after, solved, fixed, alignment))

    def _counted(self, index: int) -> Vote | None:
        """A sample's vote, unless it is unlocated or the map refuses it for its height."""
        vote = self._votes.get(index)
        return vote if vote and self.mapper.takes(vote.of(index, self.samples[index].tiles)) else None

    def _fix(self, indices: list[int]) -> None:
        for index in indices:
            if vote := self._counted(index):
                self._fixed[index] = vote
            del self.samples[index]
            self._votes.pop(index, None)
            self.placements.pop(index, None)
            self.mapper.fix(index)
