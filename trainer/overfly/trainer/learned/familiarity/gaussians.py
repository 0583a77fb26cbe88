"""A few Gaussians over all of a site's ground, labelled or not: what its textures have in common."""

import numpy as np

from overfly.shared.kernels.learned.familiarity import AXES

_GAUSSIANS, _ROUNDS, _SAMPLE = 4, 5, 12_000
_STRIPS_A_GAUSSIAN = 500
_RIDGE = 0.001  # of each feature's variance
_LUMA = 52  # the feature


def fit_gaussians(strips: np.ndarray, rng: np.random.Generator) -> tuple[np.ndarray, np.ndarray]:
    """`Familiarity.axes` and `.offsets`, from strips × FEATURES.

    Each Gaussian keeps its narrowest axes: other ground differs most where this ground varies least.
    """
    strips = strips[rng.permutation(len(strips))[:_SAMPLE]].astype(float)
    spread = strips.std(axis=0) + 0.01
    standard = strips / spread
    count = np.clip(len(strips) // _STRIPS_A_GAUSSIAN, 1, _GAUSSIANS)
    # Starting from brightness gives glare and deep shade, where features saturate, Gaussians of their own.
    owners = strips[:, _LUMA].argsort().argsort() * count // len(strips)
    for _ in range(_ROUNDS):
        shapes = [_gaussian(standard[owners == owner]) for owner in np.unique(owners)]
        costs = [(((standard - mean) @ axes) ** 2).sum(axis=1) + volume for mean, axes, volume in shapes]
        owners = np.argmin(costs, axis=0)
    narrowest = [(axes[:, :AXES] / spread[:, None]).astype(np.float16) for _, axes, _ in shapes]
    offsets = [-(mean * spread) @ axes for (mean, _, _), axes in zip(shapes, narrowest, strict=True)]
    return np.hstack(narrowest), np.hstack(offsets).astype(np.float32)


def _gaussian(points: np.ndarray) -> tuple[np.ndarray, np.ndarray, float]:
    """The mean, the axes over their spreads from the narrowest on, and the log determinant."""
    mean = points.mean(axis=0)
    variances, axes = np.linalg.eigh((points - mean).T @ (points - mean) / len(points))
    return mean, axes / np.sqrt(variances + _RIDGE), float(np.log(variances + _RIDGE).sum())
