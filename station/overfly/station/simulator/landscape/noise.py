"""Smooth random fields."""

import cv2
import numpy as np


def noise(rng: np.random.Generator, shape: tuple[int, ...], *octaves: tuple[float, float]) -> np.ndarray:
    """A sum of fields about 0, each given as the size of its blotches in pixels and its strength."""
    height, width = shape[:2]
    total = np.zeros((height, width), np.float32)
    for size, strength in octaves:
        coarse = strength * rng.standard_normal((int(height / size) + 3, int(width / size) + 3), np.float32)
        total += cv2.resize(coarse, None, fx=size, fy=size, interpolation=cv2.INTER_CUBIC)[:height, :width]
    return total
