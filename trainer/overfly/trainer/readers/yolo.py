"""YOLO segmentation: a text file an image, a line a polygon, and the names in data.yaml or classes.txt."""

import os
from collections.abc import Sequence
from functools import partial
from pathlib import Path, PureWindowsPath
from typing import Any

import numpy as np

from overfly.shared.errors import DataError
from overfly.shared.imaging.images import list_files
from overfly.shared.pixels import Bytes
from overfly.trainer.data.dataset import Dataset
from overfly.trainer.data.names import fold
from overfly.trainer.readers.jobs import Job, boxes_left_out
from overfly.trainer.readers.label_files import read_text
from overfly.trainer.readers.photos import NamedPhotos, Photo, PhotoIndex
from overfly.trainer.readers.shapes import area, blank, fill
from overfly.trainer.readers.subsets import SPLITS, choose_subset, refuse_splits

NAME_LISTS = ("classes.txt", "obj.names")


def is_config(path: Path) -> bool:
    """Whether this file could be the one that lists a YOLO export's class names."""
    if path.suffix.lower() in (".yaml", ".yml"):
        return b"names" in path.read_bytes().lower().replace(b"\0", b"")
    return fold(path.name) in NAME_LISTS


def plan(config: Path, within: Path | None, photos: NamedPhotos, training: bool) -> list[Job]:
    """The jobs that read the images and polygons of the YOLO export that `config` describes.

    `within` is the folder of one subset, when the user named that and not the whole export.
    """
    settings = _settings(config)
    names, root = _names(settings, config), config.parent
    if isinstance(stated := settings.get("path"), str) and (root / stated / "images").is_dir():
        root /= stated
    elif fold(root.name) == "labels":
        root = root.parent
    files = list_files(root)
    pictures = PhotoIndex(files)
    jobs: list[Job] = []
    subsets = {key: settings[key] for key in settings if key in SPLITS and settings[key]}
    wanted, key = set(pictures.images), None
    if within:
        within = root / os.path.relpath(within, root)
        wanted = {image for image in wanted if image.is_relative_to(within)}
    elif subsets:
        key, jobs = choose_subset(list(subsets), training, config)
        entries = subsets[key] if isinstance(subsets[key], list) else [subsets[key]]
        entries = entries if pictures.images or not photos.images else []
        wanted = {image for entry in entries for image in _images(str(entry), root, pictures, config)}
    else:
        refuse_splits(root, pictures.images or files)
    labelled, own = {}, set(pictures.images)
    for file in files:
        if file.suffix.lower() != ".txt" or fold(file.name) in NAME_LISTS:
            continue
        folders = file.relative_to(root).parent.parts
        in_labels = "labels" in map(fold, folders)
        twin = root.joinpath(*("images" if fold(part) == "labels" else part for part in folders), file.stem)
        sought = twin.with_name(f"{file.stem}.jpg")
        if image := photos.find(sought, file, partial(_beside, pictures, sought, file)):
            labelled[image] = file
            if image not in own and (key is None or any(fold(part).startswith(key) for part in folders)):
                wanted.add(image)
        elif in_labels and file.stat().st_size:
            raise DataError(f"{file} has no image; expected one named {file.stem} in {twin.parent}.")
    polygons = {image: _polygons(file, names, config) for image, file in labelled.items() if image in wanted}
    lines = [points for shapes in polygons.values() for _, points in shapes]
    boxes = sum(len(points) == 2 for points in lines)
    jobs += boxes_left_out(boxes, len(lines) - boxes, root)
    return jobs + [partial(_read, image, labelled[image], shapes) for image, shapes in polygons.items()]


def _beside(pictures: PhotoIndex, twin: Path, file: Path) -> Path | None:
    image = pictures.find(twin, file)
    near = image and fold(str(image.parent)) in (fold(str(twin.parent)), fold(str(file.parent)))
    return image if near else None


def _settings(config: Path) -> dict[str, Any]:
    if fold(config.name) in NAME_LISTS:
        return {"names": read_text(config).strip().splitlines()}
    import yaml

    try:
        # This loader keeps every value as text: a class may be called "no" or "01".
        settings = yaml.load(config.read_bytes(), yaml.BaseLoader)
    except (yaml.YAMLError, RecursionError) as error:
        raise DataError(f"{config} is not valid YAML: {error}\nCorrect it, or export it again.") from error
    pairs = settings.items() if isinstance(settings, dict) else ()
    return {fold(key): value for key, value in pairs if value not in ("null", "~")}


def _names(settings: dict[str, Any], config: Path) -> dict[str, str]:
    names = settings.get("names")
    if isinstance(names, list):
        names = {str(index): name for index, name in enumerate(names)}
    if not names or not isinstance(names, dict) or not all(isinstance(name, str) for name in names.values()):
        raise DataError(f"{config} does not name the classes; expected a line such as names: [road, water]")
    return names


def _images(entry: str, root: Path, pictures: PhotoIndex, config: Path) -> list[Path]:
    """A subset is a folder or a list of files. Its path often starts on the machine that exported it."""
    parts = [fold(part) for part in PureWindowsPath(entry.strip()).parts if part != ".."]
    for start in range(max(len(parts), 1)):
        place: Path | None = root
        for part in parts[start:]:
            inside = place.iterdir() if place and place.is_dir() else ()
            place = next((child for child in inside if fold(child.name) == part), None)
        if place and place.is_dir():
            return [image for image in pictures.images if image.is_relative_to(place)]
        if place:
            lines = filter(None, map(str.strip, read_text(place).splitlines()))
            return [image for line in lines if (image := pictures.find(line, place))]
    raise DataError(
        f"{config} names {entry!r}, which is not in {root}. Correct it, or pass a subset's folder."
    )


def _polygons(file: Path, names: dict[str, str], config: Path) -> list[tuple[str, np.ndarray]]:
    polygons = []
    for number, line in enumerate(read_text(file).splitlines(), 1):
        if not (words := line.split()) or words[0].startswith("#"):
            continue
        try:
            index, points = f"{float(words[0]):g}", np.array(words[1:], np.float64).reshape(-1, 2)
        except ValueError:
            points = np.empty((0, 2))
        # Outlines may stray a little over the edge; pixels or percentages go far over.
        if len(points) < 2 or not (np.abs(points - 0.5) < 1).all():
            raise DataError(
                f"{file}, line {number}, is {line[:60]!r}; expected a class number and then x y pairs "
                "from 0 to 1, with spaces between them. Export it again as YOLO segmentation."
            )
        if index not in names:
            raise DataError(
                f"{file}, line {number}, uses class {index}, which {config} does not name. "
                "Use the list of names that came with the labels."
            )
        polygons.append((names[index], points))
    return polygons


def _read(image: Path, file: Path, polygons: Sequence[tuple[str, np.ndarray]]) -> Dataset:
    photo = Photo.open(image)
    # YOLO has no layers; an island drawn on a lake must show.
    shapes = sorted((shape for shape in polygons if len(shape[1]) > 2), key=lambda shape: -area(shape[1]))
    classes = list(dict.fromkeys(name for name, _ in shapes))

    def draw() -> Bytes:
        mask = blank(photo.header.size)
        for name, points in shapes:
            fill(mask, [points * photo.header.size], classes.index(name))
        return mask

    return photo.labelled(classes, draw, file)
