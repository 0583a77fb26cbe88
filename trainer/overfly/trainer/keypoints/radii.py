"""The radius beyond which a scene is unknown, by the information criterion."""

from dataclasses import replace

import numpy as np

from overfly.shared.model.scenes.found import FAR
from overfly.trainer.criterion import cumulative, radius_curve
from overfly.trainer.fit import Curve

UNKNOWN_SHARE = 0.02  # of familiar pictures that may fall outside every container


def curve_of(own: np.ndarray, others: np.ndarray) -> Curve:
    """The criterion against radius, from the distances of a class's own pictures and of the others."""
    return radius_curve(cumulative(own, FAR), cumulative(others, FAR))


def shared_radius(distances: np.ndarray, labels: np.ndarray) -> tuple[np.ndarray, tuple[Curve, ...]]:
    """The median of the classes' radii, grown until few pictures are left outside, and each class's curve.

    Unequal radii would shift the borders between classes, and each rests on few pictures.
    """
    groups = [distances[labels == label] for label in range(distances.shape[1])]
    means = np.array([group.mean(axis=0) for group in groups])
    np.fill_diagonal(means, np.inf)
    curves = [curve_of(groups[c][:, c], groups[other][:, c]) for c, other in enumerate(means.argmin(axis=0))]
    best = np.median([curve.chosen for curve in curves if curve.chosen] or [0])
    radius = min(int(max(best, np.quantile(distances.min(axis=1), 1 - UNKNOWN_SHARE) + 1)), FAR)
    return np.full(len(curves), radius, np.int32), tuple(replace(curve, chosen=radius) for curve in curves)
