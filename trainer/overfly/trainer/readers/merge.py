"""Joins data sets that each have class names of their own."""

import unicodedata
from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial

import cv2
import numpy as np

from overfly.shared.errors import DataError
from overfly.shared.model.model import MAX_NAME_LENGTH
from overfly.shared.pixels import Bytes
from overfly.shared.text import listed
from overfly.trainer.data.dataset import UNLABELLED, Dataset
from overfly.trainer.data.names import fold

NO_CLASS = {"", "unlabeled", "unlabelled", "background", "_background_", "__background__", "__ignore__"}


def merge(parts: Sequence[Dataset], classes: tuple[str, ...] = ()) -> Dataset:
    """One data set from several.

    Classes are matched by name and sorted; those that label nothing go, as do images with no labels.
    `classes` gives their names and order instead.
    """
    classes = classes or _class_names(parts)
    index = {fold(name): k for k, name in enumerate(classes)}
    examples = []
    for part in parts:
        # Row j says which merged class the part's class j is, if any.
        moves = np.zeros((len(part.classes), len(classes)), np.int64)
        table = np.full(256, UNLABELLED, np.uint8)
        for j, name in enumerate(part.classes):
            if (k := index.get(fold(name))) is not None:
                moves[j, k], table[j] = 1, min(k, UNLABELLED)
        for old in part.examples:
            if (areas := old.areas @ moves).any():
                read_mask = partial(_renumbered, old.read_mask, table) if old.read_mask else None
                examples.append(replace(old, areas=areas, read_mask=read_mask))
    notes = dict.fromkeys(note for part in parts for note in part.notes)
    if nameless := [e.name for part in parts if "" in map(fold, part.classes) for e in part.examples]:
        notes[f"Areas whose class has an empty name are unlabelled, in {listed(nameless)}."] = None
    sources = tuple(dict.fromkeys(source for part in parts for source in part.sources))
    none = np.zeros(len(classes), np.int64)
    unlabelled = tuple(replace(example, areas=none) for part in parts for example in part.unlabelled)
    return Dataset(
        classes,
        tuple(examples),
        tuple(notes),
        any(part.partial for part in parts),
        sources=sources,
        unlabelled=unlabelled,
    )


def _class_names(parts: Sequence[Dataset]) -> tuple[str, ...]:
    """Each class in its commonest spelling."""
    spellings: dict[str, Counter[str]] = {}
    for part in parts:
        if not part.examples:
            continue
        areas = np.sum([example.areas for example in part.examples], axis=0)
        for name, area in zip(part.classes, areas, strict=True):
            if not area or fold(name) in NO_CLASS:
                continue
            if len(name) > MAX_NAME_LENGTH or any(unicodedata.category(c) == "Cs" for c in name):
                raise DataError(
                    f"The class name {name[:MAX_NAME_LENGTH]!r} of {part.examples[0].name} is not UTF-8 "
                    f"text of at most {MAX_NAME_LENGTH} characters. Rename the class."
                )
            spelling = unicodedata.normalize("NFC", " ".join(name.split()))
            spellings.setdefault(fold(name), Counter())[spelling] += 1
    return tuple(
        max(sorted(spellings[key])[::-1], key=spellings[key].__getitem__) for key in sorted(spellings)
    )


def _renumbered(read_mask: Callable[[], Bytes], table: Bytes) -> Bytes:
    return cv2.LUT(read_mask(), table)
