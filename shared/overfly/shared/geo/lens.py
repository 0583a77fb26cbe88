"""A camera's optics, apart from the size of its frames."""

import math
from pathlib import Path
from typing import Self

import msgspec
import numpy as np

from overfly.shared.errors import OverflyError

MAX_OBLIQUITY = 70.0  # degrees from straight down; rays nearer the horizon are dropped


class LensError(OverflyError, ValueError):
    """A field of view or calibration that no lens has. A ValueError too, so that msgspec reports it."""


class Lens(msgspec.Struct, frozen=True, kw_only=True, omit_defaults=True):
    """OpenCV's pinhole model, in units of the frame's width so that it holds for any resolution."""

    field_of_view: float  # degrees across the frame's width, before distortion
    centre: tuple[float, float] = (0.0, 0.0)  # the principal point, right of and below the frame's middle
    aspect: float = 1.0  # fy / fx
    distortion: tuple[float, ...] = ()  # k1, k2, p1, p2[, k3[, k4, k5, k6]]

    def __post_init__(self) -> None:
        if not 0.5 <= self.field_of_view <= 170:
            raise LensError(
                f"The field of view is {self.field_of_view:g}°; expected 0.5 to 170. "
                "Give the angle across the frame's width, in degrees."
            )
        if len(self.distortion) not in (0, 4, 5, 8) or not all(map(math.isfinite, self.distortion)):
            raise LensError(
                f"The lens distortion is {list(self.distortion)}; expected 4, 5 or 8 numbers. "
                "Calibrate with OpenCV's standard or rational model."
            )
        if not (0.5 <= self.aspect <= 2 and all(abs(offset) <= 1 for offset in self.centre)):
            raise LensError("The lens's camera matrix does not fit its image size. Calibrate it again.")

    @classmethod
    def of_focal_length(cls, focal_length: float, width: float) -> Self:
        """Both in one unit: millimetres on the sensor, or pixels."""
        return cls(field_of_view=math.degrees(2 * math.atan2(width / 2, focal_length)))

    @classmethod
    def of_equivalent(cls, focal_length: float, size: tuple[int, int]) -> Self:
        """From a 35 mm equivalent focal length, for frames of this width and height."""
        # The figure refers to the whole sensor's diagonal, and a 16:9 frame is a crop of a 4:3 sensor.
        shape = size[1] / size[0] if size[0] < 1.6 * size[1] else 3 / 4
        return cls.of_focal_length(focal_length, math.hypot(36, 24) / math.hypot(1, shape))

    @classmethod
    def of_calibration(cls, matrix: np.ndarray, distortion: np.ndarray, size: tuple[int, int]) -> Self:
        """From what cv2.calibrateCamera returns for images of this width and height."""
        (fx, _, cx), (_, fy, cy), _ = np.asarray(matrix, float).tolist()
        width, height = size
        terms = np.ravel(distortion).astype(float).tolist()
        return cls(
            field_of_view=cls.of_focal_length(fx, width).field_of_view,
            # OpenCV counts from the middle of the first pixel.
            centre=((cx + 0.5 - width / 2) / width, (cy + 0.5 - height / 2) / width),
            aspect=fy / fx,
            distortion=tuple(terms if any(terms[8:]) else terms[:8]),
        )

    @classmethod
    def read(cls, path: Path) -> Self:
        """From the YAML, XML or JSON file that OpenCV's calibration samples write."""
        import cv2

        with path.open(encoding="utf-8-sig", errors="replace") as file:
            text = file.read(1 << 24)
        try:
            stored = cv2.FileStorage(text.lstrip(), cv2.FILE_STORAGE_READ | cv2.FILE_STORAGE_MEMORY)
            matrix, distortion = (
                stored.getNode(n).mat() for n in ("camera_matrix", "distortion_coefficients")
            )
            width, height = (int(stored.getNode(name).real()) for name in ("image_width", "image_height"))
            complete = np.shape(matrix) == (3, 3) and distortion is not None and min(width, height) > 0
        except (cv2.error, SystemError, OverflowError, ValueError):
            complete = False
        if not complete:
            raise LensError(
                f"{path} is not an OpenCV calibration; expected camera_matrix, distortion_coefficients, "
                "image_width and image_height. Write it with cv2.FileStorage."
            )
        return cls.of_calibration(matrix, distortion, (width, height))

    def focal_length(self, width: float) -> float:
        """In pixels, for a frame of this width."""
        return width / 2 / math.tan(math.radians(self.field_of_view) / 2)

    def ground_resolution(self, width: int, height: float, camera: np.ndarray) -> float:
        """Metres a pixel in the middle of a frame taken from `height` metres; `camera` is Pose.camera()."""
        return (
            height
            / max(float(camera[2, 0]), math.cos(math.radians(MAX_OBLIQUITY)))
            / self.focal_length(width)
        )
