"""How far out a solved flight is at any place, from how far out it is at a few (least-squares collocation).

Places and errors are complex: metres east + i × north. All of a flight shares the receiver's bias. Frames
that are linked together also share a shift, a turn, a scale, a little shear, and a gentle bending.
"""

from typing import NamedTuple

import numpy as np

# Root-mean-square sizes.
_BIAS = 30.0  # metres
_MOST_TURN = 0.05  # radians, or share of the scale
_SHEAR = 0.25  # of the turn
_BENDS = np.array([0.0005, 0.0012, 0.003, 0.008, 0.02])  # in heights; the points tell which is likely
_ROUGH = 0.3  # of the bending, which is a point's own: the ground there is not as the solved surface
_REACH = 1.3  # heights over which the bending stays alike


class Sites(NamedTuple):
    """Places, each with the facts of the block of linked frames that shows it."""

    places: np.ndarray
    blocks: np.ndarray  # a number for each
    middles: np.ndarray
    radii: np.ndarray  # metres
    shifts: np.ndarray  # metres by which the block may be out


class ErrorField:
    """Fitted to the `errors` at `sites`, each measured with this variance. `height` is the flight's."""

    def __init__(self, sites: Sites, errors: np.ndarray, variances: np.ndarray, height: float) -> None:
        self._sites, self._height = sites, height
        self._bends = (_BENDS * height)[:, None] ** 2  # here and below, a row for each size of bending
        covariances = self._covariances(sites)
        covariances += (variances + _ROUGH**2 * self._bends)[..., None] * np.eye(len(errors))
        self._inverses = np.linalg.inv(covariances)
        self._factors = self._inverses @ errors
        self._evidence = -((self._factors @ errors.conj()).real + np.linalg.slogdet(covariances)[1])[:, None]

    def at(self, sites: Sites) -> tuple[np.ndarray, np.ndarray]:
        """The likely error at each site, and the mean square of what would be left after removing it."""
        across = self._covariances(sites)
        own = _BIAS**2 + sites.shifts**2 + (1 + _SHEAR**2) * abs(_levers(sites)) ** 2
        explained = ((across @ self._inverses) * across.conj()).real.sum(axis=2)
        variances = own + (1 + _ROUGH**2) * self._bends - explained
        return _mixed((across @ self._factors[..., None])[..., 0], variances, self._evidence)

    def left_out(self) -> tuple[np.ndarray, np.ndarray]:
        """For each fitted site, what the others alone leave of its error; and its likely mean square."""
        variances = 1 / self._inverses.diagonal(axis1=1, axis2=2).real
        misses = self._factors * variances
        return _mixed(misses, variances, self._evidence + abs(misses) ** 2 / variances + np.log(variances))

    def _covariances(self, sites: Sites) -> np.ndarray:
        """Bendings × these sites × the fitted ones."""
        fitted = self._sites
        turning = np.outer(_levers(sites), _levers(fitted).conj())
        rigid = np.outer(sites.shifts, fitted.shifts) + turning + _SHEAR**2 * turning.conj()
        near = np.exp(-0.5 * abs((sites.places[:, None] - fitted.places) / (_REACH * self._height)) ** 2)
        return _BIAS**2 + (sites.blocks[:, None] == fitted.blocks) * (rigid + self._bends[..., None] * near)


def _levers(sites: Sites) -> np.ndarray:
    """How far a likely turn of its block moves each site."""
    return (sites.places - sites.middles) * np.minimum(sites.shifts / sites.radii, _MOST_TURN)


def _mixed(means: np.ndarray, variances: np.ndarray, evidence: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The mean and the variance over the sizes of bending, given the logarithm of how likely each is."""
    shares = np.exp(evidence - evidence.max(axis=0))
    shares /= shares.sum(axis=0)
    mean = (shares * means).sum(axis=0)
    return mean, (shares * (variances + abs(means - mean) ** 2)).sum(axis=0)
