"""Container radii by the criterion, from tiles that the code was not trained on."""

from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np

from overfly.shared.kernels.bits import class_distances
from overfly.shared.model.containers import Containers
from overfly.trainer.criterion import cumulative, peak, radius_curve
from overfly.trainer.fit import Curve
from overfly.trainer.learned.batches import Batch
from overfly.trainer.learned.centres import pack
from overfly.trainer.learned.code import Code, Tiles
from overfly.trainer.learned.network import Network

UNKNOWN_SHARE = 0.015  # of known ground that may fall outside every container
SLACK = 1.3  # a container wider than this many times what that takes only lets in unfamiliar ground
OWN_SHARE = 0.25  # how much of its difference from the median radius a class keeps
_TILES = 12_000
_FACTORS = np.linspace(0.5, 1.5, 21)


@dataclass(frozen=True, slots=True)
class RadiusSample:
    """The embeddings and labels of the tiles that radii are chosen on."""

    embeddings: np.ndarray
    labels: np.ndarray
    has_unseen: bool

    @classmethod
    def of(cls, network: Network, unseen: Iterator[Batch] | None, seen: Iterator[Batch]) -> "RadiusSample":
        """Unseen tiles, and seen ones only of the classes that those lack."""
        embeddings, labels = [], []
        wanted = np.full(len(network.now.centres) + 1, True)
        for source in filter(None, (unseen, seen)):
            tiles = Tiles.of(network, source, _TILES)
            embeddings.append(tiles.embeddings[wanted[tiles.labels]])
            labels.append(tiles.labels[wanted[tiles.labels]])
            wanted[tiles.labels] = False
            if not wanted.any():
                break
        return cls(np.vstack(embeddings), np.concatenate(labels), unseen is not None)


@dataclass(frozen=True, slots=True)
class Radii:
    """Containers with their radii, and the criterion's curves against radius and tolerance."""

    containers: Containers
    by_radius: tuple[Curve, ...]
    by_delta: Curve

    @property
    def criterion(self) -> float:
        return float(np.mean([peak(curve) for curve in self.by_radius]))


def fit_radii(sample: RadiusSample, code: Code, centres: np.ndarray, owners: np.ndarray) -> Radii:
    """Choose each class's radius about the given centres, by the criterion on the sample's tiles."""
    classes, bits = int(owners.max()) + 1, len(code.tolerances)

    def distances_at(factor: float) -> np.ndarray:
        return class_distances(pack(code.bits(sample.embeddings, factor)), centres, owners, classes)

    distances = distances_at(1)
    curves = _curves(distances, sample.labels, bits)
    radii = _settled(curves, distances, sample, bits)
    tried = [_curves(distances_at(factor), sample.labels, bits) for factor in _FACTORS]
    delta = float(code.tolerances.mean())
    by_delta = Curve(
        _FACTORS * delta,
        np.array([np.mean([peak(curve) for curve in each]) for each in tried]),
        np.array([all(curve.chosen for curve in each) for each in tried]),
        delta,
    )
    by_radius = tuple(replace(curve, chosen=int(radius)) for curve, radius in zip(curves, radii, strict=True))
    return Radii(Containers(centres, owners, radii), by_radius, by_delta)


def _curves(distances: np.ndarray, labels: np.ndarray, bits: int) -> list[Curve]:
    """A class's neighbour is the one whose tiles come nearest to its centres."""
    classes = distances.shape[1]
    groups = [distances[labels == c] for c in range(classes)]
    means = np.array([group.mean(axis=0) if len(group) else np.full(classes, np.inf) for group in groups])
    np.fill_diagonal(means, np.inf)
    return [
        radius_curve(cumulative(groups[c][:, c], bits), cumulative(groups[neighbour][:, c], bits))
        for c, neighbour in enumerate(means.argmin(axis=0))
    ]


def _settled(curves: list[Curve], distances: np.ndarray, sample: RadiusSample, bits: int) -> np.ndarray:
    """The criterion's radii, drawn together, then scaled to hold nearly all known ground and little else."""
    best = np.array([curve.chosen for curve in curves], float)
    usual = np.median(best[best > 0]) if best.any() else bits / 4
    # Unequal radii shift the borders between classes, and each is fitted to few images.
    radii = usual + OWN_SHARE * np.where(best > 0, best - usual, 0)
    ratios = ((distances + 0.5) / radii).min(axis=1)
    needed = float(np.quantile(ratios[sample.labels < len(curves)], 1 - UNKNOWN_SHARE))
    growth = min(max(1, needed), SLACK * needed if sample.has_unseen else np.inf)
    return np.clip(np.ceil(radii * growth), 1, bits).astype(np.int32)
