"""Kernels over the evidence of a patch: a row of FIELDS floats for each cell."""

import math

import numpy as np

from overfly.shared.geo.zones import FIRST_PIECE, MAX_PIECES, NO_ZONE, NOT_SEEN, PATCH, UNRECOGNISED
from overfly.shared.kernels.jit import kernel

# A cell keeps the votes of its three leading candidates only, so its size is the same for any model.
# A candidate is UNRECOGNISED, FIRST_PIECE + the map's label of a class, or OTHER + n for one of no interest.
CANDIDATES = 3
VOTES, WEIGHT, ERROR, SIGHTINGS, FIELDS = CANDIDATES, 6, 7, 8, 9
OTHER = 256
MAX_WEIGHT = 40.0  # beyond it old votes fade, so that a long hover cannot outvote all that follows
_UNKNOWN_VOTE = 0.5  # glare or blur in one frame should not undo what another recognised


@kernel
def any_seen(seen: np.ndarray) -> np.ndarray:
    """Which patches have a cell in view. `seen` is patches × 3 × cells, as `ground_to_pixels` gives it."""
    shown = np.zeros(len(seen), np.bool_)
    for patch in range(len(seen)):
        for cell in range(PATCH * PATCH):
            if seen[patch, 2, cell] >= 0:
                shown[patch] = True
                break
    return shown


@kernel
def vote(
    pool: np.ndarray,
    slots: np.ndarray,
    seen: np.ndarray,
    labels: np.ndarray,
    certainty: np.ndarray,
    candidates: np.ndarray,
    tile: float,
    weight: float,
    frames: int,
    errors: tuple[float, float, float],
) -> None:
    """Each cell in view, of the patch in each slot, takes a vote shared among the four nearest tiles.

    A tile's share is scaled by its certainty, but the cell's weight is not, so doubt lowers the confidence.
    `errors` are the metres that a point is out: by position, by tilt at nadir, and by heading at 45°.
    """
    rows, columns = labels.shape
    position, tilt, heading = errors
    for patch, slot in enumerate(slots):
        for cell in range(PATCH * PATCH):
            u, v, slope = seen[patch, 0, cell], seen[patch, 1, cell], seen[patch, 2, cell]
            if slope < 0:
                continue
            # Slanting views count for less: there, trees hide the ground and errors of tilt grow.
            share = weight / (1 + slope)
            u, v = max(u / tile - 0.5, 0.0), max(v / tile - 0.5, 0.0)
            left, top = min(int(u), columns - 1), min(int(v), rows - 1)
            right, bottom = min(left + 1, columns - 1), min(top + 1, rows - 1)
            a, b, c, d = labels[top, left], labels[top, right], labels[bottom, left], labels[bottom, right]
            u, v, sure = min(u - left, 1.0), min(v - top, 1.0), share / 255
            first, second = (
                sure * (1 - u) * (1 - v) * certainty[top, left],
                sure * u * (1 - v) * certainty[top, right],
            )
            third, fourth = (
                sure * (1 - u) * v * certainty[bottom, left],
                sure * u * v * certainty[bottom, right],
            )
            if a == b and a == c and a == d:
                _count(pool, slot, cell, candidates[a], first + second + third + fourth)
            else:
                _count(pool, slot, cell, candidates[a], first)
                _count(pool, slot, cell, candidates[b], second)
                _count(pool, slot, cell, candidates[c], third)
                _count(pool, slot, cell, candidates[d], fourth)
            variance = position**2 + (tilt * (1 + slope)) ** 2 + heading**2 * slope
            pool[slot, cell, WEIGHT] += share
            pool[slot, cell, ERROR] += share * math.sqrt(variance)
            pool[slot, cell, SIGHTINGS] += frames
            if pool[slot, cell, WEIGHT] > MAX_WEIGHT:
                fade = MAX_WEIGHT / pool[slot, cell, WEIGHT]
                for field in range(VOTES, SIGHTINGS):
                    pool[slot, cell, field] *= fade


@kernel
def _count(pool: np.ndarray, slot: int, cell: int, candidate: int, share: float) -> None:
    """Keeps the candidates in order of votes. A newcomer wears the last one down, then takes its place."""
    if candidate == UNRECOGNISED:
        share *= _UNKNOWN_VOTE
    place = 0
    while place < CANDIDATES - 1 and pool[slot, cell, place] != candidate:
        place += 1
    votes = pool[slot, cell, VOTES + place]
    if pool[slot, cell, place] != candidate and votes >= share:
        pool[slot, cell, VOTES + place] -= share
        return
    votes = votes + share if pool[slot, cell, place] == candidate else share - votes
    while place and pool[slot, cell, VOTES + place - 1] < votes:
        pool[slot, cell, place] = pool[slot, cell, place - 1]
        pool[slot, cell, VOTES + place] = pool[slot, cell, VOTES + place - 1]
        place -= 1
    pool[slot, cell, place], pool[slot, cell, VOTES + place] = candidate, votes


@kernel
def leaders(evidence: np.ndarray) -> np.ndarray:
    """Each cell's leading candidate, with all classes of no interest as NO_ZONE."""
    labels = np.empty((PATCH, PATCH), np.uint8)
    for cell in range(PATCH * PATCH):
        labels[cell // PATCH, cell % PATCH] = (
            NO_ZONE if evidence[cell, 0] >= OTHER else int(evidence[cell, 0])
        )
    return labels


@kernel
def absorb_specks(labels: np.ndarray, regions: np.ndarray, count: int, least: int) -> None:
    """A region of fewer cells that cannot go on in the next patch takes the label of its surroundings."""
    sizes = np.zeros(count + 1, np.int64)
    for y in range(PATCH):
        for x in range(PATCH):
            sizes[regions[y, x]] += least if min(x, y) == 0 or max(x, y) == PATCH - 1 else 1
    taken = np.zeros(count + 1, np.uint8)
    for y in range(1, PATCH - 1):
        for x in range(1, PATCH - 1):
            region = regions[y, x]
            if region and sizes[region] < least:
                if not taken[region]:
                    taken[region] = labels[y - 1, x] if labels[y - 1, x] != NOT_SEEN else NO_ZONE
                labels[y, x] = taken[region]


@kernel
def summarise(
    evidence: np.ndarray, labels: np.ndarray, regions: np.ndarray, count: int, before: np.ndarray, pieces: int
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """A patch's cells; for each piece, Piece's fields from `label` on; and the cells each shares with each
    of the `pieces` that the cells `before` held."""
    count = min(count, MAX_PIECES)
    cells = labels.ravel().copy()
    sums, shared = np.zeros((count, 6)), np.zeros((count, pieces), np.int64)
    rows = np.zeros((count, 6), np.int64)
    for cell in range(PATCH * PATCH):
        piece = regions[cell // PATCH, cell % PATCH] - 1
        if piece >= count:
            cells[cell] = NO_ZONE
        elif piece >= 0:
            label, weight, votes = cells[cell], evidence[cell, WEIGHT], 0.0
            for place in range(CANDIDATES):
                if evidence[cell, place] == label:
                    votes = evidence[cell, VOTES + place]
            rows[piece, 0], cells[cell] = label - FIRST_PIECE, FIRST_PIECE + piece
            sums[piece, 0] += 1
            sums[piece, 1] += cell % PATCH
            sums[piece, 2] += cell // PATCH
            sums[piece, 3] += (votes + 0.5) / (weight + 1)
            sums[piece, 4] += evidence[cell, SIGHTINGS]
            sums[piece, 5] += evidence[cell, ERROR] / weight
            if before[cell] >= FIRST_PIECE:
                shared[piece, before[cell] - FIRST_PIECE] += 1
    for piece in range(count):
        rows[piece, 1] = sums[piece, 0]
        for field in range(6):  # an array expression here would take longer to compile than all the rest
            sums[piece, field] /= rows[piece, 1]
        rows[piece, 3] = min(round(100 * sums[piece, 3]), 100)
        rows[piece, 4], rows[piece, 5] = round(sums[piece, 4]), round(10 * sums[piece, 5])
    nearest = np.full(count, np.inf)
    for cell in range(
        PATCH * PATCH
    ):  # the middle: nearest the centroid, and off the piece's edge if it can be
        value, x, y = cells[cell], cell % PATCH, cell // PATCH
        if value >= FIRST_PIECE:
            piece = value - FIRST_PIECE
            distance = (x - sums[piece, 1]) ** 2 + (y - sums[piece, 2]) ** 2
            if distance >= nearest[piece]:
                continue
            inner = min(x, y) > 0 and max(x, y) < PATCH - 1
            if not (
                inner
                and cells[cell - 1] == cells[cell + 1] == cells[cell - PATCH] == cells[cell + PATCH] == value
            ):
                distance += 2 * PATCH * PATCH
            if distance < nearest[piece]:
                nearest[piece], rows[piece, 2] = distance, cell
    return cells, rows, shared
