"""The wire to the autopilot: serial, UDP or TCP."""

import re
import socket
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from typing import Protocol

from overfly.shared.errors import OverflyError

POLL = 0.05  # seconds that a read waits
_CONNECTING = 1.0


class AutopilotError(OverflyError):
    """A connection to the autopilot that cannot be understood."""


class Port(Protocol):
    """Reads and writes raise OSError when the connection is gone."""

    def read(self) -> bytes: ...
    def write(self, data: bytes) -> None: ...
    def close(self) -> None: ...

    def keep_peer(self) -> None:
        """What was just read came from our autopilot: write there from now on."""
        return


def opener(connection: str, baud: int) -> Callable[[], Port]:
    """Check a connection as pymavlink and MAVProxy spell it, and return what opens it."""
    match = re.fullmatch(r"(udpin|udpout|udp|tcp):(?://)?([^:/\s]+):(\d{1,5})", connection)
    if match and 0 < int(match[3]) < 65536:
        address = match[2], int(match[3])
        if match[1] == "tcp":
            return partial(_Tcp, address)
        return partial(_Udp, address, listen=match[1] != "udpout")
    if match := re.fullmatch(r"(/[^,]+|COM\d+)(?:,([1-9]\d{2,6}))?", connection):
        return partial(_Serial, match[1], int(match[2] or baud))
    raise AutopilotError(
        f"The autopilot connection {connection!r} is not understood. Expected a serial device such as "
        "/dev/ttyAMA0, or udpin:HOST:PORT, udpout:HOST:PORT or tcp:HOST:PORT."
    )


class _Udp(Port):
    def __init__(self, address: tuple[str, int], listen: bool) -> None:
        address = socket.gethostbyname(address[0]), address[1]
        self._socket = socket.socket(socket.AF_INET, socket.SOCK_DGRAM)
        self._socket.settimeout(POLL)
        self._listening = listen
        self._peer = self._sender = None
        try:
            if listen:
                self._socket.bind(address)
            else:
                self._socket.connect(address)  # so that nobody else is heard
        except OSError:
            self._socket.close()
            raise

    def read(self) -> bytes:
        try:
            data, self._sender = self._socket.recvfrom(65536)
        except (TimeoutError, ConnectionError):  # nobody listens there yet
            return b""
        return data

    def keep_peer(self) -> None:
        self._peer = self._sender

    def write(self, data: bytes) -> None:
        with suppress(ConnectionError):
            if not self._listening:
                self._socket.send(data)
            elif self._peer:
                self._socket.sendto(data, self._peer)

    def close(self) -> None:
        self._socket.close()


class _Tcp(Port):
    def __init__(self, address: tuple[str, int]) -> None:
        self._socket = socket.create_connection(address, _CONNECTING)
        self._socket.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        self._socket.settimeout(POLL)

    def read(self) -> bytes:
        try:
            data = self._socket.recv(65536)
        except TimeoutError:
            return b""
        if not data:
            raise ConnectionError("the other end closed the connection")
        return data

    def write(self, data: bytes) -> None:
        self._socket.sendall(data)

    def close(self) -> None:
        self._socket.close()


class _Serial(Port):
    def __init__(self, device: str, baud: int) -> None:
        import serial

        try:
            # Exclusive: two readers would each get half the bytes.
            self._line = serial.Serial(device, baud, timeout=POLL, write_timeout=1, exclusive=True)
        except ValueError as error:  # a baud rate that the device refuses
            raise OSError(str(error)) from error

    def read(self) -> bytes:
        return self._line.read(1) + self._line.read(self._line.in_waiting)

    def write(self, data: bytes) -> None:
        self._line.write(data)

    def close(self) -> None:
        self._line.close()
