"""What the peers are shown in training besides the images as they are."""

import cv2
import numpy as np
from benchmarks.peers.sets import lit


def turned(image: np.ndarray, way: int) -> np.ndarray:
    """One of the eight flips and quarter turns."""
    return np.ascontiguousarray(np.rot90(image[::-1] if way & 4 else image, way & 3))


def relit(image: np.ndarray, jitter: float, rng: np.random.Generator) -> np.ndarray:
    """At a jitter of 1, exposure, tint and blur each go a little past the changes that are scored."""
    if not jitter:
        return image
    gains = 2 ** (jitter * (rng.uniform(-1.1, 1.1) + rng.uniform(-0.17, 0.17, 3)))
    image = lit(image, tuple(gains))
    return cv2.GaussianBlur(image, (0, 0), rng.uniform(0.3, 1.3)) if rng.random() < 0.4 * jitter else image


def zoom(jitter: float, rng: np.random.Generator) -> float:
    return 1.5 ** (jitter * rng.uniform(-1, 1))
