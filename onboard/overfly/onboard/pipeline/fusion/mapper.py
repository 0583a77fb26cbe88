"""Located frames in, map changes out, at a pace that a slow link can carry."""

import copy
import math
from collections.abc import Iterable, Mapping

import numpy as np
from msgspec.structs import replace

from overfly.onboard.pipeline.fusion.evidence import (
    BATCH,
    SLOTS,
    Evidence,
    FrameTiles,
    Sighting,
    border_on,
    evidence_for,
    patches_within,
    thinned,
)
from overfly.onboard.pipeline.fusion.kernels import OTHER
from overfly.onboard.pipeline.fusion.outdated import OutdatedCells
from overfly.onboard.pipeline.fusion.registry import ZoneRegistry
from overfly.onboard.pipeline.fusion.voters import Voters
from overfly.shared.geo.zone_map import PackedMap, ZoneMap
from overfly.shared.geo.zones import (
    FIRST_PIECE,
    MAX_CLASSES,
    NO_ZONE,
    PATCH,
    SPECK,
    UNRECOGNISED,
    GroundZone,
    Key,
    MapChanges,
    MapGrid,
)

CELL = 0.75  # a cell's side, in tiles
BYTES_A_SECOND = 1000
_SHORTEST_WAIT, _LONGEST_WAIT = 1.0, 10.0  # seconds between changes
# Cells that a frame's footprint must move, on average, for its votes to follow. A recount takes in every
# frame on the same ground, so a few frames must move further than many.
_SHIFT, _SHIFT_OF_FEW, _FEW = 1.0, 2.5, 12
_COARSE, _TOO_COARSE = 2.1, 6.0  # cells to a tile's side
_BACKLOG = 256  # patches
_PROOF = 3  # frames in a row that must be coarse before the grid follows them


class Mapper:
    """Fuses sightings into `map`. Zones under `min_area` square metres are not listed."""

    _classes_sent: tuple[str, ...]
    _whole: bool  # the next changes must be a snapshot
    _first_new: int  # the first zone id that subscribers have not heard of

    def __init__(self, min_area: float | None, movable: bool, packed: bool = False) -> None:
        self.map, self._movable = PackedMap() if packed else ZoneMap(), movable
        self._min_area = min_area
        self._others: dict[str, int] = {}
        self._ballot: tuple[object, np.ndarray] | None = None
        self._held: list[Sighting] = []  # too coarse for the grid, which may yet follow them
        self._streak = self._dropped = self._in_view = 0
        self._last_flush = -math.inf
        self._wait = 0.0
        self._newest = -1  # the index of the last frame that voted
        self._outdated_zones: Mapping[int, GroundZone] = {}  # as they were when the model changed
        self._first_revised = 0  # the first zone id given since then
        self._take_up()

    def restore(self, snapshot: MapChanges) -> None:
        self.map.apply(snapshot)
        self._take_up()

    def add(self, sighting: Sighting) -> None:
        """Give a new frame its vote. If votes are `movable`, it can be moved until `fix` is called."""
        grid = self.map.grid or self._start_grid([sighting])
        # The aircraft may have climbed since the cell's size was chosen; or one height may be wild.
        self._held.append(sighting)
        self._streak = self._streak + 1 if sighting.tile_on_ground > _COARSE * grid.cell else 0
        if self._streak >= _PROOF:
            self._coarsen(grid)
        if not self._streak:
            self._vote()
            self._dropped += sum(sighting.frames for sighting in self._held)
            self._held.clear()

    def move(self, sightings: Mapping[int, Sighting | None], exactly: bool) -> set[int]:
        """By index, move these frames' votes, or add or remove them. A zone that moves keeps its id.

        Unless asked to `exactly`, it leaves those that have hardly moved. Returns the indices of the others.
        """
        self._held = [sighting for sighting in self._held if sighting.index not in sightings]
        present = [sighting for sighting in sightings.values() if sighting]
        if not (self.map.grid or present):
            return set()
        grid, voters = self.map.grid or self._start_grid(present), self._voters
        shifts: dict[Key, np.ndarray] = {}  # by patch, how far a frame on it has moved, in cells
        moved, least = set(), 0 if exactly else _SHIFT if len(sightings) > _FEW else _SHIFT_OF_FEW
        for index, sighting in sightings.items():
            before, shift = voters.by_index.get(index), np.zeros(2)
            if sighting and sighting.tile_on_ground > _TOO_COARSE * grid.cell:
                self._held.append(sighting)
                sighting = None
            if sighting:
                border = border_on(grid, sighting.view)
                if before:
                    if np.hypot(*(border - before.border).T).mean() < least:
                        continue
                    shift = (border - before.border).mean(axis=0)
                elif index < self._first_movable:
                    continue
                voters.put(sighting, border, patches_within(border))
                shifts |= {key: shift for key in voters.by_index[index].keys if key not in shifts}
            elif before:
                voters.remove(index)
            shifts |= dict.fromkeys(before.keys if before else (), shift)
            moved.add(index)
        if shifts:
            self._recount(grid, shifts)
        return moved

    def fix(self, index: int) -> None:
        """Leave this frame's votes where they are for good, and forget it."""
        if voter := self._voters.by_index.get(index):
            self._settle(voter.keys)
            self._voters.fix(index)

    def takes(self, sighting: Sighting) -> bool:
        """Whether the frame is fine enough for the map's cells."""
        return self.map.grid is not None and sighting.tile_on_ground <= _TOO_COARSE * self.map.grid.cell

    def outdate(self) -> None:
        """Another model takes over: from now on a cell's first vote replaces all that it had."""
        self._vote()
        self._settle()
        self._dropped, self._held = self.refused, []
        self._evidence.outdated = OutdatedCells(self.map.patches)
        self._voters, self._first_movable = Voters(self._evidence), self._newest + 1
        if not self._outdated_zones:  # else the last model's work was cut short, and its ids are still owed
            self._outdated_zones, self._first_revised = copy.copy(self.map.zones), self.map.next_id

    def revise(self, sighting: Sighting, movable: bool) -> None:
        """Give a frame from before `outdate` its vote again. If `movable`, `fix` must follow some time."""
        if self.map.grid:
            self._cast(self.map.grid, sighting)
            if not movable:
                self.fix(sighting.index)

    def end_revision(self) -> float:
        """No more frames will be revised. Returns the square metres that are still outdated.

        A zone that lost its id meanwhile, and is there again, gets it back.
        """
        self._settle()
        grid, area = self.map.grid, 0.0
        for key in list(self._evidence.outdated.bits):
            assert grid
            area += self._evidence.drop_slivers(key) * grid.cell_area(key[1])
            self._settle()
        lost = [zone for zone in self._outdated_zones.values() if not next(self.map.places(zone.id), None)]
        self._keep_ids([(zone, (zone.longitude, zone.latitude)) for zone in lost], self._first_revised)
        self._outdated_zones = {}
        return area

    @property
    def refused(self) -> int:
        """Frames left off the map, since they alone were so high."""
        return self._dropped + sum(sighting.frames for sighting in self._held)

    def due(self, time: float) -> bool:
        """Whether it is time, on the frames' clock, for the next changes."""
        # A new grid or class goes out at once: between frames the map is always what subscribers hold.
        pressing = self._whole or self.map.classes != self._classes_sent
        crowded = len(self._evidence.unsettled) > max(SLOTS // 2, 2 * self._in_view)
        return pressing or crowded or not 0 <= time - self._last_flush < self._wait

    @property
    def backed_up(self) -> bool:
        """Whether so much has changed that it should not wait in memory until it is `due`."""
        return self._registry.backlog > max(_BACKLOG, 2 * self._in_view)

    def flush(self, time: float) -> MapChanges | None:
        """Bring the map up to date with every vote."""
        self._settle()
        if not (self._registry.changed or self._whole or self.map.classes != self._classes_sent):
            return None
        changes = self._registry.close(self._least(), self._first_new)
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

    def _start_grid(self, sightings: list[Sighting]) -> MapGrid:
        """Cells to suit most of these frames, and not too fine for any but a few wild ones."""
        tiles = sorted(sighting.tile_on_ground for sighting in sightings)
        cell = max(CELL * tiles[(len(tiles) - 1) // 2], tiles[-min(_PROOF, len(tiles))] / _COARSE)
        view, self._whole = sightings[0].view, True
        self.map.grid = MapGrid(view.latitude, view.longitude, min(max(cell, 0.01), 5000.0))
        return self.map.grid

    def _recount(self, grid: MapGrid, shifts: dict[Key, np.ndarray]) -> None:
        """Count these patches' votes afresh, a few patches at a time, so that memory stays small."""
        self._settle()
        zones = {
            piece.zone for key in shifts if key in self.map.patches for piece in self.map.patches[key].pieces
        }
        expected = []
        for zone in filter(None, map(self.map.zones.get, sorted(zones))):
            x, y = grid.to_cells(zone.longitude, zone.latitude)
            shift = shifts.get((int(x // PATCH), int(y // PATCH)), (0, 0))
            expected.append((zone, grid.to_degrees(x + shift[0], y + shift[1])))
        keys = sorted(shifts, key=lambda key: (key[1] // 4, key))
        for start in range(0, len(keys), BATCH):
            patches: dict[int, list[Key]] = {}
            for key in keys[start : start + BATCH]:
                self._evidence.restart(key, self._voters.base(key))
                for index in self._voters.on(key):
                    patches.setdefault(index, []).append(key)
            for index in sorted(patches):
                sighting = self._voters.by_index[index].sighting
                self._evidence.add(sighting, self._candidates(sighting.tiles), patches[index])
            self._settle()
        self._voters.tidy(keys)
        self._keep_ids(expected, self._first_new)

    def _keep_ids(self, expected: list[tuple[GroundZone, tuple[float, float]]], first_new: int) -> None:
        """Give each zone's id to the zone of its class that now lies where it is expected."""

        def found(zone: GroundZone, place: tuple[float, float]) -> int:
            piece = self.map.piece_at(*place)
            return piece.zone if piece and self.map.classes[piece.label] == zone.name else 0

        now = {zone.id: found(zone, place) for zone, place in expected}
        for number in now.keys() & now.values():
            if now[number] not in (0, number):  # it has moved off, and another onto its ground
                self._registry.disown(number)
        for zone, place in sorted(expected, key=lambda pair: -pair[0].area_dm2):
            if (successor := found(zone, place)) >= first_new:
                self._registry.revive(zone, successor)

    def _take_up(self) -> None:
        self._evidence, self._registry, self._ballot = Evidence(self.map), ZoneRegistry(self.map), None
        self._voters, self._first_movable = Voters(self._evidence), self._newest + 1
        self._whole, self._classes_sent, self._first_new = False, self.map.classes, self.map.next_id

    def _least(self) -> float:
        return (
            SPECK if self._min_area is None or not self.map.grid else self._min_area / self.map.grid.cell**2
        )

    def _settle(self, keys: Iterable[Key] | None = None) -> None:
        speck = math.ceil(min(SPECK, self._least()))
        unsettled = self._evidence.unsettled
        for key in list(unsettled) if keys is None else filter(unsettled.__contains__, keys):
            self._registry.rewrite(key, self._evidence.settle(key, speck))

    def _coarsen(self, grid: MapGrid) -> None:
        """Move the map to larger cells. A zone that is still there keeps its id."""
        tile = min(sighting.tile_on_ground for sighting in self._held)
        factor = 2 ** round(math.log2(min(CELL * tile, 5000.0) / grid.cell))
        self._streak = 0
        if factor < 2:
            return
        self._settle()
        old, patches, outdated = self.map.snapshot(), self.map.patches, self._evidence.outdated
        self.restore(replace(old, grid=replace(grid, cell=grid.cell * factor), zones=(), patches=()))
        for key, evidence in thinned(patches, lambda key: evidence_for(patches[key]), factor):
            self._evidence.put(key, evidence)
            self._settle()
        for key, mask in thinned(outdated.bits, outdated.of, factor):
            self._evidence.outdated.put(key, mask)
        self._keep_ids([(zone, (zone.longitude, zone.latitude)) for zone in old.zones], old.next_id)
        self._whole = True

    def _vote(self) -> None:
        held, self._held = self._held, []
        for sighting in held:
            if self.map.grid and self.takes(sighting):
                self._cast(self.map.grid, sighting)
                self._newest = sighting.index
            else:
                self._held.append(sighting)

    def _cast(self, grid: MapGrid, sighting: Sighting) -> None:
        border = border_on(grid, sighting.view)
        keys = patches_within(border)
        if self._movable:
            self._voters.put(sighting, border, keys)
        self._evidence.add(sighting, self._candidates(sighting.tiles), keys)
        self._in_view = len(keys)

    def _candidates(self, tiles: FrameTiles) -> np.ndarray:
        """Whom each label votes for. Classes go by name, so that one model can follow another."""
        model = tiles.classes, tiles.interest
        if self._ballot is None or self._ballot[0] != model:
            new = tuple(name for name in tiles.interest if name not in self.map.classes)
            self.map.classes = (self.map.classes + new)[:MAX_CLASSES]
            candidates = np.full(256, UNRECOGNISED)
            for label, name in enumerate(tiles.classes):
                if name not in tiles.interest:
                    candidates[label] = OTHER + self._others.setdefault(name, len(self._others))
                else:
                    listed = name in self.map.classes
                    candidates[label] = FIRST_PIECE + self.map.classes.index(name) if listed else NO_ZONE
            self._ballot = model, candidates
        return self._ballot[1]
