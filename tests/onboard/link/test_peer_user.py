"""A daemon without keys, and the other users and programs of its computer."""

import os
import socket
import subprocess
import sys

import pytest
from tests.support.daemons import ANY_PORT
from tests.support.proxy import free_port
from tests.support.users import NOBODY, as_another_user, needs_another_user
from tests.support.waiting import until

from overfly.onboard.link.options import LinkOptions
from overfly.onboard.link.publisher import Publisher
from overfly.shared.link import peer_user
from overfly.shared.link.endpoint import LinkError
from overfly.station import Subscriber


@needs_another_user
@pytest.mark.parametrize("endpoint", [ANY_PORT, "tcp://[::1]:0", "ipc://@overfly-test-PID"])
def test_without_keys_another_user_gets_nothing_unless_they_started_it(endpoint, monkeypatch):
    read = """
plain = zmq.Context().socket(zmq.SUB)
plain.ipv6, plain.linger = True, 0
plain.subscribe(b"status")
events = plain.get_monitor_socket(zmq.EVENT_DISCONNECTED | zmq.EVENT_HANDSHAKE_SUCCEEDED)
plain.connect(sys.argv[1])
admitted = recv_monitor_message(events)["event"] == zmq.EVENT_HANDSHAKE_SUCCEEDED
print(plain.recv().decode() if admitted else "nothing", flush=True)
os._exit(0)
"""
    imports = "import zmq; from zmq.utils.monitor import recv_monitor_message"
    monkeypatch.delenv("SUDO_UID", raising=False)
    try:
        publisher = Publisher.open(endpoint.replace("PID", str(os.getpid())))
    except LinkError:
        pytest.skip("this computer has no IPv6")
    with publisher, Subscriber(publisher.address) as owner:
        assert as_another_user(imports, read, publisher.address) == "nothing"
        until(lambda: "status" in owner.latest and owner.latest["status"].refused)
        monkeypatch.setenv("SUDO_UID", str(NOBODY))
        assert as_another_user(imports, read, publisher.address) == "status"


def test_a_peer_that_says_much_and_vanishes_at_a_busy_moment_does_not_abort_the_daemon():
    script = """
import time, zmq
from overfly.onboard.link import transport
from overfly.onboard.link.publisher import Publisher
transport._HEARTBEAT_MS = 200
with Publisher.open("tcp://127.0.0.1:0") as publisher, zmq.Context() as context:
    peer = context.socket(zmq.XSUB)
    peer.linger, peer.sndhwm = 0, 0
    peer.connect(publisher.address)
    peer.send(b"\\1status")
    peer.recv_multipart()
    with publisher._server.lock:
        for _ in range(3000):
            peer.send(b"\\x80")
        time.sleep(0.1)
        peer.close()
        time.sleep(0.6)
"""
    subprocess.run([sys.executable, "-c", script], check=True)


@needs_another_user
@pytest.mark.parametrize("trusted", [False, True])
def test_without_keys_it_dials_only_its_own_user(monkeypatch, trusted):
    listen = """
plain = zmq.Context().socket(zmq.SUB)
plain.subscribe(b"status")
events = plain.get_monitor_socket(zmq.EVENT_DISCONNECTED | zmq.EVENT_HANDSHAKE_SUCCEEDED)
plain.bind(sys.argv[1])
admitted = recv_monitor_message(events)["event"] == zmq.EVENT_HANDSHAKE_SUCCEEDED
print(plain.recv().decode() if admitted else "nothing", flush=True)
os._exit(0)
"""
    imports = "import zmq; from zmq.utils.monitor import recv_monitor_message"
    monkeypatch.setenv("SUDO_UID", str(NOBODY if trusted else 0))
    with Publisher.open(LinkOptions(dial=(address := f"tcp://127.0.0.1:{free_port()}"))):
        assert as_another_user(imports, listen, address) == ("status" if trusted else "nothing")


@pytest.mark.parametrize("dials", [False, True])
@pytest.mark.parametrize("station_can_tell", [False, True])
def test_where_users_cannot_be_told_apart_the_local_token_admits(
    monkeypatch, tmp_path, dials, station_can_tell
):
    monkeypatch.setenv("XDG_CONFIG_HOME", str(tmp_path / "mine"))
    monkeypatch.setattr(peer_user, "can_tell", lambda: False)
    monkeypatch.setattr("overfly.onboard.link.transport._REDIAL_SECONDS", 0.3)
    address = f"tcp://127.0.0.1:{free_port()}"
    with Publisher.open(LinkOptions(dial=address) if dials else address):
        monkeypatch.setattr(peer_user, "can_tell", lambda: station_can_tell)
        with Subscriber(address, listen=dials) as owner:
            until(lambda: "status" in owner.latest)
        monkeypatch.setenv("XDG_CONFIG_HOME", str(tmp_path / "another user's"))
        with Subscriber(address, listen=dials) as stranger:
            assert stranger.receive(60).state == "refused" and not stranger.latest


def test_a_station_that_cannot_tell_reaches_a_daemon_that_can(monkeypatch, tmp_path):
    """As a laptop does, through a tunnel to the aircraft."""
    monkeypatch.setenv("XDG_CONFIG_HOME", str(tmp_path))
    with Publisher.open(ANY_PORT) as publisher:
        monkeypatch.setattr(peer_user, "can_tell", lambda: False)
        with Subscriber(publisher.address) as subscriber:
            assert subscriber.receive(60).session == publisher.session


def test_a_local_peer_whom_the_system_cannot_name_is_a_stranger(monkeypatch):
    monkeypatch.setattr(peer_user, "_owner", lambda *_: None)
    with (
        socket.create_server(("127.0.0.1", 0)) as server,
        socket.create_connection(server.getsockname()) as near,
    ):
        assert peer_user.is_stranger(near)
