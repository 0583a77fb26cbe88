"""When things happened in a recording: its frames, its gaps, and the frame that showed each new zone."""

import math
from bisect import bisect_right
from collections import deque
from contextlib import suppress
from operator import itemgetter

import msgspec

from overfly.onboard.recorder import Record
from overfly.onboard.recorder.channels import CAMERA
from overfly.shared.geo.zones import MapChanges
from overfly.shared.messages import MALFORMED
from overfly.station.client.connection import PATIENCE
from overfly.station.page.photos import FrameIndex, ZonesSummary

PICTURE_LAG = 3.0  # seconds by which a picture may follow its frame's zones
_MAP_LAG = 30.0  # seconds by which the map may follow the frames


class _Numbered(msgspec.Struct, gc=False):
    """Of a preview, its `frame`; of a camera record, its `capture` with an `index`."""

    frame: int = 0
    index: int = 0
    capture: "_Numbered | None" = None


def frame_of(record: Record) -> int | None:
    """The number of the frame in a preview's or the camera's record; None if it is damaged."""
    with suppress(*MALFORMED):
        numbered = msgspec.json.decode(record.data, type=_Numbered)
        return numbered.capture.index if numbered.capture else numbered.frame
    return None


class Timeline:
    """Takes a recording's records in order. Times are on the recording's clock, and the lists only grow."""

    def __init__(self) -> None:
        self.photos = FrameIndex()
        self.zones: list[float] = []  # of each zones message
        self.pictures: list[float] = []  # a picture counts from its frame's zones, if those were recorded
        self.gaps: list[tuple[float, float]] = []
        self._last = math.inf
        self._recent: deque[tuple[int, float]] = deque(maxlen=1024)  # frames and their times
        self._listed: set[int] = set()
        self._early: list[tuple[float, float]] = []  # from when to show a change of the map, and its own time

    def take(self, record: Record) -> bool:
        """Returns whether a gap ends with this record."""
        before, self._last = min(self._last, record.time), record.time
        if after_gap := record.time - before > PATIENCE:
            self.gaps.append((before, record.time))
        if record.topic == "zones":
            with suppress(*MALFORMED):
                glance = msgspec.json.decode(record.data, type=ZonesSummary)
                self.photos.add(glance, record.time)
                self.zones.append(record.time)
                self._recent.append((glance.frame, record.time))
        elif record.topic in ("preview", CAMERA) and (frame := frame_of(record)) is not None:
            self.photos.pictured(frame)
            heard = next((time for number, time in reversed(self._recent) if number == frame), None)
            self.pictures.append(picture_time(record, heard))
        return after_gap

    def change_map(self, changes: MapChanges, time: float) -> None:
        """The map lags the camera, so new zones are dated back to the frame that showed them."""
        new = [zone for zone in changes.zones if zone.id not in self._listed]
        self._listed.update(zone.id for zone in new)
        since = max([time - _MAP_LAG, *(shown for shown, _ in self._early[-1:])])
        if new:
            frame = self.photos.showing(new, since)
            self._early.append((frame.time if frame else time, time))

    def map_time(self, now: float) -> float:
        """The time of the map that goes with the frame at `now`."""
        index = bisect_right(self._early, now, key=itemgetter(0))
        return max(now, self._early[index - 1][1]) if index else now


def picture_time(record: Record, heard: float | None) -> float:
    """From when a picture is shown: when its frame's zones were `heard`, if that was just before."""
    return heard if heard is not None and 0 <= record.time - heard < PICTURE_LAG else record.time
