"""Votes for the ground near the aircraft, in a pool of fixed size. Ground left behind lives on in the map."""

from collections import OrderedDict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass

import numpy as np

from overfly.onboard.pipeline.fusion import kernels
from overfly.onboard.pipeline.fusion.kernels import ERROR, FIELDS, MAX_WEIGHT, SIGHTINGS, VOTES, WEIGHT
from overfly.onboard.pipeline.geometry.projection import ground_to_pixels
from overfly.onboard.pipeline.geometry.view import POSITION_ERROR, View
from overfly.shared.geo.earth import metres_per_degree
from overfly.shared.geo.zone_map import ZoneMap
from overfly.shared.geo.zones import FIRST_PIECE, NO_ZONE, NOT_SEEN, PATCH, UNRECOGNISED, Key, MapGrid, Patch
from overfly.shared.kernels.regions import join

SLOTS = 96  # patches, at 36 kB each; more are added only if that many are in view at once
_SEEN, _ZONES = np.arange(256) != NOT_SEEN, np.arange(256) >= FIRST_PIECE
_MIDDLES = np.column_stack(np.divmod(np.arange(PATCH * PATCH), PATCH)[::-1]) + 0.5
_BLANK = bytes(PATCH * PATCH)


@dataclass(frozen=True, slots=True)
class Sighting:
    """All that the map needs of a frame."""

    index: int
    time: float
    view: View
    labels: np.ndarray
    tile: float  # pixels
    classes: tuple[str, ...]
    interest: tuple[str, ...]

    @property
    def tile_on_ground(self) -> float:
        """Metres, looking straight down."""
        return self.tile * self.view.height / self.view.optics.focal_length


@dataclass(frozen=True, slots=True)
class Draft:
    """A patch whose pieces have no zone ids yet."""

    cells: bytes
    pieces: list[list[int]]  # Piece's fields from `label` on
    shared: list[list[int]]  # [new piece][old piece]: the cells that were the one's and are the other's


def cells_in_view(view: View, grid: MapGrid) -> Iterator[tuple[list[Key], np.ndarray]]:
    """A row at a time, the patches with a cell in view, and `ground_to_pixels` of their cells' middles."""
    if (border := view.border()) is None:
        return
    camera = grid.to_cells(view.longitude, view.latitude)
    metres = np.multiply(grid.steps, metres_per_degree(view.latitude))
    corners = border / metres + camera
    margin = 0.05 * np.ptp(corners, axis=0).max()  # the border bulges between its points
    (west, south), (east, north) = np.array([corners.min(0) - margin, corners.max(0) + margin]) // PATCH
    for y in range(int(south), int(north) + 1):
        keys = np.array([(x, y) for x in range(int(west), int(east) + 1)])
        offsets = ((keys * PATCH - camera)[:, None] + _MIDDLES) * metres
        seen = ground_to_pixels(view.projection, offsets.reshape(-1, 2)).reshape(len(keys), -1, 3)
        shown = seen[..., 2].max(axis=1) >= 0
        yield list(map(tuple, keys[shown].tolist())), seen[shown]


class Evidence:
    """Takes sightings' votes on the cells of `zone_map`, and says what each patch should now hold."""

    def __init__(self, zone_map: ZoneMap) -> None:
        self.unsettled: dict[Key, None] = {}  # patches with votes that the map does not show yet
        self.in_view = 0  # patches that the last frame showed
        self._map = zone_map
        self._pool = np.zeros((SLOTS, PATCH * PATCH, FIELDS), np.float32)
        self._slots: OrderedDict[Key, int] = OrderedDict()  # least recently seen first

    def add(self, sighting: Sighting, candidates: np.ndarray, weight: float) -> None:
        """`candidates` says whom each label votes for."""
        view, tile, self.in_view = sighting.view, float(sighting.tile), 0
        assert self._map.grid is not None
        position = float(np.hypot(view.position_error, sighting.tile_on_ground / 2))
        errors = position, view.tilt_error * view.height, view.height
        for keys, seen in cells_in_view(view, self._map.grid):
            self.in_view += len(keys)
            slots = np.array([self._slot(key) for key in keys], np.int64)
            kernels.vote(self._pool, slots, seen, sighting.labels, candidates, tile, weight, errors)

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

    def _slot(self, key: Key) -> int:
        self.unsettled[key] = None
        if key in self._slots:
            self._slots.move_to_end(key)
            return self._slots[key]
        slot = len(self._slots)
        if slot == len(self._pool):
            if next(iter(self._slots)) in self.unsettled:
                self._pool = np.concatenate([self._pool, np.zeros_like(self._pool[: slot // 2])])
            else:
                _, slot = self._slots.popitem(last=False)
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


def thinned(patches: Iterable[Patch], factor: int) -> Iterator[tuple[Key, np.ndarray]]:
    """The evidence of each patch of a grid whose cells are `factor`, a power of two, times as wide."""
    groups: dict[Key, list[Patch]] = {}
    for patch in patches:
        groups.setdefault((patch.x // factor, patch.y // factor), []).append(patch)
    middles = np.arange(PATCH) * factor + factor // 2
    for key, group in groups.items():
        evidence = np.zeros((PATCH, PATCH, FIELDS), np.float32)
        for patch in group:
            rows, columns = middles // PATCH == patch.y % factor, middles // PATCH == patch.x % factor
            fine = evidence_for(patch).reshape(evidence.shape)
            evidence[np.ix_(rows, columns)] = fine[np.ix_(middles[rows] % PATCH, middles[columns] % PATCH)]
        yield key, evidence.reshape(-1, FIELDS)
