"""The refiner in a form that gradients can reach, and its export to the one that flies."""

from collections.abc import Iterator
from itertools import pairwise
from typing import Any

import numpy as np

from overfly.shared.kernels.learned.dots import OUTPUT_STEP
from overfly.shared.kernels.learned.refinement import (
    CHANNELS,
    CORRECTION_STEPS,
    GATHERED,
    NEIGHBOURS,
    PIXEL_BYTES,
    SHARED,
    STEPS,
)
from overfly.shared.model.refiner import Refiner, input_bytes
from overfly.trainer.learned.network import whitening
from overfly.trainer.learned.rounding import Scale, rectified, rounded

SHARPNESS = 4.5  # logits to a unit of membership
_CLOSENESS_GAIN = 3 / STEPS  # brings its spread near that of the whitened pixels
_PIXEL_FLOOR = 2.0  # grey levels


class FineNetwork:
    """The trainable refiner. It takes squares × rows × columns × (pixels, then closeness to each class).

    `values`, `gradient` and `decays` are every parameter end to end, and `matrices` the places there of all
    but the last layer's weights. Each layer is inputs × outputs, with the bias as one more row. A middle
    layer adds to the activations that it reads.
    """

    def __init__(self, sample: np.ndarray, rng: np.random.Generator) -> None:
        rows = sample.reshape(-1, sample.shape[-1]).astype(np.float32)
        self._classes, self._mean = rows.shape[1] - PIXEL_BYTES, rows.mean(axis=0)
        self._whiten = np.eye(rows.shape[1], dtype=np.float32) * np.float32(_CLOSENESS_GAIN)
        pixels = slice(PIXEL_BYTES)
        self._whiten[pixels, pixels] = whitening(rows[:, pixels], self._mean[pixels], _PIXEL_FLOOR)

        middle = [(GATHERED + 1, CHANNELS)] * len(NEIGHBOURS)
        shapes = [(rows.shape[1] + 1, CHANNELS), *middle, (CHANNELS + 1, self._classes)]
        edges = np.cumsum([0, *map(np.prod, shapes)])
        self.values, self.gradient, self.decays = np.zeros((3, edges[-1]), np.float32)
        self._layers, self._slopes, decays, places = (
            [flat[a:b].reshape(shape) for (a, b), shape in zip(pairwise(edges), shapes, strict=True)]
            for flat in (self.values, self.gradient, self.decays, np.arange(edges[-1]))
        )
        self.matrices = [layer[:-1] for layer in places[:-1]]
        for layer, decay in zip(self._layers, decays, strict=True):
            layer[:-1], decay[:-1] = rng.normal(0, 0.6 * (len(layer) - 1) ** -0.5, layer[:-1].shape), 1
        self._layers[-1] *= 0.1  # so that it starts as plain interpolation

    def learn(self, inputs: np.ndarray, labels: np.ndarray, weights: np.ndarray) -> float:
        """The mean cross-entropy of float `inputs`, whose gradient it leaves in `gradient`.

        `labels` is squares × 2 × 2 points for each fine tile, and `weights` is what each label counts for.
        Logits are interpolated to the points, as a mask's memberships are.
        """
        (first, *middle, last), (d_first, *d_middle, d_last) = self._layers, self._slopes
        shape = inputs.shape[:3]
        rows = inputs.reshape(-1, inputs.shape[3]) - self._mean
        active = [_rectify(rows @ (self._whiten @ first[:-1]), first[-1])]
        gathered = []
        for layer, neighbours in zip(middle, NEIGHBOURS, strict=True):
            gathered.append(_gathered(active[-1], shape, neighbours))
            active.append(_rectify(gathered[-1] @ _with_own(layer[:-1]), layer[-1]))
        logits = last[:-1].T @ active[-1].T + last[-1][:, None]
        logits += (inputs.reshape(len(rows), -1)[:, PIXEL_BYTES:].T - 255) * np.float32(SHARPNESS / STEPS)

        loss, d_logits = _cross_entropy(logits.reshape(-1, *shape), labels, weights)
        d_logits, ones = d_logits.reshape(self._classes, -1).T, np.ones(len(rows), np.float32)
        d_last[:-1], d_last[-1] = active[-1].T @ d_logits, ones @ d_logits
        d_active = d_logits @ last[:-1].T
        for layer, slope, neighbours in zip(middle[::-1], d_middle[::-1], NEIGHBOURS[::-1], strict=True):
            d_active *= active.pop() > 0
            slope[:-1], slope[-1] = gathered.pop().T @ d_active, ones @ d_active
            d_active = _scattered(d_active @ _with_own(layer[:-1]).T, shape, neighbours)
        d_active *= active.pop() > 0
        d_first[:-1], d_first[-1] = self._whiten.T @ (rows.T @ d_active), ones @ d_active
        return loss

    def refiner(self, sample: np.ndarray) -> Refiner:
        """The network in whole numbers, each layer rounded for what those before it make of `sample`."""
        (first, *middle, last), shape = self._layers, sample.shape[:3]
        spare = input_bytes(self._classes) - sample.shape[3]
        rows = np.pad(sample.reshape(-1, sample.shape[3]), [(0, 0), (0, spare)])
        weights = self._whiten.astype(float) @ first[:-1]
        folded = np.vstack([weights, np.zeros((spare, CHANNELS)), first[-1] - self._mean @ weights])
        layer, scale = rectified(folded, rows, Scale(np.ones(rows.shape[1]), np.zeros(rows.shape[1])))
        layers = [layer]
        for floats, neighbours in zip(middle, NEIGHBOURS, strict=True):
            rows = _gathered(layers[-1](rows), shape, neighbours)
            channels = np.r_[:CHANNELS, np.tile(np.arange(SHARED), len(neighbours))]
            layer, scale = rectified(_with_own(floats), rows, Scale(*(each[channels] for each in scale)))
            layers.append(layer)
        # One amount added to every class changes nothing, and would waste the bytes' range.
        corrections = (last - last.mean(axis=1, keepdims=True)) / SHARPNESS
        corrections = np.pad(corrections, [(0, 0), (0, -self._classes % OUTPUT_STEP)])
        reach = np.full(corrections.shape[1], 127 / CORRECTION_STEPS)
        final, _ = rounded(corrections, layers[-1](rows), scale, reach, 128, exact=True)
        return Refiner(layers[0], tuple(layers[1:]), final)


def _rectify(sums: np.ndarray, biases: np.ndarray) -> np.ndarray:
    sums += biases
    return np.maximum(sums, 0, out=sums)


def _with_own(layer: np.ndarray) -> np.ndarray:
    """A middle layer that also passes on the fine tile's own activations."""
    return layer + np.eye(len(layer), CHANNELS, dtype=np.float32)


def _links(shape: tuple[int, ...], neighbours: np.ndarray) -> Iterator[tuple[Any, Any]]:
    """For each neighbour: where it is in a middle layer's inputs, and where in the activations."""
    _, rows, columns = shape
    for i, (y, x) in enumerate(neighbours.tolist()):
        at = CHANNELS + i * SHARED
        yield (
            np.s_[:, max(-y, 0) : rows - y, max(-x, 0) : columns - x, at : at + SHARED],
            np.s_[:, max(y, 0) : rows + y, max(x, 0) : columns + x, :SHARED],
        )


def _gathered(active: np.ndarray, shape: tuple[int, ...], neighbours: np.ndarray) -> np.ndarray:
    """A middle layer's inputs: each fine tile's activations, then those its neighbours share, or zeros."""
    active, inputs = active.reshape(*shape, -1), np.zeros((*shape, GATHERED), active.dtype)
    inputs[..., :CHANNELS] = active
    for target, source in _links(shape, neighbours):
        inputs[target] = active[source]
    return inputs.reshape(-1, GATHERED)


def _scattered(d_inputs: np.ndarray, shape: tuple[int, ...], neighbours: np.ndarray) -> np.ndarray:
    """The gradient by the activations, from that by what `_gathered` made of them."""
    d_inputs = d_inputs.reshape(*shape, -1)
    d_active = d_inputs[..., :CHANNELS].copy()
    for target, source in _links(shape, neighbours):
        d_active[source] += d_inputs[target]
    return d_active.reshape(-1, CHANNELS)


def _doubling(count: int) -> np.ndarray:
    """The matrix that interpolates so many values to twice as many."""
    places = (np.arange(2 * count) / 2 - 0.25).clip(0, count - 1)
    return np.maximum(1 - abs(places[:, None] - np.arange(count)), 0).astype(np.float32)


def _cross_entropy(logits: np.ndarray, labels: np.ndarray, weights: np.ndarray) -> tuple[float, np.ndarray]:
    """The loss and its gradient, for classes × squares × rows × columns of logits."""
    down, across = map(_doubling, logits.shape[2:])
    points = down @ logits @ across.T
    points -= points.max(axis=0)
    counts = weights[labels]
    counts /= counts.sum()
    wanted = (labels == np.arange(len(logits), dtype=np.uint8)[:, None, None, None]) * counts
    odds = np.exp(np.maximum(points, -30))
    total = odds.sum(axis=0)
    loss = np.vdot(counts, np.log(total)) - np.vdot(wanted, points)
    return float(loss), down.T @ (odds * (counts / total) - wanted) @ across
