"""Reference views of places: whether pictures show one place, and which of them are worth keeping."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from overfly.shared.kernels.layouts import STEP
from overfly.shared.model.scenes import orb
from overfly.shared.model.scenes.found import FEWEST, Found
from overfly.shared.model.scenes.places import ReferenceView, match
from overfly.shared.pixels import Bytes
from overfly.trainer.data.dataset import Example

SURE = 9  # spots; chance gives up to 6 or 7
_LONGEST = 255 * STEP  # the side that a mark can span


def usual_zoom(examples: tuple[Example, ...]) -> float:
    """The zoom at which to study these pictures.

    Large ones shrink to a window; small ones are enlarged little, since frames would be too.
    """
    return min(max(float(np.median([orb.zoom_to(orb.WINDOW, e.size) for e in examples])), 1e-3), 1.25)


def as_marks(points: np.ndarray) -> np.ndarray:
    """Keypoint positions as the bytes that a reference view stores, with x and y in steps."""
    steps = np.minimum((points[:, :2] + STEP // 2) // STEP, 255)
    return np.column_stack([steps, points[:, 2:]]).astype(np.uint8)


@dataclass(frozen=True, eq=False)
class Reference:
    """A picture of a place, whose pixels and keypoints are computed when first needed."""

    example: Example
    zoom: float  # the usual one
    count: int

    @cached_property
    def bgr(self) -> Bytes:
        """The picture's pixels at the usual zoom, unless it is far larger than the others."""
        size = self.example.size
        zoom = min(self.zoom, orb.zoom_to(1.6 * orb.WINDOW, size), _LONGEST / max(size))
        return orb.zoomed(self.example.read_image(), zoom)

    @cached_property
    def found(self) -> Found:
        return orb.spread(self.bgr, self.count)

    @property
    def blank(self) -> bool:
        return len(self.found.points) < FEWEST

    def spots_in(self, other: "Reference") -> int:
        """With its own descriptors as the words, which needs no training."""
        descriptors = self.found.descriptors
        view = ReferenceView(0, np.arange(len(descriptors), dtype=np.int16), as_marks(self.found.points))
        return match(other.found, descriptors, (view,))[0][0]


def one_place(references: list[Reference]) -> bool | None:
    """Whether half or more of a few of these match another. None if there is only one."""
    few = [each for each in references[:5] if not each.blank]
    if len(few) < 2:
        return None
    return 2 * sum(any(b.spots_in(a) >= SURE for b in few if b is not a) for a in few) >= len(few)


def most_varied(references: list[Reference], count: int) -> list[Reference]:
    """Up to `count` references: the first, then each time the one that those before it match worst."""
    kept, rest = references[:1], dict.fromkeys(references[1:], 0)
    while rest and len(kept) < count:
        rest = {each: max(spots, kept[-1].spots_in(each)) for each, spots in rest.items()}
        kept.append(min(rest, key=rest.__getitem__))
        del rest[kept[-1]]
    return kept
