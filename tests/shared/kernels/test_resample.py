"""The resampling kernel, against its formula and against OpenCV."""

import math
from fractions import Fraction

import cv2
import numpy as np
import pytest

from overfly.shared.kernels.resample import resample
from overfly.shared.pixels import resized


def slow_rows(image, count, half):
    rows = []
    for index in range(count):
        centre = Fraction(2 * index + 1, 2) * len(image) / count - Fraction(1, 2)
        place = min(max(math.floor(128 * centre + Fraction(1, 2)), 0), 128 * (len(image) - 1))
        first, weight = divmod(place, 128)
        second = min(first + 1, len(image) - 1)
        rows.append((image[first] * (128 - weight) + image[second] * weight + half) // 128)
    return np.array(rows)


def slow_resample(image, width, height):
    return slow_rows(slow_rows(image.astype(int), height, 63).swapaxes(0, 1), width, 64).swapaxes(0, 1)


@pytest.mark.parametrize("seed", range(60))
def test_the_kernel_matches_its_formula(seed):
    rng = np.random.default_rng(seed)
    height, width, *size = (int(side) for side in np.exp(rng.uniform(0, 5.5, 4)))
    padded = rng.integers(0, 256, (height, 2 * width, 3)[: 2 + seed % 2], np.uint8)
    image = (padded[:, :width], padded[::-1, :width], padded[:, ::2])[seed % 3]
    image.flags.writeable = seed % 5 > 0
    np.testing.assert_array_equal(resample(image, *size), slow_resample(image, *size))


@pytest.mark.parametrize("scale", [0.5, 0.7, 1, 1.4])
def test_it_agrees_with_opencv_and_shifts_no_level(scale):
    image = np.random.default_rng(0).integers(0, 256, (200, 300, 3), np.uint8)
    size = round(300 * scale), round(200 * scale)
    error = resized(image, size) - cv2.resize(image.astype(np.float32), size)
    assert np.abs(error).max() < 2.5 and abs(error.mean()) < 0.02
