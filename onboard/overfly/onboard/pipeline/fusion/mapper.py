"""Located frames in, map changes out, at a pace that a slow link can carry."""

import math

import numpy as np
from msgspec.structs import replace

from overfly.onboard.pipeline.fusion.evidence import SLOTS, Evidence, Sighting, thinned
from overfly.onboard.pipeline.fusion.kernels import OTHER
from overfly.onboard.pipeline.fusion.registry import ZoneRegistry
from overfly.shared.geo.zone_map import ZoneMap
from overfly.shared.geo.zones import FIRST_PIECE, MAX_CLASSES, NO_ZONE, UNRECOGNISED, MapChanges, MapGrid

CELL = 0.75  # a cell's side, in tiles
SPECK = 6  # cells, about three tiles: anything smaller is taken for noise
BYTES_A_SECOND = 1000
_SHORTEST_WAIT, _LONGEST_WAIT = 1.0, 10.0  # seconds between changes
_INDEPENDENT = 0.5  # seconds; frames closer than this repeat each other's mistakes, and share one vote
_COARSE, _TOO_COARSE = 2.1, 6.0  # cells to a tile's side
_PROOF = 3  # frames in a row that must be coarse before the grid follows them


class Mapper:
    """Fuses sightings into `map`. Zones under `min_area` square metres are not listed."""

    _classes_sent: tuple[str, ...]
    _first_new: int  # the first zone id that subscribers have not heard of

    def __init__(self, min_area: float | None = None) -> None:
        self.map = ZoneMap()
        self._min_area = min_area
        self._others: dict[str, int] = {}
        self._ballot: tuple[object, np.ndarray] | None = None
        self._held: list[Sighting] = []  # too coarse for the grid, which may yet follow them
        self._streak = self._dropped = 0
        self._last_vote = self._last_flush = -math.inf
        self._wait = 0.0
        self._take_up()

    def restore(self, snapshot: MapChanges) -> None:
        self.map.apply(snapshot)
        self._take_up()

    def add(self, sighting: Sighting) -> None:
        if self.map.grid is None:
            view = sighting.view
            cell = min(max(CELL * sighting.tile_on_ground, 0.01), 5000.0)
            self.map.grid, self._whole = MapGrid(view.latitude, view.longitude, cell), True
        # The aircraft may have climbed since the cell's size was chosen; or one height may be wild.
        self._held.append(sighting)
        self._streak = self._streak + 1 if sighting.tile_on_ground > _COARSE * self.map.grid.cell else 0
        if self._streak >= _PROOF:
            self._coarsen(self.map.grid)
        if not self._streak:
            self._vote()
            self._dropped += len(self._held)
            self._held.clear()

    @property
    def refused(self) -> int:
        """Frames left off the map, since they alone were so high."""
        return self._dropped + len(self._held)

    def due(self, time: float) -> bool:
        """Whether it is time, on the frames' clock, for the next changes."""
        # A new grid or class goes out at once: between frames the map is always what subscribers hold.
        pressing = self._whole or self.map.classes != self._classes_sent
        crowded = len(self._evidence.unsettled) > max(SLOTS // 2, 2 * self._evidence.in_view)
        return pressing or crowded or not 0 <= time - self._last_flush < self._wait

    def flush(self, time: float) -> MapChanges | None:
        """Bring the map up to date with every vote."""
        self._settle()
        if not (self._ledger.changed or self._whole or self.map.classes != self._classes_sent):
            return None
        changes = self._ledger.close(self._least(), self._first_new)
        if self._whole:
            changes = self.map.snapshot()
        elif self.map.classes != self._classes_sent:
            changes = replace(changes, classes=self.map.classes)
        self._whole, self._classes_sent, self._first_new = False, self.map.classes, self.map.next_id
        size = 40 * len(changes.zones) + sum(len(p.packed) + 16 * len(p.pieces) + 8 for p in changes.patches)
        self._last_flush, self._wait = time, min(max(size / BYTES_A_SECOND, _SHORTEST_WAIT), _LONGEST_WAIT)
        return changes

    def finish(self) -> None:
        """Stop waiting to learn whether the last frames were really so high."""
        if self._held and self._streak > 1 and self.map.grid:
            self._coarsen(self.map.grid)
        self._vote()

    def _take_up(self) -> None:
        self._evidence, self._ledger, self._ballot = Evidence(self.map), ZoneRegistry(self.map), None
        self._whole, self._classes_sent, self._first_new = False, self.map.classes, self.map.next_id

    def _least(self) -> float:
        return (
            SPECK if self._min_area is None or not self.map.grid else self._min_area / self.map.grid.cell**2
        )

    def _settle(self) -> None:
        speck = math.ceil(min(SPECK, self._least()))
        for key in list(self._evidence.unsettled):
            self._ledger.rewrite(key, self._evidence.settle(key, speck))

    def _coarsen(self, grid: MapGrid) -> None:
        """Move the map to larger cells. A zone that is still there keeps its id."""
        tile = min(sighting.tile_on_ground for sighting in self._held)
        factor = 2 ** round(math.log2(min(CELL * tile, 5000.0) / grid.cell))
        self._streak = 0
        if factor < 2:
            return
        self._settle()
        old = self.map.snapshot()
        self.restore(replace(old, grid=replace(grid, cell=grid.cell * factor), zones=(), patches=()))
        for key, evidence in thinned(old.patches, factor):
            self._evidence.put(key, evidence)
            self._settle()
        for zone in sorted(old.zones, key=lambda zone: -zone.area_dm2):
            piece = self.map.piece_at(zone.longitude, zone.latitude)
            if piece and piece.zone >= old.next_id and self.map.classes[piece.label] == zone.name:
                self._ledger.rename(piece.zone, zone.id)
        self._whole = True

    def _vote(self) -> None:
        held, self._held = self._held, []
        for sighting in held:
            if self.map.grid and sighting.tile_on_ground <= _TOO_COARSE * self.map.grid.cell:
                interval, self._last_vote = sighting.time - self._last_vote, sighting.time
                weight = max(interval / _INDEPENDENT, 0.01) if 0 < interval < _INDEPENDENT else 1.0
                self._evidence.add(sighting, self._candidates(sighting), weight)
            else:
                self._held.append(sighting)

    def _candidates(self, sighting: Sighting) -> np.ndarray:
        """Whom each label votes for. Classes go by name, so that one model can follow another."""
        model = sighting.classes, sighting.interest
        if self._ballot is None or self._ballot[0] != model:
            new = tuple(name for name in sighting.interest if name not in self.map.classes)
            self.map.classes = (self.map.classes + new)[:MAX_CLASSES]
            candidates = np.full(256, UNRECOGNISED)
            for label, name in enumerate(sighting.classes):
                if name not in sighting.interest:
                    candidates[label] = OTHER + self._others.setdefault(name, len(self._others))
                else:
                    listed = name in self.map.classes
                    candidates[label] = FIRST_PIECE + self.map.classes.index(name) if listed else NO_ZONE
            self._ballot = model, candidates
        return self._ballot[1]
