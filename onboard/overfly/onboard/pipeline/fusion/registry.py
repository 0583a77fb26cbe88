"""Keeps zones' ids and totals as the map's patches are rewritten, and lists what changed."""

import msgspec
from msgspec.structs import replace

from overfly.onboard.pipeline.fusion.connectivity import Node, cut_off, links
from overfly.onboard.pipeline.fusion.evidence import Draft
from overfly.shared.geo.earth import wrap
from overfly.shared.geo.zone_map import ZoneMap
from overfly.shared.geo.zones import PATCH, GroundZone, Key, MapChanges, MapGrid, Patch, Piece

_LARGE = 4 * PATCH * PATCH  # cells


class _Totals(msgspec.Struct, gc=False):
    """Over a zone's cells."""

    cells: int = 0
    confidence: int = 0
    sightings: int = 0
    uncertainty: int = 0
    x: int = 0
    y: int = 0
    home: Key | None = None  # the patch of its largest piece

    def count(self, key: Key, piece: Piece, sign: int) -> None:
        cells = sign * piece.cells
        self.cells += cells
        self.confidence += cells * piece.confidence_percent
        self.sightings += cells * piece.sightings
        self.uncertainty += cells * piece.uncertainty_dm
        self.x += cells * (key[0] * PATCH + piece.middle % PATCH)
        self.y += cells * (key[1] * PATCH + piece.middle // PATCH)


class ZoneRegistry:
    """Writes drafts of patches into `zone_map`, and gives the changes that subscribers need to follow."""

    def __init__(self, zone_map: ZoneMap) -> None:
        self._map = zone_map
        self._totals: dict[int, _Totals] = {}  # of touched and large zones; others are soon added up again
        self._touched: dict[int, dict[Key, None]] = {}  # zones, and where
        self._rewritten: dict[Key, None] = {}
        self._merged: list[tuple[int, int, list[Key]]] = []  # the id that ended, its heir, and where it lay

    @property
    def changed(self) -> bool:
        return bool(self._rewritten or self._merged)

    @property
    def backlog(self) -> int:
        """How many patches the next changes will hold."""
        return len(self._rewritten)

    def disown(self, zone: int) -> None:
        """Give all of the zone's pieces a new id."""
        patches = self._map.patches
        nodes = [
            (key, i)
            for key in self._map.places(zone)
            for i, piece in enumerate(patches[key].pieces)
            if piece.zone == zone
        ]
        self._renumber(nodes, self._new_id())

    def revive(self, zone: GroundZone, successor: int) -> None:
        """If the zone has ended since the last changes, give its id to `successor`, which is new."""
        if next(self._map.places(zone.id), None):
            return
        for entry in [entry for entry in self._merged if entry[0] == zone.id]:
            self._merged.remove(entry)
            self._rewritten |= dict.fromkeys(entry[2])  # the merge would have told of their new ids
            self._map.zones[zone.id] = zone
        self.rename(successor, zone.id)

    def rewrite(self, key: Key, draft: Draft) -> None:
        """A piece keeps the id of the one it grew from. Zones that meet merge; parts cut off get new ids."""
        old = self._map.patches.get(key)
        if (
            old
            and old.cells() == draft.cells
            and [p.label for p in old.pieces] == [p[0] for p in draft.pieces]
        ):
            pieces = tuple(Piece(was.zone, *now) for was, now in zip(old.pieces, draft.pieces, strict=True))
            if pieces != old.pieces:
                self._put(key, replace(old, pieces=pieces))
            return
        old_links = links(self._map, key) if old else []
        parents, children = _kinship(draft, old.pieces if old else ())
        for index, family in enumerate(children):  # zones that grew together within the patch
            for child in family:
                self._merge(self._zone((key, index)), self._zone((key, parents[child])))
        zones = [
            self._zone((key, parents[i])) if i in parents else self._new_id()
            for i in range(len(draft.pieces))
        ]
        pieces = tuple(Piece(zone, *fields) for zone, fields in zip(zones, draft.pieces, strict=True))
        self._put(key, Patch.of(*key, draft.cells, pieces))
        joined: dict[Node, int] = {}
        for index, nodes in enumerate(links(self._map, key)):
            for node in nodes:
                self._merge(self._zone((key, index)), self._zone(node))
                joined[node] = index
        # Only a piece that no longer holds together what it did can have cut its zone in two.
        seeds: dict[int, dict[Node, None]] = {}
        for nodes, family in zip(old_links, children, strict=True):
            ends = [(key, joined[n]) if n in joined else n for n in nodes] + [
                (key, child) for child in family
            ]
            if len(set(ends)) > 1:
                for end in ends:
                    seeds.setdefault(self._zone(end), {})[end] = None
        for zone, cut in seeds.items():
            for part in cut_off(self._map, cut, self._totals_of(zone).cells):
                self._renumber(part, self._new_id())

    def rename(self, ended: int, heir: int) -> None:
        """`heir` takes every piece of `ended`."""
        lost, totals = self._totals_of(ended), self._totals_of(heir)
        del self._totals[ended]
        totals.cells += lost.cells
        totals.confidence += lost.confidence
        totals.sightings += lost.sightings
        totals.uncertainty += lost.uncertainty
        totals.x += lost.x
        totals.y += lost.y
        self._touched.setdefault(heir, {}).update(self._touched.pop(ended, {}))
        self._merged.append((ended, heir, list(self._map.places(ended))))
        self._map.merge(ended, heir)

    def close(self, least: float, first_new: int) -> MapChanges:
        """Bring the zones up to date, as the next revision. Those of under `least` cells are not listed.

        Ids from `first_new` on were given out since the last call.
        """
        zone_map, grid = self._map, self._map.grid
        assert grid is not None
        zones, withdrawn = [], []
        for zone, keys in self._touched.items():
            cells, listed = self._totals[zone].cells, zone_map.zones.get(zone)
            if cells and cells >= (least / 2 if listed else least):  # so that one at the limit does not blink
                if (summary := self._summary(zone, list(keys), grid)) != listed:
                    zones.append(summary)
                    zone_map.zones[zone] = summary
            elif listed:
                withdrawn.append(zone)
                del zone_map.zones[zone]
            if cells < _LARGE:
                del self._totals[zone]
        heirs: set[int] = set()
        merged = []
        for ended, heir, _ in self._merged:  # nobody has heard of an id that came and went in between
            if ended < first_new or ended in heirs:
                merged.append((ended, heir))
                heirs.add(heir)
        zone_map.revision += 1
        patches = tuple(zone_map.patches[key] for key in self._rewritten)
        self._touched, self._rewritten, self._merged = {}, {}, []
        return MapChanges(
            revision=zone_map.revision,
            next_id=zone_map.next_id,
            merged=tuple(merged),
            withdrawn=tuple(withdrawn),
            zones=tuple(zones),
            patches=patches,
        )

    def _zone(self, node: Node) -> int:
        return self._map.patches[node[0]].pieces[node[1]].zone

    def _new_id(self) -> int:
        self._map.next_id += 1
        return self._map.next_id - 1

    def _merge(self, a: int, b: int) -> None:
        if a != b:
            self.rename(
                *sorted(
                    (a, b), key=lambda zone: (zone in self._map.zones, self._totals_of(zone).cells, -zone)
                )
            )

    def _renumber(self, nodes: list[Node], zone: int) -> None:
        for key, index in nodes:
            patch = self._map.patches[key]
            pieces = (
                *patch.pieces[:index],
                replace(patch.pieces[index], zone=zone),
                *patch.pieces[index + 1 :],
            )
            self._put(key, replace(patch, pieces=pieces))

    def _put(self, key: Key, patch: Patch) -> None:
        if key in self._map.patches:
            self._count(key, self._map.patches[key], -1)
        self._count(key, patch, 1)
        self._map.put(patch)
        self._rewritten[key] = None

    def _count(self, key: Key, patch: Patch, sign: int) -> None:
        for piece in patch.pieces:
            self._totals_of(piece.zone).count(key, piece, sign)
            self._touched.setdefault(piece.zone, {})[key] = None

    def _totals_of(self, zone: int) -> _Totals:
        """Call it before the map's pieces of that zone change."""
        if zone not in self._totals:
            totals, keys = self._totals.setdefault(zone, _Totals()), list(self._map.places(zone))
            for key, piece in self._pieces(zone, keys):
                totals.count(key, piece, 1)
            totals.home = self._largest(zone, keys)[0] if keys else None
        return self._totals[zone]

    def _pieces(self, zone: int, keys: list[Key]) -> list[tuple[Key, Piece]]:
        return [(key, piece) for key in keys for piece in self._map.patches[key].pieces if piece.zone == zone]

    def _largest(self, zone: int, keys: list[Key]) -> tuple[Key, Piece]:
        """Of its pieces in these patches, or failing that in any one."""
        found = self._pieces(zone, keys)
        if not found:
            return self._largest(zone, [next(self._map.places(zone))])
        return max(found, key=lambda pair: pair[1].cells)

    def _summary(self, zone: int, keys: list[Key], grid: MapGrid) -> GroundZone:
        totals = self._totals[zone]
        totals.home, piece = self._largest(zone, [totals.home, *keys] if totals.home else keys)
        x, y = round(totals.x / totals.cells), round(totals.y / totals.cells)
        area = totals.cells * grid.cell_area(y // PATCH)
        if not ((middle := self._map.piece_in(x, y)) and middle.zone == zone):  # as for a ring or a bend
            x, y = (
                totals.home[0] * PATCH + piece.middle % PATCH,
                totals.home[1] * PATCH + piece.middle // PATCH,
            )
        longitude, latitude = grid.to_degrees(x + 0.5, y + 0.5)
        return GroundZone(
            zone,
            self._map.classes[piece.label],
            round(latitude * 1e7),
            round(wrap(longitude) * 1e7),
            round(area * 100),
            round(totals.confidence / totals.cells),
            round(totals.sightings / totals.cells),
            round(totals.uncertainty / totals.cells),
        )


def _kinship(draft: Draft, old: tuple[Piece, ...]) -> tuple[dict[int, int], list[list[int]]]:
    """The old piece that gave each new one most of its cells; and the new ones each old one lives on in."""
    parents: dict[int, int] = {}
    children: list[list[int]] = [[] for _ in old]
    for new, shared in enumerate(draft.shared):
        kin = [i for i, cells in enumerate(shared) if cells and old[i].label == draft.pieces[new][0]]
        if kin:
            parents[new] = max(kin, key=shared.__getitem__)
        for index in kin:
            children[index].append(new)
    return parents, children
