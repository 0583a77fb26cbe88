"""A small real model over four flat colours, and frames painted with them.

    model = flat_model(interest=["water"], ground_resolution=0.1)
    path = save_flat_model(tmp_path / "model.ofm", tile=8)
    frame = paint([["grass", "water"], ["road", None]])  # a tile each; None is ground it does not know
    frame = scene(640, 480, "grass", water=(64, 32, 192, 160))  # left, top, right, bottom

Black and white are unknown too. The colours survive JPEG, video and ±25 levels of noise.
"""

import numpy as np

from overfly.shared.model import model_file
from overfly.shared.model.containers import Containers
from overfly.shared.model.model import Model
from overfly.shared.model.rings import Rings, describe, feature_count

TILE = 16
COLOURS = {"grass": (60, 185, 70), "road": (185, 185, 185), "water": (185, 90, 40), "soil": (50, 90, 185)}
CLASSES = tuple(COLOURS)
UNKNOWN_COLOUR = (20, 20, 20)


def flat_model(classes=CLASSES, *, tile=TILE, interest=None, **fields):
    """Two to four classes. A name that is not in COLOURS takes the colour of its place in CLASSES."""
    colours = [COLOURS.get(name, COLOURS[CLASSES[index]]) for index, name in enumerate(classes)]
    assert len(set(colours)) == len(colours), "two classes would have one colour"
    bits = feature_count(tile)
    description = Rings(np.full(bits, 185, np.int32), delta=45)
    features = describe(np.array([colours], np.uint8).repeat(tile, axis=1), tile)[0]
    containers = Containers(
        centres=description.code_features(features),
        owners=np.arange(len(classes), dtype=np.uint8),
        radii=np.full(len(classes), bits // 3, np.int32),
    )
    return Model(
        classes=tuple(classes),
        interest=tuple(classes if interest is None else interest),
        tile=tile,
        description=description,
        containers=containers,
        **fields,
    )


def save_flat_model(path, classes=CLASSES, **options):
    model_file.save(flat_model(classes, **options), path)
    return path


def paint(cells, tile=TILE):
    """A BGR frame with a square for each cell: a name, an index into CLASSES, or None or 255 for unknown."""
    cells = np.asarray(cells) if isinstance(cells, np.ndarray) else np.array(cells, object)
    image = np.full((*cells.shape, 3), UNKNOWN_COLOUR, np.uint8)
    for index, (name, colour) in enumerate(COLOURS.items()):
        image[cells == index] = colour
        if cells.dtype == object:
            image[cells == name] = colour
    return image.repeat(tile, axis=0).repeat(tile, axis=1)


def scene(width, height, background="grass", **boxes):
    """A BGR frame of one cover (None for unknown), with a box (left, top, right, bottom) of others."""
    image = np.full((height, width, 3), COLOURS[background] if background else UNKNOWN_COLOUR, np.uint8)
    for name, (left, top, right, bottom) in boxes.items():
        image[top:bottom, left:right] = COLOURS[name]
    return image
