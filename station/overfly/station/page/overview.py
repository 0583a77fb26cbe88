"""What playback needs from the whole of a recording: the track, each status and scene, and the thumbnails."""

import math
import threading
from typing import Any

import msgspec

from overfly.onboard.link.thumbnails import RecentPictures
from overfly.onboard.recorder import Record, Recording
from overfly.onboard.recorder.channels import CAMERA, MAP, POSE, Fix, Image
from overfly.shared.errors import OverflyError
from overfly.shared.geo.zones import GroundZone, MapChanges
from overfly.shared.messages import (
    MALFORMED,
    TOPICS,
    Message,
    Scene,
    Status,
    Thumbnail,
    Thumbnails,
    Track,
    Zones,
)
from overfly.station.page.frames import small_picture
from overfly.station.page.moment import Point

_TYPES: dict[str, Any] = dict.fromkeys(TOPICS, Message) | {CAMERA: Image, POSE: Fix, MAP: MapChanges}
_DECODERS = {topic: msgspec.json.Decoder(kind) for topic, kind in _TYPES.items()}
_TRACK_INTERVAL = 0.4  # seconds
_UNPICTURED = 512  # zones that may be waiting for a frame that shows them


def decode(record: Record) -> object:
    """The message in a recording's record; None if it cannot be decoded."""
    try:
        return _DECODERS[record.topic].decode(record.data)
    except MALFORMED:
        return None


class Overview:
    """The track, statuses, scenes and thumbnails of a whole recording.

    Read by a thread of its own, so that a long flight opens at once. Its lists only grow.
    """

    def __init__(self, recording: Recording) -> None:
        self.statuses: list[tuple[float, Status]] = []
        self.scenes: list[tuple[float, Scene]] = []
        self.track: list[tuple[float, Point]] = []
        self.thumbnails: dict[int, Thumbnail] = {}  # replaced, never changed
        self.read = recording.start  # how far; infinite at the end
        self._recording = recording
        self._problem: str | None = None
        self._closed = False
        self._legs: dict[int, int] = {}  # the points taken from each
        self._zones: Record | None = None
        self._album = RecentPictures()
        self._pictured = False
        self._unpictured: dict[int, GroundZone] = {}
        self._thread = threading.Thread(target=self._read, name="overview", daemon=True)
        self._thread.start()

    @property
    def notices(self) -> list[str]:
        if self.read == math.inf:
            return [self._problem] if self._problem else []
        share = (self.read - self._recording.start) / (self._recording.end - self._recording.start or 1)
        return [f"Reading the track, health and thumbnails: {share:.0%}."]

    def close(self) -> None:
        self._closed = True
        self._thread.join()

    def _read(self) -> None:
        try:
            for record in self._recording.records(_TYPES.keys() - {"preview"}):
                if self._closed:
                    return
                if record.topic == "zones":  # many, and needed only where a frame was recorded too
                    self._zones = record
                else:
                    self._take(decode(record), record.time)
                self.read = record.time
        except (OSError, OverflyError) as error:
            self._problem = f"The rest of the recording cannot be read: {error}"
        finally:
            self.read = math.inf

    def _take(self, item: object, time: float) -> None:
        match item:
            case Status():
                self.statuses.append((time, item))
            case Scene():
                self.scenes.append((time, item))
            case Fix() if not self.track or time >= self.track[-1][0] + _TRACK_INTERVAL:
                self.track.append((time, (item.longitude, item.latitude)))
            case Track():
                for leg in item.legs:
                    new = leg.points[self._legs.get(leg.number, 0) :]
                    self.track += [(time, (x / 1e7, y / 1e7)) for x, y in new]
                    self._legs[leg.number] = len(leg.points)
            case Thumbnails():
                self._keep(list(item.thumbnails))
            case Image():
                self._add_photo(item)
            case MapChanges() if self._pictured:
                self._unpictured |= {zone.id: zone for zone in item.zones if zone.id not in self.thumbnails}
                self._cut_thumbnails()

    def _add_photo(self, image: Image) -> None:
        """The aircraft records no thumbnails, so they are cut from its frames as it would have cut them."""
        zones = decode(self._zones) if self._zones else None
        if not (isinstance(zones, Zones) and zones.footprint and zones.frame == image.capture.index):
            return
        if (picture := small_picture(image.data)) is not None:
            self._album.add(zones.frame, picture, zones.footprint)
            self._pictured = True
            self._cut_thumbnails()

    def _cut_thumbnails(self) -> None:
        self._keep(list(self._album.thumbnails(list(self._unpictured.values()))))
        waiting = [zone for zone in self._unpictured.values() if zone.id not in self.thumbnails]
        self._unpictured = {zone.id: zone for zone in waiting[-_UNPICTURED:]}

    def _keep(self, thumbnails: list[Thumbnail]) -> None:
        if thumbnails:
            self.thumbnails = self.thumbnails | {thumbnail.zone: thumbnail for thumbnail in thumbnails}
