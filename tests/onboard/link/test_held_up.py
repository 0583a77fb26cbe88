"""One end of the link, or one of its threads, is held up at the worst moment."""

import socket
import threading
import time

from tests.support.daemons import ANY_PORT, first, pond
from tests.support.maps import dotted
from tests.support.proxy import Proxy, free_port
from tests.support.waiting import until

from overfly.onboard.frame import Frame
from overfly.onboard.link.options import LinkOptions
from overfly.onboard.link.publisher import Publisher
from overfly.shared.geo.zone_map import ZoneMap
from overfly.shared.messages import Status
from overfly.station import Link, Subscriber
from overfly.station.client.connection import Connection


def test_a_status_comes_first_however_late_its_thread_starts(monkeypatch):
    monkeypatch.setattr(Publisher, "_send_statuses", lambda publisher: None)
    with Publisher(ANY_PORT) as publisher:
        publisher.map(dotted(1))
        with Subscriber(publisher.address) as subscriber:
            assert subscriber.receive(60).state == "starting"


def test_a_slow_status_cannot_follow_the_last():
    entered, states = threading.Event(), []

    def report():
        if not entered.is_set():
            entered.set()
            time.sleep(1.2)
        return {}

    with Publisher(ANY_PORT) as publisher:
        publisher.report, publisher.tap = report, lambda status: states.append(status.state)
        assert entered.wait(60)
    assert states[-2:] == ["starting", "ended"]


def test_a_thread_that_outlives_the_link_does_no_harm():
    with Publisher(ANY_PORT) as publisher, Subscriber(publisher.address) as subscriber:
        first(subscriber, Status)
        publisher.close()
        sent = publisher._server.board.bytes_sent
        publisher.scene(Frame(pond(), 0.0, 0), {"label": None, "membership": 0.0, "keypoints": 0}, 0.0)
    assert publisher._server.board.bytes_sent == sent


def test_a_stop_waits_out_a_hiccup_of_the_link():
    last = dotted(300)  # more than goes without an acknowledgement
    with (
        Publisher(ANY_PORT) as publisher,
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
        station._connection.broken = True  # as after each 5 s of silence
        assert "Cannot listen" in first(station, Link).text
        usurpers[0].close()
        with Publisher(LinkOptions(dial=station.address)) as aircraft:
            assert first(station, Status).session == aircraft.session
