"""Bilinear resampling in whole numbers. OpenCV's only mode with the same bits on every CPU is far slower."""

from functools import lru_cache

import numpy as np
from numba import types

from overfly.shared.kernels.jit import PLANE, kernel, only_for
from overfly.shared.kernels.simd import REGISTER_BYTES, cast, load, store, take, view

_ONE = 128  # a whole weight
_WINDOW = 16  # bytes of a row that one step can choose from
_STEP = _WINDOW // 2  # the most bytes that it gives


def resample(image: np.ndarray, width: int, height: int) -> np.ndarray:
    """A grey or colour uint8 image resized to `width` × `height`, by bilinear interpolation."""
    channels = image.shape[2] if image.ndim == 3 else 1
    if not image[0].flags.c_contiguous:
        image = np.ascontiguousarray(image)
    length = width * channels
    result = np.empty((1, height * length + _STEP), np.uint8)  # a row's last step runs into the next
    down, across = _neighbours(len(image), height), _steps(image.shape[1], width, channels)
    _compiled()(image.reshape(len(image), -1), down, *across, length, result)
    return result[0, :-_STEP].reshape(height, width, *image.shape[2:])


@lru_cache(maxsize=8)
def _neighbours(old: int, new: int) -> np.ndarray:
    """For each new pixel: the two old ones beside its centre, and the weight of the second."""
    centres = ((2 * np.arange(new) + 1) * old * _ONE // new - _ONE + 1) // 2
    first, weight = np.divmod(centres.clip(0, (old - 1) * _ONE), _ONE)
    return np.stack([first, first + (weight > 0), weight], axis=1)


@lru_cache(maxsize=8)
def _steps(old: int, new: int, channels: int) -> tuple[int, np.ndarray, np.ndarray, np.ndarray]:
    """The bytes that a step gives; then each step's window, the pairs in it, and each second's weight."""
    neighbours = _neighbours(old, new)
    pairs = (neighbours[:, None, :2] * channels + np.arange(channels)[:, None]).reshape(-1, 2)
    second = neighbours[:, 2].repeat(channels)
    for step in range(_STEP, 0, -1):
        lanes = np.arange(0, len(pairs), step)[:, None] + np.minimum(np.arange(_STEP), step - 1)
        lanes = np.minimum(lanes, len(pairs) - 1)
        places = pairs[lanes].reshape(-1, _WINDOW)
        windows = places.min(axis=1)
        places -= windows[:, None]
        if places.max() < _WINDOW:
            break
    return step, windows, places.astype(np.uint8), second[lanes].astype(np.uint16)


@kernel
def _resample(
    source: np.ndarray,
    down: np.ndarray,
    step: int,
    windows: np.ndarray,
    places: np.ndarray,
    weights: np.ndarray,
    length: int,
    result: np.ndarray,
) -> None:
    """Mix two rows, then pairs along the mix. One rounds halves down and the other up, which cancels."""
    whole = source.shape[1] // REGISTER_BYTES * REGISTER_BYTES
    line = np.zeros((1, source.shape[1] + _WINDOW), np.uint8)
    for y in range(len(down)):
        upper, lower, weight = down[y, 0], down[y, 1], down[y, 2]
        for x in range(0, whole, REGISTER_BYTES):
            above = cast(load(source, upper, x, REGISTER_BYTES), np.uint16)
            below = cast(load(source, lower, x, REGISTER_BYTES), np.uint16)
            store(line, 0, x, cast((above * (_ONE - weight) + below * weight + 63) >> 7, np.uint8))
        for x in range(whole, source.shape[1]):
            line[0, x] = (source[upper, x] * (_ONE - weight) + source[lower, x] * weight + 63) >> 7
        for i in range(len(windows)):
            pairs = view(take(load(line, 0, windows[i], _WINDOW), load(places, i, 0, _WINDOW)), np.uint16)
            left, right = pairs & 255, pairs >> 8
            mixed = left * _ONE + (right - left) * load(weights, i, 0, _STEP)
            store(result, 0, y * length + i * step, cast((mixed + 64) >> 7, np.uint8))


_BYTES, _WEIGHTS, _WHOLE = types.uint8[:, ::1], types.uint16[:, ::1], types.int64
_SIGNATURE = (PLANE, _WHOLE[:, ::1], _WHOLE, _WHOLE[::1], _BYTES, _WEIGHTS, _WHOLE, _BYTES)
_compiled = only_for(_resample, _SIGNATURE)
