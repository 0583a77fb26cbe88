"""Votes for the ground near the aircraft, in a pool of fixed size. Ground left behind lives on in the map."""

import math
from collections import OrderedDict
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from typing import NamedTuple, Self

import cv2
import numpy as np
import zstandard

from overfly.onboard.pipeline.fusion import kernels
from overfly.onboard.pipeline.fusion.kernels import ERROR, FIELDS, MAX_WEIGHT, SIGHTINGS, VOTES, WEIGHT
from overfly.onboard.pipeline.fusion.outdated import OutdatedCells, mask_of
from overfly.onboard.pipeline.geometry.projection import ground_to_pixels
from overfly.onboard.pipeline.geometry.view import POSITION_ERROR, View
from overfly.shared.geo.earth import metres_per_degree
from overfly.shared.geo.zone_map import ZoneMap
from overfly.shared.geo.zones import FIRST_PIECE, NO_ZONE, NOT_SEEN, PATCH, UNRECOGNISED, Key, MapGrid, Patch
from overfly.shared.kernels.regions import join
from overfly.shared.memory import zeros_apart

SLOTS = 96  # patches, at 36 kB each; more are added only if that many are in view at once
BATCH = 24  # patches that are worked on at once
_SEEN, _ZONES = np.arange(256) != NOT_SEEN, np.arange(256) >= FIRST_PIECE
_ROWS, _COLUMNS = np.array(np.divmod(np.arange(PATCH * PATCH), PATCH)) + 0.5  # the middles of a patch's cells
_BLANK = bytes(PATCH * PATCH)


@dataclass(frozen=True, slots=True)
class FrameTiles:
    """What a model made of a frame. It is compressed, since hundreds are held while their votes can move."""

    packed: bytes
    shape: tuple[int, ...]
    side: float  # pixels
    classes: tuple[str, ...]
    interest: tuple[str, ...]

    @classmethod
    def of(
        cls,
        labels: np.ndarray,
        certainty: np.ndarray,
        side: float,
        classes: tuple[str, ...],
        interest: tuple[str, ...],
    ) -> Self:
        """`certainty` is each label's, up to 255."""
        both = np.stack([labels, certainty], dtype=np.uint8)
        packed = bytes(memoryview(zstandard.compress(both.data, 1)))  # its own keeps room for the worst case
        return cls(packed, both.shape, side, classes, interest)

    def unpacked(self) -> np.ndarray:
        """The labels, and their certainty."""
        return np.frombuffer(zstandard.decompress(self.packed), np.uint8).reshape(self.shape)


@dataclass(frozen=True, slots=True)
class Sighting:
    """All that the map needs of a frame."""

    index: int
    view: View
    tiles: FrameTiles
    frames: int  # that it stands for
    weight: float  # of its vote

    @property
    def tile_on_ground(self) -> float:
        """Metres, looking straight down."""
        return self.tiles.side * self.view.height / self.view.optics.focal_length


@dataclass(frozen=True, slots=True)
class Draft:
    """A patch whose pieces have no zone ids yet."""

    cells: bytes
    pieces: list[list[int]]  # Piece's fields from `label` on
    shared: list[list[int]]  # [new piece][old piece]: the cells that were the one's and are the other's


class Base(NamedTuple):
    """A patch as it once was, from which its votes can be counted again."""

    patch: Patch | None
    outdated: bytes | None  # the bits of OutdatedCells


def border_on(grid: MapGrid, view: View) -> np.ndarray:
    """The grid positions round a view's footprint. It must have one."""
    border = view.border()
    assert border is not None
    return border / _cell_sides(grid, view) + grid.to_cells(view.longitude, view.latitude)


def patches_within(border: np.ndarray) -> list[Key]:
    """The patches that this border may take in a cell of."""
    (west, south), (east, north) = border.min(axis=0).tolist(), border.max(axis=0).tolist()
    margin = 0.05 * max(east - west, north - south)  # the border bulges between its points
    xs, ys = (
        range(int((a - margin) // PATCH), int((b + margin) // PATCH) + 1)
        for a, b in ((west, east), (south, north))
    )
    outline, reach = (border - (west, south)).astype(np.float32), margin + PATCH * 0.71
    middles = (((x, y), ((x + 0.5) * PATCH - west, (y + 0.5) * PATCH - south)) for y in ys for x in xs)
    return [key for key, middle in middles if cv2.pointPolygonTest(outline, middle, True) > -reach]


def cells_in_view(view: View, grid: MapGrid, keys: list[Key]) -> np.ndarray:
    """`ground_to_pixels` of the middle of each cell of these patches: patches × 3 × cells."""
    sides = _cell_sides(grid, view)
    corners = (np.array(keys) * PATCH - grid.to_cells(view.longitude, view.latitude)) * sides
    return ground_to_pixels(view.projection, corners, _COLUMNS * sides[0], _ROWS * sides[1])


def _cell_sides(grid: MapGrid, view: View) -> np.ndarray:
    return np.multiply(grid.steps, metres_per_degree(view.latitude))


class Evidence:
    """Takes sightings' votes on the cells of `zone_map`, and says what each patch should now hold."""

    def __init__(self, zone_map: ZoneMap) -> None:
        self.unsettled: dict[Key, None] = {}  # patches with votes that the map does not show yet
        self.outdated = OutdatedCells()
        self._map = zone_map
        self._pool = zeros_apart((SLOTS, PATCH * PATCH, FIELDS), np.float32)
        self._slots: OrderedDict[Key, int] = OrderedDict()  # least recently seen first

    def add(self, sighting: Sighting, candidates: np.ndarray, keys: list[Key]) -> None:
        """Vote on these patches. `candidates` says whom each label votes for."""
        view, tiles = sighting.view, sighting.tiles
        assert self._map.grid is not None
        position = math.hypot(view.position_error, sighting.tile_on_ground / 2)
        errors = position, view.tilt_error * view.height, view.heading_error * view.height
        labels, certainty = tiles.unpacked()
        ballot = labels, certainty, candidates, float(tiles.side)
        for start in range(0, len(keys), BATCH):
            batch = keys[start : start + BATCH]
            seen = cells_in_view(view, self._map.grid, batch)
            shown = kernels.any_seen(seen).tolist()
            slots = np.array(
                [self._slot(key) if any_ else -1 for key, any_ in zip(batch, shown, strict=True)]
            )
            for key, cells, any_ in zip(batch, seen, shown, strict=True):
                if any_ and key in self.outdated.bits:
                    self._renew(key, cells[2] >= 0)
            kernels.vote(self._pool, slots, seen, *ballot, float(sighting.weight), sighting.frames, errors)

    def base(self, key: Key) -> Base:
        """The patch as the map now shows it."""
        return Base(self._map.patches.get(key), self.outdated.bits.get(key))

    def restart(self, key: Key, base: Base) -> None:
        """Drop a patch's votes, but for those that `base` stands for."""
        if key in self._map.patches or key in self._slots:
            self.put(key, evidence_for(base.patch) if base.patch else np.zeros(FIELDS, np.float32))
            if base.outdated:  # what has been replaced since must not come back
                self._pool[self._slots[key], mask_of(base.outdated) & ~self.outdated.of(key)] = 0

    def drop_slivers(self, key: Key) -> int:
        """Forget a patch's outdated cells that only fringe ground mapped again. Returns how many are left."""
        slivers = self.outdated.slivers(key, self._seen)
        if slivers.any():
            self._renew(key, slivers)
        return int(np.count_nonzero(self.outdated.of(key) & self._seen(key)))

    def put(self, key: Key, evidence: np.ndarray) -> None:
        slot = self._slot(key)
        self._pool[slot] = evidence

    def settle(self, key: Key, speck: int) -> Draft:
        """What the votes now say. Regions under `speck` cells are taken for noise."""
        del self.unsettled[key]
        evidence, before = self._pool[self._slots[key]], self._map.patches.get(key)
        labels = kernels.leaders(evidence)
        kernels.absorb_specks(labels, *join(labels, _SEEN), speck)
        old = (
            np.frombuffer(before.cells() if before else _BLANK, np.uint8),
            len(before.pieces) if before else 0,
        )
        cells, pieces, shared = kernels.summarise(evidence, labels, *join(labels, _ZONES), *old)
        return Draft(cells.tobytes(), pieces.tolist(), shared.tolist())

    def _seen(self, key: Key) -> np.ndarray:
        patch = self._map.patches.get(key)
        return np.frombuffer(patch.cells() if patch else _BLANK, np.uint8) != NOT_SEEN

    def _renew(self, key: Key, cells: np.ndarray) -> None:
        """Drop the votes on those of these cells that are outdated."""
        slot, outdated = self._slot(key), self.outdated.of(key)
        self._pool[slot, outdated & cells] = 0
        self.outdated.put(key, outdated & ~cells)

    def _slot(self, key: Key) -> int:
        self.unsettled[key] = None
        if key in self._slots:
            self._slots.move_to_end(key)
            return self._slots[key]
        slot = len(self._slots)
        if slot == len(self._pool):
            # Not simply the oldest, which may be waiting to be settled while remapping sweeps the flight.
            spare = next((each for each in self._slots if each not in self.unsettled), None)
            if spare is None:
                self._pool = np.concatenate([self._pool, np.zeros_like(self._pool[: slot // 2])])
            else:
                slot = self._slots.pop(spare)
        self._slots[key] = slot
        self._pool[slot] = evidence_for(self._map.patches[key]) if key in self._map.patches else 0
        return slot


def evidence_for(patch: Patch) -> np.ndarray:
    """The least evidence that would give this patch: how ground seen long ago, or before a restart, votes."""
    table = np.zeros((FIRST_PIECE + len(patch.pieces), FIELDS), np.float32)
    fields = [0, VOTES, WEIGHT, ERROR, SIGHTINGS]
    rows = [(UNRECOGNISED, 0.5, 1.0, POSITION_ERROR, 1), (NO_ZONE, 1.0, 1.0, POSITION_ERROR, 1)]
    for piece in patch.pieces:
        confidence = min(piece.confidence_percent / 100, 0.995)
        weight = min(max((confidence - 0.5) / (1 - confidence), 1.0), MAX_WEIGHT)
        votes = min(max(confidence * (weight + 1) - 0.5, 0.1), weight)
        rows.append(
            (FIRST_PIECE + piece.label, votes, weight, weight * piece.uncertainty_dm / 10, piece.sightings)
        )
    table[UNRECOGNISED:, fields] = rows
    return table[np.frombuffer(patch.cells(), np.uint8)]


def thinned(
    keys: Iterable[Key], read: Callable[[Key], np.ndarray], factor: int
) -> Iterator[tuple[Key, np.ndarray]]:
    """For cells `factor`, a power of two, times as wide: each patch's rows, as `read` gives one a cell."""
    groups: dict[Key, list[Key]] = {}
    for x, y in keys:
        groups.setdefault((x // factor, y // factor), []).append((x, y))
    middles = np.arange(PATCH) * factor + factor // 2
    for key, group in groups.items():
        sample = read(group[0])
        coarse = np.zeros_like(sample).reshape(PATCH, PATCH, -1)
        for x, y in group:
            rows, columns = middles // PATCH == y % factor, middles // PATCH == x % factor
            fine = read((x, y)).reshape(coarse.shape)
            coarse[np.ix_(rows, columns)] = fine[np.ix_(middles[rows] % PATCH, middles[columns] % PATCH)]
        yield key, coarse.reshape(sample.shape)
