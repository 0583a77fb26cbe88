"""Altered views of a reference picture, and synthetic pictures that belong to no class."""

import cv2
import numpy as np

from overfly.shared.pixels import Bytes, size_of


def another_view(bgr: Bytes, rng: np.random.Generator, drift: float) -> tuple[Bytes, np.ndarray]:
    """The picture turned, skewed and exposed at random, and the 2 × 3 matrix that takes it back.

    `drift` is how far it may slip and zoom, as a share of the picture.
    """
    middle = np.array(size_of(bgr)) / 2
    turn = cv2.getRotationMatrix2D((0, 0), rng.uniform(0, 360), np.exp(rng.uniform(-drift, drift)))[:, :2]
    linear = (np.eye(2) + rng.normal(0, 0.055, (2, 2))) @ turn
    matrix = np.column_stack([linear, middle * (1 + rng.normal(0, 0.4 * drift, 2)) - linear @ middle])
    view = cv2.warpAffine(bgr, matrix, size_of(bgr), borderMode=cv2.BORDER_REFLECT)
    gains = np.exp(rng.normal(0, 0.15) + rng.normal(0, 0.03, 3))
    return cv2.transform(view, np.diag(gains)), cv2.invertAffineTransform(matrix)


def mirrored(bgr: Bytes) -> Bytes:
    """The picture flipped left to right."""
    return cv2.flip(bgr, 1)


def mottle(side: int, rng: np.random.Generator) -> Bytes:
    """Noise at every scale, like vegetation or gravel from afar."""
    slope, colourful = rng.uniform(-0.1, 0.6), rng.uniform(0.05, 0.5)
    noise = np.zeros((side, side, 3), np.float32)
    for cells in (side >> level for level in range(1, 7)):
        layer = rng.normal(0, 1, (cells, cells, 1)) + rng.normal(0, colourful, (cells, cells, 3))
        noise += (
            cv2.resize(layer.astype(np.float32), (side, side), interpolation=cv2.INTER_CUBIC) * cells**-slope
        )
    base = rng.uniform(50, 180) + rng.normal(0, 20, 3)
    return (base + noise * (rng.uniform(15, 55) / noise.std())).clip(0, 255).astype(np.uint8)


def clutter(side: int, rng: np.random.Generator) -> Bytes:
    """Overlapping leaves and sticks of all sizes, which have the statistics of a scene and no subject."""
    base, contrast, variety = (
        rng.uniform(50, 190) + rng.normal(0, 22, 3),
        rng.uniform(10, 60),
        rng.uniform(2, 25),
    )
    picture = np.empty((side, side, 3), np.uint8)
    picture[:] = base.clip(0, 255)
    count = round(np.exp(rng.uniform(np.log(30), np.log(1200))))
    colours = (base + rng.normal(0, contrast, (count, 1)) + rng.normal(0, variety, (count, 3))).clip(0, 255)
    lengths = np.sort(np.minimum(rng.uniform(2, 8) * rng.uniform(0, 1, count) ** -0.7, side))[::-1]
    widths = lengths * rng.uniform(rng.uniform(0.05, 0.8), 1, count)
    shapes = np.column_stack(
        [rng.uniform(0, side, (count, 2)), 2 * lengths, 2 * widths, rng.uniform(0, 180, count)]
    )
    boxy = rng.uniform() < 0.3
    for (x, y, length, width, angle), colour in zip(shapes.tolist(), colours.tolist(), strict=True):
        box = ((x, y), (length, width), angle)
        if boxy:
            cv2.fillConvexPoly(picture, cv2.boxPoints(box).astype(np.int32), colour)
        else:
            cv2.ellipse(picture, box, colour, -1)
    return cv2.GaussianBlur(picture, (0, 0), rng.uniform(0.5, 1.2))
