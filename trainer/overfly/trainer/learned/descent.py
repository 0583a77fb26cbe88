"""Adam with weight decay, while the soft bits sharpen into real ones."""

import math
from collections.abc import Callable, Iterator
from typing import NamedTuple

import numpy as np

from overfly.trainer.learned.batches import Batch
from overfly.trainer.learned.network import Network

SHARPEST = 4.0


class DescentSchedule(NamedTuple):
    """The optimiser's peak learning rate and its weight decay."""

    rate: float
    decay: float


AREAS, WHOLE_IMAGES = DescentSchedule(0.01, 0.05), DescentSchedule(0.02, 0.02)


def descend(
    network: Network,
    batches: Iterator[Batch],
    steps: int,
    rng: np.random.Generator,
    report: Callable[[int, int], None],
) -> None:
    """Train the network in place on `steps` batches, calling `report(step, steps)` now and then."""
    pace = AREAS if network.surroundings else WHOLE_IMAGES
    mean, square = np.zeros((2, len(network.values)), np.float32)
    for step in range(1, steps + 1):
        done = step / steps
        network.learn(next(batches), SHARPEST**done, rng)
        mean += 0.1 * (network.gradient - mean)
        square += 0.01 * (network.gradient**2 + 1e-20 - square)
        move = mean / np.sqrt(square) * (math.sqrt(1 - 0.99**step) / (1 - 0.9**step))
        rate = pace.rate * min(done * 20, (1 + math.cos(math.pi * done)) / 2)
        network.values -= rate * (move + pace.decay * network.decays * network.values)
        if step % 25 == 0 or step == steps:
            report(step, steps)
