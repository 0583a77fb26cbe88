"""A picture that can be labelled, wherever it comes from."""

import hashlib
import os
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Self

import cv2
import numpy as np

from overfly.onboard.frame import Frame
from overfly.shared.geo.pose import Pose
from overfly.shared.imaging.images import ImageHeader, decode_image, read_header, reduction_for
from overfly.shared.pixels import Bytes, resized
from overfly.station.suggest.stills import resolution_of, still

_LONGEST_SHOWN = 8192  # pixels; a tablet's browser gives up on more


@dataclass(frozen=True, eq=False)
class Picture:
    """A picture file's bytes, which are read when they are needed, with its names and scale."""

    origin: str  # tells it from every other picture, and is the same at each start
    name: str  # for the user
    file_name: str  # for its copy in the label folder
    read: Callable[[], bytes]
    resolution: float | None = None  # metres a pixel
    path: Path | None = None  # if it is one of the user's files
    pose: Pose | None = None

    @classmethod
    def of_file(cls, path: Path, name: str, resolution: float | None, pose: Pose | None = None) -> Self:
        """A photo. Its folder is resolved, but not the photo, so a link is labelled where the link is."""
        path = path.parent.resolve() / path.name
        return cls(str(path), name, path.name, path.read_bytes, resolution, path, pose)

    @classmethod
    def of_frame(cls, frame: Frame, origin: str, name: str, file: Path) -> Self:
        """A frame as a JPEG that states its scale. It waits in `file`, whose name its copy will have."""
        resolution = resolution_of(frame)
        file.write_bytes(still(frame, resolution, None))
        return cls(origin, name, file.name, file.read_bytes, resolution, pose=frame.pose)

    @cached_property
    def key(self) -> str:
        """The name by which the page refers to this picture."""
        return hashlib.sha256(os.fsencode(self.origin)).hexdigest()[:16]

    @cached_property
    def header(self) -> ImageHeader:
        return read_header(self.path or self.read(), self.name)

    def pixels(self, scale: float = 1.0) -> Bytes:
        """The upright picture as BGR, enlarged by `scale`. Raises FrameError or OSError."""
        reduce = reduction_for(scale) if self.header.is_jpeg else 1
        image = decode_image(self.read(), self.name, reduce, self.header)
        width, height = (max(round(side * scale), 1) for side in self.header.size)
        return image if image.shape[:2] == (height, width) else np.asarray(resized(image, (width, height)))

    def jpeg(self, longest: int = _LONGEST_SHOWN) -> bytes:
        """For a browser: upright, and no longer than `longest`."""
        scale = min(1.0, longest / max(self.header.size))
        if scale == 1 and self.header.is_jpeg and self.header.orientation == 1:
            return self.read()
        return cv2.imencode(".jpg", self.pixels(scale), (cv2.IMWRITE_JPEG_QUALITY, 90))[1].tobytes()
