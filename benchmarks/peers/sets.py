"""The splits that every contender is trained and scored on."""

import shutil
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

import cv2
import numpy as np

from overfly.shared.pixels import resized
from overfly.trainer.data.dataset import UNLABELLED, Dataset, Example
from overfly.trainer.readers import read_datasets

POLYGONS = Path(__file__).parents[2] / "docs/brighton/test"
UNCHANGED = "as taken"
FEW = 10  # chips a class


@dataclass(frozen=True)
class Split:
    trainings: list[Dataset]  # several draws, or one
    tests: dict[str, Dataset]  # by what was changed
    metric: str  # a property of Scores
    jitter: float  # how far the peers vary light, blur and scale in training: from 0 to 1


def eurosat(data: Path, quick: bool) -> Split:
    """A quick run takes both sides from the training images, as it does for the other sets."""
    train = read_datasets([data / "eurosat/train"])
    if quick:
        train, test = (replace(train, examples=train.examples[first::60]) for first in (0, 30))
    else:
        test = read_datasets([data / "eurosat/val"])
    return Split([train], {UNCHANGED: test}, "accuracy", 0.0)


def few(data: Path, quick: bool, draws: int = 5) -> Split:
    split = eurosat(data, quick)
    (train,) = split.trainings
    labels = np.array([example.label for example in train.examples])

    def draw(seed: int) -> Dataset:
        rng = np.random.default_rng(seed)
        picks = [rng.choice(np.flatnonzero(labels == label), FEW, False) for label in np.unique(labels)]
        return replace(train, examples=tuple(train.examples[i] for i in np.concatenate(picks)))

    return replace(split, trainings=[draw(seed) for seed in range(1 if quick else draws)])


def dubai(data: Path, quick: bool) -> Split:
    whole = read_datasets([data / "dubai"])
    test = where(whole, lambda example: Path(example.name).stem.endswith(("part2", "part8")))
    train = where(whole, lambda example: example not in test.examples)
    if quick:
        train, test = (
            replace(train, examples=train.examples[:8]),
            replace(train, examples=train.examples[8:9]),
        )
    return Split([train], {UNCHANGED: test}, "miou", 0.3)


def brighton(data: Path, quick: bool, scratch: Path) -> Split:
    train = read_datasets([data / "brighton"])
    if quick:
        test = replace(train, examples=train.examples[2:3])
    else:
        for polygons in POLYGONS.glob("*.json"):
            shutil.copyfile(polygons, scratch / polygons.name)
            shutil.copyfile(data / f"brighton/{polygons.stem}.JPG", scratch / f"{polygons.stem}.JPG")
        test = read_datasets([scratch])
    return Split([train], {name: change(test) for name, change in CHANGES.items()}, "mean_recall", 1.0)


def where(dataset: Dataset, wanted: Callable[[Example], bool]) -> Dataset:
    return replace(dataset, examples=tuple(filter(wanted, dataset.examples)))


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


def lit(image: np.ndarray, gains: tuple[float, float, float], linear: bool = False) -> np.ndarray:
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
    "light ×2": _repainted(lit, gains=(2, 2, 2), linear=True),
    "light ×½": _repainted(lit, gains=(0.5, 0.5, 0.5), linear=True),
    "values ×2": _repainted(lit, gains=(2, 2, 2)),
    "values ×½": _repainted(lit, gains=(0.5, 0.5, 0.5)),
    "warm": _repainted(lit, gains=(0.9, 1, 1.1)),
    "cool": _repainted(lit, gains=(1.1, 1, 0.9)),
    "blur σ 1 px": _repainted(cv2.GaussianBlur, ksize=(0, 0), sigmaX=1),
    "scale 0.7": partial(rescaled, scale=0.7),
    "scale 1.4": partial(rescaled, scale=1.4),
}
