"""Cell features to three scores of how strange the ground is, and those to each tile's certainty.

A block is 2 × 2 cells whatever the tile, and a strip is eight blocks side by side. As in `mixes`, every sum
runs in one fixed order, so the result is the same on any CPU.
"""

import numpy as np

from overfly.shared.kernels import UNKNOWN
from overfly.shared.kernels.cells import FEATURES, mirror
from overfly.shared.kernels.jit import kernel
from overfly.shared.kernels.learned.mixes import mix
from overfly.shared.kernels.simd import cast, fma, fold, lane, load, load_rows, store

STRIP = 8  # blocks
LOGIT_STEP = 8  # logits are kept in multiples of this
AXES = 32  # along which a Gaussian measures distance
SCORES = 3
KIND, COLOUR, TEXTURE = range(SCORES)
NEARBY, WIDE = 2, 30  # how many blocks to each side the scores are averaged over
_PARTS = 1024  # scores are summed as whole numbers of these, so that no sum depends on where the frame starts
# One odd object must not outweigh all the ground round it.
LEAST_ODDS, MOST_ODDS, MOST_DISTANCE = -4.0, 6.0, 2.5
_MOST_SQUARES = AXES * MOST_DISTANCE**4


def block_means(features: np.ndarray, columns: int) -> tuple[np.ndarray, np.ndarray]:
    """The mean features of blocks (rows × FEATURES × columns) and of strips (in reading order × FEATURES).

    `features` is as `Cells` gives it. The last strip is filled out with the frame's mirror image.
    """
    rows, padded = (len(features) + 1) // 2, features.shape[2]
    blocks = np.empty((rows, FEATURES, padded // 2), np.float32)
    strips = np.empty((rows * padded // (2 * STRIP), FEATURES), np.float32)
    fill_block_means(features.reshape(-1, padded), columns, blocks.reshape(-1, padded // 2), strips)
    return blocks, strips


@kernel
def fill_block_means(cells: np.ndarray, columns: int, means: np.ndarray, strips: np.ndarray) -> None:
    """The work of `block_means`, with each row's features as rows of `cells` and of `means`."""
    across = means.shape[1] // STRIP
    for row in range(len(means) // FEATURES):
        upper = 2 * row * FEATURES
        lower = min(upper + FEATURES, len(cells) - FEATURES)
        for i in range(FEATURES):
            for x in range(0, 16 * across, 16):
                both = load(cells, upper + i, x, 16) + load(cells, lower + i, x, 16)
                store(means, row * FEATURES + i, x // 2, fold(both) * 0.25)
        for block in range(columns // 2, STRIP * across):
            left, right = np.uint64(mirror(2 * block, columns)), np.uint64(mirror(2 * block + 1, columns))
            for i in range(FEATURES):
                above, below = cells[np.uint64(upper + i)], cells[np.uint64(lower + i)]
                four = (above[left] + below[left]) + (above[right] + below[right])
                means[np.uint64(row * FEATURES + i), np.uint64(block)] = four * np.float32(0.25)
        for first in range(0, FEATURES, 4):
            i = min(first, FEATURES - 4)
            for strip in range(across):
                lines = load_rows(means, row * FEATURES + i, STRIP * strip, 4, STRIP)
                store(strips, row * across + strip, i, fold(fold(fold(lines))) * (1 / STRIP))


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
        least = np.float32(_MOST_SQUARES)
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
        kept = logits[row]
        for j in range(0, logits.shape[2], LOGIT_STEP):
            for first in range(0, columns, 2):
                second = min(first + 1, columns - 1)
                one = other = load(output, len(output) - 1, j, LOGIT_STEP)
                for step in range(0, len(output) - 1, 4):
                    ones, others = load(active, first, step, 4), load(active, second, step, 4)
                    for i in range(4):
                        weights = load(output, step + i, j, LOGIT_STEP)
                        one, other = fma(weights, lane(ones, i), one), fma(weights, lane(others, i), other)
                store(kept, first, j, one)
                store(kept, second, j, other)


@kernel
def score_sums(logits: np.ndarray, distances: np.ndarray, memberships: np.ndarray, span: int) -> np.ndarray:
    """The summed-area table of the blocks' scores, in four lanes a block, given tiles of `span` cells.

    The log odds are of any other ground against the likeliest class, and of a wrong colour against the class
    that the block's tile was given. A large frame's sums wrap round, which their differences undo.
    """
    rows, columns, _ = logits.shape
    sums, scores = np.zeros((rows + 1, 4 * columns + 4), np.int32), np.zeros((columns, 4), np.int32)
    least, most, parts = np.float32(LEAST_ODDS), np.float32(MOST_ODDS), np.float32(_PARTS)
    across = np.empty(columns, np.int64)
    for column in range(columns):
        across[column] = 2 * column // span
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
    means = np.empty((rows, columns, 4), np.float32)
    for row in range(rows):
        top, bottom, line = max(row - reach, 0), min(row + reach + 1, rows), means[row]
        for column in range(columns):
            left, right = max(column - reach, 0), min(column + reach + 1, columns)
            below = load(sums, bottom, 4 * right, 4) - load(sums, bottom, 4 * left, 4)
            above = load(sums, top, 4 * right, 4) - load(sums, top, 4 * left, 4)
            count = _PARTS * (bottom - top) * (right - left)
            store(line, column, 0, cast(below - above, np.float32) / count)
    return means


@kernel
def tile_doubts(
    sums: np.ndarray, usual: np.ndarray, limits: np.ndarray, together: np.float32, span: int, out: np.ndarray
) -> None:
    """Fill `out` for tiles of `span` cells, by the worst score: 0 where it is usual, and 1 at its limit.

    The sum of colour and texture, times `together`, counts as one more score.
    """
    nearby, wide = window_means(sums, NEARBY), window_means(sums, WIDE)
    (rows, columns, _), one = nearby.shape, np.float32(1)
    doubts = np.empty((rows, columns), np.float32)
    kind, colour, texture = usual[KIND], usual[COLOUR], usual[TEXTURE]
    per_kind, per_colour = one / (limits[KIND] - kind), one / (limits[COLOUR] - colour)
    per_texture = one / (limits[TEXTURE] - texture)
    for y in range(rows):
        for x in range(columns):
            by_colour = (wide[y, x, COLOUR] - colour) * per_colour
            by_texture = (wide[y, x, TEXTURE] - texture) * per_texture
            site = max(by_colour, by_texture, (by_colour + by_texture) * together)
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
