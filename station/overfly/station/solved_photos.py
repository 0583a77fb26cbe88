"""Hands the trainer the ground resolution and footprint that alignment gives each photo of a flight."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from overfly.trainer.data.dataset import Dataset, Example
from overfly.trainer.data.decoding import PictureFile
from overfly.trainer.fit import Progress, silent


def with_solved_photos(dataset: Dataset, progress: Progress = silent) -> Dataset:
    """The dataset, with a solved scale and place for each of its photos that is part of a flight."""
    files = {example: example.read_image for example in (*dataset.examples, *dataset.unlabelled)}
    paths = {
        example: file.path
        for example, file in files.items()
        if isinstance(file, PictureFile) and file.header.has_metadata and not file.header.is_geotiff
    }
    if not paths:
        return dataset
    from overfly.onboard.replay.survey import align_photos

    views = align_photos(paths.values(), progress)

    def solved(example: Example) -> Example:
        photo = views.get(paths[example]) if example in paths else None
        if photo is None or (border := photo.view.border()) is None:
            return example
        return replace(
            example, ground_resolution=photo.ground_resolution, footprint=photo.view.to_degrees(border[::4])
        )

    return replace(
        dataset,
        examples=tuple(map(solved, dataset.examples)),
        unlabelled=tuple(map(solved, dataset.unlabelled)),
    )


def solved_resolutions(photos: Sequence[Path], progress: Progress = silent) -> dict[Path, float]:
    """Metres a pixel of those of `photos` whose scale they settle among themselves."""
    if len(photos) < 2:
        return {}
    from overfly.onboard.replay.survey import align_photos

    return {
        path: photo.ground_resolution for path, photo in align_photos(photos, progress, alone=True).items()
    }
