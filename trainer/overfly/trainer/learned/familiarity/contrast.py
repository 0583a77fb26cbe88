"""A small network that tells each class from unlabelled ground, and from itself in a wrong colour.

Where unlabelled ground looks like a class, the two share their features and the odds stay near even. Where
nothing like it was labelled, as with a roof among fields, the odds against every class grow large.
"""

import numpy as np

from overfly.shared.kernels.cells import FEATURES
from overfly.trainer.data.dataset import UNLABELLED
from overfly.trainer.learned.descent import PACE, Adam
from overfly.trainer.learned.network import whitening

HIDDEN = 32
_LABELLED, _UNLABELLED, _MISCOLOURED = 192, 96, 64  # blocks a step
_SPARSE = 0.4  # with less than this share unlabelled, fewer such blocks are drawn
_NOISE = 0.1
_CHROMA = 53  # this feature and the next are U and V over luma
_RICHNESS, _HUE, _CAST = 0.7, 1.0, 0.06  # standard deviations: a logarithm, radians, and a shift


def fit_contrast(
    features: np.ndarray, labels: np.ndarray, classes: int, steps: int, rng: np.random.Generator
) -> tuple[np.ndarray, np.ndarray]:
    """`Familiarity.hidden` and `.output`, from blocks × FEATURES and each block's class or UNLABELLED."""
    labelled, unlabelled = np.flatnonzero(labels != UNLABELLED), np.flatnonzero(labels == UNLABELLED)
    # Classes are drawn equally, or one that was labelled little would pass for unlabelled ground.
    weights = 1 / np.bincount(labels[labelled])[labels[labelled]]
    others = int(_UNLABELLED * min(len(unlabelled) / len(labels) / _SPARSE, 1))
    drawn = np.hstack(
        [
            rng.choice(labelled, (steps, _MISCOLOURED + _LABELLED), p=weights / weights.sum()),
            rng.choice(unlabelled, (steps, others)),
        ]
    )
    targets = np.where(labels[drawn] == UNLABELLED, 0, labels[drawn] + 2)
    targets[:, :_MISCOLOURED] = 1
    sample = features[drawn[:100, :_LABELLED].ravel()]
    mean = sample.mean(axis=0)
    whiten = whitening(sample, mean, 0.01).astype(np.float32)
    noise = _NOISE * rng.standard_normal((4096, FEATURES), np.float32)

    edge = (FEATURES + 1) * HIDDEN
    values, gradient, decays = flat = np.zeros((3, edge + (HIDDEN + 1) * (classes + 2)), np.float32)
    (hidden, d_hidden, hidden_decays), (output, d_output, output_decays) = (
        flat[:, :edge].reshape(3, -1, HIDDEN),
        flat[:, edge:].reshape(3, -1, classes + 2),
    )
    hidden_decays[:-1] = output_decays[:-1] = 1
    for layer in (hidden, output):
        layer[:-1] = rng.normal(0, (len(layer) - 1) ** -0.5, layer[:-1].shape)
    adam = Adam(values, decays, PACE, steps)
    for rows, wanted in zip(drawn, targets, strict=True):
        blocks = features[rows]
        _miscolour(blocks[:_MISCOLOURED], rng)
        inputs = (blocks - mean) @ whiten + noise[rng.integers(len(noise) - len(rows)) :][: len(rows)]
        active = np.maximum(inputs @ hidden[:-1] + hidden[-1], 0)
        odds = np.exp((active @ output[:-1] + output[-1]).clip(-30, 30))
        d_logits = odds / odds.sum(axis=1, keepdims=True)
        d_logits[np.arange(len(rows)), wanted] -= 1
        d_active = (d_logits @ output[:-1].T) * (active > 0)
        d_output[:-1], d_output[-1] = active.T @ d_logits, d_logits.sum(axis=0)
        d_hidden[:-1], d_hidden[-1] = inputs.T @ d_active, d_active.sum(axis=0)
        adam.step(gradient)
    folded = whiten @ hidden[:-1]
    return np.vstack([folded, hidden[-1] - mean @ folded]), output.astype(np.float16)


def _miscolour(blocks: np.ndarray, rng: np.random.Generator) -> None:
    """Change each block's mean colour in place, most by more than light would, and keep its texture."""
    richness, hue, blue, red = rng.standard_normal((4, len(blocks)))
    chroma = (blocks[:, _CHROMA] + 1j * blocks[:, _CHROMA + 1]) * np.exp(
        _RICHNESS * richness + 1j * _HUE * hue
    )
    blocks[:, _CHROMA], blocks[:, _CHROMA + 1] = chroma.real + _CAST * blue, chroma.imag + _CAST * red
