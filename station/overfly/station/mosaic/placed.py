"""Where a picture lies on the ground: by its solved view, or by the four corners of its footprint."""

from collections.abc import Callable
from typing import NamedTuple

import cv2
import numpy as np
from numpy.typing import ArrayLike

from overfly.onboard.pipeline.geometry.projection import ground_to_pixels
from overfly.onboard.pipeline.geometry.view import View
from overfly.shared.geo.earth import offsets_between, wrap

_CORNERS = np.array([(0, 0), (1, 0), (1, 1), (0, 1)], np.float32)


class PlacedPicture(NamedTuple):
    """A picture's position on the ground, in longitudes and latitudes."""

    outline: np.ndarray  # places round the ground that it shows
    beneath: np.ndarray  # the place that it looks at most directly
    error: float  # metres by which it may disagree with its neighbours
    # For each place: x and y as shares of the picture's sides, which run on outside it; and if it is shown.
    spots_of: Callable[[np.ndarray], tuple[np.ndarray, np.ndarray]]

    @classmethod
    def of_view(cls, view: View) -> "PlacedPicture | None":
        """Place a picture by its solved view. Returns None if it shows no ground."""

        def spots_of(places: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
            east, north = offsets_between(view.place, places).T.copy()
            seen = ground_to_pixels(view.projection, np.zeros((1, 2)), east, north)[0]
            return seen[:2].T / view.optics.size, seen[2] >= 0

        if (border := view.border()) is None:
            return None
        return cls(view.to_degrees(border), view.place, view.tilt_error * view.height, spots_of)

    @classmethod
    def of_footprint(cls, footprint: ArrayLike) -> "PlacedPicture | None":
        """From the picture's corners, clockwise from its top left. None if they make no such shape."""
        corners = np.asarray(footprint, float)
        if corners.shape != (4, 2) or not (abs(corners) <= (360, 89)).all():
            return None
        beneath = corners[0] + wrap(corners - corners[0]).mean(axis=0)
        offsets = offsets_between(beneath, corners).astype(np.float32)
        if not (cv2.isContourConvex(offsets) and cv2.contourArea(offsets) > 1):
            return None
        matrix = cv2.getPerspectiveTransform(offsets, _CORNERS)

        def spots_of(places: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
            projected = offsets_between(beneath, places) @ matrix[:, :2].T + matrix[:, 2]
            spots = projected[:, :2] / np.maximum(projected[:, 2:], 1e-6)
            return spots, ((spots >= 0) & (spots < 1)).all(axis=1)

        return cls(corners, beneath, 0.0, spots_of)
