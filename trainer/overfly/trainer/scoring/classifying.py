"""Classifies picture files, a record each."""

from collections.abc import Callable, Iterator, Sequence
from itertools import chain
from pathlib import Path
from typing import Any

import numpy as np

from overfly.shared.errors import FrameError, OverflyError
from overfly.shared.imaging.images import SUFFIXES, ImageHeader, list_files
from overfly.shared.imaging.overlay import model_colours
from overfly.shared.imaging.selection import PhotoSelection, select_photos, unreadable_kind
from overfly.shared.model.grid import UNKNOWN
from overfly.shared.recognizer import Recognizer
from overfly.shared.text import listed
from overfly.trainer.data.decoding import at_full_size, read_reduced
from overfly.trainer.readers.photos import Photo
from overfly.trainer.scoring.outputs import Writer, claim, output_stems
from overfly.trainer.workers import in_order


def classify_files(
    recognizer: Recognizer,
    paths: Sequence[Path],
    masks: Path | None = None,
    overlays: Path | None = None,
    best_guess: bool = False,
    scale: float | None = None,
    tell: Callable[[str], None] = lambda note: None,
    solve: Callable[[list[Path]], dict[Path, float]] = lambda photos: {},
) -> Iterator[dict[str, Any]]:
    """Classify each picture and yield its JSON record, writing masks and overlays to the folders given.

    An image that cannot be used gives a record with "error", and the rest go on. `solve` is given the
    photos that state a position, and returns the metres a pixel of those that it knows better.
    """
    classes = recognizer.model.classes
    if recognizer.model.is_scene and (masks or overlays):
        raise OverflyError(
            "--masks and --overlays draw tiles, and this model recognises whole scenes. Leave them out."
        )
    selection = _select(paths)
    for note in selection.notes:
        tell(note)
    images = list(selection.photos)
    stems = output_stems(images)
    for folder, suffix in ((masks, ".png"), (overlays, ".jpg")):
        if folder:
            claim(folder, [stem + suffix for stem in stems], images)
    writer = Writer(model_colours(recognizer.model))
    scaled = recognizer.model.ground_resolution and not scale
    solved = solve([path for path, meta in selection.photos.items() if scaled and meta.pose])

    def classify(path: Path, photo: Photo, stem: str) -> dict[str, Any]:
        factor = scale or recognizer.scale_for(solved.get(path, photo.ground_resolution))
        bgr, reduce = read_reduced(photo.read, factor)
        if recognizer.model.is_scene:
            seen = recognizer.recognise(bgr, scale=factor * reduce, best_guess=best_guess)
            return {
                "image": str(path),
                "label": None if seen.label is None else classes[seen.label],
                "memberships": {
                    n: round(float(m), 4) for n, m in zip(classes, seen.memberships, strict=True)
                },
                "places": {classes[c]: [x * reduce, y * reduce] for c, (x, y) in seen.points.items()},
                "keypoints": seen.keypoints,
                "size": photo.header.size,
                "scale": round(factor, 4),
            }
        try:
            grid = recognizer.classify(bgr, scale=factor * reduce, best_guess=best_guess)
        except FrameError as error:
            raise FrameError(f"{path}: {error}") from error
        grid = at_full_size(grid, reduce, photo.header.size)
        label = grid.label(best_guess)
        shares = (np.bincount(grid.labels.ravel(), minlength=256) / grid.labels.size).round(4)
        record = {
            "image": str(path),
            "label": None if label is None else classes[label],
            "cover": dict(zip(classes, shares[: len(classes)].tolist(), strict=True)),
            "unknown": float(shares[UNKNOWN]),
            "unrecognised": round(grid.unrecognised, 4),
            "size": photo.header.size,
            "scale": round(factor, 4),
        }
        if masks or overlays:
            mask, raster = grid.mask(best_guess), None
            if photo.header.is_geotiff:
                from overfly.trainer.readers.gis.raster import Raster

                if (raster := Raster.open(path)).has_gaps:
                    mask[raster.gaps(None)] = UNKNOWN
        if masks:
            writer.write_mask(target := masks / f"{stem}.png", mask, raster)
            record["mask"] = str(target)
        if overlays:
            writer.write_overlay(target := overlays / f"{stem}.jpg", bgr, mask)
            record["overlay"] = str(target)
        return record

    def attempt(job: tuple[Path, Photo | OverflyError, str]) -> dict[str, Any]:
        path, photo, stem = job
        try:
            if isinstance(photo, OverflyError):
                raise photo
            return classify(path, photo, stem)
        except OverflyError as error:
            return {"image": str(path), "label": None, "error": str(error)}

    opened = (_open(image, selection.headers.get(image)) for image in images)
    refused = ((path, FrameError(f"{path}: {unreadable_kind([path])}"), "") for path in selection.unreadable)
    jobs = chain(zip(images, opened, stems, strict=True), refused)
    return in_order(attempt, jobs, lambda job: job[1].pixels if isinstance(job[1], Photo) else 0)


def _open(path: Path, header: ImageHeader | None) -> Photo | OverflyError:
    try:
        return Photo.open(path, header)
    except OverflyError as error:
        return error


def _select(paths: Sequence[Path]) -> PhotoSelection:
    """The files named, and the photos in the folders named."""
    files = [file for path in paths for file in (list_files(path) if path.is_dir() else [path])]
    selection = select_photos(list(dict.fromkeys(files)), named=set(paths))
    if not (selection.photos or selection.unreadable):
        raise FrameError(
            f"There are no pictures in {listed([str(path) for path in paths])}; "
            f"expected files that end in {', '.join(SUFFIXES)}."
        )
    return selection
