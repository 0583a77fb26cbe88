"""Typed messages from a daemon, across its restarts and the link's failures."""

import os
import threading
import time
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future
from typing import Literal, TypeAlias

import msgspec

from overfly.shared.closing import Closing
from overfly.shared.geo.zone_map import ZoneMap
from overfly.shared.geo.zones import MapError
from overfly.shared.link.endpoint import LinkError
from overfly.shared.link.packets import FramePiece, Receipt
from overfly.shared.messages import (
    DEFAULT_TOPICS,
    FINAL_STATES,
    TOPICS,
    Message,
    Preview,
    Status,
    Thumbnail,
    Update,
    topic_of,
)
from overfly.station.client.fetch import FrameFetch
from overfly.station.client.push import upload
from overfly.station.client.route import LinkRoute
from overfly.station.mirror import Mirror

MAX_UNREAD = 1000
_RETRY = 0.5  # seconds between attempts to listen again
_CLOSED = "The subscriber has closed. `overfly watch` shows which model is running."


class Link(msgspec.Struct, frozen=True, tag="link"):
    """An event of the link itself, such as its loss. The subscriber makes these, not the aircraft."""

    state: Literal["lost", "restored", "restarted", "refused", "switched"]
    text: str


Event: TypeAlias = Message | Link


class Subscriber(Closing):
    """An iterator over the messages of the daemon at an endpoint.

    Connects at once, in a thread of its own, and waits for a daemon that is not up yet.

    with Subscriber("tcp://127.0.0.1:5555") as subscriber:
        for message in subscriber:
            ...

    Iteration ends on `close`, after `timeout` seconds without a message, or, with `until_end`, when the
    daemon exits. `map`, `track`, `thumbnails` and `latest` are current whether or not anyone iterates.

    `radio` is a MAVLink connection, such as "udpin:127.0.0.1:14551", which serves whenever `endpoint` does
    not; with neither, the daemon is this computer's. `republish` is an endpoint on loopback, at which
    other programs then get these topics as from the daemon itself.
    """

    def __init__(
        self,
        endpoint: str | None = None,
        *,
        topics: Iterable[str] = DEFAULT_TOPICS,
        keys: str | os.PathLike[str] | None = None,
        listen: bool = False,
        radio: str | None = None,
        republish: str | None = None,
        until_end: bool = False,
        timeout: float | None = None,
    ) -> None:
        self.topics = [topics] if isinstance(topics, str) else list(topics)
        for topic in self.topics:
            if topic not in TOPICS:
                raise LinkError(f"There is no topic {topic!r}; expected one of {', '.join(TOPICS)}.")
        self.connected = False
        self.ended = False  # whether the daemon has said that it is exiting
        self.session: str | None = None
        self.latest: dict[str, Message] = {}  # by topic
        self._until_end, self._timeout = until_end, timeout
        self._mirror = Mirror()
        self._unread: deque[Event] = deque()
        self._changed = threading.Condition()
        self._closed = False
        self._failure: Exception | None = None
        self._refusal: str | None = None
        self._malformed = 0
        self._offset = 0.0
        self._uploads: deque[tuple[Callable[[], str], Future[str]]] = deque()
        self._fetch: FrameFetch | None = None
        self._route = LinkRoute(
            endpoint, radio, keys, listen, self.topics, lambda: dict(self._mirror.cursors)
        )
        self.address = self._route.address
        self._republisher = None
        if republish:
            from overfly.station.client.republisher import Republisher

            try:
                self._republisher = Republisher(republish, self.push)
            except BaseException:
                self._route.close()
                raise
        self.republished = self._republisher.address if self._republisher else None
        self._thread = threading.Thread(target=self._run, name="subscriber", daemon=True)
        self._thread.start()

    def __iter__(self) -> Iterator[Event]:
        return self

    def __next__(self) -> Event:
        if (event := self.receive(self._timeout)) is None:
            raise StopIteration
        return event

    def receive(self, timeout: float | None = None) -> Event | None:
        """The next message; None after `timeout` seconds, or when no more will come."""
        with self._changed:
            self._changed.wait_for(lambda: self._unread or self._closed, timeout)
            if self._failure and not self._unread:
                raise self._failure
            return self._unread.popleft() if self._unread else None

    def close(self) -> None:
        """Disconnect, and end any iteration."""
        self._finish()
        self._thread.join()

    def push(
        self, model: bytes, timeout: float = 30.0, progress: Callable[[int], None] = lambda received: None
    ) -> str:
        """As `overfly.station.client.push.push`, but over this subscriber's own connection."""
        outcome = Future[str]()
        with self._changed:
            if self._closed:
                raise LinkError(_CLOSED)
            self._uploads.append((lambda: upload(model, self._route, self._turn, timeout, progress), outcome))
        return outcome.result()

    def fetch(self, place: tuple[float, float] | None = None) -> FrameFetch:
        """Ask for the frame that best shows a longitude and latitude, or the latest, at full size.

        It waits for the network for as long as that takes, and cancels any earlier fetch.
        """
        with self._changed:
            if self._closed:
                raise LinkError(_CLOSED)
            if self._fetch:
                self._fetch.frame.cancel()
            self._fetch = FrameFetch(place)
            return self._fetch

    def age(self, message: Message) -> float:
        """Seconds since the message's frame was taken, less the link's shortest one-way delay."""
        return time.monotonic() - self._offset - message.time

    @property
    def map(self) -> ZoneMap:
        """A copy of the map as it stands. Once `caught_up`, it equals the aircraft's."""
        with self._changed:
            return ZoneMap.of(self._mirror.map.snapshot())

    @property
    def caught_up(self) -> bool:
        """Whether all of the aircraft's map has arrived."""
        return self._mirror.complete.get("map", False)

    @property
    def track(self) -> list[tuple[float, float]]:
        """The path flown so far, as longitudes and latitudes."""
        with self._changed:
            return self._mirror.track

    @property
    def thumbnails(self) -> dict[int, Thumbnail]:
        """The latest thumbnail of each zone, by the zone's id."""
        with self._changed:
            return dict(self._mirror.thumbnails)

    @property
    def by_radio(self) -> bool:
        """Whether the radio, rather than the network, is in use or being tried."""
        return self._route.connection.carrier.by_radio

    @property
    def malformed(self) -> int:
        """Messages that were dropped because they could not be understood."""
        return self._malformed + self._route.malformed

    def _run(self) -> None:
        try:
            while not self._closed:
                if self._uploads:
                    self._upload(*self._uploads.popleft())
                else:
                    self._turn(0.1)
        except Exception as error:  # raised again in the thread that is reading
            self._failure = None if self._closed else error
        finally:
            self._route.close()
            self._finish()
            if self._fetch:
                self._fetch.end(LinkError("The subscriber has closed."))
            for _, outcome in self._uploads:
                outcome.set_exception(LinkError(_CLOSED))
            if self._republisher:
                self._republisher.close()

    def _upload(self, send: Callable[[], str], outcome: Future[str]) -> None:
        try:
            outcome.set_result(send())
        except Exception as error:  # raised again in the thread that is pushing
            outcome.set_exception(error)

    def _turn(self, timeout: float) -> list[Receipt]:
        """Take what arrives within `timeout` seconds, and keep the link up. Returns any receipts."""
        if self._closed:
            raise LinkError(_CLOSED)
        arrived = list(self._route.connection.poll(timeout))
        for message in arrived:
            if isinstance(message, FramePiece):
                if self._fetch:
                    self._fetch.take(message)
            elif not isinstance(message, Receipt):
                self._take(message)
        if self._fetch:
            self._fetch.keep_up(self._route.connection)
        if self._route.refusal and not self.connected:
            self._refused(self._route.refusal)
        if self._route.connection.broken and self.connected:
            self.connected = False
            self._mirror.complete.clear()
            self._post(Link("lost", "The link is lost. Trying again."))
        if self._republisher:
            self._republisher.keep_up(self.connected or self.ended)
        self._renew()
        return [message for message in arrived if isinstance(message, Receipt)]

    def _renew(self) -> None:
        while not self._closed:
            try:
                if self._route.renew() and self.connected:
                    self._post(Link("switched", "The network is back, and takes over from the radio."))
                return
            except LinkError as error:  # the address that we listen on went down with its network
                self._refused(str(error))
                time.sleep(_RETRY)

    def _refused(self, reason: str) -> None:
        if reason != self._refusal:
            self._refusal = reason
            self._post(Link("refused", reason))

    def _take(self, message: Message) -> None:
        with self._changed:
            if self.session not in (None, message.session):
                self.latest = {}
                self._mirror.complete.clear()
                self._post(Link("restarted", "The daemon has restarted."))
            elif self.session and not self.connected and not self.ended:
                self._post(Link("restored", f"The link is back{', by radio' * self.by_radio}."))
            if isinstance(message, Status):
                self.ended = message.state in FINAL_STATES
            self.session, self.connected, self._refusal = message.session, not self.ended, None
            self._offset = self._route.connection.offset
            if isinstance(message, Update):
                try:
                    self._mirror.apply(message)
                except MapError:
                    self._malformed += 1
                    self._mirror.cursors.pop(topic_of(message), None)  # so that it is sent whole
                    self._route.connection.broken = True
                    return
            self.latest[topic_of(message)] = message
            if self._republisher:
                self._republisher.publish(message, self._offset)
            if topic_of(message) in self.topics:
                self._post(message)
            if self.ended and self._until_end:
                self._finish()

    def _post(self, event: Event) -> None:
        with self._changed:
            if isinstance(event, Preview):  # large, and only the newest is of use
                self._unread = deque(unread for unread in self._unread if not isinstance(unread, Preview))
            self._unread.append(event)
            if len(self._unread) > MAX_UNREAD:
                self._shed()
            self._changed.notify_all()

    def _shed(self) -> None:
        """For a reader who has fallen behind: the newer half, with each topic's changes rolled into one."""
        newer = [event for event in self._unread if not isinstance(event, Update)][-MAX_UNREAD // 2 :]
        changed = {topic_of(event): event for event in self._unread if isinstance(event, Update)}
        rolled: list = [self._mirror.whole(latest) for latest in changed.values()]
        self._unread = deque(rolled + newer)

    def _finish(self) -> None:
        with self._changed:
            self._closed = True
            self._changed.notify_all()
