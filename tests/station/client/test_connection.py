"""A connection and a switchboard, on a link of simulated time."""

from collections import deque

import pytest

from overfly.onboard.link.state import SharedState
from overfly.onboard.link.switchboard import Switchboard
from overfly.shared.geo.zones import FrameZone
from overfly.shared.messages import UNSENT, Zones, encode
from overfly.station.client.connection import Connection

STEP = 1 / 120


def zones(frame):
    found = [FrameZone("water", 1, 0.5, [(32 * x, 32 * (x % 7)) for x in range(300)], [])]
    return Zones(**UNSENT, frame=frame, name=None, utc=None, size=(1, 1), zones=found)


class Link:
    """The connection's carrier. What the daemon sends takes `delay` seconds."""

    by_radio, patience, broken, refusal = False, 5.0, False, None

    def __init__(self, **rates):
        self.now, self.delay, self.requests, self.frames, self.queue = 0.0, 0.0, 0, 0, deque()
        rates = {"max_rate": None, "budget": None} | rates
        self.board = Switchboard("a", self.carry, SharedState("a").logs, None, **rates)
        self.board.receive(b"\1@12345678", 0.0)
        self.connection = Connection(self, ["zones"], clock=lambda: self.now)

    def carry(self, topic, body):
        self.queue.append((self.now + self.delay, body))

    def send(self, request):
        self.requests += 1
        self.board.receive(request, self.now)

    def receive(self, timeout):
        return self.queue.popleft()[1] if self.queue and self.queue[0][0] <= self.now else None

    def fly(self, seconds, frames=True):
        """At 30 frames a second. Returns the messages that came, and the bytes and requests for each."""
        came, sent, requests = [], self.board.bytes_sent, self.requests
        for step in range(round(seconds / STEP)):
            self.now += STEP
            if frames and step % 4 == 0:
                self.board.offer("zones", encode(zones(self.frames)), self.now)
                self.frames += 1
            self.board.step(self.now)
            came += self.connection.poll(0)
        assert all(message == zones(message.frame) for message in came) and not self.connection.broken
        count = max(len(came), 1)
        return came, (self.board.bytes_sent - sent) / count, (self.requests - requests) / count


def test_a_run_of_zones_shares_acknowledgements_and_waits_for_none():
    link = Link()
    link.fly(1)
    came, _, requests = link.fly(2)
    assert [message.frame for message in came] == list(range(30, 90)) and requests < 0.25
    link.fly(0.25, frames=False)
    assert link.board.drained


def test_zones_are_compressed_while_the_link_is_slow():
    link, whole = Link(), len(encode(zones(0)))
    assert link.fly(1)[1] > whole
    link.delay = 0.8
    link.fly(2)
    assert link.fly(2)[1] < whole / 4
    link.delay = 0.0
    link.fly(12)
    assert link.fly(1)[1] > whole


@pytest.mark.parametrize("limit", ["max_rate", "budget"])
def test_zones_are_always_compressed_under_a_limit(limit):
    assert Link(**{limit: 1e6}).fly(1)[1] < len(encode(zones(0))) / 4
