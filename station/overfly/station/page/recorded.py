"""A recording at any moment: the aircraft's own, or what a station saved."""

import math
import threading
from bisect import bisect_right
from concurrent.futures import Future, ThreadPoolExecutor, wait
from contextlib import suppress
from datetime import timedelta
from functools import cached_property, lru_cache, partial
from operator import itemgetter
from pathlib import Path
from typing import Any

import msgspec

from overfly.onboard.recorder import Record, Recording
from overfly.onboard.recorder.channels import CAMERA, MAP, Image
from overfly.shared.closing import Closing
from overfly.shared.geo.pose import Pose
from overfly.shared.geo.zone_map import ZoneMap
from overfly.shared.geo.zones import MapChanges, MapError
from overfly.shared.messages import FINAL_STATES, MALFORMED, Preview, Status, Thumbnail, Zones
from overfly.shared.text import listed
from overfly.station.client.connection import PATIENCE
from overfly.station.page.moment import LinkState, Moment, ShownPicture, SliderMarks, position
from overfly.station.page.overview import Overview, decode
from overfly.station.page.photos import ZonesSummary
from overfly.station.page.timeline import PICTURE_LAG, frame_of, picture_time

_CHAPTER = 30.0  # seconds of the recording that are read together
_LOOK_BACK = 10.0  # for the frame that is showing as a chapter starts
_time = itemgetter(0)


class RecordedFlight(Closing):
    """Opens a recording, and gives the Moment at any time in it.

    Memory does not grow with the frames: only the chapters last looked at are held.
    """

    def __init__(self, path: Path) -> None:
        self.recording = recording = Recording(path)
        self.name = recording.path.resolve().name
        self.duration: float | None = recording.end - recording.start
        last = recording.last_segment
        self._cut = bool(last and not (last.finished and (last.ending is None or last.ending.last)))
        self.overview = Overview(recording)
        self._chapter = lru_cache(4)(lambda number: _Chapter(recording, recording.start + number * _CHAPTER))
        self._lock = threading.Lock()
        self._reader = ThreadPoolExecutor(1, "chapters")
        self._ahead: Future[_Chapter] | None = None
        self._ahead_number = -1

    def close(self) -> None:
        self.overview.close()
        self._reader.shutdown()

    def thumbnail(self, zone: int) -> Thumbnail | None:
        return self.overview.thumbnails.get(zone)

    def at(self, seconds: float) -> Moment:
        recording, overview = self.recording, self.overview
        now = recording.start + max(0.0, seconds)
        now = recording.end if now > recording.end - 1e-3 else now  # a slider rounds
        timeline = overview.timeline
        with self._lock:
            chapter = self._open(self._number(now))
            mapped = timeline.map_time(now)
            zone_map = self._chapter(self._number(mapped)).map_at(mapped)
            # The last frame stays, however long ago it was.
            zones, zones_age = chapter.zones_at(now)
            if zones is None and (earlier := self._holding(timeline.zones, now)):
                zones, zones_age = earlier.zones_at(now)
            picture, picture_age = chapter.picture_at(now)
            if picture is None and (earlier := self._holding(timeline.pictures, now)):
                picture, picture_age = earlier.picture_at(now)
        whole = overview.read == math.inf
        status, status_age = _last(overview.statuses, now)
        track = overview.track[: bisect_right(overview.track, now, key=_time)]
        tail = [
            position(pose) for time, pose in chapter.poses if (track[-1][0] if track else 0) < time <= now
        ]
        return Moment(
            link=_link(status, status_age) if overview.read > now else "recorded",
            map=zone_map,
            classes=overview.models.classes,
            track=[point for _, point in track] + list(filter(None, tail)),
            thumbnails=overview.thumbnails,
            status=status,
            status_age=status_age,
            zones=zones,
            zones_age=zones_age,
            scene=_last(overview.scenes, now)[0],
            picture=picture,
            picture_age=picture_age,
            no_picture="No frames were recorded" if whole and not timeline.pictures else "No frame yet",
            photos=timeline.photos,
            marks=self._marks if whole else None,
            flight=self.name,
            clock=now,
            start=recording.start,
            notices=(*self._missing(), *overview.models.news(now), *overview.notices),
        )

    @cached_property
    def _marks(self) -> SliderMarks:
        start, timeline = self.recording.start, self.overview.timeline
        return SliderMarks(
            frames=sorted({time - start for time in timeline.pictures or timeline.zones}),
            gaps=[(first - start, last - start) for first, last in timeline.gaps],
            models=[time - start for time, _ in self.overview.models.changes],
            cut=self._cut,
        )

    def _missing(self) -> list[str]:
        """What the recording lacks, and when."""
        start, gaps = self.recording.start, self.overview.timeline.gaps
        spans = [f"from {_clock(first - start)} to {_clock(last - start)}" for first, last in gaps]
        sentences = [*self.recording.gaps]
        if spans:
            sentences.append(f"Nothing was recorded {listed(spans, 3)}.")
        if self._cut:
            sentences.append(f"It ends at {_clock(self.recording.end - start)}, before the flight did.")
        return [" ".join(sentences)] if sentences else []

    def _number(self, time: float) -> int:
        return int((time - self.recording.start) // _CHAPTER)

    def _holding(self, times: list[float], now: float) -> "_Chapter | None":
        """The chapter with the last of these times by `now`."""
        index = bisect_right(times, now)
        return self._chapter(self._number(times[index - 1])) if index else None

    def _open(self, number: int) -> "_Chapter":
        """The next is read meanwhile. What fails there fails again, and is shown, when its turn comes."""
        if self._ahead and number == self._ahead_number:
            wait([self._ahead])
        chapter, following = self._chapter(number), number + 1
        if following * _CHAPTER <= (self.duration or 0) and (not self._ahead or self._ahead.done()):
            self._ahead, self._ahead_number = self._reader.submit(self._chapter, following), following
        return chapter


def _clock(seconds: float) -> str:
    """As the slider shows it."""
    return str(timedelta(seconds=int(seconds))).removeprefix("0:").removeprefix("0")


def _link(status: Status | None, age: float | None) -> LinkState:
    return "lost" if status and status.state not in FINAL_STATES and (age or 0) > PATIENCE else "recorded"


def _last(timed: list[tuple[float, Any]], now: float) -> tuple[Any, float | None]:
    """The latest item by then, and its age."""
    index = bisect_right(timed, now, key=_time)
    return (timed[index - 1][1], now - timed[index - 1][0]) if index else (None, None)


class _Chapter:
    """Zones and pictures are many, and are decoded only when they are shown."""

    def __init__(self, recording: Recording, start: float) -> None:
        self.poses: list[tuple[float, Pose | None]] = []
        self._zones: list[tuple[float, Record]] = []
        self._pictures: list[tuple[float, Record]] = []
        self._changes: list[tuple[float, MapChanges]] = []
        by_frame: dict[int | None, Record] = {}
        # What has not changed stays the same object.
        self._decoded_zones = lru_cache(1)(decode)
        self._decoded_picture = lru_cache(1)(partial(_picture, by_frame))
        for record in recording.records({"zones", "preview", CAMERA, MAP}, start - _LOOK_BACK):
            if record.time > start + _CHAPTER + PICTURE_LAG:
                break
            if record.topic == "zones":
                with suppress(*MALFORMED):
                    glance = msgspec.json.decode(record.data, type=ZonesSummary)
                    by_frame[glance.frame] = record
                    self._zones.append((record.time, record))
                    self.poses.append((record.time, glance.pose))
            elif record.topic != MAP:
                heard = by_frame.get(frame_of(record))
                if (time := picture_time(record, heard and heard.time)) <= start:  # it hides those before it
                    self._pictures.clear()
                self._pictures.append((time, record))
            elif record.time > start and isinstance(changes := decode(record), MapChanges):
                self._changes.append((record.time, changes))
        self._first = self._snapshot = recording.map_at(start).snapshot()
        self._map, self._applied = ZoneMap.of(self._first), 0

    def zones_at(self, now: float) -> tuple[Zones | None, float | None]:
        record, age = _last(self._zones, now)
        zones = record and self._decoded_zones(record)
        return (zones, age) if isinstance(zones, Zones) else (None, None)

    def picture_at(self, now: float) -> tuple[Preview | ShownPicture | None, float | None]:
        record, age = _last(self._pictures, now)
        picture = record and self._decoded_picture(record)
        return (picture, age) if picture else (None, None)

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


def _picture(by_frame: dict[int | None, Record], record: Record) -> Preview | ShownPicture | None:
    item = decode(record)
    if not isinstance(item, Image):
        return item if isinstance(item, Preview) else None
    zones = decode(by_frame[item.capture.index]) if item.capture.index in by_frame else None
    return ShownPicture(item.capture.index, item.data, zones if isinstance(zones, Zones) else None)
