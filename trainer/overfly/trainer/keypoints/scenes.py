"""Labelled images as whole scenes: each outlined region becomes a picture of its own."""

from collections.abc import Iterator
from dataclasses import replace

import cv2
import numpy as np

from overfly.shared.errors import DataError
from overfly.trainer.data.dataset import Dataset, Example

SMALLEST = 64  # px; ORB finds next to nothing in less


def as_scenes(dataset: Dataset) -> Dataset:
    """The data set with each labelled region cut out as a picture of one class."""
    examples = tuple(scene for example in dataset.examples for scene in _scenes(example))
    if not examples:
        raise DataError(
            f"No labelled region is {SMALLEST} px or more each way, as a scene must be. "
            "Outline more ground about each landmark, or give a folder of pictures for each."
        )
    return replace(dataset, examples=examples)


def _scenes(example: Example) -> Iterator[Example]:
    if not example.read_mask:
        yield example
        return
    mask = example.read_mask()
    for label in np.flatnonzero(example.areas).tolist():
        boxes = cv2.connectedComponentsWithStats((mask == label).view(np.uint8))[2][1:, :4]
        for x, y, width, height in boxes[boxes[:, 2:].min(axis=1) >= SMALLEST].tolist():
            yield _cut(example, label, x, y, width, height)


def _cut(example: Example, label: int, x: int, y: int, width: int, height: int) -> Example:
    return replace(
        example,
        name=f"{example.name} ({width} × {height} at {x}, {y})",
        size=(width, height),
        areas=(np.arange(len(example.areas)) == label) * width * height,
        read_image=lambda: example.read_image()[y : y + height, x : x + width].copy(),
        read_mask=None,
    )
