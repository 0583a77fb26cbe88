"""A lens at one frame size: from pixels to rays."""

import math
from functools import lru_cache

import cv2
import numpy as np
from msgspec.structs import replace

from overfly.shared.geo.lens import Lens

# By EXIF orientation: takes an offset from the middle of the stored picture to one in the turned picture.
_TURNS = {
    1: ((1, 0), (0, 1)),
    2: ((-1, 0), (0, 1)),
    3: ((-1, 0), (0, -1)),
    4: ((1, 0), (0, -1)),
    5: ((0, 1), (1, 0)),
    6: ((0, -1), (1, 0)),
    7: ((0, -1), (-1, 0)),
    8: ((0, 1), (-1, 0)),
}


class Optics:
    """A lens at one frame size. A ray is (forward, right, down) from the camera, with forward 1."""

    def __init__(self, lens: Lens, size: tuple[int, int], orientation: int) -> None:
        self.lens, self.size, self.orientation = lens, size, orientation
        self.stored_width = size[0] if orientation < 5 else size[1]
        turn, focal_length = np.array(_TURNS[orientation], float), lens.focal_length(self.stored_width)
        self.focal_length = focal_length  # pixels
        # Takes a distorted (right, down, 1) to pixels from the frame's top left corner.
        self.to_pixels = np.column_stack(
            [
                turn * (focal_length, focal_length * lens.aspect),
                turn @ lens.centre * self.stored_width + np.divide(size, 2),
            ]
        )
        self.from_pixels = np.linalg.inv(np.vstack([self.to_pixels, (0, 0, 1)]))
        self.distortion = np.zeros(8)
        self.distortion[: len(lens.distortion)] = lens.distortion
        steps = np.arange(4) / 4
        across = np.concatenate([steps, np.ones(4), 1 - steps, np.zeros(4)])
        self.border = self.rays(np.column_stack([across, np.roll(across, 4)]) * size)
        self.corners = self.border[::4].copy()
        # Beyond the frame the distortion polynomial may fold back into it.
        self.widest = float((self.border[:, 1:] ** 2).sum(axis=1).max()) * 1.001

    def rays(self, pixels: np.ndarray) -> np.ndarray:
        points = pixels @ self.from_pixels[:2, :2].T + self.from_pixels[:2, 2]
        if self.lens.distortion:
            # OpenCV 5 folded undistortPointsIter into undistortPoints. Five rounds, the default, are too few.
            undistort = getattr(cv2, "undistortPointsIter", cv2.undistortPoints)
            until = cv2.TERM_CRITERIA_COUNT | cv2.TERM_CRITERIA_EPS, 100, 1e-9
            points = undistort(points[:, None], np.eye(3), self.distortion, R=None, P=None, criteria=until)[
                :, 0
            ]
        return np.column_stack([np.ones(len(points)), points])


optics_of = lru_cache(maxsize=64)(Optics)


@lru_cache(maxsize=32)
def corrected(optics: Optics, zoom: float, bend: float) -> Optics:
    """The optics whose ray is the given one's d divided by e^zoom × (1 + bend × |d|²)."""
    lens, grow = optics.lens, math.exp(zoom)
    stated = np.linspace(0.02, 1.05, 24) * math.sqrt(optics.widest)
    k1, k2, p1, p2, k3, k4, k5, k6 = optics.distortion
    r = stated**2
    radial = (1 + r * (k1 + r * (k2 + r * k3))) / (1 + r * (k4 + r * (k5 + r * k6)))
    # Fit OpenCV's rational model to the two together. With a little damping, since it has terms to spare.
    factor, r = radial * (1 + bend * r), r / (grow * (1 + bend * r)) ** 2
    terms = np.column_stack([r, r**2, r**3, -factor * r, -factor * r**2])
    damped, wanted = np.vstack([terms, 1e-5 * np.eye(5)]), np.append(factor - 1, np.zeros(5))
    k1, k2, k3, k4, k5 = np.linalg.lstsq(damped, wanted, rcond=None)[0].tolist()
    degrees = min(
        max(math.degrees(2 * math.atan2(optics.stored_width / 2, optics.focal_length * grow)), 0.5), 170
    )
    distortion = k1, k2, float(p1) * grow, float(p2) * grow, k3, k4, k5, 0.0
    return Optics(
        replace(lens, field_of_view=degrees, distortion=distortion), optics.size, optics.orientation
    )
