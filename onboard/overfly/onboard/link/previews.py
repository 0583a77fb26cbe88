"""Small pictures for the ground: previews of frames, and a thumbnail of each zone as evidence."""

from collections import deque
from collections.abc import Callable, Container

import cv2
import numpy as np

from overfly.onboard.pipeline.geometry.view import View
from overfly.shared.geo.zones import GroundZone, MapChanges
from overfly.shared.messages import Thumbnail
from overfly.shared.pixels import Bytes, Pixels, Yuv420, resized, size_of, to_bgr

THUMBNAIL_SIDE = 96
_PICTURES = 4  # a zone is listed a second or two after it was seen, when the camera may have moved on
_MOST_WAITING = 512  # zones
_QUALITY = 60


def shrink(pixels: Pixels, width: int) -> Bytes:
    """BGR, with its longer side at most `width`. It shares no memory with the camera's buffer."""
    full = size_of(pixels)
    factor = min(1.0, width / max(full))
    size = max(2, round(full[0] * factor / 2) * 2), max(2, round(full[1] * factor / 2) * 2)
    if isinstance(pixels, Yuv420):
        return to_bgr(resized(pixels, size))
    return cv2.resize(pixels, size, interpolation=cv2.INTER_AREA)


def jpeg(picture: Bytes) -> bytes:
    """A BGR picture as a small JPEG file's bytes."""
    options = [cv2.IMWRITE_JPEG_QUALITY, _QUALITY, cv2.IMWRITE_JPEG_OPTIMIZE, 1]
    return cv2.imencode(".jpg", picture, options)[1].tobytes()


class ThumbnailQueue:
    """Zones that wait for a thumbnail, and the last few located pictures to cut one from.

    `update` may be called on one thread, and the rest on another.
    """

    def __init__(self) -> None:
        self._pictures: deque[tuple[int, Bytes, Callable[[], View | None]]] = deque(maxlen=_PICTURES)
        self._waiting: dict[int, GroundZone] = {}

    def update(self, changes: MapChanges, done: Container[int]) -> None:
        """Follow the map's changes. The zones whose ids are in `done` have their thumbnails."""
        for number in [*changes.withdrawn, *(ended for ended, _ in changes.merged)]:
            self._waiting.pop(number, None)
        waiting = {} if changes.whole else self._waiting.copy()
        waiting |= {zone.id: zone for zone in changes.zones}
        self._waiting = dict([item for item in waiting.items() if item[0] not in done][-_MOST_WAITING:])

    def add(self, frame: int, picture: Bytes, view: Callable[[], View | None]) -> None:
        """Keep a frame's picture, at any size. `view` gives its view as solved by the time of a cut."""
        self._pictures.append((frame, picture, view))

    def cut(self) -> list[Thumbnail]:
        """Thumbnails of the waiting zones that are in view, each from the picture that centres it best."""
        zones = list(self._waiting.copy().values())
        pictures = [
            (frame, picture, view) for frame, picture, now in self._pictures if zones and (view := now())
        ]
        if not pictures:
            return []
        places = np.array([(zone.longitude, zone.latitude) for zone in zones])
        spots = np.array([view.pixels_of(places) / view.optics.size for *_, view in pictures])
        off_centre = np.nan_to_num(np.abs(spots - 0.5).max(axis=2), nan=1.0)
        thumbnails = []
        for index in np.flatnonzero(off_centre.min(axis=0) < 0.5).tolist():
            best = int(off_centre[:, index].argmin())
            frame, picture, _ = pictures[best]
            size = np.array(size_of(picture))
            corner = np.minimum(spots[best, index] * size - THUMBNAIL_SIDE / 2, size - THUMBNAIL_SIDE)
            left, top = np.maximum(corner, 0).astype(int)
            crop = picture[top : top + THUMBNAIL_SIDE, left : left + THUMBNAIL_SIDE]
            thumbnails.append(Thumbnail(zones[index].id, frame, jpeg(crop)))
            self._waiting.pop(zones[index].id, None)
        return thumbnails
