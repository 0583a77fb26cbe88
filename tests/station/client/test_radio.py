"""Subscribers and verbs on the modelled telemetry radio, in real time."""

import json
import socket
import time
from contextlib import contextmanager

import msgpack
import pytest
import zmq
from msgspec.structs import replace
from tests.support.daemons import ANY_PORT, first, started
from tests.support.maps import dotted
from tests.support.models import save_flat_model
from tests.support.proxy import Proxy, free_port
from tests.support.radio import RadioLine
from tests.support.scripted_autopilot import ScriptedAutopilot
from tests.support.waiting import until

from overfly.onboard.link.options import LinkOptions
from overfly.onboard.link.publisher import Publisher
from overfly.onboard.link.transport import ZmqTransport
from overfly.onboard.pose.autopilot import Autopilot, AutopilotOptions
from overfly.onboard.radio import RadioTransport
from overfly.shared.geo.zone_map import ZoneMap
from overfly.shared.link import keys
from overfly.shared.link.endpoint import LinkError
from overfly.shared.messages import Map, Status
from overfly.station import Link, Subscriber
from overfly.station.client.push import push


@pytest.fixture(autouse=True)
def home(tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_CONFIG_HOME", str(tmp_path))
    keys.pair(keys.default_folder())


@contextmanager
def aircraft(loss=0.1):
    """A publisher on both links, its radio, and the models that it was pushed."""
    options, installed = LinkOptions(publish=ANY_PORT, keys=str(keys.default_folder())), []
    radio = RadioTransport.of(options)

    def install(model):
        installed.append(model)
        return "the new model"

    with (
        ScriptedAutopilot() as autopilot,
        RadioLine(autopilot.connection, loss=loss) as line,
        Autopilot(AutopilotOptions(connection=line.aircraft, system=1), tunnel=radio),
        Publisher(ZmqTransport(options), options, None, install, radio) as publisher,
    ):
        yield publisher, line, installed
    asked = {(message.get_type(), getattr(message, "command", None)) for message in autopilot.heard}
    assert asked <= {("HEARTBEAT", None), ("TIMESYNC", None), ("TUNNEL", None), ("COMMAND_LONG", 511)}


def test_scripts_get_the_map_and_push_a_model_through_a_station_on_the_radio():
    with (
        aircraft(loss=0) as (publisher, line, installed),
        Subscriber(radio=line.ground, republish=ANY_PORT) as station,
        Subscriber(station.republished) as script,
        zmq.Context() as context,
        context.socket(zmq.SUB) as plain,
    ):
        plain.subscribe(b"status")
        plain.connect(station.republished)
        publisher.map(dotted(12, revision=7))
        assert push(b"a model", station.republished) == "the new model"
        assert installed == [b"a model"]
        until(lambda: script.caught_up)
        assert script.map == station.map == ZoneMap.of(dotted(12, revision=7))
        assert plain.poll(60_000) and msgpack.unpackb(plain.recv_multipart()[1])["type"] == "status"
        assert 0 <= script.age(script.latest["status"]) < 60
        assert station.by_radio and not script.by_radio


def test_a_republisher_passes_on_a_restart_and_the_end():
    with Publisher.open(ANY_PORT) as publisher:
        publisher.map(dotted(3))
        station = Subscriber(publisher.address, republish=ANY_PORT)
        script = Subscriber(station.republished)
        until(lambda: script.caught_up)
    with station, script:
        until(lambda: script.ended)
        with Publisher.open(publisher.address) as again:
            again.map(dotted(5))
            first(script, Link, lambda link: link.state == "restarted")
            until(lambda: script.map == ZoneMap.of(dotted(5)))


def test_mistakes_are_named(tmp_path, monkeypatch):
    with pytest.raises(LinkError, match="not a MAVLink connection"):
        Subscriber(radio="14550")
    with pytest.raises(LinkError, match="Cannot republish"):
        Subscriber(ANY_PORT, listen=True, republish="tcp://*:0")
    with socket.socket(type=socket.SOCK_DGRAM) as taken:
        taken.bind(("127.0.0.1", 0))
        with Subscriber(f"udpin:127.0.0.1:{taken.getsockname()[1]}") as station:
            assert "another program" in first(station, Link).text
        monkeypatch.setenv("XDG_CONFIG_HOME", str(tmp_path / "unpaired"))
        with pytest.raises(LinkError, match="overfly pair"):
            Subscriber(radio=f"udpin:127.0.0.1:{taken.getsockname()[1]}")


@pytest.mark.slow
def test_the_station_takes_the_better_link_and_keeps_one_map():
    with (
        aircraft() as (publisher, line, _),
        Proxy(publisher.address) as wifi,
        Subscriber(wifi.endpoint, radio=line.ground) as station,
    ):
        for count, mode in enumerate(("pass", "swallow", "pass"), start=1):
            wifi.mode = mode
            until(lambda mode=mode: station.connected and station.by_radio == (mode != "pass"))
            grown = dotted(4 * count, revision=count)
            publisher.map(replace(grown, whole=count == 1))
            until(lambda: station.map == publisher._state.map)
        time.sleep(4)  # in case the station's goodbye was lost
        tunnelled = len(line.radio.tunnelled["down"])
        publisher.map(replace(dotted(30, revision=4), whole=False))
        until(lambda: len(station.map.zones) == 30)
        time.sleep(2)
        assert len(line.radio.tunnelled["down"]) == tunnelled > 0
        events = list(iter(lambda: station.receive(0), None))
    assert [event.state for event in events if isinstance(event, Link)][-3:] == [
        "lost",
        "restored",
        "switched",
    ]
    assert sum(isinstance(event, Map) and event.after is None for event in events) == 1


@pytest.mark.slow
def test_the_verbs_take_a_radio_and_explain_a_forward_that_only_receives(tmp_path):
    model, wanted = save_flat_model(tmp_path / "model.ofm"), f"tcp://127.0.0.1:{free_port()}"
    with aircraft() as (_, line, installed):
        with started("watch", line.ground, "--count", 1, cwd=tmp_path) as watch:
            assert json.loads(watch.communicate()[0])["type"] == "status"
        with (
            started("station", "--radio", line.ground, "--republish", wanted, "--port", 0, cwd=tmp_path),
            Subscriber(wanted) as script,
        ):
            first(script, Status)
        with started("push", model, "--radio", line.ground, cwd=tmp_path) as pusher:
            assert "the new model" in pusher.communicate()[0]
        line.one_way = True
        with started("push", model, "--radio", line.ground, cwd=tmp_path) as pusher:
            assert "only receives" in pusher.communicate()[1]
    assert installed == [model.read_bytes()]
