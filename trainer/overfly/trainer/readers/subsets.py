"""Keeps the images meant for training apart from those meant for scoring."""

from collections.abc import Sequence
from pathlib import Path

from overfly.shared.errors import DataError
from overfly.shared.text import listed
from overfly.trainer.data.names import fold
from overfly.trainer.readers.jobs import Job, note

_TRAINING = ("train", "training")
_SCORING = ("val", "valid", "validation", "test", "testing")
SPLITS = _TRAINING + _SCORING


def choose_subset(names: Sequence[str], training: bool, source: Path) -> tuple[str, list[Job]]:
    """Of the subsets that an export lists, the one for this purpose, and a note that says which."""
    if len(names) == 1:
        return names[0], []
    for wanted in _TRAINING if training else _SCORING:
        for name in names:
            if fold(name) == wanted:
                return name, [note(f"Of the subsets in {source} ({listed(names)}), {name} was read.")]
    raise DataError(
        f"{source} lists the subsets {listed(names)}; expected one named {'train' if training else 'val'}. "
        "Rename the one to use."
    )


def refuse_splits(folder: Path, files: Sequence[Path]) -> None:
    """Raise DataError if the files lie in several splits, such as train/ and val/."""
    places = set()
    for parent in {file.parent for file in files}:
        parts = parent.relative_to(folder).parts
        depth = next((depth for depth, part in enumerate(parts, 1) if fold(part) in SPLITS), 0)
        places.add(folder.joinpath(*parts[:depth]))
    if len({fold(place.name) for place in places - {folder}}) > 1:
        parts_named = listed([str(place) for place in sorted(places - {folder})])
        raise DataError(f"{folder} is split into parts. Pass the one that you mean: {parts_named}.")
