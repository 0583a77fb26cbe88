"""A bounded pool of described, labelled cells, from which tiles of any size are drawn."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from overfly.shared.kernels.cells import CELL, FEATURES
from overfly.shared.model.cells import Cells
from overfly.shared.pixels import Bytes
from overfly.trainer.data.dataset import UNLABELLED, Example
from overfly.trainer.fit import Progress
from overfly.trainer.learned import augment

USUAL_CELLS, MAX_CELLS = 1_500_000, 3_000_000  # at 138 bytes each, however many images there are
TAUGHT_CELLS = 500_000  # more, for each set that the teacher labelled
# Of one piece of ground. Fewer are learned by heart, and more would teach nothing new.
ENOUGH_VIEWS, MAX_VIEWS = 15, 100
WINDOW = 512
FIXED_POINT = 1024  # features are kept as int16, in these parts
_NO_GROUND_VIEWS = 300
_ACROSS = CELL // augment.LABEL_STEP


@dataclass(frozen=True, slots=True)
class Pool:
    """The features and labels of the cells of many views, which lie end to end, each row by row."""

    features: np.ndarray  # cells × FEATURES
    labels: np.ndarray  # cells × 16 points; the value `classes` stands for no ground at all
    starts: np.ndarray  # each view's first cell
    shapes: np.ndarray  # its rows and columns
    sources: np.ndarray  # the example it shows; -1 for no ground
    taught: np.ndarray  # whether the teacher added to its labels
    classes: int


def labelled_cells(examples: Sequence[Example]) -> float:
    """The examples' labelled area, in cells."""
    return float(sum(example.areas.sum() for example in examples)) / CELL**2


def chance_of_change(examples: Sequence[Example]) -> float:
    """The share of these examples' views that get each kind of change."""
    # Little data needs made-up variety. Much data has its own, and is only blurred by more.
    return float(np.clip(35 / labelled_cells(examples) ** 0.5, 0.08, 0.5))


def gather(
    examples: Sequence[Example],
    zoom: float,
    rng: np.random.Generator,
    progress: Progress,
    taught: Sequence[Sequence[Example]] = (),
) -> Pool:
    """Describe views of the examples, enlarged `zoom` times, and then of each set of `taught` ones."""
    classes = len(examples[0].areas)
    wanted = np.clip(ENOUGH_VIEWS * labelled_cells(examples) * zoom**2, USUAL_CELLS, MAX_CELLS)
    sets = [(examples, wanted), *((each, TAUGHT_CELLS) for each in taught if each)]
    pool, done = _Growing(int(1.2 * sum(cells for _, cells in sets))), 0
    for each, cells in sets:
        for views in labelled_views(each, cells, zoom, rng):
            for view, labels in views:
                pool.add(view, labels, done)
            done += 1
            progress("Describing images", done, len(examples) + sum(map(len, taught)))
    for _ in range(_NO_GROUND_VIEWS):
        view = augment.no_ground(rng)
        pool.add(view, np.full((len(view) // augment.LABEL_STEP,) * 2, classes, np.uint8), -1)
    return pool.finished(classes, len(examples))


def labelled_views(
    examples: Sequence[Example], wanted: float, zoom: float, rng: np.random.Generator
) -> Iterator[Iterator[tuple[Bytes, Bytes]]]:
    """For each example its views and their labels, of about `wanted` cells in all."""
    areas = np.array([example.areas for example in examples], float)
    rarity = np.maximum(areas.sum(axis=0), 1) ** -0.5
    sizes = np.array([example.size for example in examples]) * zoom
    view_cells = np.ceil(np.minimum(sizes, WINDOW) / CELL).prod(axis=1)
    budget = min(wanted, MAX_VIEWS * np.ceil(sizes / CELL).prod(axis=1).sum())
    views = areas @ rarity
    views = np.minimum(views * budget / (views @ view_cells), 4 * MAX_VIEWS)
    # Rounded so that the running total holds: past the budget, some images give no view.
    counts = np.diff(np.floor(views.cumsum() + rng.random()), prepend=0).astype(int)
    richest = areas.argmax(axis=0)
    counts[richest] = np.maximum(counts[richest], 8)
    chance = chance_of_change(examples)

    def views_of(example: Example, count: int) -> Iterator[tuple[Bytes, Bytes]]:
        if not count:
            return
        image = example.read_image()
        mask = example.read_mask() if example.read_mask else np.full(image.shape[:2], example.label, np.uint8)
        for centre in window_centres(mask, rarity, count, WINDOW / zoom, rng):
            view, labels = augment.window(image, mask, centre, WINDOW, zoom, chance, rng)
            yield augment.changed(view, chance, example.label is None, rng), labels

    return map(views_of, examples, counts)


def window_centres(
    mask: Bytes, rarity: np.ndarray, count: int, side: float, rng: np.random.Generator
) -> np.ndarray:
    """Places round which to cut windows: near labelled ground, that of rare classes more often."""
    if max(mask.shape) <= side / 2:
        return np.zeros((count, 2))
    step = max(1 + (mask.size > WINDOW**2), round((mask.size / 1e6) ** 0.5))
    sparse = mask[::step, ::step]
    weights = np.pad(rarity, (0, 256 - len(rarity)))[sparse].ravel() + 1e-30
    rows, columns = np.divmod(rng.choice(len(weights), count, p=weights / weights.sum()), sparse.shape[1])
    return np.stack([columns, rows], axis=1) * step + rng.uniform(-side / 3, side / 3, (count, 2))


class _Growing:
    def __init__(self, capacity: int) -> None:
        self.features = np.empty((capacity, FEATURES), np.int16)
        self.labels = np.empty((capacity, _ACROSS**2), np.uint8)
        self.views: list[tuple[int, int, int, int]] = []
        self.used = 0

    def add(self, view: Bytes, labels: Bytes, source: int) -> None:
        cells = Cells(view)
        rows, columns = cells.rows, cells.columns
        start, self.used = self.used, self.used + rows * columns
        if self.used > len(self.features):
            for array in (self.features, self.labels):
                array.resize((self.used * 5 // 4, array.shape[1]), refcheck=False)
        features = cells.features(0, rows)[:, :, :columns].transpose(0, 2, 1)
        self.features[start : self.used].reshape(features.shape)[:] = features * FIXED_POINT
        padded = np.full((rows * _ACROSS, columns * _ACROSS), UNLABELLED, np.uint8)
        padded[: labels.shape[0], : labels.shape[1]] = labels
        by_cell = padded.reshape(rows, _ACROSS, columns, _ACROSS).swapaxes(1, 2)
        self.labels[start : self.used] = by_cell.reshape(rows * columns, -1)
        self.views.append((start, rows, columns, source))

    def finished(self, classes: int, users: int) -> Pool:
        views = np.array(self.views)
        return Pool(
            self.features[: self.used],
            self.labels[: self.used],
            views[:, 0],
            views[:, 1:3],
            views[:, 3],
            views[:, 3] >= users,
            classes,
        )
