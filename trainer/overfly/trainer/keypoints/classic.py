"""The paper's training: one neuron a class, moved toward one element at a time with no regard to labels."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Literal, TypeAlias

import numpy as np

from overfly.shared.kernels.jit import kernel
from overfly.shared.kernels.keypoints import ONE
from overfly.shared.kernels.simd import fma, load, store
from overfly.shared.model.containers import Containers
from overfly.shared.model.scenes.classic import Classic, Letter, frequencies, majority, packed
from overfly.shared.model.scenes.description import Keypoints
from overfly.shared.model.scenes.found import ORB_BITS, Found
from overfly.shared.model.scenes.kinds import SIDE
from overfly.shared.text import printable
from overfly.trainer.fit import Fit, Progress, silent
from overfly.trainer.keypoints.radii import shared_radius

Update: TypeAlias = Literal["winner", "three", "all"]
MOST_EPOCHS = 1000
MOST_ELEMENTS = 200_000  # descriptors that a and b train on
EPOCHS = 200  # at most, unless asked: the paper found no gain in more
SETTLED = 1e-5  # the mean change of a weight in an epoch
_LANES = 16


@dataclass(frozen=True, slots=True)
class Schedule:
    """How the network trains. The benchmark varies what the paper leaves open: the rate and σ."""

    update: Update = "winner"
    epochs: int | None = None  # None: until the neurons settle
    rate: float = 0.01  # the paper's α, which is constant and whose value it does not give
    sigma: Callable[[np.ndarray], np.ndarray] = lambda t: np.exp(-(t**2))  # of an epoch's elements t = 1 … s


@kernel
def _apart(a: np.ndarray, i: int, b: np.ndarray, j: int, lanes: np.ndarray) -> float:
    """The squared distance from a[i] to b[j], which for bits is Hamming's."""
    total = load(a, i, 0, _LANES) * 0
    for bit in range(0, ORB_BITS, _LANES):
        gap = load(a, i, bit, _LANES) - load(b, j, bit, _LANES)
        total = fma(gap, gap, total)
    store(lanes, 0, 0, total)
    return lanes.sum()


@kernel
def epoch(
    neurons: np.ndarray, elements: np.ndarray, order: np.ndarray, moved: int, rate: float, sigmas: np.ndarray
) -> None:
    """Apply the paper's formula (1) in place, for each element in `order` with its σ from `sigmas`.

    The `moved` neurons nearest the winner, itself first, go rate × exp(−ρ/σ) of the way to the element.
    """
    lanes, apart = np.empty((1, _LANES), np.float32), np.empty(len(neurons))
    for t, i in enumerate(order):
        for j in range(len(neurons)):
            apart[j] = _apart(elements, i, neurons, j, lanes)
        winner = int(apart.argmin())
        for j in range(len(neurons)):
            apart[j] = _apart(neurons, winner, neurons, j, lanes) if moved > 1 else 0.0
        sigma, apart[winner] = max(sigmas[t], 1e-30), -1
        for _ in range(moved):
            j = int(apart.argmin())
            pull, apart[j] = rate * np.exp(-max(apart[j], 0.0) / sigma), np.inf
            for bit in range(0, ORB_BITS if pull > 1e-9 else 0, _LANES):
                weights = load(neurons, j, bit, _LANES)
                # The nudge keeps a weight that fades to 0 from the slow, denormal floats.
                store(neurons, j, bit, fma(load(elements, i, bit, _LANES) - weights + 1e-12, pull, weights))


def fit(
    pictures: list[np.ndarray],
    labels: np.ndarray,
    letter: Letter,
    schedule: Schedule,
    count: int,
    rng: np.random.Generator,
    progress: Progress = silent,
) -> Fit:
    """Train variant `letter` on each picture's descriptors. Labels only start the neurons and score them."""
    classes = int(labels.max()) + 1
    each = [_elements(descriptors, letter, MOST_ELEMENTS // len(pictures)) for descriptors in pictures]
    elements, owners = np.vstack(each), np.repeat(labels, [len(rows) for rows in each])
    if letter == "b":
        neurons = np.array([elements[owners == c].mean(axis=0) >= 0.5 for c in range(classes)], np.float32)
    else:
        neurons = elements[[rng.choice(np.flatnonzero(owners == c)) for c in range(classes)]]
    length = _normalise(elements)
    _normalise(neurons)
    epochs = _settle(neurons, elements, schedule, rng, progress)
    neurons *= length  # back to the scale of bits, on which pictures are classified

    network = Classic(letter, (neurons * ONE).round().clip(0, ONE).astype(np.int16))
    own = np.arange(classes, dtype=np.uint8)  # each neuron's class
    unbounded = Containers(packed(neurons >= 0.5), own, np.ones(classes, np.int32))
    votes = np.zeros((classes, classes), np.int64)
    np.add.at(votes, labels, [network.votes(descriptors, unbounded) for descriptors in pictures])
    distances = [network.measure(Found(each, np.empty((0, 4))), unbounded).distances for each in pictures]
    radii, curves = shared_radius(np.array(distances), labels)
    containers = Containers(unbounded.centres, own, radii)
    notes = [] if schedule.epochs else [f"The network stopped after {epochs} epochs."]
    return Fit(SIDE, Keypoints(count, network), containers, None, None, curves, notes=notes, votes=votes)


def _elements(descriptors: np.ndarray, letter: Letter, most: int) -> np.ndarray:
    if letter == "d":
        return (frequencies(descriptors)[None] / ONE).astype(np.float32)
    rows = majority(descriptors) if letter == "c" else descriptors[:: -(-len(descriptors) // most)].copy()
    return np.unpackbits(rows.view(np.uint8), axis=1, bitorder="little").astype(np.float32)


def _normalise(rows: np.ndarray) -> float:
    """Scale each row to length 1, in place, and give the mean length that they had."""
    lengths = np.linalg.norm(rows, axis=1, keepdims=True)
    rows /= np.maximum(lengths, 1e-6)
    return float(lengths.mean())


def _settle(
    neurons: np.ndarray,
    elements: np.ndarray,
    schedule: Schedule,
    rng: np.random.Generator,
    progress: Progress,
) -> int:
    """Train in place, and give the number of epochs."""
    moved = min({"winner": 1, "three": 3, "all": len(neurons)}[schedule.update], len(neurons))
    # One order for all epochs: at a constant rate, a new one each time would never let the neurons settle.
    order, sigmas = rng.permutation(len(elements)), schedule.sigma(np.arange(1.0, len(elements) + 1))
    most = schedule.epochs or EPOCHS
    for done in range(most):
        before = neurons.copy()
        epoch(neurons, elements, order, moved, schedule.rate, sigmas)
        progress("Training the network", done + 1, most)
        if not schedule.epochs and np.abs(neurons - before).mean() < SETTLED:
            return done + 1
    return most


def error_of(votes: np.ndarray) -> float:
    """The paper's formula (2): the share of the training elements that fell in the wrong class."""
    return float(1 - votes.trace() / votes.sum())


def print_votes(votes: np.ndarray, classes: Sequence[str]) -> None:
    """Print the table of votes (true class × winning neuron) and its error."""
    names = [printable(name) for name in classes]
    left, width = max(map(len, names)) + 3, len(str(max(votes.max(), len(names)))) + 2
    print("\nVotes of each class's training elements (rows) for each class's neuron (columns):")
    print(" " * left + "".join(f"{number:{width}}" for number in range(1, len(names) + 1)))
    for number, (name, row) in enumerate(zip(names, votes.tolist(), strict=True), 1):
        print(f"{number:2} {name}".ljust(left) + "".join(f"{count:{width}}" for count in row))
    print(f"Training error: {error_of(votes):.3f}")
