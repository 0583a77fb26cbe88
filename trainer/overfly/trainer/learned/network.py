"""The learned description in a form that gradients can reach, and its export to the one that flies."""

from collections.abc import Iterator
from itertools import islice, pairwise
from typing import NamedTuple

import numpy as np

from overfly.shared.kernels.cells import FEATURES
from overfly.shared.model.learned.integers import IntegerLearned
from overfly.trainer.learned.batches import Batch, Batches
from overfly.trainer.learned.export import in_whole_numbers
from overfly.trainer.learned.pool import FIXED_POINT

EMBEDDING = 32
STEERED = 64  # bits that learn their direction; the rest keep a random one, and with it a sense of distance
NOISE = 0.05
NO_CLASS = 0.4  # the likeness to a centre below which "none of these" is the likelier answer
# Naming alone collapses codes onto the centres, where new ground would look familiar. Recall prevents that
# best, but blurs the borders in masks, so there spread does it.
RECALL, RIDGE = 0.5, 0.001
SPREAD, SPREAD_TEMPERATURE = 0.15, 10.0
_FIRST_TOLERANCE = 2.0
_ROUNDED_FOR = 12  # batches


class Design(NamedTuple):
    """The sizes of a network, and how its bits are trained."""

    channels: int  # activations of a cell
    hidden: tuple[int, ...]  # the widths of the ReLU layers on a tile
    bits: int
    named: int  # bits that are asked for the class; the rest are laid after training
    temperature: float


# Images labelled whole have few and large tiles, on which a further layer and more bits cost little.
FOR_AREAS, FOR_WHOLE_IMAGES = Design(64, (), 256, 256, 5.0), Design(192, (128,), 384, STEERED, 6.0)


class Parameters(NamedTuple):
    """The network's weights, or their gradients, layer by layer."""

    cell_layer: np.ndarray
    steered: np.ndarray
    middles: np.ndarray
    tolerances: np.ndarray
    centres: np.ndarray  # one a class; only the signs count
    tile_layers: list[np.ndarray]  # the last gives the embedding


class _Pass(NamedTuple):
    cells: np.ndarray
    active: np.ndarray
    inputs: list[np.ndarray]  # of each tile layer
    mixed: np.ndarray
    length: np.ndarray


class Network:
    """The trainable network: cell features to a tile's embedding, then to soft bits and class centres.

    `values`, `gradient` and `decays` are every parameter end to end, for the optimiser.
    """

    def __init__(self, batches: Batches, surroundings: bool, rng: np.random.Generator) -> None:
        self.surroundings = surroundings
        self.design = design = FOR_AREAS if surroundings else FOR_WHOLE_IMAGES
        self._features = batches.pool.features
        self._whiten_by(self._features[batches.labelled(20_000, rng)], rng)

        widths = design.channels * (3 if surroundings else 1), *design.hidden, EMBEDDING
        shapes = [
            (FEATURES + 1, design.channels),
            (EMBEDDING, STEERED),
            (design.bits,),
            (design.bits,),
            (batches.pool.classes, design.named),
            *((inputs + 1, outputs) for inputs, outputs in pairwise(widths)),
        ]
        edges = np.cumsum([0, *map(np.prod, shapes)])
        self.values, self.gradient, self.decays = np.zeros((3, edges[-1]), np.float32)

        def parted(flat: np.ndarray) -> Parameters:
            cell_layer, steered, middles, tolerances, centres, *tile_layers = map(
                np.reshape, np.split(flat, edges[1:-1]), shapes
            )
            return Parameters(cell_layer, steered, middles, tolerances, centres, tile_layers)

        self.now, self._slopes, decays = map(parted, (self.values, self.gradient, self.decays))
        for layer in (decays.cell_layer, *decays.tile_layers):
            layer[:-1] = 1
        for layer in (self.now.cell_layer, *self.now.tile_layers):
            layer[:-1] = rng.normal(0, 0.6 * (len(layer) - 1) ** -0.5, layer[:-1].shape)
        rotations = [
            np.linalg.qr(rng.standard_normal((EMBEDDING, EMBEDDING)))[0]
            for _ in range(design.bits // EMBEDDING)
        ]
        self._random = np.hstack(rotations).astype(np.float32)
        self.now.steered[:] = self._random[:, :STEERED]
        # Each bit starts at one edge of its tolerance, where it can learn either way.
        self.now.tolerances[:] = _FIRST_TOLERANCE
        self.now.middles[:] = _FIRST_TOLERANCE * rng.choice([-1, 1], design.bits)
        self.now.centres[:] = rng.normal(0, 0.3, self.now.centres.shape)

    def _whiten_by(self, sample: np.ndarray, rng: np.random.Generator) -> None:
        self._mean = sample.mean(axis=0).astype(np.float32)
        whiten = whitening(sample, self._mean, 0.01 * FIXED_POINT)
        self._whiten = whiten.astype(np.float32)
        noise = NOISE * rng.standard_normal((4096, FEATURES)) @ np.linalg.inv(whiten)
        self._noise = noise.astype(np.float32)

    def directions(self) -> np.ndarray:
        return np.hstack([self.now.steered, self._random[:, STEERED:]]) * np.float32(EMBEDDING**0.5)

    def _forward(self, batch: Batch, noise: np.ndarray | int = 0) -> _Pass:
        now = self.now
        cells = self._features.take(batch.cells, axis=0).astype(np.float32)
        cells += noise - self._mean
        cells = cells.reshape(-1, FEATURES)
        active = (cells @ (self._whiten @ now.cell_layer[:-1])).reshape(*batch.cells.shape, -1)
        active += now.cell_layer[-1]
        np.maximum(active, 0, out=active)
        inputs = [np.hstack([part.mean(axis=0) for part in _parts(active, batch)])]
        *hidden, last = now.tile_layers
        for layer in hidden:
            inputs.append(np.maximum(inputs[-1] @ layer[:-1] + layer[-1], 0))
        mixed = np.clip(inputs[-1] @ last[:-1] + last[-1], -1, 1)
        length = np.linalg.norm(mixed, axis=1, keepdims=True) + np.float32(1e-6)
        return _Pass(cells, active, inputs, mixed, length)

    def embeddings(self, batch: Batch) -> np.ndarray:
        """Each tile's embedding, of length 1: tiles × EMBEDDING."""
        forward = self._forward(batch)
        return forward.mixed / forward.length

    def learn(self, batch: Batch, sharpness: float, rng: np.random.Generator) -> None:
        """Set `gradient` to that of the loss on one batch, with bits softened to tanh(sharpness × margin)."""
        now, slopes = self.now, self._slopes
        noise = self._noise[rng.integers(len(self._noise), size=len(batch.targets))]
        cells, active, inputs, mixed, length = self._forward(batch, noise)
        design = self.design
        named = np.s_[..., : design.named]
        embedding, directions = mixed / length, self.directions()[named]
        offsets = embedding @ directions - now.middles[named]
        bits = np.tanh(sharpness * (now.tolerances[named] - np.abs(offsets)))

        d_bits, slopes.centres[:] = _naming_slopes(
            bits, np.sign(now.centres), batch.targets, design.temperature
        )
        if self.surroundings:
            d_bits[:, STEERED:] += _spread_slopes(bits[:, STEERED:])
        slopes.centres[np.abs(now.centres) >= 1] = 0
        d_margins = d_bits * (1 - bits * bits) * sharpness
        d_offsets = d_margins * -np.sign(offsets)
        slopes.tolerances[named], slopes.middles[named] = d_margins.sum(axis=0), -d_offsets.sum(axis=0)
        d_embedding = d_offsets @ directions.T
        if not self.surroundings:
            features = cells.reshape(len(active), -1, FEATURES).mean(axis=0) @ self._whiten
            d_embedding += _recall_slopes(embedding, features)
        slopes.steered[:] = embedding.T @ d_offsets[:, :STEERED] * EMBEDDING**0.5
        d_embedding -= embedding * (d_embedding * embedding).sum(axis=1, keepdims=True)
        d_outputs = d_embedding / length * (np.abs(mixed) < 1)
        for given, layer, slope in reversed(
            list(zip(inputs, now.tile_layers, slopes.tile_layers, strict=True))
        ):
            slope[:-1], slope[-1] = given.T @ d_outputs, d_outputs.sum(axis=0)
            d_outputs = (d_outputs @ layer[:-1].T) * (given > 0)
        d_pooled = np.hsplit(d_outputs, len(batch.parts))
        for part, d_mean in zip(_parts(active, batch), d_pooled, strict=True):
            np.multiply(part > 0, d_mean / np.float32(len(part)), out=part)
        d_active = active.reshape(len(cells), -1)
        slopes.cell_layer[:-1] = self._whiten.T @ (cells.T @ d_active)
        slopes.cell_layer[-1] = np.ones(len(cells), np.float32) @ d_active

    def description(
        self, bit_layer: np.ndarray, tolerances: np.ndarray, batches: Iterator[Batch]
    ) -> IntegerLearned:
        """The network in the form that flies, with this last layer, and rounded for tiles like these."""
        weights = self._whiten.astype(float) @ self.now.cell_layer[:-1]
        cell_layer = np.vstack([weights * FIXED_POINT, self.now.cell_layer[-1] - self._mean @ weights])
        drawn = list(islice(batches, _ROUNDED_FOR))
        features = self._features[np.hstack([batch.cells for batch in drawn])] / np.float32(FIXED_POINT)
        layers = [cell_layer], self.now.tile_layers
        return in_whole_numbers(features, drawn[0].parts, *layers, bit_layer, tolerances)


def whitening(sample: np.ndarray, mean: np.ndarray, floor: float) -> np.ndarray:
    """The matrix that nearly decorrelates these features. `floor` is added to each one's spread."""
    spread = sample.std(axis=0) + floor
    standard = (sample - mean) / spread
    variances, axes = np.linalg.eigh(standard.T @ standard / len(sample))
    return (axes / np.sqrt(variances + 0.03)) @ axes.T / spread[:, None]


def _parts(active: np.ndarray, batch: Batch) -> list[np.ndarray]:
    return np.split(active, np.cumsum(batch.parts[:-1], dtype=int))


def _naming_slopes(
    bits: np.ndarray, centres: np.ndarray, targets: np.ndarray, temperature: float
) -> tuple[np.ndarray, np.ndarray]:
    """The gradients, by bits and by centres, of a cross-entropy that asks each tile for its class or none."""
    # What is no ground at all must end up well clear of every container, not just outside.
    bars, targets = NO_CLASS * (1 - 1.5 * targets[:, -1:]), targets[:, :-1]
    odds = np.exp(temperature * (bits @ centres.T / bits.shape[1] - bars))
    d_likeness = (odds / (odds.sum(axis=1, keepdims=True) + 1) - targets) * (temperature / bits.size)
    return d_likeness @ centres, d_likeness.T @ bits


def _spread_slopes(bits: np.ndarray) -> np.ndarray:
    """The gradient of a cross-entropy that asks each tile to tell itself from the rest of the batch."""
    heat = SPREAD_TEMPERATURE / bits.shape[1]
    crowd = np.exp(heat * (bits @ bits.T))
    crowd /= crowd.sum(axis=1, keepdims=True)
    crowd[np.diag_indices(len(bits))] -= 1
    return (SPREAD * heat / len(bits)) * ((crowd + crowd.T) @ bits)


def _recall_slopes(embeddings: np.ndarray, features: np.ndarray) -> np.ndarray:
    """The gradient of the error with which the best linear map gets the tiles' features back."""
    features = features / (np.linalg.norm(features, axis=1, keepdims=True) + np.float32(1e-6))
    given, wanted = embeddings - embeddings.mean(axis=0), features - features.mean(axis=0)
    ridge = np.float32(RIDGE * len(given)) * np.eye(EMBEDDING, dtype=np.float32)
    decoder = np.linalg.solve(given.T @ given + ridge, given.T @ wanted)
    return (given @ decoder - wanted) @ decoder.T * np.float32(2 * RECALL / len(given))
