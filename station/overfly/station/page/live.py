"""A live flight for the page, which is received by a subscriber and saved as it arrives."""

import logging
import shlex
import threading
import time
from collections import deque
from contextlib import suppress
from pathlib import Path

from overfly.onboard.recorder import Recorder, RecorderOptions, layout
from overfly.onboard.recorder.card import RecorderHealth
from overfly.shared.closing import Closing
from overfly.shared.errors import OverflyError
from overfly.shared.geo.zone_map import ZoneMap
from overfly.shared.geo.zones import MapChanges
from overfly.shared.messages import (
    DEFAULT_TOPICS,
    FINAL_STATES,
    TOPICS,
    UNSENT,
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
from overfly.station.page.models import NEWS, ModelHistory
from overfly.station.page.moment import NO_MAP, LinkState, Moment, Point, position
from overfly.station.page.photos import FrameIndex

LATE = 3.0  # seconds; a status is due every second
_LATE_BY_RADIO = 10.0  # there, every third second, and a lost packet holds up those behind it
_STEADY = 15.0  # seconds without a late status, after which the link is live again
_TAIL = 512  # positions since the track last came
log = logging.getLogger(__name__)


class LiveFlight(Closing):
    """Subscribes to the daemon at `endpoint`, records what arrives, and gives the present Moment."""

    duration: float | None = None

    def __init__(
        self,
        endpoint: str | None,
        saving: RecorderOptions,
        *,
        keys: Path | None = None,
        listen: bool = False,
        radio: str | None = None,
        republish: str | None = None,
        pictures: bool = True,
    ) -> None:
        topics = TOPICS if pictures else DEFAULT_TOPICS
        self.subscriber = Subscriber(
            endpoint, topics=topics, keys=keys, listen=listen, radio=radio, republish=republish
        )
        self.name = self.subscriber.address
        self._no_picture = "No frame yet" if pictures else "Frames are off (--no-pictures)"
        self._earlier = _earlier_flight(saving)
        self._recorder = Recorder(saving)
        self._root = str(saving.path)
        self._lock = threading.Lock()
        self._mirror = Mirror()  # the subscriber's own runs ahead of the messages that we have saved
        self._map = ZoneMap()
        self._snapshot: MapChanges | None = NO_MAP  # None once the map has changed
        self._track: list[Point] = []
        self._tail: list[Point] = []
        self._thumbnails: dict[int, Thumbnail] = {}
        self._inherited: dict[int, Thumbnail] = {}  # from before a restart, which the aircraft has lost
        self._models, self._photos = ModelHistory(), FrameIndex()
        self._waits: deque[tuple[float, float]] = deque(
            maxlen=64
        )  # when a status came, and the last one's age
        self._latest: dict[str, tuple[Message, float]] = {}  # by topic, with its capture on our clock
        self._link: LinkState = "waiting"
        self._whole = False  # whether the map has all that the aircraft's has
        self._closed_folder: str | None = None  # of the map in view, between a restart and the next map
        self._restarted = False
        self._refusal = self._news = ""
        self._news_until = 0.0
        self._thread = threading.Thread(target=self._listen, name="station", daemon=True)
        self._thread.start()

    def close(self) -> None:
        self.subscriber.close()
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
            trouble, news = _trouble(disk), self._news if now < self._news_until else None
            earlier = None if self._latest or self._map.grid else self._earlier
            delay = max([ages.get("status", 0), *(wait for at, wait in self._waits if now - at < _STEADY)])
            by_radio = self.subscriber.by_radio and self._link == "live"
            late = _LATE_BY_RADIO if by_radio else LATE
            return Moment(
                link="late" if self._link == "live" and delay > late else self._link,
                delay=delay,
                classes=self._models.classes,
                map=self._snapshot,
                catching_up=not self._whole and bool(self._latest),
                track=[*self._track, *self._tail],
                thumbnails=self._thumbnails,
                status=status if isinstance(status, Status) else None,
                status_age=ages.get("status"),
                zones=zones if isinstance(zones, Zones) else None,
                zones_age=ages.get("zones"),
                scene=scene if isinstance(scene, Scene) else None,
                picture=preview if isinstance(preview, Preview) else None,
                picture_age=ages.get("preview"),
                no_picture="Frames do not cross the radio" if by_radio else self._no_picture,
                clock=time.time(),
                photos=self._photos,
                flight=Path(disk.folder).name if disk.folder and disk.folder != self._root else "flight",
                notices=tuple(filter(None, (self._refusal, trouble, earlier, news, *self._models.news(now)))),
                saving=None if trouble else disk.folder,
            )

    def _listen(self) -> None:
        try:
            for event in self.subscriber:
                with self._lock:
                    self._take(event)
        except OverflyError as error:  # such as another version of the wire format
            self._link, self._refusal = "refused", str(error)
            log.warning("%s", error)

    def _take(self, event: Event) -> None:
        if isinstance(event, Link):
            self._follow_link(event)
            return
        now = time.monotonic()
        if isinstance(event, Status) and self._link == "live" and "status" in self._latest:
            self._waits.append((now, now - self._latest["status"][1]))
        self._latest[topic_of(event)] = event, now - self.subscriber.age(event)
        self._refusal = ""
        if isinstance(event, Status):
            self._link = "ended" if event.state in FINAL_STATES else "live"
            self._models.take(event.model, now)
        elif isinstance(event, Zones):
            self._photos.add(event, now)
            if point := position(event.pose):
                self._tail = [*self._tail[-_TAIL:], point]
        elif isinstance(event, Preview):
            self._models.meet(event.classes)
            self._photos.keep(event)
        elif isinstance(event, Track):
            self._mirror.apply(event)
            self._track, self._tail = self._mirror.track, []
        elif isinstance(event, Thumbnails):
            self._mirror.apply(event)
            self._thumbnails = self._inherited | self._mirror.thumbnails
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
            self._whole, self._tail, self._inherited = False, [], self._thumbnails
            self._mirror.thumbnails = {}
            self._photos = self._photos.renumbered()
            self._close_recording()  # its map stays in view until another comes
            self._restarted = True

    def _change_map(self, update: Map) -> None:
        if update.after is None and self._map.grid:
            if not update.grid or update.grid.origin != self._map.grid.origin:
                self._begin_flight()
            elif self._restarted:
                self._carry_on(update)
        changes = changes_of(update, self._map.revision + 1)
        self._map.apply(changes)
        self._recorder.map(changes)
        self._models.meet(update.classes)
        self._snapshot, self._whole = None, update.complete
        self._restarted, self._closed_folder = False, None

    def _close_recording(self) -> None:
        """A recording must end with its flight's map, and not with the next one's empty start."""
        if self._map.grid and not self._restarted:
            self._closed_folder = self._recorder.health().folder
            self._recorder.new_flight()

    def _begin_flight(self) -> None:
        self._close_recording()
        self._tell("The aircraft has begun a new flight.")
        self._inherited, self._thumbnails = {}, dict(self._mirror.thumbnails)
        self._models = ModelHistory()
        if isinstance(status := self._latest.get("status", [None])[0], Status):
            self._models.take(status.model, time.monotonic())
        self._photos = self._photos if self._restarted else FrameIndex()
        self._photos.forget_renumbered()

    def _carry_on(self, update: Map) -> None:
        self._tell("The daemon has restarted, and carries on with this flight's map.")
        # The aircraft gives again any id that it had not saved.
        self._inherited = {zone: each for zone, each in self._inherited.items() if zone < update.next_id}
        self._thumbnails = self._inherited | self._mirror.thumbnails
        held = tuple(self._thumbnails.values())
        message = Thumbnails(
            **UNSENT, after=None, complete=True, cursor=update.cursor, thumbnails=held, withdrawn=()
        )
        self._recorder.message("thumbnails", message)

    def _tell(self, news: str) -> None:
        saved = f" The map until then is saved in {self._closed_folder}." if self._closed_folder else ""
        self._news, self._news_until = news + saved, time.monotonic() + NEWS


def _earlier_flight(saving: RecorderOptions) -> str | None:
    """Where to find what the page showed before this station was started."""
    with suppress(OSError):
        for folder in layout.flights(saving.path)[-1:]:
            return f"The last flight is saved. To see it: overfly station {shlex.quote(str(folder))}"
    return None


def _trouble(disk: RecorderHealth) -> str | None:
    """The recorder's own remedies name settings that only the aircraft has."""
    cause = disk.failure or f"The disk that holds {disk.folder} is full or slow."
    return disk.problem and f"What arrives is not being saved. {cause} Make room, or give other --recordings."
