"""Cell features to three scores of how strange the ground is, and those to each tile's certainty.

A block is 2 × 2 cells whatever the tile, and a strip is eight blocks side by side. As in `mixes`, every sum
runs in one fixed order, so the result is the same on any CPU.
"""

import numpy as np

from overfly.shared.kernels import UNKNOWN
from overfly.shared.kernels.cells import FEATURES, mirror
from overfly.shared.kernels.jit import kernel
from overfly.shared.kernels.learned.mixes import mix
from overfly.shared.kernels.simd import every, fma, load, store

STRIP = 8  # blocks
AXES = 32  # along which a Gaussian measures distance
KIND, COLOUR, TEXTURE = range(3)  # the scores
REACHES = (2, 30, 30)  # how many blocks each is averaged over, to each side
# One odd object must not outweigh all the ground round it.
LEAST_ODDS, MOST_ODDS, MOST_DISTANCE = -4.0, 6.0, 2.5


@kernel
def block_means(features: np.ndarray, columns: int) -> tuple[np.ndarray, np.ndarray]:
    """The mean features of blocks (rows × FEATURES × columns) and of strips (in reading order × FEATURES).

    `features` is as `Cells` gives it. Its padding is overwritten with the frame's mirror image.
    """
    cell_rows, _, padded = features.shape
    rows, across = (cell_rows + 1) // 2, padded // (2 * STRIP)
    blocks = np.empty((rows, FEATURES, padded // 2), np.float32)
    strips = np.empty((rows * across, FEATURES), np.float32)
    for x in range(columns, padded):
        source = mirror(x, columns)
        for row in range(cell_rows):
            for i in range(FEATURES):
                features[row, i, x] = features[row, i, source]
    for row in range(rows):
        upper, lower, means = features[2 * row], features[min(2 * row + 1, cell_rows - 1)], blocks[row]
        for i in range(FEATURES):
            for strip in range(across):
                cells = load(upper, i, 16 * strip, 16) + load(lower, i, 16 * strip, 16)
                eight = (every(cells, 0, 2) + every(cells, 1, 2)) * 0.25
                store(means, i, STRIP * strip, eight)
                four = every(eight, 0, 2) + every(eight, 1, 2)
                two = every(four, 0, 2) + every(four, 1, 2)
                store(strips, row * across + strip, i, (every(two, 0, 2) + every(two, 1, 2)) * (1 / STRIP))
    return blocks, strips


@kernel
def strip_distances(strips: np.ndarray, gaussians: np.ndarray, distances: np.ndarray) -> None:
    """Fill in, for each strip, the fourth root of its mean square along the axes of the nearest Gaussian."""
    offsets = np.empty((len(strips), gaussians.shape[1]), np.float32)
    mix(strips, gaussians, -np.inf, np.inf, offsets)
    for strip in range(len(strips)):
        for first in range(0, offsets.shape[1], AXES):
            squares = load(offsets, strip, first, 4) * load(offsets, strip, first, 4)
            for i in range(first + 4, first + AXES, 4):
                squares = fma(load(offsets, strip, i, 4), load(offsets, strip, i, 4), squares)
            store(offsets, strip, first, squares)
    for strip in range(len(strips)):
        least = np.float32(AXES * MOST_DISTANCE**4)
        for i in range(0, offsets.shape[1], AXES):
            pairs = offsets[strip, i] + offsets[strip, i + 1], offsets[strip, i + 2] + offsets[strip, i + 3]
            least = min(least, pairs[0] + pairs[1])
        distances[strip] = np.sqrt(np.sqrt(least * np.float32(1 / AXES)))


@kernel
def block_logits(blocks: np.ndarray, hidden: np.ndarray, output: np.ndarray, logits: np.ndarray) -> None:
    """Fill logits[row, column] for unlabelled ground, miscoloured ground and then each class."""
    columns = logits.shape[1]
    active = np.empty((columns, hidden.shape[1]), np.float32)
    for row in range(len(logits)):
        mix(blocks[row, :, :columns].T, hidden, 0.0, np.inf, active)
        mix(active, output, -np.inf, np.inf, logits[row])


@kernel
def block_scores(logits: np.ndarray, distances: np.ndarray, memberships: np.ndarray, span: int) -> np.ndarray:
    """Rows × columns × 3, given the memberships of tiles of `span` cells.

    The log odds are of any other ground against the likeliest class, and of a wrong colour against the class
    that the block's tile was given.
    """
    rows, columns, _ = logits.shape
    scores = np.empty((rows, columns, len(REACHES)), np.float32)
    least, most = np.float32(LEAST_ODDS), np.float32(MOST_ODDS)
    across = np.arange(columns) * 2 // span
    for row in range(rows):
        tiles = memberships[2 * row // span]
        for column in range(columns):
            likeliest = given = logits[row, column, 2]
            best = tiles[across[column], 0]
            for c in range(1, tiles.shape[1]):
                logit, membership = logits[row, column, 2 + c], tiles[across[column], c]
                given = logit if membership > best else given
                likeliest, best = max(likeliest, logit), max(best, membership)
            unlabelled, miscoloured = logits[row, column, 0], logits[row, column, 1]
            scores[row, column, KIND] = min(max(max(unlabelled, miscoloured) - likeliest, least), most)
            scores[row, column, COLOUR] = min(max(miscoloured - given, least), most)
            scores[row, column, TEXTURE] = distances[row, column // STRIP]
    return scores


@kernel
def window_means(scores: np.ndarray) -> np.ndarray:
    """Each score's mean over the frame's blocks within its reach."""
    rows, columns, count = scores.shape
    sums = np.zeros((rows + 1, columns + 1), np.float64)
    means = np.empty_like(scores)
    for i in range(count):
        reach = REACHES[i]
        for row in range(rows):
            running = 0.0
            for column in range(columns):
                running += scores[row, column, i]
                sums[row + 1, column + 1] = sums[row, column + 1] + running
        for row in range(rows):
            top, bottom = max(row - reach, 0), min(row + reach + 1, rows)
            for column in range(columns):
                left, right = max(column - reach, 0), min(column + reach + 1, columns)
                total = (sums[bottom, right] - sums[bottom, left]) - (sums[top, right] - sums[top, left])
                means[row, column, i] = total / ((bottom - top) * (right - left))
    return means


@kernel
def tile_doubts(means: np.ndarray, usual: np.ndarray, limits: np.ndarray, span: int, out: np.ndarray) -> None:
    """Fill `out` for tiles of `span` cells, by the worst score: 0 where it is usual, and 1 at its limit."""
    scales = np.float32(1) / (limits - usual)
    rows, columns, count = means.shape
    for row in range(out.shape[0]):
        top, bottom = row * span // 2, min(((row + 1) * span + 1) // 2, rows)
        for column in range(out.shape[1]):
            left, right = column * span // 2, min(((column + 1) * span + 1) // 2, columns)
            total = np.float32(0)
            for y in range(top, bottom):
                for x in range(left, right):
                    worst = np.float32(0)
                    for i in range(count):
                        worst = max(worst, (means[y, x, i] - usual[i]) * scales[i])
                    total += worst
            out[row, column] = total / np.float32((bottom - top) * (right - left))


@kernel
def weigh(doubts: np.ndarray, labels: np.ndarray, memberships: np.ndarray, best_guess: bool) -> np.ndarray:
    """Each tile's certainty, from 1 to 255. Those with a doubt over 1 become unknown, in place.

    Their memberships all fall by one amount, to below 0, so that the best guess is still the same.
    """
    certainty = np.empty(len(doubts), np.uint8)
    for tile in range(len(doubts)):
        best = memberships[tile, 0]
        for c in range(1, memberships.shape[1]):
            best = max(best, memberships[tile, c])
        margin = min(best, (np.float32(1) - doubts[tile]) * np.float32(0.5))
        if margin < 0:
            for c in range(memberships.shape[1]):
                memberships[tile, c] = (memberships[tile, c] - best) + margin
            labels[tile] = labels[tile] if best_guess else UNKNOWN
        certainty[tile] = min(max(np.float32(128) + np.float32(256) * margin, 1), 255)
    return certainty
