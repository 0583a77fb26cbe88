"""Writes a learned model with random weights, and textured photos on which its bits vary.

python -m tests.deploy.synthetic FOLDER
"""

import sys
from pathlib import Path

import cv2
import numpy as np
from tests.support.learned import random_model

from overfly.shared.model import model_file
from overfly.shared.recognizer import Recognizer

SIZES = ((640, 360), (333, 250), (200, 467), (1000, 130))


def photo(random, size):
    """Patches of colour, each with grain of its own strength."""
    colour = cv2.resize(random.uniform(0, 255, (6, 6, 3)), size, interpolation=cv2.INTER_NEAREST)
    strength = cv2.resize(random.uniform(0, 40, (9, 9, 3)), size, interpolation=cv2.INTER_NEAREST)
    return (colour + strength * random.normal(size=colour.shape)).clip(0, 255).astype(np.uint8)


if __name__ == "__main__":
    folder, random = Path(sys.argv[1]), np.random.default_rng(0)
    photos = [photo(random, size) for size in SIZES]
    made = random_model(familiar=True)
    made.description.familiarity.usual[:] = 0.2, 0, 0.5  # so that doubt varies over these photos
    made.description.familiarity.limits[:] = 0.65, 2, 2
    grid = Recognizer(made).classify(photos[0])
    assert len(np.unique(grid.labels)) >= 2 and len(np.unique(grid.memberships)) > 10, "too dull to compare"
    model_file.save(made, folder / "model.ofm")
    for number, pixels in enumerate(photos):
        cv2.imwrite(str(folder / f"{number}.jpg"), pixels)
