"""Cell features to three scores of how strange the ground is, and those to each tile's certainty.

A block is 2 × 2 cells whatever the tile, and a strip is eight blocks side by side. As in `mixes`, every sum
runs in one fixed order, so the result is the same on any CPU.
"""

import numpy as np

from overfly.shared.kernels import UNKNOWN
from overfly.shared.kernels.cells import FEATURES, mirror
from overfly.shared.kernels.jit import kernel
from overfly.shared.kernels.learned.mixes import mix
from overfly.shared.kernels.simd import cast, every, fma, load, store

STRIP = 8  # blocks
LOGIT_STEP = 4  # logits are kept in multiples of this
AXES = 32  # along which a Gaussian measures distance
SCORES = 3
KIND, COLOUR, TEXTURE = range(SCORES)
NEARBY, WIDE = 2, 30  # how many blocks to each side the scores are averaged over
_PARTS = 1024  # scores are summed as whole numbers of these, so that no sum depends on where the frame starts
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
    sources = np.array([mirror(x, columns) for x in range(columns, padded)], np.uint64)
    cells, means = features.reshape(-1, padded), blocks.reshape(-1, padded // 2)
    for line in range(len(cells)):
        for x, source in enumerate(sources):
            cells[line, np.uint64(columns + x)] = cells[line, source]
    for row in range(rows):
        upper, lower = 2 * row * FEATURES, min(2 * row + 1, cell_rows - 1) * FEATURES
        for i in range(FEATURES):
            for strip in range(across):
                pairs = load(cells, upper + i, 16 * strip, 16) + load(cells, lower + i, 16 * strip, 16)
                eight = (every(pairs, 0, 2) + every(pairs, 1, 2)) * 0.25
                store(means, row * FEATURES + i, STRIP * strip, eight)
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
    wide = np.empty((columns, output.shape[1]), np.float32)  # stays in cache, as the frame's would not
    for row in range(len(logits)):
        mix(blocks[row, :, :columns].T, hidden, 0.0, np.inf, active)
        mix(active, output, -np.inf, np.inf, wide)
        kept = logits[row]
        for i in range(0, logits.shape[2], LOGIT_STEP):
            for column in range(columns):
                store(kept, column, i, load(wide, column, i, LOGIT_STEP))


@kernel
def score_sums(logits: np.ndarray, distances: np.ndarray, memberships: np.ndarray, span: int) -> np.ndarray:
    """The summed-area table of the blocks' scores, in four lanes a block, given tiles of `span` cells.

    The log odds are of any other ground against the likeliest class, and of a wrong colour against the class
    that the block's tile was given. A large frame's sums wrap round, which their differences undo.
    """
    rows, columns, _ = logits.shape
    sums, scores = np.zeros((rows + 1, 4 * columns + 4), np.int32), np.zeros((columns, 4), np.int32)
    least, most, parts = np.float32(LEAST_ODDS), np.float32(MOST_ODDS), np.float32(_PARTS)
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
            scores[column, KIND] = parts * min(max(max(unlabelled, miscoloured) - likeliest, least), most)
            scores[column, COLOUR] = parts * min(max(miscoloured - given, least), most)
            scores[column, TEXTURE] = parts * distances[row, column // STRIP]
        running = load(sums, 0, 0, 4)
        for column in range(columns):
            running = running + load(scores, column, 0, 4)
            store(sums, row + 1, 4 * column + 4, running + load(sums, row, 4 * column + 4, 4))
    return sums


@kernel
def window_means(sums: np.ndarray, reach: int) -> np.ndarray:
    """Rows × columns × 4: each score's mean over the frame's blocks within `reach`, from `score_sums`."""
    rows, columns = len(sums) - 1, sums.shape[1] // 4 - 1
    means = np.empty((rows, 4 * columns), np.float32)
    for row in range(rows):
        top, bottom = max(row - reach, 0), min(row + reach + 1, rows)
        for column in range(columns):
            left, right = max(column - reach, 0), min(column + reach + 1, columns)
            below = load(sums, bottom, 4 * right, 4) - load(sums, bottom, 4 * left, 4)
            above = load(sums, top, 4 * right, 4) - load(sums, top, 4 * left, 4)
            count = _PARTS * (bottom - top) * (right - left)
            store(means, row, 4 * column, cast(below - above, np.float32) / count)
    return means.reshape(rows, columns, 4)


@kernel
def tile_doubts(sums: np.ndarray, usual: np.ndarray, limits: np.ndarray, span: int, out: np.ndarray) -> None:
    """Fill `out` for tiles of `span` cells, by the worst score: 0 where it is usual, and 1 at its limit."""
    nearby, wide = window_means(sums, NEARBY), window_means(sums, WIDE)
    (rows, columns, _), one = nearby.shape, np.float32(1)
    doubts = np.empty((rows, columns), np.float32)
    kind, colour, texture = usual
    per_kind, per_colour, per_texture = one / (limits - usual)
    for y in range(rows):
        for x in range(columns):
            site = max(
                (wide[y, x, COLOUR] - colour) * per_colour, (wide[y, x, TEXTURE] - texture) * per_texture
            )
            here = max(
                (nearby[y, x, COLOUR] - colour) * per_colour, (nearby[y, x, TEXTURE] - texture) * per_texture
            )
            # Ground that is itself as usual stays known, however strange the rest of the frame.
            doubts[y, x] = max((nearby[y, x, KIND] - kind) * per_kind, min(site, one + here), np.float32(0))
    for row in range(out.shape[0]):
        top, bottom = row * span // 2, min(((row + 1) * span + 1) // 2, rows)
        for column in range(out.shape[1]):
            left, right = column * span // 2, min(((column + 1) * span + 1) // 2, columns)
            total = np.float32(0)
            for y in range(top, bottom):
                for x in range(left, right):
                    total += doubts[y, x]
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
