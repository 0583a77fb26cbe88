"""A learned model of random weights: no use for recognising, but it exercises every kernel."""

import numpy as np

from overfly.shared.model.containers import Containers
from overfly.shared.model.learned import Learned
from overfly.shared.model.model import Model


def random_model(tile=32, surroundings=True, seed=0, **fields):
    rng = np.random.default_rng(seed)

    def layer(inputs, outputs, dtype, size=1):
        weights = rng.normal(0, size * inputs**-0.5, (inputs + 1, outputs))
        return (weights - weights.mean(axis=0)).astype(dtype)

    description = Learned(
        cell_layer=layer(61, 64, np.float32),
        tile_layer=layer(192 if surroundings else 64, 32, np.float16),
        bit_layer=layer(32, 128, np.float16, 6),
        tolerances=rng.uniform(0.5, 1.5, 128).astype(np.float32),
    )
    centres = rng.integers(0, 2**64, (9, 2), np.uint64)
    containers = Containers(centres, np.arange(9, dtype=np.uint8) % 3, np.array([60, 58, 62], np.int32))
    fields = {"classes": ("a", "b", "c"), "interest": ("a",), **fields}
    return Model(tile=tile, description=description, containers=containers, **fields)
