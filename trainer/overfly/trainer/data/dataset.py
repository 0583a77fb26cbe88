"""Labelled images, whatever layout they came in. Pixels are read only when they are needed."""

from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import PurePath

import numpy as np

from overfly.shared.pixels import Bytes
from overfly.shared.text import counted, listed

UNLABELLED = 255


@dataclass(frozen=True, slots=True, eq=False)
class Example:
    """One labelled image, with functions that read its pixels and its mask."""

    name: str  # the file, and the window of it if there is one, for messages
    size: tuple[int, int]  # width and height
    areas: np.ndarray  # labelled pixels of each class
    read_image: Callable[[], Bytes]  # BGR
    read_mask: Callable[[], Bytes] | None  # a class index or UNLABELLED a pixel; None when labelled whole
    ground_resolution: float | None = None  # metres a pixel
    # Longitude and latitude of the upright picture's corners: top left, top right, bottom right, bottom left.
    footprint: np.ndarray | None = None

    @property
    def label(self) -> int | None:
        """The class of an image that is labelled as a whole."""
        return None if self.read_mask else int(self.areas.argmax())


@dataclass(frozen=True, slots=True)
class Dataset:
    """Labelled images, and the names of the classes that their labels index."""

    classes: tuple[str, ...]
    examples: tuple[Example, ...]
    notes: tuple[str, ...] = ()  # what was left out or assumed, for the user
    partial: bool = False  # some pictures are of a kind that cannot be read; a note names them
    unlabelled: tuple[Example, ...] = ()  # other photos of the same ground; they have no mask and no areas
    sources: tuple[str, ...] = ()  # the label files, layers and class folders that were read

    def sources_line(self, most: int = 20) -> str:
        """A sentence that says where labels were read: each file or, of very many, each folder's count."""
        names = list(self.sources)
        if len(names) > most:
            folders = Counter(PurePath(name).parent for name in names)
            names = [f"{counted(count, 'file')} in {folder}" for folder, count in folders.items()]
        return f"Read labels from {listed(names, most)}."
