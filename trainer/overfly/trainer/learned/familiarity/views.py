"""Views of the training images in every light and weather, described block by block."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np

from overfly.shared.kernels.cells import CELL
from overfly.shared.kernels.learned.familiarity import block_means
from overfly.shared.model.cells import Cells
from overfly.shared.pixels import Bytes
from overfly.trainer.data.dataset import UNLABELLED, Example
from overfly.trainer.fit import Progress
from overfly.trainer.learned import augment
from overfly.trainer.learned.pool import WINDOW, window_centres

_MOST_VIEWS, _VIEWS_OF_ONE_PLACE = 6000, 40
_MOST_PIXELS = 150_000_000  # of images to decode once more
_MOVED = 0.4  # the chance of another heading, and of another height
_POINTS = 2 * CELL // augment.LABEL_STEP  # labels a block, each way
_LABELLED = 0.25  # the share of a block that one class must cover


class BlockView(NamedTuple):
    """One changed window of an example, as `block_means` describes it."""

    blocks: np.ndarray
    strips: np.ndarray
    labels: Bytes  # rows × columns: a class, or UNLABELLED
    memberships: np.ndarray  # of the tiles that the classifier cuts it into
    source: int  # the example


def block_views(
    examples: Sequence[Example],
    cells: int,
    zoom: float,
    classify: Callable[[Bytes], np.ndarray],
    rng: np.random.Generator,
    progress: Progress,
) -> list[BlockView]:
    """Views of about so many `cells` in all, from the examples enlarged `zoom` times.

    Half are cut round labelled ground, and half anywhere. `classify` gives a view's memberships.
    """
    areas = np.array([example.areas for example in examples], float)
    rarity = np.maximum(areas.sum(axis=0), 1) ** -0.5
    sizes = np.array([example.size for example in examples]) * zoom
    counts, views = _counts(sizes, areas, rarity, cells, rng), []
    for done, index in enumerate(map(int, np.flatnonzero(counts)), 1):
        example = examples[index]
        image = example.read_image()
        mask = example.read_mask() if example.read_mask else np.full(image.shape[:2], example.label, np.uint8)
        centres = window_centres(mask, rarity, counts[index], WINDOW / zoom, rng)
        centres[1::2] = rng.random(centres[1::2].shape) * example.size
        for centre in centres:
            view, labels = augment.window(image, mask, centre, WINDOW, zoom, _MOVED, rng)
            view = augment.refilmed(augment.weathered(view, rng), rng)
            grid = Cells(view)
            blocks, strips = block_means(grid.features(0, grid.rows), grid.columns)
            views.append(BlockView(blocks, strips, _block_labels(labels, len(rarity)), classify(view), index))
        progress("Describing other weather", done, int(np.count_nonzero(counts)))
    return views


def _counts(
    sizes: np.ndarray, areas: np.ndarray, rarity: np.ndarray, cells: float, rng: np.random.Generator
) -> np.ndarray:
    """How many views each example gives. The one richest in each class always gives some."""
    richest, order = areas.argmax(axis=0), rng.permutation(len(areas))
    shares = areas @ rarity
    shares[np.setdiff1d(order[sizes[order].prod(axis=1).cumsum() > _MOST_PIXELS], richest)] = 0
    shares /= shares.sum()
    cells = min(cells, _VIEWS_OF_ONE_PLACE * np.ceil(sizes / CELL).prod(axis=1).sum())
    views = min(cells / (shares @ np.ceil(np.minimum(sizes, WINDOW) / CELL).prod(axis=1)), _MOST_VIEWS)
    counts = np.diff(np.floor((shares * views).cumsum() + rng.random()), prepend=0).astype(int)
    counts[richest] = np.maximum(counts[richest], 8)
    return counts


def _block_labels(labels: Bytes, classes: int) -> Bytes:
    rows, columns = (-(-side // _POINTS) for side in labels.shape)
    down, across = (np.arange(side) // _POINTS for side in labels.shape)
    keys = (down[:, None] * columns + across) * (classes + 1) + np.minimum(labels, classes)
    counts = np.bincount(keys.ravel(), minlength=rows * columns * (classes + 1)).reshape(rows, columns, -1)
    shares = counts[..., :classes] / counts.sum(axis=2, keepdims=True)
    # A thin stroke covers little of any block, and must still count.
    enough = shares > np.minimum(_LABELLED, shares.max(axis=(0, 1)) / 2)
    return np.where(enough.any(axis=2), (shares * enough).argmax(axis=2), UNLABELLED).astype(np.uint8)
