"""The frames whose votes can still move, and the patches that each has voted on."""

from typing import NamedTuple

import numpy as np

from overfly.onboard.pipeline.fusion.evidence import Base, Evidence, Sighting
from overfly.shared.geo.zones import Key


class Voter(NamedTuple):
    """A sighting as it voted."""

    sighting: Sighting
    border: np.ndarray  # of its footprint, in cells
    keys: list[Key]
    turn: int  # counts up with each frame's first vote


class Voters:
    """To count a patch's votes again, start from its `base` and add those that `on` gives."""

    def __init__(self, evidence: Evidence) -> None:
        self.by_index: dict[int, Voter] = {}
        self._evidence, self._turns = evidence, 0
        self._by_key: dict[Key, set[int]] = {}
        # A patch as it was when it last held a vote that cannot move, and the first turn not counted in it.
        self._bases: dict[Key, tuple[Base, int]] = {}

    def put(self, sighting: Sighting, border: np.ndarray, keys: list[Key]) -> None:
        index, before = sighting.index, self.by_index.get(sighting.index)
        for key in keys:
            if key not in self._by_key:
                self._by_key[key], self._bases[key] = set(), (self._evidence.base(key), 0)
            self._by_key[key].add(index)
        for key in set(before.keys if before else ()).difference(keys):
            self._by_key[key].discard(index)
        self.by_index[index] = Voter(sighting, border, keys, before.turn if before else self._turns)
        self._turns += 1

    def remove(self, index: int) -> None:
        """Take a frame's votes off, as of the next count."""
        for key in self.by_index.pop(index).keys:
            self._by_key[key].discard(index)

    def fix(self, index: int) -> None:
        """Forget a frame, but keep its votes. The map must already show them."""
        keys = self.by_index[index].keys
        self.remove(index)
        for key in keys:
            self._bases[key] = self._evidence.base(key), self._turns
        self.tidy(keys)

    def tidy(self, keys: list[Key]) -> None:
        """Forget those of these patches on which no vote can move. The map must be up to date with them."""
        for key in keys:
            if not self._by_key[key]:
                del self._by_key[key], self._bases[key]

    def base(self, key: Key) -> Base:
        return self._bases[key][0]

    def on(self, key: Key) -> list[int]:
        return [index for index in self._by_key[key] if self.by_index[index].turn >= self._bases[key][1]]
