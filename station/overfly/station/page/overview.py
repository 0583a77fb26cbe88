"""What playback needs from the whole of a recording: the track, each status and scene, and the thumbnails."""

import math
import threading
from dataclasses import replace
from typing import Any

import msgspec
import numpy as np

from overfly.onboard.frame import Frame
from overfly.onboard.link.previews import ThumbnailQueue
from overfly.onboard.link.state import LEG_POINTS
from overfly.onboard.pipeline.geometry.exposure import exposure_of
from overfly.onboard.pipeline.geometry.view import Camera, View
from overfly.onboard.recorder import Record, Recording
from overfly.onboard.recorder.channels import CAMERA, MAP, POSE, SOLVED, Fix, Image, Solved, SolvedFrame
from overfly.shared.errors import OverflyError
from overfly.shared.geo.earth import moved_by, offsets_between
from overfly.shared.geo.pose import Attitude
from overfly.shared.geo.zones import MapChanges
from overfly.shared.messages import (
    MALFORMED,
    TOPICS,
    Leg,
    Message,
    Scene,
    Status,
    Thumbnail,
    Thumbnails,
    Track,
    Zones,
)
from overfly.station.page.frames import small_picture
from overfly.station.page.models import ModelHistory
from overfly.station.page.moment import Point
from overfly.station.page.timeline import Timeline

_TYPES: dict[str, Any] = dict.fromkeys(TOPICS, Message) | {
    CAMERA: Image,
    POSE: Fix,
    MAP: MapChanges,
    SOLVED: Solved,
}
_DECODERS = {topic: msgspec.json.Decoder(kind) for topic, kind in _TYPES.items()}
_TRACK_INTERVAL = 0.4  # seconds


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
        self.track: list[tuple[float, Point | None]] = []  # None where it breaks off
        self.models, self.timeline = ModelHistory(), Timeline()
        self.thumbnails: dict[int, Thumbnail] = {}  # replaced, never changed
        self.read = recording.start  # how far; infinite at the end
        self._recording = recording
        self._problem: str | None = None
        self._closed = False
        self._legs: dict[int, int] = {}  # the points taken from each
        self._zones: Record | None = None
        self._queue = ThumbnailQueue()
        self._solved: dict[int, SolvedFrame] = {}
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
            for record in self._recording.records(_TYPES):
                if self._closed:
                    return
                if self.timeline.take(record) and self.track and not self._legs:  # legs catch up
                    self.track.append((record.time, None))
                if record.topic == "zones":  # many, and needed only where a frame was recorded too
                    self._zones = record
                elif record.topic != "preview":
                    self._take(decode(record), record.time)
                self.read = record.time
            self._keep(self._queue.cut())
        except (OSError, OverflyError) as error:
            self._problem = f"The rest of the recording cannot be read: {error}"
        finally:
            self.read = math.inf

    def _take(self, item: object, time: float) -> None:
        match item:
            case Status():
                self.statuses.append((time, item))
                self.models.take(item.model, time)
            case Scene():
                self.scenes.append((time, item))
            case Fix() if (
                not (self.track and self.track[-1][1]) or time >= self.track[-1][0] + _TRACK_INTERVAL
            ):
                self.track.append((time, (item.longitude, item.latitude)))
            case Track():
                for leg in item.legs:
                    self._add_leg(leg, time)
            case Thumbnails():
                self._keep(list(item.thumbnails))
            case Image():
                self._keep(self._queue.cut())  # first, since this one has yet to be solved
                self._add_photo(item)
            case Solved():
                self._solved |= {frame.index: frame for frame in item.frames}
                self._keep(self._queue.cut())
            case MapChanges():
                self.models.meet(item.classes or ())
                self.timeline.change_map(item, time)
                self._queue.update(item, done=self.thumbnails)  # cut later: the poses for it follow

    def _add_leg(self, leg: Leg, time: float) -> None:
        joined = leg.number in self._legs or self._legs.get(leg.number - 1) == LEG_POINTS
        if self.track and not joined:
            self.track.append((time, None))
        self.track += [(time, (x / 1e7, y / 1e7)) for x, y in leg.points[self._legs.get(leg.number, 0) :]]
        self._legs[leg.number] = len(leg.points)

    def _add_photo(self, image: Image) -> None:
        """The aircraft records no thumbnails, so they are cut from its frames as it would have cut them."""
        zones = decode(self._zones) if self._zones else None
        if not (isinstance(zones, Zones) and zones.pose and zones.frame == image.capture.index):
            return
        if (picture := small_picture(image.data)) is None:
            return
        frame = Frame(picture, 0.0, 0, lens=image.capture.lens, orientation=image.capture.orientation)
        self._queue.add(zones.frame, picture, lambda: self._view(frame, zones))

    def _view(self, frame: Frame, zones: Zones) -> View | None:
        """As solved; or as stated, and then fitted to the footprint that the aircraft gave it."""
        solved = self._solved.get(zones.frame)
        exposure = exposure_of(
            frame, solved.pose if solved else zones.pose, Camera(lens=solved.lens if solved else None)
        )
        if exposure is None or solved:
            return exposure.view if exposure else None
        view = exposure.view
        if (border := view.border()) is None or len(zones.footprint or ()) != 4:
            return None
        stated, flown = (
            border[::4] @ (1j, 1),
            offsets_between(view.place, np.array(zones.footprint)) @ (1j, 1),
        )
        factor = np.vdot(stated - stated.mean(), flown) / np.vdot(stated - stated.mean(), stated)
        shift = flown.mean() - factor * stated.mean()
        longitude, latitude = moved_by(view.place, np.array([shift.imag, shift.real])).tolist()
        rotation = Attitude(float(np.angle(factor, deg=True))).matrix() @ view.rotation
        return replace(
            view,
            latitude=latitude,
            longitude=longitude,
            height=float(abs(factor)) * view.height,
            rotation=rotation,
        )

    def _keep(self, thumbnails: list[Thumbnail]) -> None:
        if thumbnails:
            self.thumbnails = self.thumbnails | {thumbnail.zone: thumbnail for thumbnail in thumbnails}
