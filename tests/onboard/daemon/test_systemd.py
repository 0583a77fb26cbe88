import socket
import time
from contextlib import suppress

from tests.support.daemons import flying


def test_readiness_is_not_lost_while_systemds_queue_is_full(tmp_path, tmp_path_factory, monkeypatch):
    address = str(tmp_path_factory.mktemp("n") / "s")
    monkeypatch.setenv("NOTIFY_SOCKET", address)
    with socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as systemd:
        systemd.bind(address)
        with suppress(BlockingIOError):
            while True:
                with socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as other_service:
                    other_service.sendto(b"STATUS=busy", socket.MSG_DONTWAIT, address)
        with flying(tmp_path):
            time.sleep(0.5)  # in which the daemon finds the queue full
            systemd.settimeout(60)
            while (word := systemd.recv(99)) == b"STATUS=busy":
                pass
    assert word == b"READY=1"
