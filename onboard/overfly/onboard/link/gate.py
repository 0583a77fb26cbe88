"""Who gets past the handshake, which waits for an answer by ZAP (RFC 27)."""

import errno
import os
import socket as stdlib
from abc import ABC, abstractmethod

import zmq
from zmq.utils import z85
from zmq.utils.monitor import recv_monitor_message

from overfly.shared.link import peer_user
from overfly.shared.link.keys import Keys

_ADMITTED, _NOT_NOW, _REFUSED = b"200", b"300", b"400"
_GONE = errno.EBADF, errno.ENOTSOCK, errno.ENOTCONN


class Gate(ABC):
    """Admits or refuses each connection to a ZeroMQ context, and counts those refused."""

    def __init__(self, context: zmq.Context) -> None:
        self.refused = 0
        self._requests = context.socket(zmq.REP)
        self._requests.linger = 0
        self._requests.bind("inproc://zeromq.zap.01")
        self.sockets = [self._requests]  # `attend` when any is readable

    def attend(self) -> None:
        """Answer a waiting handshake, if there is one."""
        if self._requests.poll(0):
            version, request, _domain, _address, _identity, _mechanism, *key = self._requests.recv_multipart()
            self._requests.send_multipart([version, request, self._verdict(key), b"", b"", b""])

    @abstractmethod
    def _verdict(self, key: list[bytes]) -> bytes: ...


class KeyGate(Gate):
    """The allow-list. Without it, CURVE admits all who know the aircraft's public key."""

    def __init__(self, context: zmq.Context, keys: Keys) -> None:
        super().__init__(context)
        self._allowed = [[z85.decode(key.encode())] for key in keys.trusted.values()]

    def _verdict(self, key: list[bytes]) -> bytes:
        self.refused += key not in self._allowed
        return _ADMITTED if key in self._allowed else _REFUSED


class UserGate(Gate):
    """Keeps this computer's other users from a socket that has no keys, whether it listens or dials.

    A ZAP request does not say which connection it is for. So each connection is looked at as it is
    made, strangers are hung up on, and only then is any request answered.
    """

    def __init__(self, context: zmq.Context, guarded: zmq.Socket, listening: bool) -> None:
        super().__init__(context)
        self._listening = listening
        guarded.zap_domain = b"overfly"  # without keys, ZeroMQ asks only if there is a domain
        self._monitor = guarded.get_monitor_socket(zmq.EVENT_ACCEPTED | zmq.EVENT_CONNECTED)
        self._monitor.linger = 0
        self.sockets.append(self._monitor)
        self._arrivals: list[tuple[int, str]] = []

    def attend(self) -> None:
        self._note_arrivals()  # ZeroMQ's own thread would block on a monitor that is not read
        # The far end of a dialled connection has no owner until it is accepted, which a request proves.
        if self._listening:
            self._judge_arrivals()
        super().attend()

    def _verdict(self, key: list[bytes]) -> bytes:
        self._note_arrivals()
        self._judge_arrivals()
        return _NOT_NOW if self._arrivals else _ADMITTED

    def _note_arrivals(self) -> None:
        while self._monitor.poll(0):
            event = recv_monitor_message(self._monitor)
            earlier = self._arrivals if self._listening else []  # one is dialled at a time
            self._arrivals = [*earlier, (event["value"], os.fsdecode(event["endpoint"]))]

    def _judge_arrivals(self) -> None:
        self._arrivals = [arrival for arrival in self._arrivals if not self._dealt_with(*arrival)]

    def _dealt_with(self, descriptor: int, address: str) -> bool:
        try:
            # A copy, checked against the address: ZeroMQ may close its own, and the number be used again.
            copy = os.dup(descriptor)
            try:
                self._hang_up_if_stranger(copy, address)
            finally:
                os.close(copy)
        except OSError as error:
            return error.errno in _GONE
        return True

    def _hang_up_if_stranger(self, descriptor: int, address: str) -> None:
        connection = stdlib.socket(fileno=descriptor)
        try:
            if address.startswith("ipc://"):
                ours = connection.family == stdlib.AF_UNIX
            else:
                by_ip = connection.family in (stdlib.AF_INET, stdlib.AF_INET6)
                named_end = connection.getsockname if self._listening else connection.getpeername
                ours = by_ip and address.endswith(f":{named_end()[1]}")
            if ours and peer_user.is_stranger(connection):
                connection.shutdown(stdlib.SHUT_RDWR)
                self.refused += 1
        finally:
            connection.detach()
