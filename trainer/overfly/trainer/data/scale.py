"""Resamples training images of different ground resolutions to a common one."""

from dataclasses import replace

import cv2
import numpy as np

from overfly.shared.errors import DataError
from overfly.shared.model.kind import MAX_PIXELS
from overfly.shared.pixels import Bytes, resized
from overfly.shared.recognizer import scale_between
from overfly.trainer.data.dataset import Dataset, Example
from overfly.trainer.data.decoding import read_reduced


def to_one_scale(dataset: Dataset) -> tuple[Dataset, float | None]:
    """The data at its median resolution, and that resolution. Images that state none are left as they are."""
    stated = sorted(example.ground_resolution for example in dataset.examples if example.ground_resolution)
    if not stated:
        return dataset, None
    resolution = stated[len(stated) // 2]
    examples = tuple(_at(example, resolution) for example in dataset.examples)
    # Others were taken on the ground, or are too coarse to show what the model will see.
    near = [e for e in dataset.unlabelled if 1 / 8 <= scale_between(e.ground_resolution, resolution) <= 2]
    return replace(dataset, examples=examples, unlabelled=tuple(_at(e, resolution) for e in near)), resolution


def _at(example: Example, resolution: float) -> Example:
    scale = scale_between(example.ground_resolution, resolution)
    if scale == 1:
        return example
    size = (max(round(example.size[0] * scale), 1), max(round(example.size[1] * scale), 1))
    if scale > 8 or size[0] * size[1] > MAX_PIXELS:
        raise DataError(
            f"{example.name} has {example.ground_resolution:.3g} m a pixel, too coarse to enlarge to the "
            f"{resolution:.3g} m of the other images. Leave it out, or train a model for each height."
        )

    def read_mask() -> Bytes:
        assert example.read_mask
        return cv2.resize(example.read_mask(), size, interpolation=cv2.INTER_NEAREST_EXACT)

    return replace(
        example,
        size=size,
        areas=np.ceil(example.areas * scale**2).astype(np.int64),
        read_image=lambda: np.asarray(resized(read_reduced(example.read_image, scale)[0], size)),
        read_mask=read_mask if example.read_mask else None,
        ground_resolution=resolution,
    )
