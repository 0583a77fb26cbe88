"""Keypoint work in whole numbers, so that given descriptors lead to the same decision on any CPU."""

import numpy as np

from overfly.shared.kernels.jit import kernel

ONE = 4096  # a whole share, in pooled features
COLOUR_WORDS = 2
# Two rings of eight about a keypoint, in 1024ths of its patch. They are sorted, so need not turn with it.
_RING = np.round(np.outer((205, 430), np.exp(0.25j * np.pi * np.arange(8)))).ravel()
_ACROSS, _DOWN = _RING.real.astype(np.int64), _RING.imag.astype(np.int64)
_PATCHES = np.round(31 * 1.2 ** np.arange(8)).astype(np.int64)  # ORB's, at each level


@kernel
def bit_counts(descriptors: np.ndarray, groups: np.ndarray, count: int) -> np.ndarray:
    """counts[g, j] = how many of the descriptors in group g have bit j set."""
    counts = np.zeros((count, 64 * descriptors.shape[1]), np.int32)
    for i in range(len(descriptors)):
        row = counts[groups[i]]
        for word in range(descriptors.shape[1]):
            value = descriptors[i, word]
            for bit in range(64):
                row[np.uint64(64 * word + bit)] += np.int32((value >> np.uint64(bit)) & np.uint64(1))
    return counts


@kernel
def pooled(descriptors: np.ndarray, found: np.ndarray, neurons: int) -> np.ndarray:
    """The root of each word's share of the descriptors, then each bit's share, then 1; all in ONEths."""
    count, bits = len(descriptors), 64 * descriptors.shape[1]
    features = np.zeros(neurons + bits + 1, np.int32)
    for word in found:
        features[word] += 1
    for word in range(neurons):
        features[word] = np.int32(np.sqrt(np.float64(features[word]) * (ONE * ONE) / count))
    ones = bit_counts(descriptors, np.zeros(count, np.int32), 1)
    for bit in range(bits):
        features[neurons + bit] = np.int32(np.float64(ones[0, bit]) * ONE / count)
    features[-1] = ONE
    return features


@kernel
def weighed(features: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """weights @ features, exactly."""
    sums = np.zeros(len(weights), np.int64)
    for row in range(len(weights)):
        total = 0
        for i in range(len(features)):
            total += np.int64(features[i]) * weights[row, i]
        sums[row] = total
    return sums


@kernel
def _thermometer(value: int, low: int, high: int, bits: int) -> int:
    """More ones for a greater value, so that Hamming distance measures a difference."""
    return (1 << min(max((value - low) * (bits - 1) // (high - low) + 1, 0), bits)) - 1


@kernel
def colour_bits(sums: np.ndarray, points: np.ndarray) -> np.ndarray:
    """The colours of the darkest to the lightest quarter of each keypoint's patch, 32 bits to each.

    `sums` is the integral of a BGR image. A quarter has 12 bits of red against green, 12 of green against
    blue and 8 of lightness.
    """
    height, width = sums.shape[0] - 1, sums.shape[1] - 1
    codes = np.empty((len(points), 4), np.uint32)
    samples, lights = np.empty((16, 3), np.int64), np.empty(16, np.int64)
    quarters = np.empty((4, 3), np.int64)
    for i in range(len(points)):
        patch = _PATCHES[points[i, 3]]
        reach = patch // 14
        for s in range(16):
            x = min(max(points[i, 0] + (_ACROSS[s] * patch + 512 >> 10), 0), width - 1)
            y = min(max(points[i, 1] + (_DOWN[s] * patch + 512 >> 10), 0), height - 1)
            left, right = max(x - reach, 0), min(x + reach + 1, width)
            top, bottom = max(y - reach, 0), min(y + reach + 1, height)
            for c in range(3):
                box = (
                    sums[bottom, right, c] - sums[bottom, left, c] - sums[top, right, c] + sums[top, left, c]
                )
                samples[s, c] = np.int64(box / ((right - left) * (bottom - top)))
            lights[s] = 16 * (samples[s, 0] + samples[s, 1] + samples[s, 2]) + s
        quarters[:] = 0
        for s in range(16):
            rank = 0
            for other in range(16):
                rank += lights[other] < lights[s]
            for c in range(3):
                quarters[rank >> 2, c] += samples[s, c]
        for q in range(4):
            blue, green, red = quarters[q, 0], quarters[q, 1], quarters[q, 2]
            light = blue + green + red
            steady = light + 160  # the hue of near black is noise
            codes[i, q] = (
                _thermometer(1000 * (red - green) // steady, -120, 400, 12)
                | _thermometer(1000 * (green - blue) // steady, -100, 330, 12) << 12
                | _thermometer(light, 300, 2700, 8) << 24
            )
    return codes.view(np.uint64)
