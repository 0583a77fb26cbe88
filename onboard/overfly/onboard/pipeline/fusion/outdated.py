"""The cells whose votes are an earlier model's. The first new vote on one takes the place of them all."""

from collections.abc import Callable, Iterable
from itertools import product

import cv2
import numpy as np

from overfly.shared.geo.zones import PATCH, Key

_ALL = b"\xff" * (PATCH * PATCH // 8)
_SLIVER = np.ones((5, 5), np.uint8)  # a footprint may lie two cells from where its votes were cast


class OutdatedCells:
    """A bit for each cell of the patches in `keys`, all set at first. Masks have a patch's cells in a row."""

    def __init__(self, keys: Iterable[Key] = ()) -> None:
        self.bits = dict.fromkeys(keys, _ALL)

    def of(self, key: Key) -> np.ndarray:
        """The mask of a patch's outdated cells."""
        return mask_of(self.bits.get(key))

    def put(self, key: Key, mask: np.ndarray) -> None:
        if mask.any():
            self.bits[key] = np.packbits(mask).tobytes()
        else:
            self.bits.pop(key, None)

    def slivers(self, key: Key, seen: Callable[[Key], np.ndarray]) -> np.ndarray:
        """The mask of a patch's outdated cells that lie in strips too narrow to be a frame's."""
        around = np.zeros((3, PATCH, 3, PATCH), np.uint8)
        for row, column in product(range(3), repeat=2):
            if (near := (key[0] + column - 1, key[1] + row - 1)) in self.bits:
                around[row, :, column] = (self.of(near) & seen(near)).reshape(PATCH, PATCH)
        broad = cv2.morphologyEx(around.reshape(3 * PATCH, -1), cv2.MORPH_OPEN, _SLIVER).reshape(around.shape)
        return (around > broad)[1, :, 1].ravel()


def mask_of(bits: bytes | None) -> np.ndarray:
    """A patch's mask from its packed bits; None has no cell."""
    return np.unpackbits(np.frombuffer(bits or bytes(len(_ALL)), np.uint8)).view(bool)
