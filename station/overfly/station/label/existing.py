"""Chooses the folder for a flight's labels, and copies any existing labels into it."""

import base64
import os
from functools import partial
from pathlib import Path
from typing import Any

import cv2
import numpy as np

from overfly.shared.errors import DataError
from overfly.shared.imaging.images import list_files
from overfly.shared.text import counted
from overfly.station.label.pictures import Picture
from overfly.station.label.store import LabelStore, is_labelme
from overfly.station.label.strokes import shape_of
from overfly.station.label.supply import Supply
from overfly.station.suggest.folder import LabelFolder
from overfly.trainer.data.dataset import Dataset, Example
from overfly.trainer.readers import read_datasets
from overfly.trainer.readers.label_files import read_json


def open_labels(supply: Supply, model: Path, named: Path | None) -> tuple[LabelStore, list[str]]:
    """The store for a flight's labels, including any existing ones, and notes for the user.

    That is the folder `named`; else beside the photos, if `train` could read labels there and none have
    been kept apart; else MODEL-labels. The flight's own files are only read.
    """
    pictures = supply.pictures if isinstance(supply.pictures, list) else []
    foreign = _other_format(supply)
    apart = named or model.with_name(f"{model.stem}-labels")
    if supply.photos and not named and apart.resolve().is_relative_to(supply.photos):
        apart = supply.photos.parent / apart.name  # or `train` would find two sets of labels in the flight
    if supply.photos and not foreign:
        beside = (
            named.resolve() == supply.photos if named else _writable(pictures) and not _holds(apart, pictures)
        )
        if beside:
            return LabelStore(supply.photos), []
    LabelFolder(apart, "--labels")  # refuses a folder that cannot be written, or holds another layout
    store = LabelStore(apart)
    if foreign:
        copied = _copy_masks(foreign, pictures, store)
    else:
        copied = _copy_sheets(LabelStore(supply.photos), store) if supply.photos else 0
    note = f"Copied the flight's own labels of {counted(copied, 'picture')} to {apart}."
    return store, [note] if copied else []


def _writable(pictures: list[Picture]) -> bool:
    return all(os.access(folder, os.W_OK) for folder in {each.path.parent for each in pictures if each.path})


def _holds(folder: Path, pictures: list[Picture]) -> bool:
    """Whether some of these pictures were labelled into the folder, as from a card that was then locked."""
    store = LabelStore(folder) if folder.is_dir() else None
    return bool(store and any(store.offer(picture).last.stamp for picture in pictures))


def _other_format(supply: Supply) -> Dataset | None:
    """The flight's masks, COCO, YOLO or GeoJSON labels, if `train` finds any."""
    data = supply.orthophoto or supply.photos
    if not data or (supply.photos and any(map(is_labelme, list_files(supply.photos)))):
        return None
    try:
        dataset = read_datasets([data], training=bool(supply.orthophoto))  # a site's boundary has one class
    except DataError:
        return None
    # A card's subfolders would pass for classes.
    return dataset if all(example.read_mask for example in dataset.examples) else None


def _copy_sheets(source: LabelStore, store: LabelStore) -> int:
    copied = 0
    for old in source.sheets():
        assert old.path
        if not old.path.is_relative_to(store.folder) and not (new := store.offer(old.picture)).last.stamp:
            content = read_json(old.path)
            store.change(new, partial(_take, {key: content[key] for key in content if key != "imagePath"}))
            copied += 1
    return copied


def _copy_masks(dataset: Dataset, pictures: list[Picture], store: LabelStore) -> int:
    by_origin, copied = {picture.origin: picture for picture in pictures}, 0
    for example in dataset.examples:
        picture = by_origin.get(example.name) or Picture.of_file(
            Path(example.name), Path(example.name).name, example.ground_resolution
        )
        if not (sheet := store.offer(picture)).drawing().stamp:
            store.change(sheet, partial(_take, {"shapes": _mask_shapes(example, dataset.classes)}))
            copied += 1
    return copied


def _take(new: dict[str, Any], content: dict[str, Any]) -> None:
    content.update(new)


def _mask_shapes(example: Example, classes: tuple[str, ...]) -> list[dict[str, Any]]:
    """A labelme mask for each class, exact to the pixel."""
    assert example.read_mask
    mask, shapes = example.read_mask(), []
    for k in np.flatnonzero(example.areas).tolist():
        left, top, width, height = cv2.boundingRect(inside := (mask == k).view(np.uint8))
        png = cv2.imencode(".png", inside[top : top + height, left : left + width])[1].tobytes()
        corners = [(left, top), (left + width - 1, top + height - 1)]
        shapes.append(shape_of(classes[k], corners, "mask", mask=base64.b64encode(png).decode()))
    return shapes
