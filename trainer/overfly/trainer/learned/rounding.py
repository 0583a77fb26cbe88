"""Rounds trained layers to the whole numbers that fly, losing as little as it can on a sample of inputs."""

from typing import NamedTuple

import numpy as np

from overfly.shared.kernels.learned.dots import MOST_WEIGHT
from overfly.shared.model.layer import MOST_BIAS, MOST_SHIFT, Layer

_DAMPING = 0.01  # of the inputs' mean variance: directions that the sample lacks still count a little
_TAIL = 0.0005  # the share of a sample that may be cut off at 255, to give the rest finer steps


class Scale(NamedTuple):
    """What each column of bytes stands for: (byte − zero) × step."""

    step: np.ndarray
    zero: np.ndarray

    def values(self, rows: np.ndarray) -> np.ndarray:
        return ((rows - self.zero) * self.step).astype(np.float32)


def rounded(
    layer: np.ndarray, sample: np.ndarray, scale: Scale, reach: np.ndarray, zero: int, exact: bool = False
) -> tuple[Layer, Scale]:
    """A float layer (inputs × outputs, then the bias) in whole numbers, and the scale of its bytes.

    `sample` is rows of its input bytes, on `scale`. An output of 0 becomes the byte `zero`, and one of
    `reach` at most 255; with `exact`, just 255, for which the weights give up some precision.
    """
    weights = layer[:-1].astype(float) * scale.step[:, None]
    unit = np.maximum(np.abs(weights).max(axis=0), 1e-9) / MOST_WEIGHT
    step = np.maximum(reach, 1e-6) / (255 - zero)
    shifts = (np.floor if exact else np.ceil)(np.log2(step / unit)).clip(0, MOST_SHIFT)
    if exact:
        unit = np.maximum(step / 2**shifts, unit)
    whole = _whole(weights / unit, sample)
    # The bias takes up what rounding changed for the mean input, and makes the shift round to the nearest.
    mean = sample.mean(axis=0)
    biases = ((mean - scale.zero) @ weights + layer[-1]) / unit - mean @ whole + (zero + 0.5) * 2**shifts
    biases = np.floor(biases).clip(-MOST_BIAS, MOST_BIAS).astype(np.int32)
    return Layer(whole, biases, shifts.astype(np.uint8)), Scale(unit * 2**shifts, np.full(len(unit), zero))


def rectified(layer: np.ndarray, sample: np.ndarray, scale: Scale) -> tuple[Layer, Scale]:
    """As `rounded`, for a layer whose negative outputs become 0."""
    outputs = scale.values(sample) @ layer[:-1] + layer[-1]
    return rounded(layer, sample, scale, np.maximum(np.quantile(outputs, 1 - _TAIL, axis=0), 0.1), 0)


def _whole(weights: np.ndarray, sample: np.ndarray) -> np.ndarray:
    """Round one input's weights at a time, and let the inputs that vary with it make up the error."""
    covariance = np.cov(sample, rowvar=False, bias=True)
    covariance += (_DAMPING * covariance.diagonal().mean() + 1) * np.eye(len(covariance))
    shares, weights = np.linalg.cholesky(np.linalg.inv(covariance)), weights.copy()
    for i, row in enumerate(weights):
        whole = np.rint(row).clip(-MOST_WEIGHT, MOST_WEIGHT)
        weights[i + 1 :] -= np.outer(shares[i + 1 :, i] / shares[i, i], row - whole)
        row[:] = whole
    return weights.astype(np.int8)
