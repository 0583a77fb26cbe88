"""Where images lie on the ground, from their footprints: what overlaps, and what is one object."""

from collections.abc import Sequence

import cv2
import numpy as np
import shapely

from overfly.shared.geo.earth import metres_per_degree, wrap
from overfly.shared.pixels import Bytes
from overfly.trainer.data.dataset import Dataset, Example

MARGIN = 0.08  # of a footprint's diagonal: for its error, and for ground that merely continues
_MASK_SIDE = 400  # masks are reduced to about this
_MOST_IMAGES = 12  # a class in more than these is not checked for resting on one object
_SPECK = 0.05  # the share of a class that may lie elsewhere


class Site:
    """Metres east and north of some images, by their footprints."""

    def __init__(self, examples: Sequence[Example]) -> None:
        placed = (example.footprint for example in examples if example.footprint is not None)
        self._origin = next(placed, np.zeros((1, 2)))[0]

    def ground(self, example: Example, pixels: np.ndarray) -> np.ndarray:
        """The ground positions of these (x, y) pixels of an image that has a footprint."""
        assert example.footprint is not None
        corners = wrap(example.footprint - self._origin) * metres_per_degree(self._origin[1])
        middle = corners.mean(axis=0)
        frame = np.array([(0, 0), (1, 0), (1, 1), (0, 1)], np.float32)
        turn = cv2.getPerspectiveTransform(frame, (corners - middle).astype(np.float32))
        return cv2.perspectiveTransform((pixels / example.size)[None], turn)[0] + middle

    def outline(
        self, example: Example, rows: slice = slice(None), columns: slice = slice(None)
    ) -> shapely.Polygon:
        """The ground that an image, or this part of it, shows, with the margin round it."""
        (left, right, _), (top, bottom, _) = columns.indices(example.size[0]), rows.indices(example.size[1])
        corners = self.ground(example, np.array([(left, top), (right, top), (right, bottom), (left, bottom)]))
        return shapely.MultiPoint(corners).convex_hull.buffer(self.margin(example), quad_segs=2)

    def margin(self, example: Example) -> float:
        """How far from where its footprint puts it an image's ground may be, in metres."""
        first, last = self.ground(example, np.array([(0, 0), example.size]))
        return MARGIN * float(np.hypot(*(last - first)))


def reduced_mask(example: Example) -> tuple[Bytes, int]:
    """An example's mask, subsampled, and the step in pixels between its samples."""
    assert example.read_mask
    step = -(-max(example.size) // _MASK_SIDE)
    return example.read_mask()[::step, ::step], step


def on_one_object(dataset: Dataset) -> tuple[str, ...]:
    """The classes whose labels are all one object or one connected patch, however many images show it."""
    site = Site(dataset.examples)
    lone = []
    for label, name in enumerate(dataset.classes):
        showing = [example for example in dataset.examples if example.areas[label]]
        placed = len(showing) == 1 or all(example.footprint is not None for example in showing)
        if placed and 0 < len(showing) <= _MOST_IMAGES and all(example.read_mask for example in showing):
            patches = [patch for example in showing for patch in _patches(site, example, label, len(showing))]
            outlines, areas = [patch for patch, _ in patches], np.array([area for _, area in patches])
            objects = shapely.get_parts(shapely.union_all(outlines))
            if any(
                areas[shapely.intersects(o, outlines)].sum() >= (1 - _SPECK) * areas.sum() for o in objects
            ):
                lone.append(name)
    return tuple(lone)


def _patches(site: Site, example: Example, label: int, images: int) -> list[tuple[shapely.Geometry, int]]:
    """A class's connected areas with their pixels: on the ground, if several `images` must be matched."""
    mask, step = reduced_mask(example)
    contours, _ = cv2.findContours((mask == label).view(np.uint8), cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_SIMPLE)
    patches = []
    for contour in contours:
        points, reach = np.tile(contour[:, 0], (4 if len(contour) < 3 else 1, 1)) * step, step / 2
        if images > 1:
            points, reach = site.ground(example, points), site.margin(example) / 2
        outline = shapely.make_valid(shapely.Polygon(points)).buffer(reach, quad_segs=2)
        patches.append((outline, int(cv2.contourArea(contour) + 1) * step**2))
    return patches
