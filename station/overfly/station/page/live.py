"""A flight as a subscriber hears it, saved as it comes."""

import logging
import threading
import time
from pathlib import Path

from overfly.onboard.recorder import Recorder, RecorderOptions
from overfly.shared.closing import Closing
from overfly.shared.errors import OverflyError
from overfly.shared.geo.zone_map import ZoneMap
from overfly.shared.geo.zones import MapChanges, MapGrid
from overfly.shared.messages import (
    DEFAULT_TOPICS,
    FINAL_STATES,
    TOPICS,
    Map,
    Message,
    Preview,
    Scene,
    Status,
    Thumbnail,
    Thumbnails,
    Track,
    Zones,
    topic_of,
)
from overfly.station.client.subscriber import Event, Link, Subscriber
from overfly.station.mirror import Mirror, changes_of
from overfly.station.page.moment import NO_MAP, LinkState, Moment, Point, position

LATE = 3.0  # seconds; a status is due every second
_NOTICE = 60.0  # seconds for which news stays on the page
_TAIL = 512  # positions since the track last came
log = logging.getLogger(__name__)


class LiveFlight(Closing):
    """Subscribes to the daemon at `endpoint`, records what arrives, and gives the present Moment."""

    duration: float | None = None

    def __init__(
        self,
        endpoint: str,
        saving: RecorderOptions,
        *,
        keys: Path | None = None,
        listen: bool = False,
        pictures: bool = True,
    ) -> None:
        topics = TOPICS if pictures else DEFAULT_TOPICS
        self._subscriber = Subscriber(endpoint, topics=topics, keys=keys, listen=listen)
        self.name = self._subscriber.address
        self._recorder = Recorder(saving)
        self._lock = threading.Lock()
        self._mirror = Mirror()  # the subscriber's own runs ahead of the messages that we have saved
        self._map = ZoneMap()
        self._snapshot: MapChanges | None = NO_MAP  # None once the map has changed
        self._track: list[Point] = []
        self._tail: list[Point] = []
        self._thumbnails: dict[int, Thumbnail] = {}
        self._latest: dict[str, tuple[Message, float]] = {}  # by topic, with its capture on our clock
        self._link: LinkState = "waiting"
        self._whole = False  # whether the map has all that the aircraft's has
        self._put_away = False  # whether the map in view belongs to a recording that has been closed
        self._refusal = self._news = ""
        self._news_until = 0.0
        self._thread = threading.Thread(target=self._listen, name="station", daemon=True)
        self._thread.start()

    def close(self) -> None:
        self._subscriber.close()
        self._thread.join()
        self._recorder.close()

    def thumbnail(self, zone: int) -> Thumbnail | None:
        return self._thumbnails.get(zone)

    def at(self, seconds: float = 0.0) -> Moment:
        disk, now = self._recorder.health(), time.monotonic()
        with self._lock:
            self._snapshot = self._snapshot or self._map.snapshot()
            ages = {topic: max(0.0, now - captured) for topic, (_, captured) in self._latest.items()}
            status, zones, preview = (self._latest.get(t, [None])[0] for t in ("status", "zones", "preview"))
            scene = self._latest.get("scene", [None])[0]
            trouble = disk.problem and f"What arrives is not being saved. {disk.problem}"
            news = self._news if now < self._news_until else None
            return Moment(
                link="late" if self._link == "live" and ages.get("status", 0) > LATE else self._link,
                map=self._snapshot,
                catching_up=not self._whole and bool(self._latest),
                track=self._track + self._tail,
                thumbnails=self._thumbnails,
                status=status if isinstance(status, Status) else None,
                status_age=ages.get("status"),
                zones=zones if isinstance(zones, Zones) else None,
                zones_age=ages.get("zones"),
                scene=scene if isinstance(scene, Scene) else None,
                picture=preview if isinstance(preview, Preview) else None,
                picture_age=ages.get("preview"),
                notices=tuple(filter(None, (self._refusal, trouble, news))),
                saving=None if trouble else disk.folder,
            )

    def _listen(self) -> None:
        try:
            for event in self._subscriber:
                with self._lock:
                    self._take(event)
        except OverflyError as error:  # such as another version of the wire format
            self._link, self._refusal = "refused", str(error)
            log.warning("%s", error)

    def _take(self, event: Event) -> None:
        if isinstance(event, Link):
            self._follow_link(event)
            return
        self._latest[topic_of(event)] = event, time.monotonic() - self._subscriber.age(event)
        self._refusal = ""
        if isinstance(event, Status):
            self._link = "ended" if event.state in FINAL_STATES else "live"
        elif isinstance(event, Zones) and (point := position(event.pose)):
            self._tail = [*self._tail[-_TAIL:], point]
        elif isinstance(event, Track):
            self._mirror.apply(event)
            self._track, self._tail = self._mirror.track, []
        elif isinstance(event, Thumbnails):
            self._mirror.apply(event)
            self._thumbnails = dict(self._mirror.thumbnails)
        elif isinstance(event, Map):
            self._change_map(event)
            return
        self._recorder.message(topic_of(event), event)

    def _follow_link(self, event: Link) -> None:
        log.info("%s", event.text)
        if event.state == "refused":
            self._refusal = event.text
            self._link = "refused" if self._link == "waiting" else self._link
        elif event.state == "lost":
            self._link, self._whole = "lost", False
        elif event.state == "restarted":
            self._latest.clear()
            self._whole, self._tail = False, []
            self._begin_recording("The daemon has restarted.")  # its map stays in view until another comes

    def _change_map(self, update: Map) -> None:
        if update.after is None and _origin(self._map.grid) not in (None, _origin(update.grid)):
            self._begin_recording("The aircraft has begun a new flight.")
        changes = changes_of(update, self._map.revision + 1)
        self._map.apply(changes)
        self._recorder.map(changes)
        self._snapshot, self._whole, self._put_away = None, update.complete, False

    def _begin_recording(self, reason: str) -> None:
        """A recording must end with its flight's map, and not with the next one's empty start."""
        if self._put_away:
            return
        if self._map.grid and (folder := self._recorder.health().folder):
            self._recorder.new_flight()
            reason += f" The map until then is saved in {folder}."
        self._put_away, self._news, self._news_until = True, reason, time.monotonic() + _NOTICE


def _origin(grid: MapGrid | None) -> Point | None:
    return (grid.longitude, grid.latitude) if grid else None
