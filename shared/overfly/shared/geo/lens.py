"""A camera's optics, apart from the size of its frames."""

import json
import math
from pathlib import Path
from typing import Any, Self

import msgspec
import numpy as np

from overfly.shared.errors import OverflyError

MAX_OBLIQUITY = 70.0  # degrees from straight down; rays nearer the horizon are dropped
_MATRICES = "camera_matrix", "distortion_coefficients"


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
        """The lens for a focal length and a frame width in the same unit, millimetres or pixels."""
        return cls(field_of_view=math.degrees(2 * math.atan2(width / 2, focal_length)))

    @classmethod
    def of_equivalent(cls, focal_length: float, size: tuple[int, int]) -> Self:
        """From a 35 mm equivalent focal length, for frames of this width and height."""
        # The figure refers to the whole sensor's diagonal, and a 16:9 frame is a crop of a 4:3 sensor.
        shape = min(size) / max(size) if max(size) < 1.6 * min(size) else 3 / 4
        long_side = math.hypot(36, 24) / math.hypot(1, shape)
        return cls.of_focal_length(focal_length, long_side * size[0] / max(size))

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
        """From the file that OpenCV's calibration samples write, or a ROS camera's YAML file."""
        with path.open("rb") as file:
            data = file.read(1 << 24)
        text = data.decode(json.detect_encoding(data), errors="replace")
        try:
            stated = _read_opencv(text) if "opencv-matrix" in text else _read_ros(text)
            model = str(stated.get("distortion_model") or "plumb_bob").lower()
            matrix, distortion = (np.array(stated[name], float) for name in _MATRICES)
            size = int(stated["image_width"]), int(stated["image_height"])
            matrix = matrix.reshape(3, 3)
            if not (min(*size, matrix[0, 0]) > 0 and distortion.ndim):
                raise ValueError
        except (KeyError, TypeError, ValueError, OverflowError) as error:
            mark = getattr(error.__cause__, "problem_mark", None)
            raise LensError(
                f"{path} is not an OpenCV calibration or a ROS one; expected camera_matrix, "
                "distortion_coefficients, image_width and image_height."
                + (f" Line {mark.line + 1} is not valid YAML." if mark else "")
            ) from error
        if model not in ("plumb_bob", "rational_polynomial"):
            raise LensError(
                f"{path} has the distortion model {model!r}; expected plumb_bob or rational_polynomial. "
                "Calibrate with the pinhole model."
            )
        return cls.of_calibration(matrix, distortion, size)

    def cropped(self, factor: float) -> Self:
        """The lens of the middle of the frame, whose width is the whole frame's divided by `factor`."""
        if factor == 1:
            return self
        view = self.of_focal_length(self.focal_length(factor), 1).field_of_view
        centre = self.centre[0] * factor, self.centre[1] * factor
        return msgspec.structs.replace(self, field_of_view=view, centre=centre)

    def focal_length(self, width: float) -> float:
        """In pixels, for a frame of this width."""
        return width / 2 / math.tan(math.radians(self.field_of_view) / 2)

    def ground_resolution(self, width: int, height: float, camera: np.ndarray) -> float:
        """Metres a pixel in the middle of a frame taken from `height` metres; `camera` is Pose.camera()."""
        return (
            height / max(camera.item(2, 0), math.cos(math.radians(MAX_OBLIQUITY))) / self.focal_length(width)
        )


def _read_opencv(text: str) -> dict[str, Any]:
    import cv2

    try:
        stored = cv2.FileStorage(text.lstrip(), cv2.FILE_STORAGE_READ | cv2.FILE_STORAGE_MEMORY)
        sides = {name: stored.getNode(name).real() for name in ("image_width", "image_height")}
        fisheye = {"distortion_model": "fisheye"} if stored.getNode("fisheye_model").real() == 1 else {}
        return {name: stored.getNode(name).mat() for name in _MATRICES} | sides | fisheye
    except (cv2.error, SystemError) as error:
        raise ValueError from error


def _read_ros(text: str) -> dict[str, Any]:
    """OpenCV's own YAML parser cannot read these."""
    import yaml

    try:
        stated = dict(yaml.safe_load(text.removeprefix("%YAML:1.0")))  # added for OpenCV's sake, and not YAML
    except (yaml.YAMLError, RecursionError) as error:
        raise ValueError from error
    return stated | {name: [float(value) for value in stated[name]["data"]] for name in _MATRICES}
