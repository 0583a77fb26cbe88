"""Tolerance bits, Hamming distances and the membership rule, on packed 64-bit words."""

from typing import Any

import numpy as np

from overfly.shared.kernels import UNKNOWN
from overfly.shared.kernels.jit import kernel
from overfly.shared.kernels.simd import cast, load, maximum, minimum, pair_sums, popcount, store, view

NEVER = -1000.0  # membership of a class whose radius is 0
_BLOCK = 32  # codes compared with a centre at once
_GROUP = 128  # centres whose numbers fit in a 16-bit lane beside a distance


def words_for(bits: int) -> int:
    """How many 64-bit words hold this many bits."""
    return (bits + 63) // 64


@kernel
def tolerance_bits(values: np.ndarray, lower: np.ndarray, upper: np.ndarray) -> np.ndarray:
    """Bit j of row i (bit j % 64 of word j // 64) is lower[j] ≤ values[i, j] ≤ upper[j]."""
    count, bits = values.shape
    codes = np.zeros((count, (bits + 63) // 64), np.uint64)
    for i in range(count):
        for j in range(bits):
            inside = (lower[j] <= values[i, j]) & (values[i, j] <= upper[j])
            codes[i, j >> 6] |= np.uint64(inside) << np.uint64(j & 63)
    return codes


@kernel
def _fill(block: np.ndarray, codes: np.ndarray) -> None:
    """Lay codes down the block's columns, in quarters of a word, so that no sum has to cross lanes."""
    quarters = np.ascontiguousarray(codes).view(np.uint16)
    for i in range(len(quarters)):
        for q in range(len(block)):
            block[q, i] = quarters[i, q]


@kernel
def _hamming(block: np.ndarray, targets: np.ndarray, k: int) -> Any:
    """The distance from each of the block's codes to targets[k]."""
    total = load(block, 0, 0, _BLOCK) & 0
    for word in range(0, len(block), 4):
        ones = view(total & 0, np.uint8)
        for q in range(4):
            differences = load(block, word + q, 0, _BLOCK) ^ targets[np.uint64(k), np.uint64(word + q)]
            ones = ones + popcount(view(differences, np.uint8))
        total = total + pair_sums(ones)
    return total


@kernel
def class_distances(codes: np.ndarray, centres: np.ndarray, owners: np.ndarray, classes: int) -> np.ndarray:
    """distances[i, c] = min over the centres k that class c owns of popcount(codes[i] xor centres[k])."""
    count, words = codes.shape
    distances = np.empty((count, classes), np.int32)
    targets = np.ascontiguousarray(centres).view(np.uint16)
    block, nearest = np.zeros((4 * words, _BLOCK), np.uint16), np.empty((classes, _BLOCK), np.uint16)
    for first in range(0, count, _BLOCK):
        _fill(block, codes[first : first + _BLOCK])
        nearest[:] = 64 * words
        for k in range(len(centres)):
            best = minimum(load(nearest, owners[k], 0, _BLOCK), _hamming(block, targets, k))
            store(nearest, owners[k], 0, best)
        for i in range(min(_BLOCK, count - first)):
            for c in range(classes):
                distances[first + i, c] = nearest[c, i]
    return distances


@kernel
def two_nearest(codes: np.ndarray, centres: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """For each code of up to 7 words: the first centre at the least Hamming distance, that distance, and
    the distance to the next nearest centre (511 when there is none)."""
    count, words = codes.shape
    found = np.empty((3, count), np.int32)
    targets = np.ascontiguousarray(centres).view(np.uint16)
    block, keys = np.zeros((4 * words, _BLOCK), np.uint16), np.empty((2, _BLOCK), np.uint32)
    for first in range(0, count, _BLOCK):
        _fill(block, codes[first : first + _BLOCK])
        keys[:] = 0x1FFFFFF
        for group in range(0, len(centres), _GROUP):
            best = second = load(block, 0, 0, _BLOCK) | 0xFFFF
            for k in range(group, min(group + _GROUP, len(centres))):
                key = (_hamming(block, targets, k) << 7) | (k - group)
                best, second = minimum(best, key), minimum(second, maximum(best, key))
            for narrow in best, second:
                wide, least = cast(narrow, np.uint32), load(keys, 0, 0, _BLOCK)
                wide = ((wide >> 7) << 16) | (wide & 127) | group
                store(keys, 0, 0, minimum(least, wide))
                store(keys, 1, 0, minimum(load(keys, 1, 0, _BLOCK), maximum(least, wide)))
        for i in range(min(_BLOCK, count - first)):
            found[0, first + i], found[1, first + i] = keys[0, i] & 0xFFFF, keys[0, i] >> 16
            found[2, first + i] = keys[1, i] >> 16
    return found[0], found[1], found[2]


def winners(codes: np.ndarray, centres: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The first centre at the least Hamming distance from each code, and that distance."""
    return two_nearest(codes, centres)[:2]


@kernel
def decide(distances: np.ndarray, radii: np.ndarray, best_guess: bool) -> tuple[np.ndarray, np.ndarray]:
    """Each tile's class and memberships, from tiles × classes of distances and each class's radius.

    μ = 1 − distance/radius. The first largest μ wins, if it is positive or a guess is wanted.
    """
    count, classes = distances.shape
    labels = np.empty(count, np.uint8)
    memberships = np.empty((count, classes), np.float32)
    for i in range(count):
        best = 0
        for c in range(classes):
            ratio = np.float32(distances[i, c]) / np.float32(max(radii[c], 1))
            memberships[i, c] = np.float32(1) - ratio if radii[c] else NEVER
            if memberships[i, c] > memberships[i, best]:
                best = c
        labels[i] = best if best_guess or memberships[i, best] > 0 else UNKNOWN
    return labels, memberships
