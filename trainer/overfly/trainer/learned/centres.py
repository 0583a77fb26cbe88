"""Several centres a class, so that a container hugs its tiles and leaves new ground outside."""

import numpy as np

from overfly.trainer.learned.code import Code, Tiles
from overfly.trainer.learned.network import Network

MOST, MOST_A_CLASS = 480, 48  # deciding takes time for each centre
FEW_A_CLASS = 8  # for the smallest tiles of detailed masks: a frame has many, and more scored no better
_LEAN = 0.7  # toward the middle of the class, since tiles on its borders are mixed or doubtful


def place_centres(
    network: Network, code: Code, tiles: Tiles, most: int, rng: np.random.Generator
) -> tuple[np.ndarray, np.ndarray]:
    """Cluster each class's tiles into at `most` so many centres. Returns them packed, and their classes."""
    codes = np.where(code.bits(tiles.embeddings), np.float32(1), np.float32(-1))
    cores = np.sign(network.now.centres)
    # A centre among mixed or mislabelled tiles would claim another class's ground.
    named = (codes[:, : cores.shape[1]] @ cores.T).argmax(axis=1)
    labels = np.where(named == tiles.labels, named, -1)
    count = min(most, MOST // len(cores))

    def centres_of(label: int) -> np.ndarray:
        own, core = codes[labels == label], cores[label]
        if len(own) == 0:
            return np.pad(core, (0, codes.shape[1] - len(core)))[None] > 0
        pull = _LEAN * (core if network.surroundings else own.mean(axis=0))
        return np.unique(_cluster(own, pull, count, rng) > 0, axis=0)

    centres = list(map(centres_of, range(len(cores))))
    owners = np.repeat(np.arange(len(cores), dtype=np.uint8), list(map(len, centres)))
    return pack(np.vstack(centres)), owners


def pack(bits: np.ndarray) -> np.ndarray:
    """Rows of booleans packed into rows of 64-bit words."""
    return np.packbits(bits, axis=1, bitorder="little").view(np.uint64)


def _cluster(codes: np.ndarray, pull: np.ndarray, count: int, rng: np.random.Generator) -> np.ndarray:
    """k-means on codes of ±1, where a cluster's mean is its bitwise majority."""
    centres = codes[rng.choice(len(codes), min(count, len(codes)), replace=False)]
    for _ in range(6):
        members = np.eye(len(centres), dtype=np.float32)[(codes @ centres.T).argmax(axis=1)]
        centres = np.sign(members.T @ codes + 0.01 * centres + members.sum(axis=0)[:, None] * pull)
    return centres
