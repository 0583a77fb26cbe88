"""Evens out the pictures' brightness and colour, by comparing them where they overlap."""

import cv2
import numpy as np

from overfly.shared.pixels import Bytes
from overfly.station.mosaic.layout import PictureLayer, cell_numbers

_SMALL = 48  # pixels across a picture whose colours are compared
_DARKEST = 8.0  # added to each level, so that the noise of a shadow is no large ratio
_BLACK, _WHITE = np.log(np.add((4, 250), _DARKEST))  # beyond these, a level tells nothing of the exposure
_ROUNDS = 30
_DAMPING = 0.02  # draws each gain towards 1, or small errors would add up from one side to the other
_SMOOTH = 2.0  # cells over which what is left is evened out
_MOST = np.log(3)


def colours_of(picture: Bytes, layer: PictureLayer) -> np.ndarray:
    """The logarithm of the picture's mean blue, green and red about each cell that it shows."""
    step = max(1, picture.shape[1] // (6 * _SMALL))
    small = cv2.resize(picture[::step, ::step], (_SMALL, _SMALL), interpolation=cv2.INTER_AREA)
    spots = layer.spots * _SMALL - 0.5
    seen = cv2.remap(small, spots, None, cv2.INTER_LINEAR, borderMode=cv2.BORDER_REPLICATE)
    return np.log(seen[layer.inside > 0, :3] + np.float32(_DARKEST))


def gains_of(layers: list[PictureLayer], colours: list[np.ndarray]) -> list[np.ndarray]:
    """For each layer, the factors for blue, green and red at each cell. `colours` are from `colours_of`.

    A picture is taken to be the ground times its own exposure, times a shading that all share: the lens
    darkens the corners, and the ground is brighter on the side away from the sun.
    """
    cells, starts = cell_numbers(layers)
    owners = np.repeat(np.arange(len(layers)), list(map(len, colours)))
    trust = np.concatenate([layer.inside[layer.inside > 0] for layer in layers])
    levels = np.concatenate(colours)
    trust[(levels.max(axis=1) < _BLACK) | (levels.min(axis=1) > _WHITE)] *= 0.01
    terms = [_shading_terms(layer) for layer in layers]

    def mean_by(groups: np.ndarray, values: np.ndarray, weights: np.ndarray) -> np.ndarray:
        sums = [np.bincount(groups, column * weights) for column in values.T]
        return np.column_stack(sums) / (np.bincount(groups, weights)[:, None] + 1e-12)

    def differences(values: np.ndarray) -> np.ndarray:
        """How each picture differs from the mean of all the pictures that show the same cell."""
        return (values - mean_by(cells, values, trust)[cells]).astype(np.float32)

    shared = trust * (np.bincount(cells)[cells] > 1)
    seen = differences(levels)
    shades = differences(
        np.concatenate([t[layer.inside > 0] for t, layer in zip(terms, layers, strict=True)])
    )
    weighted = shades.T * shared
    fit = np.linalg.solve(weighted @ shades + 1e-3 * (1 + shared.sum()) * np.eye(3), weighted)
    exposures: np.ndarray = np.zeros((len(layers), 3))
    left = seen
    for _ in range(_ROUNDS):
        shading = fit @ left
        exposures = (exposures + mean_by(owners, left - shades @ shading, shared)) / (1 + _DAMPING)
        left = seen - differences(exposures[owners])
    shading = fit @ left
    gains = []
    for layer, term, exposure, rest in zip(
        layers, terms, exposures, np.split(left - shades @ shading, starts), strict=True
    ):
        local: np.ndarray = np.zeros((*layer.inside.shape, 4), np.float32)
        local[layer.inside > 0] = np.column_stack([rest, np.ones(len(rest))])
        local = cv2.GaussianBlur(local, (0, 0), _SMOOTH)
        excess = exposure + term @ shading + local[..., :3] / (local[..., 3:] + 1e-6)
        gains.append(np.exp(-excess.clip(-_MOST, _MOST)).astype(np.float32))
    return gains


def _shading_terms(layer: PictureLayer) -> np.ndarray:
    """The square of the distance from the picture's middle, and how far east and north; each about 1."""
    shown = layer.away[layer.inside > 0]
    sideways = (layer.away - shown.mean(axis=0)) / (2 * shown.std() + 1)
    return np.dstack([4 * ((layer.spots.clip(0, 1) - 0.5) ** 2).sum(axis=2), sideways])
