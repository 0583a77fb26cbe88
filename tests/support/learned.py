"""A learned model of random weights: no use for recognising, but it exercises every kernel."""

from functools import cache

import msgspec
import numpy as np
from tests.formats.frames import picture

from overfly.shared.model.cells import Cells
from overfly.shared.model.containers import Containers
from overfly.shared.model.familiarity import Familiarity
from overfly.shared.model.layer import Layer
from overfly.shared.model.learned.floats import FloatLearned
from overfly.shared.model.model import Model
from overfly.shared.model.refiner import Refiner, input_bytes
from overfly.trainer.learned.export import in_whole_numbers


@cache
def _features():
    """Of cells from smooth to pure noise."""
    noise = np.random.default_rng(0).integers(0, 256, (80, 330, 3)) * np.linspace(0, 1, 330)[:, None] ** 2
    cells = Cells(np.vstack([picture(0)[:240], noise.astype(np.uint8)]))
    return cells.features(0, cells.rows)[..., : cells.columns].swapaxes(1, 2).reshape(1, -1, 61)


def random_model(
    tile=32, surroundings=True, seed=0, familiar=False, floats=False, deep=False, refined=False, **fields
):
    """With `familiar` it doubts some but not all of most pictures. With `floats` it is of format 1 or 2.

    With `deep` it has two layers on cells and two on tiles. With `refined` it has a refiner.
    """
    rng = np.random.default_rng(seed)

    def layer(inputs, outputs, dtype, size=1):
        weights = rng.normal(0, size * inputs**-0.5, (inputs + 1, outputs))
        return (weights - weights.mean(axis=0)).astype(dtype)

    description = FloatLearned(
        cell_layer=layer(61, 64, np.float32),
        tile_layer=layer(192 if surroundings else 64, 32, np.float16),
        bit_layer=layer(32, 128, np.float16, 6),
        tolerances=rng.uniform(0.5, 1.5, 128).astype(np.float32),
    )
    if not floats:
        parts = (1, 1, 1) if surroundings else (1,)
        on_cells, on_tiles = [description.cell_layer], [description.tile_layer]
        if deep:
            on_cells, on_tiles = (
                [*on_cells, layer(64, 64, np.float32)],
                [*on_tiles, layer(32, 64, np.float32, 3)],
            )
        bit_layer = layer(64, 128, np.float16, 8) if deep else description.bit_layer
        features = np.vstack([np.roll(_features(), shift, axis=1) for shift in range(len(parts))])
        description = in_whole_numbers(features, parts, on_cells, on_tiles, bit_layer, description.tolerances)
    if familiar:
        description = msgspec.structs.replace(description, familiarity=random_familiarity(seed))
    if refined:
        description = msgspec.structs.replace(description, refiner=random_refiner(3, seed))
    centres = rng.integers(0, 2**64, (9, 2), np.uint64)
    containers = Containers(centres, np.arange(9, dtype=np.uint8) % 3, np.array([60, 58, 62], np.int32))
    fields = {"classes": ("a", "b", "c"), "interest": ("a",), **fields}
    return Model(tile=tile, description=description, containers=containers, **fields)


def random_refiner(classes, seed=0):
    """It changes some labels, and not most."""
    rng = np.random.default_rng([seed, 2])

    def layer(inputs, outputs, shift, middle):
        weights = rng.integers(-60, 61, (inputs // 2, outputs), np.int8)
        weights = rng.permuted(np.vstack([weights, -weights]), axis=0)  # so that even ground gives `middle`
        return Layer(weights, np.full(outputs, middle << shift, np.int32), np.full(outputs, shift, np.uint8))

    middle = tuple(layer(64, 32, 8, 20) for _ in range(3))
    return Refiner(
        layer(input_bytes(classes), 32, 8, 20), middle, layer(32, classes + -classes % 32, 13, 128)
    )


def random_familiarity(seed=0):
    rng = np.random.default_rng([seed, 1])
    hidden, axes = rng.normal(0, 0.1, (62, 32)), rng.normal(0, 0.08, (61, 64))
    return Familiarity(
        hidden=(hidden - hidden.mean(axis=0)).astype(np.float32),
        output=rng.normal(0, 0.2, (33, 5)).astype(np.float16),
        axes=(axes - axes.mean(axis=0)).astype(np.float16),
        offsets=rng.normal(0, 0.1, 64).astype(np.float32),
        usual=np.array([-3, -4, 0.5], np.float32),
        limits=np.array([0, 2, 2], np.float32),
    )
