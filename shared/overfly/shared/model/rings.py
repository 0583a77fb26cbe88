"""The paper's description: the mean of each ring round a tile's centre, within ±δ of the base class's."""

import functools
from concurrent.futures import ThreadPoolExecutor

import numpy as np
from numpy.lib.stride_tricks import as_strided

from overfly.shared.errors import ModelError
from overfly.shared.kernels.bits import tolerance_bits
from overfly.shared.kernels.rings import ring_means
from overfly.shared.model.arrays import check_array
from overfly.shared.model.containers import Containers
from overfly.shared.model.kind import Coded, TileKind
from overfly.shared.pixels import Bytes, Pixels, rows_of, size_of, to_bgr

FINEST_UP_TO = 90  # larger tiles get wider rings, so that there are never more than 64
_BAND = 128  # rows of pixels that are turned to BGR at once, so that no whole frame is


class Rings(TileKind, frozen=True, tag="paper"):
    """Codes a tile with one bit for each ring and colour: is its mean within `delta` of `base`?"""

    base: np.ndarray  # int32, the base class's mean features
    delta: int

    @property
    def bits(self) -> int:
        return len(self.base)

    def validate(self, tile: int, containers: Containers) -> None:
        check_array("base", self.base, np.int32, (feature_count(tile),), within=(0, 255))
        if not 0 <= self.delta <= 255:
            raise ModelError(f"its tolerance is {self.delta}; expected 0 to 255")

    def code(self, pixels: Pixels, tile: int, threads: int = 1) -> Coded:
        """The packed code of every tile of `tile` pixels in a frame."""
        features = describe(pixels, tile, threads)
        return Coded(self.code_features(features.reshape(-1, self.bits)).reshape(*features.shape[:2], -1))

    def code_features(self, features: Bytes) -> np.ndarray:
        """Packed codes (tiles × words) from ring means (tiles × features)."""
        return tolerance_bits(features, self.base - self.delta, self.base + self.delta)


def feature_count(tile: int) -> int:
    """How many features a tile of this side has: three colours for each ring."""
    return 3 * len(_layout(tile)[1])


def describe(pixels: Pixels, tile: int, threads: int = 1) -> Bytes:
    """Rows × columns × features: the mean B, G and R of each ring, from the centre out to the corners."""
    width, height = size_of(pixels)
    means = np.empty((-(-height // tile), -(-width // tile), feature_count(tile)), np.uint8)
    rows = 2 * -(-_BAND // (2 * tile))  # even, since two rows of pixels share their chroma

    def band(row: int) -> None:
        image = to_bgr(rows_of(pixels, row * tile, (row + rows) * tile))
        if image.strides[1:] != (3, 1) or image.strides[0] < 0:
            image = image.copy()
        stride = image.strides[0]
        frame = as_strided(image, ((len(image) - 1) * stride + 3 * width,), (1,), writeable=False)
        ring_means(frame, stride, width, len(image), *_layout(tile), means[row : row + rows])

    if threads == 1 or rows >= len(means):
        for row in range(0, len(means), rows):
            band(row)
    else:
        with ThreadPoolExecutor(threads) as pool:
            list(pool.map(band, range(0, len(means), rows)))
    return means


@functools.lru_cache(maxsize=128)  # every size that the trainer searches
def _layout(tile: int) -> tuple[Bytes, np.ndarray]:
    """Each pixel's ring, and each ring's size. Distances are in half pixels, to stay in integers."""
    offsets = (2 * np.arange(tile, dtype=np.int64) + 1 - tile) ** 2
    ring_width = 2 * -(-tile // FINEST_UP_TO)
    edges = (ring_width * np.arange(1, tile + 1, dtype=np.int64)) ** 2
    rings = np.searchsorted(edges, offsets[:, None] + offsets, side="right").astype(np.uint8)
    return rings, np.bincount(rings.ravel())
