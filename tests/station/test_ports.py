import socket
import sys

import pytest

from overfly.onboard.link.publisher import Publisher
from overfly.station.ports import reserved_port


def test_a_reserved_port_is_held_yet_a_daemon_can_listen_on_it():
    with reserved_port() as port:
        if sys.platform == "linux":
            with socket.socket() as other, pytest.raises(OSError, match="in use"):
                other.bind(("127.0.0.1", port))
        with Publisher.open(f"tcp://127.0.0.1:{port}") as publisher:
            assert publisher.address.endswith(f":{port}")
