"""The tolerance bits that fly: the network's, of which the unsteered may be laid afresh across the ground."""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import islice

import numpy as np

from overfly.trainer.learned.batches import BATCH, Batch
from overfly.trainer.learned.network import EMBEDDING, STEERED, Network

_WIDTH = 1.5  # δ, in standard deviations of the mix over all ground
_FLOOR = 0.01  # of the mean variance: a direction in which no class varies is not magnified without end


@dataclass(frozen=True, slots=True)
class Tiles:
    """The embeddings and labels of a sample of tiles."""

    embeddings: np.ndarray  # tiles × EMBEDDING
    labels: np.ndarray  # the number of classes stands for no ground

    @classmethod
    def of(cls, network: Network, batches: Iterator[Batch], count: int) -> "Tiles":
        drawn = list(islice(batches, count // BATCH))
        labels = np.vstack([batch.targets for batch in drawn]).argmax(axis=1)
        return cls(np.vstack([network.embeddings(batch) for batch in drawn]), labels)


@dataclass(frozen=True, slots=True)
class Code:
    """The network's last layer, which turns embeddings into tolerance bits."""

    bit_layer: np.ndarray  # a column for each bit: its mix, then less the middle of its tolerance
    tolerances: np.ndarray

    def bits(self, embeddings: np.ndarray, widening: float = 1.0) -> np.ndarray:
        offsets = embeddings @ self.bit_layer[:-1] + self.bit_layer[-1]
        return np.abs(offsets) <= self.tolerances * np.float32(widening)


def fit_code(network: Network, tiles: Tiles) -> Code:
    """The last layer of a trained network.

    For images labelled whole, its unsteered bits are fitted to `tiles`.
    """
    directions, middles = network.directions(), network.now.middles.copy()
    tolerances = np.maximum(network.now.tolerances, 0)
    if not network.surroundings:  # with masks, the learned tolerances draw better borders
        ground = tiles.labels < len(network.now.centres)
        loose = _whitening(tiles.embeddings[ground], tiles.labels[ground]) @ directions[:, STEERED:]
        directions[:, STEERED:] = loose * (EMBEDDING**0.5 / np.linalg.norm(loose, axis=0))
        mixes = tiles.embeddings[ground] @ directions[:, STEERED:]
        # One edge of each tolerance runs through the middle of the ground, where it divides most.
        tolerances[STEERED:] = _WIDTH * mixes.std(axis=0)
        middles[STEERED:] = mixes.mean(axis=0) + tolerances[STEERED:]
    return Code(np.vstack([directions, -middles]).astype(np.float16), tolerances)


def _whitening(embeddings: np.ndarray, labels: np.ndarray) -> np.ndarray:
    """Evens out the spread within classes, so that distance counts what is unusual for known ground."""
    groups = (embeddings[labels == label] for label in np.unique(labels))
    residues = np.vstack([group - group.mean(axis=0) for group in groups])
    variances, axes = np.linalg.eigh(residues.T @ residues / len(residues))
    return (axes / np.sqrt(variances + _FLOOR * variances.mean() + 1e-9)) @ axes.T
