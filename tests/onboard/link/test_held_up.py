"""One end of the link, or one of its threads, is held up at the worst moment."""

import socket
import threading
import time

from tests.support.daemons import ANY_PORT, first
from tests.support.maps import dotted
from tests.support.proxy import Proxy, free_port
from tests.support.waiting import until

from overfly.onboard.link.options import LinkOptions
from overfly.onboard.link.publisher import Publisher
from overfly.shared.geo.zone_map import ZoneMap
from overfly.shared.messages import UNSENT, Scene, Status
from overfly.station import Link, Subscriber
from overfly.station.client.connection import Connection


def test_a_status_comes_first_however_late_its_thread_starts(monkeypatch):
    monkeypatch.setattr(Publisher, "_repeat_status", lambda publisher: None)
    with Publisher.open(ANY_PORT) as publisher:
        publisher.map(dotted(1))
        with Subscriber(publisher.address) as subscriber:
            assert subscriber.receive(60).state == "starting"


def test_a_slow_status_cannot_follow_the_last(monkeypatch):
    entered, states = threading.Event(), []

    def offer(status):
        if not entered.is_set():
            entered.set()
            time.sleep(1.2)
        states.append(status.state)

    with Publisher.open(ANY_PORT) as publisher:
        monkeypatch.setattr(publisher._server, "offer", offer)
        assert entered.wait(60)
    assert states[-2:] == ["starting", "ended"]


def test_the_last_status_is_repeated_while_the_daemon_is_held_up():
    with Publisher.open(ANY_PORT) as publisher, Subscriber(publisher.address) as subscriber:
        sent = publisher.status(Status(**UNSENT, state="stalled", problems=["no camera"]))
        again = first(subscriber, Status, lambda status: status.sequence > sent.sequence)
    assert (again.session, again.state, again.problems) == (publisher.session, "stalled", ["no camera"])


def test_a_thread_that_outlives_the_link_does_no_harm():
    with Publisher.open(ANY_PORT) as publisher, Subscriber(publisher.address) as subscriber:
        first(subscriber, Status)
        publisher.close()
        sent = publisher._server.boards[0].bytes_sent
        publisher.scene(
            Scene(**UNSENT, frame=0, name=None, utc=None, label=None, membership=0, keypoints=0), 0.0
        )
    assert publisher._server.boards[0].bytes_sent == sent


def test_a_stop_waits_out_a_hiccup_of_the_link():
    last = dotted(300)  # more than goes without an acknowledgement
    with (
        Publisher.open(ANY_PORT) as publisher,
        Proxy(publisher.address) as proxy,
        Subscriber(proxy.endpoint, until_end=True) as subscriber,
    ):
        first(subscriber, Status)
        proxy.mode = "stall"
        publisher.map(last)
        threading.Timer(1.5, setattr, (proxy, "mode", "pass")).start()
        publisher.close("stopped")
        until(lambda: subscriber.ended)
    assert subscriber.map == ZoneMap.of(last)


def test_a_listening_station_outlasts_the_loss_of_its_address(monkeypatch):
    port, usurpers, close = free_port(), [], Connection.close

    def close_and_lose_the_port(connection):
        close(connection)
        if not usurpers:
            usurpers.append(socket.create_server(("127.0.0.1", port)))

    monkeypatch.setattr(Connection, "close", close_and_lose_the_port)
    with Subscriber(f"tcp://127.0.0.1:{port}", listen=True) as station:
        station._route.connection.broken = True  # as after each 5 s of silence
        assert "Cannot listen" in first(station, Link).text
        usurpers[0].close()
        with Publisher.open(LinkOptions(dial=station.address)) as aircraft:
            assert first(station, Status).session == aircraft.session
