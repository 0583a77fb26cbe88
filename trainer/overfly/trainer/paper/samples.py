"""Ring features of a bounded, random choice of tiles that lie wholly in one class."""

import math
import random
from collections import defaultdict
from collections.abc import Iterator, Sequence

import numpy as np

from overfly.shared.kernels.jit import kernel
from overfly.shared.model.rings import describe, feature_count
from overfly.trainer.data.dataset import Dataset, Example
from overfly.trainer.fit import Progress

TILES = 4000  # of each size, shared equally between the classes
FEWEST_TILES = 100  # a class's share is never smaller
PIXELS = 100_000_000  # a class stops asking for more images when it has this much to choose from
CORNERS = 20_000  # about this many places are considered for one class in one image
WAITING = 4_000_000  # pixels of images held, and of tiles described, at once: a call a tile would be slow


def collect(
    dataset: Dataset, sizes: Sequence[int], rng: np.random.Generator, progress: Progress
) -> dict[int, list[np.ndarray]]:
    """For each tile size, each class's tiles × features. Every image is read at most once."""
    quotas = _quotas(dataset, max(FEWEST_TILES, TILES // len(dataset.classes)), rng)
    found = {s: [[np.empty((0, feature_count(s)), np.uint8)] for _ in dataset.classes] for s in sizes}
    wanted, held = np.flatnonzero(quotas.any(axis=1)), 0
    waiting: dict[tuple[int, int], list[np.ndarray]] = defaultdict(list)
    for done, index in enumerate(wanted, 1):
        example = dataset.examples[index]
        image = example.read_image()
        if min(example.size) < max(sizes):  # filled out as the recogniser fills a tile that the edge cuts
            image = np.pad(image, ((0, max(sizes)), (0, max(sizes)), (0, 0)), "wrap")
        places = _anywhere if example.read_mask is None else _inside_labels
        for size, label, top, left in places(example, sizes, quotas[index], rng):
            waiting[size, label].append(image[top : top + size, left : left + size])
        held += image.size // 3
        if held > WAITING or done == len(wanted):
            for (size, label), tiles in waiting.items():
                for start in range(0, len(tiles), step := WAITING // size**2):
                    found[size][label].append(describe(np.concatenate(tiles[start:][:step]), size)[:, 0])
            waiting, held = defaultdict(list), 0
        progress("Describing tiles", done, len(wanted))
    return {size: [np.concatenate(parts) for parts in classes] for size, classes in found.items()}


def _quotas(dataset: Dataset, share: int, rng: np.random.Generator) -> np.ndarray:
    """Examples × classes: how many tiles to take, in proportion to the labelled area."""
    areas = np.array([example.areas for example in dataset.examples], float)
    pixels = np.array([math.prod(example.size) for example in dataset.examples])
    order = rng.permutation(len(areas))
    quotas = np.zeros(areas.shape, int)
    for label in np.flatnonzero(areas.any(axis=0)):
        chosen = order[areas[order, label] > 0][:share]
        chosen = chosen[: np.searchsorted(pixels[chosen].cumsum(), PIXELS) + 1]
        quotas[chosen, label] = np.ceil(share * areas[chosen, label] / areas[chosen, label].sum())
    return quotas


def _anywhere(
    example: Example, sizes: Sequence[int], quotas: np.ndarray, rng: np.random.Generator
) -> Iterator[tuple[int, int, int, int]]:
    """Size, class, top and left of tiles in an image that is labelled as a whole."""
    label, (width, height) = int(quotas.argmax()), example.size
    quota, sample = int(quotas[label]), random.Random(rng.random()).sample  # numpy's is slow for a few
    for size in sizes:
        columns, rows = max(width - size, 0) + 1, max(height - size, 0) + 1
        for place in sample(range(rows * columns), min(quota, rows * columns)):
            yield size, label, place // columns, place % columns


def _inside_labels(
    example: Example, sizes: Sequence[int], quotas: np.ndarray, rng: np.random.Generator
) -> Iterator[tuple[int, int, int, int]]:
    """The same for tiles whose every pixel has the class, however they lie against the tile grid."""
    assert example.read_mask
    mask = np.ascontiguousarray(example.read_mask())
    squares = uniform_squares(mask)
    for label in np.flatnonzero(quotas).tolist():
        step = max(1, math.isqrt(int(example.areas[label]) // CORNERS))
        corners = step * rng.permutation(np.argwhere(mask[::step, ::step] == label))
        room = squares[corners[:, 0], corners[:, 1]]
        for size in sizes:
            for top, left in corners[np.flatnonzero(room >= size)[: quotas[label]]].tolist():
                yield size, label, top, left


@kernel
def uniform_squares(mask: np.ndarray) -> np.ndarray:
    """The side of the largest square of one value that has each pixel as its top left corner."""
    sides = np.ones(mask.shape, np.uint16)
    for y in range(mask.shape[0] - 2, -1, -1):
        for x in range(mask.shape[1] - 2, -1, -1):
            if mask[y, x] == mask[y, x + 1] == mask[y + 1, x] == mask[y + 1, x + 1]:
                sides[y, x] = 1 + min(sides[y, x + 1], sides[y + 1, x], sides[y + 1, x + 1])
    return sides
