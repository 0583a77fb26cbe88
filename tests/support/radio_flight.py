"""Both real ends of the link across the modelled radio, on a simulated clock and without threads."""

import heapq
import itertools
import statistics

from tests.support.radio import ModelledRadio, telemetry_alone
from tests.support.scripted_autopilot import heartbeat, packed

from overfly.onboard.link.state import SharedState
from overfly.onboard.link.switchboard import Switchboard
from overfly.onboard.pose.autopilot import AutopilotOptions, ports, wire
from overfly.onboard.pose.autopilot.session import Session
from overfly.onboard.radio import RadioTransport
from overfly.shared.geo.zones import MapChanges
from overfly.shared.link import keys
from overfly.shared.link.packets import RADIO_BUDGET
from overfly.shared.messages import TOPICS, Update, encode, topic_of
from overfly.station.client.connection import Connection
from overfly.station.client.radio import RadioCarrier
from overfly.station.mirror import Mirror

STEP = 0.05  # seconds, which is how often both ends' threads wake


class _Port(ports.Port):
    def __init__(self, radio):
        self._radio = radio

    def read(self):
        data = bytes(self._radio.to_ground)
        self._radio.to_ground.clear()
        return data

    def write(self, data):
        self._radio.from_ground(data)

    def close(self):
        pass


class RadioFlight:
    """`folder` holds the keys. Set `station` to a ground's keys, or to None, while it runs."""

    def __init__(self, folder, outages=(), budget=RADIO_BUDGET, **options):
        self.now, self.outages = 0.0, outages
        self.radio, self._options = ModelledRadio(**options), options
        self.state, self.mirror = SharedState("flight"), Mirror()
        self.station = keys.load(folder, "ground")
        self.connection, self.heard = None, []
        # When each zone entered the aircraft's map, was listed on the ground, and had cells there too.
        self.born, self.listed, self.shown = {}, {}, {}
        self._folder, self._budget = folder, budget
        self.start_daemon()

    def start_daemon(self):
        self.transport = transport = RadioTransport(keys.load(self._folder, "aircraft"), self._budget)
        self.board = Switchboard(
            "flight", transport.send, self.state.logs, None, None, self._budget, transport.rules
        )
        self._session, self._parser = Session(AutopilotOptions(system=1), tunnel=transport), wire.Parser()
        self.radio.to_daemon += packed(heartbeat())

    def fly(self, until, events=()):
        """`events` are times in order, each with MapChanges or a message."""
        ticks = itertools.takewhile(lambda t: t <= until, itertools.count(self.now + STEP, STEP))
        for moment, event in heapq.merge(events, ((t, None) for t in ticks), key=lambda pair: pair[0]):
            if event is None:
                self._step(moment)
            elif isinstance(event, MapChanges):
                self.state.change_map(event)
                self.born = {zone.id: moment for zone in event.zones} | self.born
            else:
                self.board.offer(topic_of(event), encode(event), moment)

    def catch_up(self, limit):
        """Fly on until the two maps are equal, and return how many seconds that took; None after `limit`."""
        start = self.now
        while self.mirror.map != self.state.map:
            if self.now > start + limit:
                return None
            self.fly(self.now + 1)
        return self.now - start

    def delays(self, arrived):
        return delays(self.born, arrived, self.state.map.zones, self.outages)

    def telemetry_share(self):
        return self.radio.telemetry_heard / telemetry_alone(self.now, self.outages, **self._options)

    def _step(self, now):
        self.now, radio = now, self.radio
        radio.out = any(start <= now < end for start, end in self.outages)
        radio.advance(now)
        for message in self._parser.feed(bytes(radio.to_daemon)):
            self._session.hear(message, now)
        radio.to_daemon.clear()
        while (request := self.transport.receive(False)) is not None:
            self.board.receive(request, now)
        self.board.expire(now)
        while self.board.step(now):
            pass
        radio.from_daemon(self._session.say(now))
        self._listen()

    def _listen(self):
        if self.connection and (self.connection.broken or not self.station):
            self.connection = self.connection.close()
        if not self.station:
            self.radio.to_ground.clear()
            return
        if not self.connection:
            carrier = RadioCarrier(lambda: _Port(self.radio), self.station, lambda: self.now)
            self.connection = Connection(carrier, list(TOPICS), lambda: self.mirror.cursors, lambda: self.now)
        for message in self.connection.poll(0):
            self.heard.append((self.now, message))
            if isinstance(message, Update):
                self.mirror.apply(message)
                self.listed = dict.fromkeys(self.mirror.map.zones, self.now) | self.listed
                self.shown = dict.fromkeys(drawn(self.mirror.map), self.now) | self.shown


def drawn(zone_map):
    """The zones that a map both lists and has cells of."""
    return [zone for zone in zone_map.zones if any(True for _ in zone_map.places(zone))]


def delays(born, shown, lasting, outages):
    """Seconds for which each of the `lasting` zones was missing on the ground while the radio worked.

    Returns those of zones that no outage held up, and those of the rest, which count from its end.
    """
    clear, held_up = [], []
    for zone in lasting:
        start, end = born[zone], shown.get(zone, float("inf"))
        mended = [stop for begin, stop in outages if begin < end and stop > start and stop <= end]
        (held_up if mended else clear).append(end - max([start, *mended]))
    return sorted(clear), sorted(held_up)


def summary(clear, held_up):
    """The two lists from `delays`, in a few figures."""
    figures = {
        "median": statistics.median(clear),
        "worst": clear[-1],
        "after_outage": max(held_up, default=0),
    }
    within = sum(delay <= 15 for delay in clear) / len(clear)
    return {name: round(value, 1) for name, value in figures.items()} | {"within_15": round(within, 3)}
