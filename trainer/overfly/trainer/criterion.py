"""The modified Kullback criterion, and the choice of a container's radius by it."""

import numpy as np
from numpy.typing import ArrayLike

from overfly.trainer.fit import Curve

# Fixed, whatever the real number of tiles, so that E is comparable between classes and runs.
N = 100
EPSILON = 0.01


def kullback(missed: ArrayLike, admitted: ArrayLike) -> np.ndarray:
    """E from 0 to 1, given the share of own tiles outside a container and of the neighbour's inside."""
    errors = N * (np.asarray(missed, float) + np.asarray(admitted, float))
    return _information(errors) / _information(np.zeros(()))


def _information(errors: np.ndarray) -> np.ndarray:
    return (N - errors) / N * np.log2((2 * N - errors + EPSILON) / (errors + EPSILON))


def cumulative(distances: np.ndarray, bits: int) -> np.ndarray:
    """Entry d counts the distances of d or less, for d from 0 to `bits`."""
    return np.bincount(distances, minlength=bits + 1).cumsum()


def radius_curve(own: np.ndarray, neighbour: np.ndarray, limit: int | None = None) -> Curve:
    """E for each radius from 1 to `limit`, from two `cumulative` histograms of distances to one centre.

    A tile is inside when its membership is positive, that is when its distance is below the radius, so
    a `limit` equal to the distance between the centres just keeps the neighbour's centre out. The default
    is the length of the code. The radius chosen is 0 when there is no working area.
    """
    limit = len(own) - 1 if limit is None else limit
    missed, admitted, working = (values[:limit] for values in _error_rates(own, neighbour))
    return best_of(np.arange(1, limit + 1), kullback(missed, admitted), working)


def peaks(own: np.ndarray, neighbour: np.ndarray, limits: np.ndarray) -> np.ndarray:
    """The `peak` of many `radius_curve`s at once; the histograms run along the last axis."""
    missed, admitted, working = _error_rates(own, neighbour)
    working &= np.arange(own.shape[-1]) < limits[..., None]
    # In the working area E falls as the errors' sum grows, and is 0 where that reaches 1.
    return kullback((missed + admitted).min(axis=-1, initial=1, where=working), 0)


def _error_rates(own: np.ndarray, neighbour: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Rates, since classes differ in size, and whether both are below a half: the working area."""
    missed = 1 - own / np.maximum(own[..., -1:], 1)
    admitted = neighbour / np.maximum(neighbour[..., -1:], 1)
    return missed, admitted, (missed < 0.5) & (admitted < 0.5)


def best_of(x: np.ndarray, criterion: np.ndarray, working: np.ndarray) -> Curve:
    """A Curve of the criterion against `x`, with the best `x` that is `working` chosen (0 if none is).

    Of equal maxima it takes the middle of the widest plateau.
    """
    if not working.any():
        return Curve(x, criterion, working, 0)
    top = working & (criterion >= criterion[working].max() - 1e-12)  # equal errors can round differently
    starts, stops = np.flatnonzero(np.diff(top, prepend=False, append=False)).reshape(-1, 2).T
    widest = (stops - starts).argmax()
    return Curve(x, criterion, working, x[(starts[widest] + stops[widest] - 1) // 2].item())


def peak(curve: Curve) -> float:
    """The largest E in the working area; 0 when there is none."""
    return float(curve.criterion.max(initial=0, where=curve.working))
