"""A Kohonen map of binary words, trained in batches."""

import numpy as np

from overfly.shared.kernels.bits import winners
from overfly.shared.kernels.keypoints import bit_counts
from overfly.shared.model.scenes.classic import packed

_WIDTH = 32  # of the map
_SAMPLE = 60_000
_REACHES = np.geomspace(1.0, 0.2, 8)  # the neighbourhood's σ in each epoch, in neurons


def learn_words(descriptors: np.ndarray, count: int, rng: np.random.Generator) -> np.ndarray:
    """Cluster packed descriptors into `count` packed words.

    Each epoch moves a neuron to the bitwise majority of what it and, less, its neighbours have won.
    """
    sample = descriptors[rng.permutation(len(descriptors))[:_SAMPLE]]
    neurons = sample[np.arange(count) % len(sample)]
    rows, columns = np.divmod(np.arange(count, dtype=np.float32), _WIDTH)
    apart = (rows[:, None] - rows) ** 2 + (columns[:, None] - columns) ** 2
    for reach in _REACHES.tolist():
        found, _ = winners(sample, neurons)
        lead = 2 * bit_counts(sample, found, count) - np.bincount(found, minlength=count)[:, None]
        neighbourhood = np.exp(np.maximum(-apart / (2 * reach**2), -30))  # smaller floats are slow
        neurons = packed(neighbourhood @ lead.astype(np.float32) > 0)
    return neurons


def owners_of(wins: np.ndarray) -> np.ndarray:
    """The class that uses each neuron most, given classes × neurons. Every class gets one."""
    shares = wins / np.maximum(wins.sum(axis=1, keepdims=True), 1)
    owners, free = shares.argmax(axis=0), np.ones(wins.shape[1], bool)
    for label, share in enumerate(shares):
        favourite = np.where(free, share, -1).argmax()
        owners[favourite], free[favourite] = label, False
    return owners.astype(np.uint8)
