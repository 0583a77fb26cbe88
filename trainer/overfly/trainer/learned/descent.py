"""Adam with weight decay, while the soft bits sharpen into real ones."""

import math
from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple

import numpy as np

from overfly.trainer.learned.batches import Batch
from overfly.trainer.learned.network import Network

SHARPEST = 4.0
_MUON_GAIN = 4.0


class DescentSchedule(NamedTuple):
    """The optimiser's peak learning rate and its weight decay."""

    rate: float
    decay: float


PACE = DescentSchedule(0.01, 0.05)


class Adam:
    """Moves `values` in place over so many `steps`. Those whose `decays` is 1 are drawn toward 0."""

    def __init__(self, values: np.ndarray, decays: np.ndarray, pace: DescentSchedule, steps: int) -> None:
        self._values, self._decays, self._pace, self._steps = values, decays, pace, steps
        self._mean, self._square = np.zeros((2, len(values)), np.float32)
        self._taken = 0

    def step(self, gradient: np.ndarray) -> None:
        """One move, at a rate that rises over the first twentieth and then falls as a cosine."""
        self._taken = step = self._taken + 1
        done, pace = step / self._steps, self._pace
        rate = pace.rate * min(done * 20, (1 + math.cos(math.pi * done)) / 2)
        self._values -= rate * (self._move(gradient) + pace.decay * self._decays * self._values)

    def _move(self, gradient: np.ndarray) -> np.ndarray:
        self._mean += 0.1 * (gradient - self._mean)
        self._square += 0.01 * (gradient**2 + 1e-20 - self._square)
        return (
            self._mean / np.sqrt(self._square) * (math.sqrt(1 - 0.99**self._taken) / (1 - 0.9**self._taken))
        )


class Muon(Adam):
    """Moves each of `matrices` as far in its weak directions as in its strong ones, and the rest like Adam.

    A matrix is given by the places of its weights in `values`, as inputs × outputs.
    """

    def __init__(
        self,
        values: np.ndarray,
        decays: np.ndarray,
        pace: DescentSchedule,
        steps: int,
        matrices: Sequence[np.ndarray],
    ) -> None:
        super().__init__(values, decays, pace, steps)
        self._matrices = matrices

    def _move(self, gradient: np.ndarray) -> np.ndarray:
        move = super()._move(gradient)
        ahead = 0.1 * gradient + 0.9 * self._mean
        for places in self._matrices:
            matrix = ahead[places]
            matrix /= np.linalg.norm(matrix) + 1e-12
            for _ in range(5):  # Newton–Schulz steps, which bring every singular value near 1
                square = matrix.T @ matrix
                matrix = 3.4445 * matrix + matrix @ (2.0315 * square @ square - 4.775 * square)
            move[places] = _MUON_GAIN * matrix
        return move


def descend(
    network: Network,
    batches: Iterator[Batch],
    steps: int,
    rng: np.random.Generator,
    report: Callable[[int, int], None],
) -> None:
    """Train the network in place on `steps` batches, calling `report(step, steps)` now and then."""
    adam = Adam(network.values, network.decays, PACE, steps)
    for step in range(1, steps + 1):
        network.learn(next(batches), SHARPEST ** (step / steps), rng)
        adam.step(network.gradient)
        if step % 25 == 0 or step == steps:
            report(step, steps)
