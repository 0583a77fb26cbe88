"""Tolerance bits, Hamming distances and the membership rule, on packed 64-bit words."""

from typing import Any

import numpy as np
from numba import types

from overfly.shared.grid import UNKNOWN
from overfly.shared.kernels.jit import intrinsic, kernel

NEVER = -1000.0  # membership of a class whose radius is 0


def words_for(bits: int) -> int:
    return (bits + 63) // 64


@intrinsic
def popcount(_: Any, word: Any) -> Any:
    return types.int64(types.uint64), lambda context, builder, signature, args: builder.ctpop(args[0])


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
def class_distances(codes: np.ndarray, centres: np.ndarray, owners: np.ndarray, classes: int) -> np.ndarray:
    """distances[i, c] = min over the centres k that class c owns of popcount(codes[i] xor centres[k])."""
    count, words = codes.shape
    distances = np.full((count, classes), 64 * words, np.int32)
    for i in range(count):
        for k in range(len(centres)):
            distance = 0
            for w in range(words):
                distance += popcount(codes[i, w] ^ centres[k, w])
            distances[i, owners[k]] = min(distances[i, owners[k]], distance)
    return distances


@kernel
def decide(distances: np.ndarray, radii: np.ndarray, best_guess: bool) -> tuple[np.ndarray, np.ndarray]:
    """μ = 1 − distance/radius. The first largest μ wins, if it is positive or a guess is wanted."""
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
