"""Tolerance bits, Hamming distances and the membership rule, on packed 64-bit words."""

from typing import Any

import numpy as np

from overfly.shared.kernels import UNKNOWN
from overfly.shared.kernels.jit import kernel
from overfly.shared.kernels.simd import (
    cast,
    every,
    load,
    maximum,
    minimum,
    pair_sums,
    popcount,
    store,
    view,
)

NEVER = -1000.0  # membership of a class whose radius is 0
_BLOCK = 64  # codes compared with a centre at once
_QUARTERS = 4 * _BLOCK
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


def _quarters(codes: np.ndarray) -> np.ndarray:
    return np.ascontiguousarray(codes).view(np.uint16)


@kernel
def _fill(block: np.ndarray, codes: np.ndarray, first: int) -> None:
    """Lay codes down the block's columns, in quarters of a word, so that no sum has to cross lanes."""
    words = np.zeros((1, _QUARTERS), np.uint16)
    for word in range(0, len(block), 4):
        for i in range(min(_BLOCK, len(codes) - first)):
            store(words, 0, 4 * i, load(codes, first + i, word, 4))
        quarters = load(words, 0, 0, _QUARTERS)
        for odd, half in enumerate((every(quarters, 0, 2), every(quarters, 1, 2))):
            store(block, word + odd, 0, every(half, 0, 2))
            store(block, word + odd + 2, 0, every(half, 1, 2))


@kernel
def _hamming(block: np.ndarray, centres: np.ndarray, k: int) -> Any:
    """The distance from each of the block's codes to centres[k]."""
    total = load(block, 0, 0, _BLOCK) & 0
    for start in range(0, len(block), 16):
        ones = view(total & 0, np.uint8)
        for word in range(start, min(start + 16, len(block)), 4):
            for q in range(4):
                differences = load(block, word + q, 0, _BLOCK) ^ centres[np.uint64(k), np.uint64(word + q)]
                ones = ones + popcount(view(differences, np.uint8))
        total = total + pair_sums(ones)
    return total


@kernel
def _class_distances(codes: np.ndarray, centres: np.ndarray, owners: np.ndarray, out: np.ndarray) -> None:
    count, classes = out.shape
    block, nearest = np.zeros((codes.shape[1], _BLOCK), np.uint16), np.empty((classes, _BLOCK), np.uint16)
    for first in range(0, count, _BLOCK):
        _fill(block, codes, first)
        for c in range(classes):
            store(nearest, c, 0, load(block, 0, 0, _BLOCK) & 0 | 16 * len(block))
        for k in range(len(centres)):
            distances = _hamming(block, centres, k)
            store(nearest, owners[k], 0, minimum(load(nearest, owners[k], 0, _BLOCK), distances))
        for c in range(classes):
            for i in range(min(_BLOCK, count - first)):
                out[np.uint64(first + i), c] = nearest[c, i]


def class_distances(codes: np.ndarray, centres: np.ndarray, owners: np.ndarray, classes: int) -> np.ndarray:
    """distances[i, c] = min over the centres k that class c owns of popcount(codes[i] xor centres[k])."""
    distances = np.empty((len(codes), classes), np.int32)
    _class_distances(_quarters(codes), _quarters(centres), owners, distances)
    return distances


@kernel
def _two_nearest(codes: np.ndarray, centres: np.ndarray, found: np.ndarray) -> None:
    count = len(codes)
    block, keys = np.zeros((codes.shape[1], _BLOCK), np.uint16), np.empty((2, _BLOCK), np.uint32)
    for first in range(0, count, _BLOCK):
        _fill(block, codes, first)
        for rank in range(2):
            store(keys, rank, 0, load(keys, rank, 0, _BLOCK) & 0 | 0x1FFFFFF)
        for group in range(0, len(centres), _GROUP):
            best = second = load(block, 0, 0, _BLOCK) | 0xFFFF
            for k in range(group, min(group + _GROUP, len(centres))):
                key = (_hamming(block, centres, k) << 7) | (k - group)
                best, second = minimum(best, key), minimum(second, maximum(best, key))
            for narrow in best, second:
                wide, least = cast(narrow, np.uint32), load(keys, 0, 0, _BLOCK)
                wide = ((wide >> 7) << 16) | (wide & 127) | group
                store(keys, 0, 0, minimum(least, wide))
                store(keys, 1, 0, minimum(load(keys, 1, 0, _BLOCK), maximum(least, wide)))
        for i in range(min(_BLOCK, count - first)):
            found[0, first + i], found[1, first + i] = keys[0, i] & 0xFFFF, keys[0, i] >> 16
            found[2, first + i] = keys[1, i] >> 16


def two_nearest(codes: np.ndarray, centres: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """For each code of up to 7 words: the first centre at the least Hamming distance, that distance, and
    the distance to the next nearest centre (511 when there is none)."""
    found = np.empty((3, len(codes)), np.int32)
    _two_nearest(_quarters(codes), _quarters(centres), found)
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
        best, most = 0, np.float32(-np.inf)
        for c in range(classes):
            ratio = np.float32(distances[i, c]) / np.float32(max(radii[c], 1))
            memberships[i, c] = membership = np.float32(1) - ratio if radii[c] else np.float32(NEVER)
            best, most = c if membership > most else best, max(most, membership)
        labels[i] = best if best_guess or most > 0 else UNKNOWN
    return labels, memberships
