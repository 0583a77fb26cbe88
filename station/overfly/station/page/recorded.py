"""A recording at any moment: the aircraft's own, or what a station saved."""

import threading
from bisect import bisect_right
from contextlib import suppress
from functools import lru_cache
from operator import itemgetter
from pathlib import Path
from typing import Any, Self

from overfly.onboard.recorder import Recording
from overfly.onboard.recorder.channels import CAMERA, MAP, Image
from overfly.shared.messages import FINAL_STATES, Preview, Status, Thumbnail, Zones
from overfly.shared.zone_map import ZoneMap
from overfly.shared.zones import MapChanges, MapError
from overfly.station.connection import PATIENCE
from overfly.station.page.moment import LinkState, Moment, Photo, position
from overfly.station.page.overview import Overview, decode

_CHAPTER = 30.0  # seconds of the recording that are read together
_LOOK_BACK = 10.0  # for the frame that is showing as a chapter starts
_time = itemgetter(0)


class RecordedFlight:
    """Memory does not grow with the frames: only the chapters last looked at are held."""

    def __init__(self, path: Path) -> None:
        self._recording = recording = Recording(path)
        self.name = recording.path.resolve().name
        self.duration: float | None = recording.end - recording.start
        self.overview = Overview(recording)
        self._chapter = lru_cache(3)(lambda number: _Chapter(recording, recording.start + number * _CHAPTER))
        self._lock = threading.Lock()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.overview.close()

    def thumbnail(self, zone: int) -> Thumbnail | None:
        return self.overview.thumbnails.get(zone)

    def at(self, seconds: float) -> Moment:
        recording, overview = self._recording, self.overview
        now = recording.start + max(0.0, seconds)
        now = recording.end if now > recording.end - 1e-3 else now  # a slider rounds
        with self._lock:
            chapter = self._chapter(int((now - recording.start) // _CHAPTER))
            zone_map = chapter.map_at(now)
        status, status_age = _last(overview.statuses, now)
        zones, zones_age = _last(chapter.zones, now)
        picture, picture_age = _last(chapter.pictures, now)
        track = overview.track[: bisect_right(overview.track, now, key=_time)]
        tail = [position(z.pose) for time, z in chapter.zones if (track[-1][0] if track else 0) < time <= now]
        notices = [f"{path.name} is damaged, so some of the flight is missing." for path in recording.damaged]
        return Moment(
            link=_link(status, status_age) if overview.read > now else "recorded",
            map=zone_map,
            track=[point for _, point in track] + list(filter(None, tail)),
            thumbnails=overview.thumbnails,
            status=status,
            status_age=status_age,
            zones=zones,
            zones_age=zones_age,
            scene=_last(overview.scenes, now)[0],
            picture=picture,
            picture_age=picture_age,
            notices=(*notices[:3], *overview.notices),
        )


def _link(status: Status | None, age: float | None) -> LinkState:
    return "lost" if status and status.state not in FINAL_STATES and (age or 0) > PATIENCE else "recorded"


def _last(timed: list[tuple[float, Any]], now: float) -> tuple[Any, float | None]:
    """The latest item by then, and its age."""
    index = bisect_right(timed, now, key=_time)
    return (timed[index - 1][1], now - timed[index - 1][0]) if index else (None, None)


class _Chapter:
    def __init__(self, recording: Recording, start: float) -> None:
        self.zones: list[tuple[float, Zones]] = []
        self.pictures: list[tuple[float, Preview | Photo]] = []
        self._changes: list[tuple[float, MapChanges]] = []
        by_frame: dict[int, Zones] = {}
        for record in recording.records({"zones", "preview", CAMERA, MAP}, start - _LOOK_BACK):
            if record.time > start + _CHAPTER + 1:  # threads may have written a little out of order
                break
            match item := decode(record):
                case Zones():
                    by_frame[item.frame] = item
                    self.zones.append((record.time, item))
                case Preview():
                    self.pictures.append((record.time, item))
                case Image(capture=capture):
                    photo = Photo(capture.index, item.data, by_frame.get(capture.index))
                    self.pictures.append((record.time, photo))
                case MapChanges() if record.time > start:
                    self._changes.append((record.time, item))
        self._first = self._snapshot = recording.map_at(start).snapshot()
        self._map, self._applied = ZoneMap.of(self._first), 0

    def map_at(self, now: float) -> MapChanges:
        wanted = bisect_right(self._changes, now, key=_time)
        if wanted != self._applied:
            if wanted < self._applied:
                self._map, self._applied = ZoneMap.of(self._first), 0
            for _, changes in self._changes[self._applied : wanted]:
                with suppress(MapError):  # after damage, until the next snapshot
                    self._map.apply(changes)
            self._snapshot, self._applied = self._map.snapshot(), wanted
        return self._snapshot
