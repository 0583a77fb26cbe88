"""Particular places: a reference view is recognised where its Kohonen words lie as they lay in it."""

import msgspec
import numpy as np

from overfly.shared.errors import ModelError
from overfly.shared.kernels.bits import winners
from overfly.shared.kernels.layouts import LEVELS, match_layout
from overfly.shared.model.arrays import check_array
from overfly.shared.model.containers import Containers
from overfly.shared.model.scenes import orb
from overfly.shared.model.scenes.found import COLOURED_BITS, FAR, Found, Measure
from overfly.shared.pixels import Pixels, size_of

MAX_VIEWS = 256
MAX_MARKS = 2048  # of a view
_LARGEST_SEARCH = 2000  # the side of a square: a frame with more area is shrunk to it
_ALIKE = 1.25  # zooms so close need only one look


def distance_of(spots: np.ndarray) -> np.ndarray:
    """The distance, from FAR toward 0, for each count of matching spots."""
    return (8 * FAR // (8 + spots)).astype(np.int32)


class ReferenceView(msgspec.Struct, frozen=True, eq=False, forbid_unknown_fields=True):
    """One picture of a place, kept as its keypoints' words and positions."""

    owner: int  # its class
    words: np.ndarray  # int16: the neuron of each mark
    marks: np.ndarray  # uint8, marks × (x and y in steps, angle, level)


def match(found: Found, neurons: np.ndarray, views: tuple[ReferenceView, ...]) -> list[tuple[int, complex]]:
    """For each view, how many of its spots are found in their places, and about which point."""
    order = np.argsort(found.points[:, 0], kind="stable")
    points, (words, _) = found.points[order], winners(found.descriptors[order], neurons)
    return [match_layout(points, words, len(neurons), view.words, view.marks) for view in views]


class Places(
    msgspec.Struct, frozen=True, eq=False, forbid_unknown_fields=True, tag_field="variant", tag="places"
):
    """Recognises places by matching a frame's keypoints against reference views."""

    zoom: float  # from the reference images to the views
    views: tuple[ReferenceView, ...]

    @property
    def bits(self) -> int:
        return COLOURED_BITS

    def validate(self, classes: int, neurons: int) -> None:
        if not 1e-3 <= self.zoom <= 100:
            raise ModelError(f"its zoom is {self.zoom}; expected 0.001 to 100")
        if len(self.views) > MAX_VIEWS or {view.owner for view in self.views} != set(range(classes)):
            raise ModelError(f"expected views of each of its classes, and at most {MAX_VIEWS} in all")
        for view in self.views:
            check_array("a view's words", view.words, np.int16, (range(MAX_MARKS + 1),), (0, neurons - 1))
            check_array("a view's marks", view.marks, np.uint8, (len(view.words), 4))
            check_array("a view's levels", view.marks[:, 3], np.uint8, view.words.shape, (0, LEVELS - 1))

    def look(self, pixels: Pixels, count: int, scale: float) -> list[Found]:
        """At the references' scale, for a place within the frame; and as if the place filled it."""
        size = size_of(pixels)
        within, filling = (
            min(self.zoom * scale, orb.zoom_to(_LARGEST_SEARCH, size)),
            orb.zoom_to(orb.WINDOW, size),
        )
        zooms = [within] if 1 / _ALIKE < within / filling < _ALIKE else [within, filling]
        return [orb.spread(orb.zoomed(pixels, zoom), count, zoom) for zoom in zooms]

    def measure(self, found: Found, containers: Containers) -> Measure:
        spots, points = np.zeros(len(containers.radii), int), np.zeros(len(containers.radii), complex)
        for view, (count, point) in zip(
            self.views, match(found, containers.centres, self.views), strict=True
        ):
            if count > spots[view.owner]:
                spots[view.owner], points[view.owner] = count, point / found.zoom
        return Measure(distance_of(spots), points)
