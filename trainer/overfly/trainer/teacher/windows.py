"""Chooses the windows of the photos that the teacher looks at: the labelled ground, and the most varied."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise, product

import numpy as np

from overfly.shared.errors import FrameError
from overfly.shared.kernels.cells import CELL
from overfly.shared.model.cells import Cells
from overfly.shared.pixels import Bytes
from overfly.trainer.data.dataset import UNLABELLED, Dataset, Example
from overfly.trainer.fit import Progress
from overfly.trainer.workers import in_order

LABELLED_TOKENS, TOKENS = 25_000, 70_000  # for the labelled ground at most, and in all
_SIDE = 26  # tokens, at most
_LABELLED_PIXELS, _UNLABELLED_PIXELS = 200e6, 350e6  # that are looked through
_LOOKS = 128  # kinds of ground told apart
_SAMPLE = 20_000


@dataclass(frozen=True, slots=True, eq=False)
class PhotoWindow:
    """A part of a photo that the encoder takes in at once."""

    source: Example
    rows: slice  # in pixels
    columns: slice


def cell_features(image: Bytes) -> np.ndarray:
    """Rows × columns × features: what the aircraft sees of each cell of a picture."""
    cells = Cells(image)
    return cells.features(0, cells.rows)[:, :, : cells.columns].transpose(0, 2, 1)


def mask_of(example: Example) -> Bytes:
    """An example's label for each pixel, however it is labelled."""
    if example.read_mask:
        return example.read_mask()
    return np.full(example.size[::-1], example.label if example.areas.any() else UNLABELLED, np.uint8)


def cell_labels(mask: Bytes) -> Bytes:
    """The label in the middle of each cell."""
    return mask[np.ix_(*(np.minimum(np.arange(0, n, CELL) + CELL // 2, n - 1) for n in mask.shape))]


def choose_windows(
    dataset: Dataset, step: int, rng: np.random.Generator, progress: Progress
) -> tuple[list[PhotoWindow], list[str]]:
    """Windows of `step` pixels a token, photo by photo, and the names of damaged unlabelled photos."""
    areas = np.array([example.areas for example in dataset.examples])
    pixels = np.array([math.prod(example.size) for example in dataset.examples])
    photos = [dataset.examples[k] for k in np.flatnonzero(_most_varied(areas, pixels, _LABELLED_PIXELS))]
    spare = sum(math.prod(example.size) for example in dataset.unlabelled)
    photos += dataset.unlabelled[:: math.ceil(spare / _UNLABELLED_PIXELS) or 1]

    windows, labelled, samples, damaged = [], [], [], []
    surveys = in_order(lambda photo: _survey(photo, step), photos, lambda photo: math.prod(photo.size))
    for done, (photo, survey) in enumerate(zip(photos, surveys, strict=True), 1):
        damaged += [] if survey else [photo.name]
        for window, labels, sample in survey:
            windows.append(window)
            labelled.append(np.bincount(labels, minlength=256)[: len(dataset.classes)])
            samples.append(sample)
        progress("Choosing ground for the teacher", done, len(photos))

    tokens = np.array([(w.rows.stop - w.rows.start) * (w.columns.stop - w.columns.start) for w in windows])
    tokens = tokens / step**2
    chosen = _most_varied(np.array(labelled), tokens, LABELLED_TOKENS)
    chosen = _most_varied(_looks(samples, rng), tokens, TOKENS, chosen)
    return [windows[k] for k in np.flatnonzero(chosen)], damaged


def _survey(photo: Example, step: int) -> list[tuple[PhotoWindow, Bytes, np.ndarray]]:
    """Each window, its cells' labels, and the features of some of its unlabelled cells."""
    try:
        features, labels = cell_features(photo.read_image()), cell_labels(mask_of(photo))
    except FrameError:
        if photo.areas.any():
            raise
        return []
    found = []
    for rows, columns in product(*(_spans(side, step) for side in photo.size[::-1])):
        cells = tuple(slice(span.start // CELL, -(-span.stop // CELL)) for span in (rows, columns))
        sample = features[cells][::3, ::3][labels[cells][::3, ::3] == UNLABELLED]
        found.append((PhotoWindow(photo, rows, columns), labels[cells].ravel(), sample.astype(np.float16)))
    return found


def _spans(pixels: int, step: int) -> list[slice]:
    tokens = -(-pixels // step)
    edges = np.linspace(0, tokens, -(-tokens // _SIDE) + 1).round().astype(int) * step
    return [slice(start, min(stop, pixels)) for start, stop in pairwise(edges.tolist())]


def _looks(samples: Sequence[np.ndarray], rng: np.random.Generator) -> np.ndarray:
    """Windows × kinds of ground: how many of the sampled cells are of each."""
    cells = np.vstack(samples)
    if not len(cells):
        return np.zeros((len(samples), 1))
    some = cells[rng.integers(len(cells), size=_SAMPLE)].astype(np.float32)
    mean, spread = some.mean(axis=0), some.std(axis=0) + 1e-3
    some = (some - mean) / spread
    # Each centre is drawn far from those before, so that rare ground gets kinds of its own.
    centres, gaps = np.empty((_LOOKS, some.shape[1]), np.float32), np.full(len(some), 1e9)
    for centre in centres:
        centre[:] = some[rng.choice(len(some), p=gaps / gaps.sum())]
        gaps = np.minimum(gaps, ((some - centre) ** 2).sum(axis=1) + 1e-9)
    halves = (centres**2).sum(axis=1) / 2
    nearest = (((sample - mean) / spread @ centres.T - halves).argmax(axis=1) for sample in samples)
    return np.array([np.bincount(kinds, minlength=_LOOKS) for kinds in nearest])


def _most_varied(
    counts: np.ndarray, costs: np.ndarray, budget: float, chosen: np.ndarray | None = None
) -> np.ndarray:
    """Which rows, added to those `chosen`, show the most of every column within the budget."""
    chosen = np.zeros(len(counts), bool) if chosen is None else chosen.copy()
    while costs[chosen].sum() < budget:
        gains = np.log1p(counts / (counts[chosen].sum(axis=0) + 1)).sum(axis=1) / costs * ~chosen
        if not gains.any():
            break
        chosen[gains.argmax()] = True
    return chosen
