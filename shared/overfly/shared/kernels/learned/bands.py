"""Takes a band of a frame from pixels to feature bytes and familiarity's logits, two rows of cells at a time.

Floating-point features are four times the size of their bytes. Used at once, they never leave the cache.
"""

import numpy as np
from numba import types

from overfly.shared.kernels.cells import FEATURES, SOURCE, describe_row
from overfly.shared.kernels.jit import kernel, only_for
from overfly.shared.kernels.learned.familiarity import STRIP, block_logits, fill_block_means
from overfly.shared.kernels.learned.integers import feature_bytes


@kernel
def _describe_band(
    y: np.ndarray,
    u: np.ndarray,
    v: np.ndarray,
    colour: np.ndarray,
    columns: int,
    room: np.ndarray,
    halves: np.ndarray,
    first: int,
    stop: int,
    pair: np.ndarray,
    gains: np.ndarray,
    zeros: np.ndarray,
    cells: np.ndarray,
    hidden: np.ndarray,
    output: np.ndarray,
    logits: np.ndarray,
    strips: np.ndarray,
) -> None:
    """Fill `cells` as `feature_bytes` does and, unless they are empty, the band's `logits` and `strips`.

    `pair` is room for two rows' features, one under the other.
    """
    blocks = np.empty((1, FEATURES, pair.shape[1] // 2), np.float32)
    across = blocks.shape[2] // STRIP
    for row in range(stop - first):
        used = (row % 2 + 1) * FEATURES
        features = pair[used - FEATURES : used]
        describe_row((y, u, v), colour, columns, first + row, first, room, features, halves)
        feature_bytes(features, columns, gains, zeros, cells[row * columns :])
        if len(logits) and (row % 2 or first + row + 1 == stop):
            fill_block_means(pair[:used], columns, blocks[0], strips[row // 2 * across :])
            block_logits(blocks, hidden, output, logits[row // 2 : row // 2 + 1])


_FLOATS = types.float32[:, ::1]
_BYTES = types.float32[::1], types.int32[::1], types.uint8[:, ::1]
_FAMILIARITY = _FLOATS, _FLOATS, types.float32[:, :, ::1], _FLOATS
compiled = only_for(_describe_band, (*SOURCE, types.int64, types.int64, _FLOATS, *_BYTES, *_FAMILIARITY))
