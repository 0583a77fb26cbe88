"""Aligns a folder of photos without classifying them, for the verbs that need only their scale and place."""

from collections.abc import Callable
from pathlib import Path

from overfly.onboard.pipeline.alignment.aligner import Aligner
from overfly.onboard.pipeline.alignment.corrections import Corrections
from overfly.onboard.pipeline.alignment.features import SIDE, grey_of
from overfly.onboard.pipeline.geometry.exposure import exposure_of
from overfly.onboard.pipeline.geometry.view import Camera, View
from overfly.onboard.replay.frames import PhotoView
from overfly.onboard.sources import SourceError
from overfly.onboard.sources.photos import PhotoFolder


def align_photos(
    folder: Path, progress: Callable[[str, int, int], None] = lambda task, done, total: None
) -> dict[Path, PhotoView]:
    """By resolved path, the photos in `folder` that could be aligned. Empty if they are no flight."""
    aligner, photos = Aligner(Corrections(), None), {}
    try:
        with PhotoFolder(folder, lambda meta: SIDE / (meta.width or SIDE)) as source:
            placed = source.positioned()
            for done, frame in enumerate(source.only(placed) if len(placed) > 1 else ()):
                progress("Aligning photos", done + 1, len(placed))
                if exposure := exposure_of(frame, frame.pose, Camera()):
                    aligner.add(exposure, grey_of(frame.pixels))
                    photos[frame.index] = (folder / exposure.name).resolve(), frame.reduction
    except SourceError:
        return {}
    aligner.finish()
    return {
        photos[placement.frame][0]: PhotoView(placement.view, photos[placement.frame][1])
        for placement in aligner.placements(everything=True)
        if placement.aligned and isinstance(placement.view, View)
    }
