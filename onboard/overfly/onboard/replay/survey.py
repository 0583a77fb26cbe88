"""Aligns photos without classifying them, for the verbs that need only their scale and place."""

from collections import defaultdict
from collections.abc import Callable, Iterable
from pathlib import Path

from overfly.onboard.pipeline.alignment.aligner import Aligner
from overfly.onboard.pipeline.alignment.corrections import Corrections
from overfly.onboard.pipeline.alignment.features import SIDE, grey_of
from overfly.onboard.pipeline.geometry.exposure import exposure_of
from overfly.onboard.pipeline.geometry.view import Camera, View
from overfly.onboard.replay.frames import PhotoView
from overfly.onboard.sources import SourceError
from overfly.onboard.sources.photos import PhotoFolder

_BESIDE = 40  # photos before and after a wanted one that help to place it


def align_photos(
    photos: Iterable[Path],
    progress: Callable[[str, int, int], None] = lambda task, done, total: None,
    alone: bool = False,
) -> dict[Path, PhotoView]:
    """The views of those of `photos` that can be placed: solved where they overlap, and else as stated.

    Each folder is taken for a flight. Its other photos help, unless these are to be aligned `alone`.
    """
    folders = defaultdict(list)
    for photo in photos:
        folders[photo.parent].append(photo)
    views: dict[Path, PhotoView] = {}
    for folder, wanted in folders.items():
        try:
            with PhotoFolder(
                folder, lambda meta: SIDE / (meta.width or SIDE), wanted if alone else None
            ) as source:
                views |= _aligned(source, set(wanted), progress)
        except SourceError:  # the verb reads them too, and says what is wrong
            continue
    return views


def _aligned(
    source: PhotoFolder, wanted: set[Path], progress: Callable[[str, int, int], None]
) -> dict[Path, PhotoView]:
    paths, aligner = source.positioned(), Aligner(Corrections(), None)
    reductions: dict[int, int] = {}
    near = {
        index + step
        for index, path in paths.items()
        if path in wanted
        for step in range(-_BESIDE, _BESIDE + 1)
    }
    chosen = near & paths.keys()
    for frame in source.only(chosen) if chosen else ():
        progress("Aligning photos", len(reductions) + 1, len(chosen))
        if exposure := exposure_of(frame, frame.pose, Camera()):
            aligner.add(exposure, grey_of(frame.pixels) if len(chosen) > 1 else None)
            reductions[frame.index] = frame.reduction
    aligner.finish()
    return {
        paths[index]: PhotoView(view, reductions[index])
        for index, view, *_ in aligner.placements(everything=True)
        if isinstance(view, View) and paths[index] in wanted
    }
