"""What the peers are shown in training: Overfly's own views, each brought to one size."""

from collections.abc import Callable, Iterator
from itertools import islice

import cv2
import numpy as np

from overfly.trainer.data.dataset import UNLABELLED, Dataset
from overfly.trainer.learned import augment
from overfly.trainer.learned.pool import chance_of_change

WINDOW = 416  # pixels a side, for the peers that learn from fixed features: the teacher's 26 tokens
_WINDOWS, _FEWEST_CHIPS, _MOST_ROWS = 200, 1200, 60_000


def has_areas(dataset: Dataset) -> bool:
    return any(example.read_mask for example in dataset.examples)


def views(dataset: Dataset, side: int, rng: np.random.Generator) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    """Without end: square pictures and their labels.

    Labelled areas give windows of `side` pixels, with a label for every LABEL_STEP. Chips keep their size
    and have one label.
    """
    chance, areas = chance_of_change(dataset.examples), has_areas(dataset)
    side = side if areas else max(dataset.examples[0].size)
    for image, mask, centre in _places(dataset, side, rng) if areas else _chips(dataset, rng):
        view, labels = augment.window(image, mask, centre, side, 1, chance, rng)
        view = augment.changed(view, chance, areas, rng)
        view = cv2.copyMakeBorder(view, 0, side - view.shape[0], 0, side - view.shape[1], cv2.BORDER_REFLECT)
        missing = [(0, side // augment.LABEL_STEP - count) for count in labels.shape]
        yield view, np.pad(labels, missing, constant_values=UNLABELLED) if areas else mask[0, 0]


def _chips(dataset: Dataset, rng: np.random.Generator) -> Iterator[tuple[np.ndarray, ...]]:
    images = [example.read_image() for example in dataset.examples]
    while True:
        for i in rng.permutation(len(images)):
            shape = images[i].shape[:2]
            yield images[i], np.full(shape, dataset.examples[i].label, np.uint8), np.divide(shape[::-1], 2)


def _places(dataset: Dataset, side: int, rng: np.random.Generator) -> Iterator[tuple[np.ndarray, ...]]:
    pairs = [(example.read_image(), example.read_mask()) for example in dataset.examples]
    places = [
        np.vstack([np.insert(8 * np.argwhere(m[::8, ::8] == c), 0, i, 1) for i, (_, m) in enumerate(pairs)])
        for c in range(len(dataset.classes))
    ]
    shares = np.sqrt([len(of_class) for of_class in places])  # halfway to balanced classes
    while True:
        of_class = places[rng.choice(len(places), p=shares / shares.sum())]
        index, y, x = of_class[rng.integers(len(of_class))]
        yield *pairs[index], (x, y) + side * rng.uniform(-0.3, 0.3, 2)


def described(
    describe: Callable[[np.ndarray], np.ndarray], tile: int, dataset: Dataset, seed: int, effort: float
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Rows of features, their labels, and weights that go halfway to balanced classes.

    `describe` gives a picture's rows × columns × features, one for each `tile` pixels. A chip is their mean.
    """
    rng, areas = np.random.default_rng(seed), has_areas(dataset)
    count = effort * (_WINDOWS if areas else max(len(dataset.examples), _FEWEST_CHIPS))
    rows, labels, step = [], [], tile // augment.LABEL_STEP
    for view, truth in islice(views(dataset, WINDOW, rng), round(count)):
        grid = describe(view)
        if areas:
            truth = truth[step // 2 :: step, step // 2 :: step]
            taken = (truth != UNLABELLED) & (rng.random(truth.shape) < _MOST_ROWS / count / truth.size)
        rows.append(grid[taken] if areas else grid.mean((0, 1)))
        labels.append(truth[taken] if areas else truth)
    classes = np.hstack(labels)
    weights = np.bincount(classes)[classes] ** -0.5
    return np.vstack(rows), classes, weights / weights.mean()
