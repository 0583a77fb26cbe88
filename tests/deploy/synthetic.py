"""Writes a learned model with random weights, and textured photos on which its bits vary.

python -m tests.deploy.synthetic FOLDER
"""

import sys
from pathlib import Path

import cv2
import numpy as np

from overfly.shared import blob
from overfly.shared.cells import Cells
from overfly.shared.containers import Containers
from overfly.shared.kernels.cells import FEATURES
from overfly.shared.learned import Learned
from overfly.shared.model import Model
from overfly.shared.recognizer import Recognizer

SIZES = ((640, 360), (333, 250), (200, 467), (1000, 130))


def photo(random, size):
    """Patches of colour, each with grain of its own strength."""
    colour = cv2.resize(random.uniform(0, 255, (6, 6, 3)), size, interpolation=cv2.INTER_NEAREST)
    strength = cv2.resize(random.uniform(0, 40, (9, 9, 3)), size, interpolation=cv2.INTER_NEAREST)
    return (colour + strength * random.normal(size=colour.shape)).clip(0, 255).astype(np.uint8)


def model(random, picture):
    def layer(inputs, outputs, dtype):
        return random.normal(0, inputs**-0.5, (inputs + 1, outputs)).astype(dtype)

    def imbalance(description):
        return abs(np.unpackbits(description.code(picture, 32).view(np.uint8)).mean() - 0.5)

    layers = layer(FEATURES, 64, np.float32), layer(3 * 64, 128, np.float16), layer(128, 128, np.float16)
    layers[0][-1] = -Cells(picture).features(0, 8)[..., :32].mean((0, 2)) @ layers[0][:-1]
    candidates = [Learned(*layers, np.full(128, 2.0**power, np.float32)) for power in range(-8, 4)]
    description = min(candidates, key=imbalance)
    codes = description.code(picture, 32).reshape(-1, 2)
    containers = Containers(
        random.choice(codes, 6), np.arange(6, dtype=np.uint8) % 3, np.full(3, 30, np.int32)
    )
    names = ("grass", "road", "water")
    return Model(classes=names, interest=names, tile=32, description=description, containers=containers)


if __name__ == "__main__":
    folder, random = Path(sys.argv[1]), np.random.default_rng(0)
    photos = [photo(random, size) for size in SIZES]
    made = model(random, photos[0])
    grid = Recognizer(made).classify(photos[0])
    assert len(np.unique(grid.labels)) >= 3 and len(np.unique(grid.memberships)) > 10, "too dull to compare"
    blob.save(made, folder / "model.ofm")
    for number, pixels in enumerate(photos):
        cv2.imwrite(str(folder / f"{number}.jpg"), pixels)
