"""Small pictures for the ground: previews of frames, and a thumbnail of each zone as evidence."""

from collections import deque
from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import NamedTuple

import cv2
import numpy as np

from overfly.shared.geo.earth import wrap
from overfly.shared.geo.zones import GroundZone
from overfly.shared.messages import Footprint, Thumbnail
from overfly.shared.pixels import Bytes, Pixels, Yuv420, size_of, to_bgr

THUMBNAIL_SIDE = 96
_VIEWS = 4  # a zone is listed a second or two after it was seen, when the camera may have moved on
_QUALITY = 60


def shrink(pixels: Pixels, width: int) -> Bytes:
    """BGR, with its longer side at most `width`. It shares no memory with the camera's buffer."""
    full = size_of(pixels)
    factor = min(1.0, width / max(full))
    size = max(2, round(full[0] * factor / 2) * 2), max(2, round(full[1] * factor / 2) * 2)
    if not isinstance(pixels, Yuv420):
        return cv2.resize(pixels, size, interpolation=cv2.INTER_AREA)
    half = size[0] // 2, size[1] // 2
    planes = zip((pixels.y, pixels.u, pixels.v), (size, half, half), strict=True)
    y, u, v = (cv2.resize(plane, target, interpolation=cv2.INTER_AREA) for plane, target in planes)
    return to_bgr(replace(pixels, y=y, u=u, v=v))


def jpeg(picture: Bytes) -> bytes:
    options = [cv2.IMWRITE_JPEG_QUALITY, _QUALITY, cv2.IMWRITE_JPEG_OPTIMIZE, 1]
    return cv2.imencode(".jpg", picture, options)[1].tobytes()


class _View(NamedTuple):
    frame: int
    picture: Bytes
    footprint: Footprint

    def find(self, zones: Sequence[GroundZone]) -> np.ndarray:
        """Where each zone lies, from (0, 0) at the top left corner to (1, 1) at the bottom right."""
        places = np.array([*self.footprint, *((zone.longitude, zone.latitude) for zone in zones)])
        offsets = (wrap(places - places[0]) * 1e5).astype(np.float32)
        corners = np.array([[0, 0], [1, 0], [1, 1], [0, 1]], np.float32)
        to_picture = cv2.getPerspectiveTransform(offsets[:4], corners)
        return cv2.perspectiveTransform(offsets[None, 4:], to_picture)[0]


class RecentPictures:
    """The last few located pictures."""

    def __init__(self) -> None:
        self._views: deque[_View] = deque(maxlen=_VIEWS)

    def add(self, frame: int, picture: Bytes, footprint: Footprint) -> None:
        self._views.append(_View(frame, picture, footprint))

    def thumbnails(self, zones: Sequence[GroundZone]) -> Iterator[Thumbnail]:
        """Of those zones that a picture shows, each from the one that has it nearest its middle."""
        if not zones or not self._views:
            return
        spots = np.array([view.find(zones) for view in self._views])
        off_centre = np.nan_to_num(np.abs(spots - 0.5).max(axis=2), nan=1.0)
        for index in np.flatnonzero(off_centre.min(axis=0) < 0.5).tolist():
            best = int(off_centre[:, index].argmin())
            view = self._views[best]
            size = np.array(size_of(view.picture))
            corner = np.minimum(spots[best, index] * size - THUMBNAIL_SIDE / 2, size - THUMBNAIL_SIDE)
            left, top = np.maximum(corner, 0).astype(int)
            crop = view.picture[top : top + THUMBNAIL_SIDE, left : left + THUMBNAIL_SIDE]
            yield Thumbnail(zones[index].id, view.frame, jpeg(crop))
