"""The map, as the aircraft holds it and as any subscriber rebuilds it."""

import copy
import math
from collections.abc import Iterator, MutableMapping
from typing import Any, Self

from msgspec.structs import replace

from overfly.shared.geo.zones import (
    FIRST_PIECE,
    NOT_SEEN,
    PATCH,
    GroundZone,
    Key,
    MapChanges,
    MapError,
    MapGrid,
    Patch,
    Piece,
)
from overfly.shared.packed_dict import PackedDict


class ZoneMap:
    """The zones on the ground and the cells that they cover, kept current by applying MapChanges.

    Not thread-safe, but all it holds is immutable: a snapshot can be handed to any thread.
    """

    def __init__(self) -> None:
        self._clear()

    def _clear(self) -> None:
        self.revision = 0
        self.next_id = 1
        self.grid: MapGrid | None = None
        self.classes: tuple[str, ...] = ()
        self.zones: MutableMapping[int, GroundZone] = {}
        self.patches: MutableMapping[Key, Patch] = {}
        # By zone id; newest first, since those change. Sets would be three times the size.
        self._places: MutableMapping[int, tuple[Key, ...]] = {}

    @classmethod
    def of(cls, *changes: MapChanges) -> Self:
        """The map that a snapshot and the changes after it give."""
        result = cls()
        for change in changes:
            result.apply(change)
        return result

    def __eq__(self, other: object) -> bool:
        names = "revision", "next_id", "grid", "classes", "zones", "patches"
        return isinstance(other, ZoneMap) and all(getattr(self, n) == getattr(other, n) for n in names)

    def copy(self) -> Self:
        """The map as it is now, for another thread."""
        twin = copy.copy(self)
        twin.zones, twin.patches = copy.copy(self.zones), copy.copy(self.patches)
        twin._places = copy.copy(self._places)
        return twin

    def snapshot(self) -> MapChanges:
        """The whole map as one set of changes, from which `of` rebuilds it."""
        return self._whole(tuple(self.zones.values()), tuple(self.patches.values()))

    def streamed(self) -> MapChanges:
        """A snapshot that is never in memory whole. It is only for msgspec to encode, once.

        Its items all stand for one iterator, from which the encoder must draw them: give it `enc_hook=next`.
        """
        zones, patches = ((iter(each.values()),) * len(each) for each in (self.zones, self.patches))
        return self._whole(zones, patches)

    def follows(self, changes: MapChanges) -> bool:
        """Whether these changes can be applied. If not, some were missed and a snapshot is needed."""
        return changes.whole or changes.revision == self.revision + 1

    def apply(self, changes: MapChanges) -> None:
        """Update the map.

        Raises MapError, and changes nothing, if the changes are damaged or do not follow.
        """
        self._check(changes)
        if changes.whole:
            self._clear()
            self.grid = changes.grid
        self.revision, self.next_id = changes.revision, changes.next_id
        if changes.classes is not None:
            self.classes = changes.classes
        for ended, heir in changes.merged:
            self.merge(ended, heir)
        for zone in changes.withdrawn:
            self.zones.pop(zone, None)
        self.zones.update((zone.id, zone) for zone in changes.zones)
        for patch in changes.patches:
            self.put(patch)

    def places(self, zone: int) -> Iterator[Key]:
        """The patches that hold a piece of the zone."""
        return iter(self._places.get(zone, ()))

    def piece_at(self, longitude: float, latitude: float) -> Piece | None:
        """The piece, and so the zone and class, at a position; None if there is none."""
        return self.piece_in(*map(math.floor, self.grid.to_cells(longitude, latitude))) if self.grid else None

    def piece_in(self, x: int, y: int) -> Piece | None:
        """The piece that a cell belongs to."""
        (x, column), (y, row) = divmod(x, PATCH), divmod(y, PATCH)
        patch = self.patches.get((x, y))
        index = patch.cells()[row * PATCH + column] - FIRST_PIECE if patch else -1
        return patch.pieces[index] if patch and index >= 0 else None

    def area_covered(self) -> float:
        """Square metres that some frame showed."""
        if self.grid is None:
            return 0.0
        total = 0.0
        for patch in self.patches.values():
            cells = patch.cells()
            total += (len(cells) - cells.count(NOT_SEEN)) * self.grid.cell_area(patch.y)
        return total

    def put(self, patch: Patch) -> None:
        """Add a patch, or replace the one at its place."""
        key = patch.key
        before = {piece.zone for piece in old.pieces} if (old := self.patches.get(key)) else set()
        after = {piece.zone for piece in patch.pieces}
        for zone in before - after:
            places = self._places[zone]
            at = places.index(key)
            if rest := places[:at] + places[at + 1 :]:
                self._places[zone] = rest
            else:
                del self._places[zone]
        for zone in after - before:
            self._places[zone] = (key, *self._places.get(zone, ()))
        self.patches[key] = patch

    def merge(self, ended: int, heir: int) -> None:
        """Remove the zone `ended`, and give its pieces to the zone `heir`."""
        self.zones.pop(ended, None)
        for key in list(self.places(ended)):
            patch = self.patches[key]
            pieces = tuple(replace(p, zone=heir) if p.zone == ended else p for p in patch.pieces)
            self.put(replace(patch, pieces=pieces))

    def _whole(self, zones: tuple[Any, ...], patches: tuple[Any, ...]) -> MapChanges:
        return MapChanges(
            revision=self.revision,
            next_id=self.next_id,
            whole=True,
            grid=self.grid,
            classes=self.classes,
            zones=zones,
            patches=patches,
        )

    def _check(self, changes: MapChanges) -> None:
        if not self.follows(changes):
            raise MapError(
                f"Map changes {changes.revision} arrived; expected {self.revision + 1}. Ask for a snapshot."
            )
        held = () if changes.whole else self.classes
        classes = held if changes.classes is None else changes.classes
        grid = changes.grid if changes.whole else self.grid
        sound = (
            classes[: len(held)] == held
            and (grid is not None or not (changes.patches or changes.zones))
            and all(zone.name in classes for zone in changes.zones)
            and all(
                max(patch.cells()) < FIRST_PIECE + len(patch.pieces)
                and all(piece.label < len(classes) for piece in patch.pieces)
                for patch in changes.patches
            )
        )
        if not sound:
            raise MapError(f"Map changes {changes.revision} contradict themselves. Ask for a snapshot.")


class PackedMap(ZoneMap):
    """A map for the aircraft, where memory is short: the ground that is not in view is held as bytes.

    Even reading is for one thread only. Each other thread takes a `copy`, which costs little.
    """

    def _clear(self) -> None:
        super()._clear()
        self.zones = PackedDict(dict[int, GroundZone], _run_of_ids)
        self.patches = PackedDict(dict[Key, Patch], _square_of_patches)
        self._places = PackedDict(dict[int, tuple[Key, ...]], _run_of_ids)


def _run_of_ids(zone: int) -> int:
    return zone >> 6


def _square_of_patches(key: Key) -> Key:
    return key[0] >> 3, key[1] >> 3
