"""The paper's vote table and its measure of error."""

from collections.abc import Sequence

import numpy as np

from overfly.shared.text import printable


def error_of(votes: np.ndarray) -> float:
    """The paper's (2): the share of the training elements that fell in the wrong class."""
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
