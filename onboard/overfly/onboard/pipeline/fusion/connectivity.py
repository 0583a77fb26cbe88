"""Which pieces of the map touch across the sides of their patches, and what a cut leaves connected."""

from collections import deque
from collections.abc import Iterable
from functools import cache
from typing import TypeAlias

from overfly.shared.geo.zone_map import ZoneMap
from overfly.shared.geo.zones import FIRST_PIECE, PATCH, Key

Node: TypeAlias = tuple[Key, int]  # a patch, and the index of one of its pieces

# Pieces that one search may visit. It bounds a frame's time; the price is that a zone cut into two
# parts that are both vast stays one zone.
SEARCH_LIMIT = 256

_SOUTH, _NORTH = slice(PATCH), slice(-PATCH, None)
_WEST, _EAST = slice(0, None, PATCH), slice(PATCH - 1, None, PATCH)
_SIDES = (0, -1, _SOUTH, _NORTH), (0, 1, _NORTH, _SOUTH), (-1, 0, _WEST, _EAST), (1, 0, _EAST, _WEST)


def links(zone_map: ZoneMap, key: Key) -> list[list[Node]]:
    """For each piece of a patch, the pieces of its class that it touches."""
    patch = zone_map.patches[key]
    cells = patch.cells()
    found: list[list[Node]] = [[] for _ in patch.pieces]
    for dx, dy, near, far in _SIDES:
        beside = key[0] + dx, key[1] + dy
        if (other := zone_map.patches.get(beside)) is not None:
            for ours, theirs in set(zip(cells[near], other.cells()[far], strict=True)):
                ours, theirs = ours - FIRST_PIECE, theirs - FIRST_PIECE
                if ours >= 0 and theirs >= 0 and patch.pieces[ours].label == other.pieces[theirs].label:
                    found[ours].append((beside, theirs))
    return found


def cut_off(zone_map: ZoneMap, seeds: Iterable[Node], cells: int) -> list[list[Node]]:
    """The parts, all but the largest, into which a zone of so many cells has fallen; each holds a seed.

    A search spreads from every seed in turn, so it ends as soon as the small parts are known.
    """
    links_of = cache(lambda key: links(zone_map, key))
    parts = {seed: _Component(seed) for seed in seeds}
    owner, spreading = dict(parts), deque(parts.values())
    closed: list[tuple[int, list[Node]]] = []
    for _ in range(SEARCH_LIMIT):
        if not spreading or (len(spreading) == 1 and all(size <= cells for size, _ in closed)):
            break
        part = spreading.popleft()
        key, index = part.front.popleft()
        for node in links_of(key)[index]:
            if node not in owner:
                owner[node] = part
                part.nodes.append(node)
                part.front.append(node)
            elif (met := owner[node]) is not part:
                spreading.remove(met)
                owner.update(dict.fromkeys(met.nodes, part))
                part.nodes += met.nodes
                part.front += met.front
        if part.front:
            spreading.append(part)
        else:
            size = sum(zone_map.patches[key].pieces[index].cells for key, index in part.nodes)
            closed.append((size, part.nodes))
            cells -= size
    if not spreading:
        closed.remove(max(closed, key=lambda part: part[0]))
    return [nodes for _, nodes in closed]


class _Component:
    __slots__ = "front", "nodes"

    def __init__(self, seed: Node) -> None:
        self.nodes, self.front = [seed], deque([seed])
