"""Ring means of every tile, in integers."""

import numpy as np

from overfly.shared.kernels.jit import kernel


@kernel
def ring_means(
    frame: np.ndarray,
    stride: int,
    width: int,
    height: int,
    rings: np.ndarray,
    sizes: np.ndarray,
    means: np.ndarray,
) -> None:
    """means[row, column, 3k + c] = the mean of channel c where `rings` is k, rounded half up.

    `frame` is the bytes of BGR rows that start `stride` apart. `rings` is one tile's ring numbers and
    `sizes` the pixels in each ring. A tile that the frame's edge cuts is filled by repeating its own part.
    """
    tile = len(rings)
    rows, columns, features = means.shape
    half, last = (tile + 1) // 2, (columns - 1) * tile
    folded = np.empty(3 * columns * tile, np.uint16)
    sums = np.empty((columns, features), np.int32)
    for row in range(rows):
        top = row * tile
        visible = min(tile, height - top)
        sums[:] = 0
        # Rings are symmetric both ways, so four pixels are added up before each scattered addition.
        for y in range(half):
            upper = frame[(top + y % visible) * stride :]
            lower = frame[(top + (tile - 1 - y) % visible) * stride :]
            paired = np.uint16(2 * y + 1 < tile)
            for i in range(3 * width):
                folded[i] = upper[i] + paired * lower[i]
            for i in range(3 * width, len(folded)):
                folded[i] = folded[i - 3 * (width - last)]
            for column in range(columns):
                for x in range(half):
                    # Unsigned indices spare numba's test for negative ones.
                    left = np.uint64(3 * (column * tile + x))
                    right = np.uint64(3 * (column * tile + tile - 1 - x))
                    ring = np.uint64(3 * rings[y, x])
                    for channel in range(3):
                        c = np.uint64(channel)
                        sums[column, ring + c] += folded[left + c] + (left != right) * folded[right + c]
        for column in range(columns):
            for i in range(features):
                size = np.uint32(sizes[i // 3])
                means[row, column, i] = np.uint32(sums[column, i] + size // 2) // size
