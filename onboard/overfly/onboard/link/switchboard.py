"""Who gets which message when. It has no socket and no clock."""

from collections import deque
from collections.abc import Callable
from operator import attrgetter

import msgspec

from overfly.onboard.link.fetches import Fetches, FrameFeed
from overfly.onboard.link.lanes import Feed, Follower, Lane, Peer, PeerLane, Recent
from overfly.onboard.link.pacing import NETWORK, SMALLEST_PACKET, Allowance, Rules, Window
from overfly.onboard.link.sync_log import Compose, SyncLog
from overfly.shared.link.packets import (
    FRAME,
    NAME_BYTES,
    PRIVATE,
    Ack,
    Fetch,
    Hello,
    Receipt,
    Request,
    Upload,
    Welcome,
)
from overfly.shared.messages import MALFORMED, TOPICS, Cursor, Topic

MAX_PEERS = 16
OPENING_SECONDS = 3.0  # whoever joins this soon after the first frame still gets every frame's zones

_encode = msgspec.msgpack.encode
_decode = msgspec.msgpack.Decoder(Request).decode
_in_turn = attrgetter("topic.priority", "served")


class Switchboard:
    """Takes messages and subscribers' requests, and gives `send` each topic and body in its turn.

    `max_rate` caps all that is sent, and `budget` each subscriber's share; both are bytes a second.
    """

    def __init__(
        self,
        session: str,
        send: Callable[[bytes, bytes], None],
        logs: dict[str, tuple[SyncLog, Compose]],
        on_upload: Callable[[Upload], Receipt],
        max_rate: float | None,
        budget: float | None,
        rules: Rules = NETWORK,
        fetches: Fetches | None = None,
    ) -> None:
        self.rules = rules
        self.malformed = 0
        self.bytes_sent = 0
        self.hurry = False  # when closing: what is left goes without waiting for its turn or budget
        self.peers: dict[int, Peer] = {}
        self.prefixes: set[bytes] = set()  # what plain SUB sockets have asked for
        self._session = session
        self._send = send
        self._logs = logs
        self._on_upload = on_upload
        self._fetches = fetches or Fetches()
        self._budget = budget
        self._cap = Allowance(max_rate)
        self._largest = [int(min(max(SMALLEST_PACKET, self._cap.rate / 4), size)) for size in rules.packets]
        self._narrow = max_rate is not None or rules is not NETWORK
        self._lanes: list[Lane] = []
        self._retained = {name: deque[bytes](maxlen=topic.queue) for name, topic in TOPICS.items()}
        self._opened: float | None = None

    @property
    def drained(self) -> bool:
        """Whether every subscriber has all that is meant for it."""
        return all(peer.greeted for peer in self.peers.values()) and all(lane.drained for lane in self._lanes)

    def idle_until(self, moment: float) -> bool:
        """Whether nothing falls due before then, unless more is offered or asked for."""
        return not self.hurry and all(lane.idle_until(moment) for lane in self._lanes)

    def wants(self, topic: str) -> bool:
        """Whether anyone is subscribed to this topic."""
        return any(lane.topic.name == topic for lane in self._lanes)

    def offer(self, topic: str, message: bytes, now: float) -> None:
        """Queue an encoded message for the topic's subscribers, and send what may go now."""
        lanes = [lane for lane in self._lanes if lane.topic.name == topic]
        for lane in lanes:
            assert isinstance(lane.feed, Recent)
            lane.feed.add(message, now)
        if topic == "zones" and self._opened is None:
            self._opened = now
        if TOPICS[topic].queue == 1 or self._opening(now):
            self._retained[topic].append(message)
        # On a narrow link, a more urgent message may be waiting for the next free moment.
        while self._send_first(self._lanes if self._narrow else lanes, now):
            pass

    def step(self, now: float) -> bool:
        """Send the most urgent thing that may go, if there is one."""
        return self._send_first(self._lanes, now)

    def expire(self, now: float) -> None:
        """Drop the peers that have gone silent."""
        for peer in [peer for peer in self.peers.values() if peer.silent_for(now) > self.rules.patience]:
            self._drop(peer.name)

    def receive(self, data: bytes, now: float) -> None:
        """A subscription (first byte 1), its end (first byte 0), or a request."""
        if data[:1] in (b"\0", b"\1"):
            self._subscription(data[1:], data[0] == 1, now)
            return
        try:
            request = _decode(data)
        except MALFORMED:
            self.malformed += 1
            return
        peer = self.peers.get(request.stream)
        if peer is None:  # from a connection that has been given up
            return
        if isinstance(request, Ack):
            peer.window.acknowledge(request.packets, now)
        elif isinstance(request, Upload):
            self._transmit(peer.name, _encode(self._on_upload(request)), now)
        elif isinstance(request, Fetch):
            self._fetch(peer, request)
        elif not peer.greeted:
            self._greet(peer, request, now)

    def _subscription(self, prefix: bytes, begins: bool, now: float) -> None:
        if prefix.startswith(PRIVATE) and len(prefix) == NAME_BYTES:
            self._drop(prefix)
            if begins and len(self.peers) < MAX_PEERS:
                peer = Peer(prefix, Window(self.rules.window), now)
                self.peers[peer.stream] = peer
                self._transmit(prefix, _encode(Welcome(peer.stream, self._session, now)), now)
            return
        for topic in TOPICS.values():
            name = topic.name.encode()
            if not name.startswith(prefix):
                continue
            (self.prefixes.add if begins else self.prefixes.discard)(prefix)
            lane = next((lane for lane in self._lanes if type(lane) is Lane and lane.topic is topic), None)
            # A newcomer needs a log from its start, and all plain readers share one lane.
            if lane and (topic.catches_up if begins else not any(map(name.startswith, self.prefixes))):
                self._lanes.remove(lane)
                lane = None
            if begins and not lane:
                self._lanes.append(Lane(topic, self._feed(topic, None, now), self._budget))

    def _greet(self, peer: Peer, hello: Hello, now: float) -> None:
        peer.greeted = True
        for name, topic in self.rules.topics.items():
            if name in hello.topics or name == "status":  # which is also how it knows that the link is up
                feed = self._feed(topic, hello.cursors.get(name), now)
                self._lanes.append(PeerLane(topic, feed, self._budget, peer, self._narrow))

    def _fetch(self, peer: Peer, request: Fetch) -> None:
        if peer.frames is None:
            peer.frames = FrameFeed()
            self._lanes.append(PeerLane(FRAME, peer.frames, None, peer))
        peer.frames.follow(request, self._fetches.answer(request))

    def _feed(self, topic: Topic, cursor: Cursor | None, now: float) -> Feed:
        if topic.catches_up:
            return Follower(*self._logs[topic.name], cursor, self.rules.page)
        feed = Recent(topic.queue)
        if topic.queue == 1 or self._opening(now):
            for message in self._retained[topic.name]:
                feed.add(message, now)
        return feed

    def _opening(self, now: float) -> bool:
        return self._opened is None or now < self._opened + OPENING_SECONDS

    def _drop(self, name: bytes) -> None:
        self.peers = {stream: peer for stream, peer in self.peers.items() if peer.name != name}
        self._lanes = [lane for lane in self._lanes if lane.name != name]

    def _send_first(self, lanes: list[Lane], now: float) -> bool:
        if not self._cap.open(now):
            return False
        for lane in sorted(lanes, key=_in_turn):
            largest = self._largest[lane.topic.priority]
            if self.rules.ready(lane.name) and (frames := lane.next_frames(now, largest, self.hurry)):
                lane.served = now
                self._transmit(*frames, now)
                return True
        return False

    def _transmit(self, topic: bytes, body: bytes, now: float) -> None:
        self._send(topic, body)
        self._cap.spend(len(body), now)
        self.bytes_sent += len(topic) + len(body)
