"""The splits that every contender is trained and scored on."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

import cv2
import numpy as np
from benchmarks import teacher

from overfly.shared.pixels import resized
from overfly.trainer.data.dataset import UNLABELLED, Dataset, Example
from overfly.trainer.readers import read_datasets

UNCHANGED = "as taken"
FEW = 10  # chips a class
SEEDS = 3


@dataclass(frozen=True)
class Split:
    trainings: list[Dataset]  # one for each seed
    tests: dict[str, Dataset]  # by what was changed
    metric: str  # a property of Scores


def eurosat(data: Path, fold: bool = False) -> Split:
    """With `fold`, for choosing settings, both sides come from the training images. So for the other sets."""
    train = read_datasets([data / "eurosat/train"])
    if fold:
        train, test = _parted(train, set(train.examples[::5]).__contains__)
    else:
        test = read_datasets([data / "eurosat/val"])
    return Split([train] * SEEDS, {UNCHANGED: test}, "accuracy")


def few(data: Path, fold: bool = False, draws: int = 5) -> Split:
    split = eurosat(data, fold)
    train = split.trainings[0]
    labels = np.array([example.label for example in train.examples])

    def draw(seed: int) -> Dataset:
        rng = np.random.default_rng(seed)
        picks = [rng.choice(np.flatnonzero(labels == label), FEW, False) for label in np.unique(labels)]
        return replace(train, examples=tuple(train.examples[i] for i in np.concatenate(picks)))

    return replace(split, trainings=[draw(seed) for seed in range(draws)])


def dubai(data: Path, fold: bool = False) -> Split:
    train, test = teacher.dubai(data)
    if fold:
        train, test = _parted(train, lambda example: Path(example.name).stem.endswith("part4"))
    return Split([train] * SEEDS, {UNCHANGED: test}, "miou")


def brighton(data: Path, fold: bool, scratch: Path) -> Split:
    train, test = teacher.flight(data / "brighton", scratch)
    if fold:
        train, test = _parted(train, train.examples[2:3].__contains__)
    return Split([train], {name: change(test) for name, change in CHANGES.items()}, "mean_recall")


def _parted(dataset: Dataset, scored: Callable[[Example], bool]) -> Iterator[Dataset]:
    for side in (False, True):
        yield replace(dataset, examples=tuple(e for e in dataset.examples if scored(e) == side))


def without_class(dataset: Dataset, label: int) -> Dataset:
    """As if nobody had labelled it. Images that are left with no labels are left out."""
    renumbered = np.insert(np.arange(255, dtype=np.uint8), label, UNLABELLED)
    renumbered[UNLABELLED] = UNLABELLED

    def one(example: Example) -> Example:
        mask = example.read_mask
        return replace(
            example, areas=np.delete(example.areas, label), read_mask=mask and (lambda: renumbered[mask()])
        )

    return replace(
        dataset,
        classes=dataset.classes[:label] + dataset.classes[label + 1 :],
        examples=tuple(e for e in map(one, dataset.examples) if e.areas.any()),
        unlabelled=tuple(map(one, dataset.unlabelled)),
    )


def rescaled(dataset: Dataset, scale: float) -> Dataset:
    """The images no longer state their resolution, so no model can undo it."""

    def one(example: Example) -> Example:
        size = (round(example.size[0] * scale), round(example.size[1] * scale))
        mask = example.read_mask
        return Example(
            example.name,
            size,
            np.ceil(example.areas * scale**2).astype(np.int64),
            lambda: resized(example.read_image(), size),
            mask and (lambda: cv2.resize(mask(), size, interpolation=cv2.INTER_NEAREST_EXACT)),
        )

    return dataset if scale == 1 else replace(dataset, examples=tuple(map(one, dataset.examples)))


def _lit(image: np.ndarray, gains: tuple[float, float, float], linear: bool = False) -> np.ndarray:
    """Blue, green and red multiplied: as stored, or as light, through the sRGB curve."""
    levels = np.arange(256)[:, None] / 255
    if linear:
        light = np.where(levels <= 0.04045, levels / 12.92, ((levels + 0.055) / 1.055) ** 2.4) * gains
        levels = np.where(light <= 0.0031308, 12.92 * light, 1.055 * light ** (1 / 2.4) - 0.055)
    else:
        levels = levels * gains
    return cv2.LUT(image, np.rint(255 * levels.clip(0, 1)).astype(np.uint8)[None])


def _repainted(paint: Callable[..., np.ndarray], **options: object) -> Callable[[Dataset], Dataset]:
    def one(example: Example) -> Example:
        return replace(example, read_image=lambda: paint(example.read_image(), **options))

    return lambda dataset: replace(dataset, examples=tuple(map(one, dataset.examples)))


CHANGES: dict[str, Callable[[Dataset], Dataset]] = {
    UNCHANGED: lambda dataset: dataset,
    "light ×2": _repainted(_lit, gains=(2, 2, 2), linear=True),
    "light ×½": _repainted(_lit, gains=(0.5, 0.5, 0.5), linear=True),
    "values ×2": _repainted(_lit, gains=(2, 2, 2)),
    "values ×½": _repainted(_lit, gains=(0.5, 0.5, 0.5)),
    "warm": _repainted(_lit, gains=(0.9, 1, 1.1)),
    "cool": _repainted(_lit, gains=(1.1, 1, 0.9)),
    "blur σ 1 px": _repainted(cv2.GaussianBlur, ksize=(0, 0), sigmaX=1),
    "scale 0.7": partial(rescaled, scale=0.7),
    "scale 1.4": partial(rescaled, scale=1.4),
}
