"""The ground's ZeroMQ socket to a daemon, and what its failed handshakes mean."""

import secrets
import socket

import zmq
from zmq.utils.monitor import parse_monitor_message

from overfly.shared.link import peer_user
from overfly.shared.link.endpoint import Endpoint, LinkError
from overfly.shared.link.keys import Keys, local_keys
from overfly.shared.link.packets import MAX_PACKET_BYTES, NAME_BYTES, PRIVATE
from overfly.shared.link.sockets import attach, new_socket
from overfly.station.client.connection import PATIENCE

_GREETING = 1.0  # seconds
_REFUSALS = zmq.EVENT_HANDSHAKE_FAILED_AUTH | zmq.EVENT_HANDSHAKE_FAILED_PROTOCOL


class ZmqCarrier:
    """A `Carrier` that listens or connects as `endpoint` says. Raises LinkError if it cannot."""

    by_radio = broken = False
    patience = PATIENCE

    def __init__(self, endpoint: Endpoint, keys: Keys | None) -> None:
        self.refusal: str | None = None
        self._keyed, self._answered = keys is not None, False
        self._daemon_seen = endpoint.listening or not endpoint.address.startswith("tcp://")
        # Without keys, a daemon uses its user's local ones if its system cannot say who connects. That
        # system is most often this one, but a tunnel may lead to another, so the other way gets a try.
        self._tried_both = self._keyed
        self._open(endpoint, keys or (None if peer_user.can_tell() else _local_keys(create=True)))

    def _open(self, endpoint: Endpoint, keys: Keys | None) -> None:
        self._keys = keys
        self._context = zmq.Context()  # its own, so that a listening port is free once it has closed
        try:
            self._socket = new_socket(self._context, zmq.XSUB, keys, 2 * MAX_PACKET_BYTES)
            self._monitor = self._socket.get_monitor_socket(_REFUSALS | zmq.EVENT_HANDSHAKE_FAILED_NO_DETAIL)
            self._socket.send(b"\1" + PRIVATE + secrets.token_urlsafe(6).encode()[: NAME_BYTES - 1])
            address = attach(self._socket, endpoint)
        except BaseException:
            self._context.destroy(0)
            raise
        self.endpoint = Endpoint(address, endpoint.local, endpoint.listening)
        self._poller = zmq.Poller()
        self._poller.register(self._socket, zmq.POLLIN)
        self._poller.register(self._monitor, zmq.POLLIN)

    def close(self) -> None:
        if not self._context.closed:
            self._socket.disable_monitor()
            self._monitor.close(0)
            self._socket.close(100 if self._answered else 0)  # the daemon is waiting for the last Ack
            self._context.term()

    def send(self, request: bytes) -> None:
        self._socket.send(request)

    def receive(self, timeout: float) -> bytes | None:
        ready = dict(self._poller.poll(round(timeout * 1000)))
        if self._monitor in ready:
            self._note_refusal(parse_monitor_message(self._monitor.recv_multipart())["event"])
            if self.refusal and not self._answered and not self._tried_both:
                self._try_the_other_way()
        if self._socket not in ready:
            return None
        self._answered, self.refusal = True, None
        return self._socket.recv_multipart()[-1]

    def _try_the_other_way(self) -> None:
        self._tried_both, other = True, None if self._keys else _local_keys()
        if other or self._keys:
            self.refusal = None
            self.close()
            self._open(self.endpoint, other)

    def _note_refusal(self, event: int) -> None:
        if event == zmq.EVENT_HANDSHAKE_FAILED_AUTH and self._keyed:
            self.refusal = (
                "The aircraft does not trust these keys. Use the ground.key made with its aircraft.key."
            )
        elif event & _REFUSALS or (not self._answered and self._daemon_seen):
            remedy = (
                "has other keys, or none" if self._keyed else "is another user's, or is paired: give --keys"
            )
            self.refusal = f"The handshake fails. The daemon {remedy}."
        elif not self._answered:
            # A tunnel with nothing behind it hangs up too. Only a failure after a greeting is a refusal.
            self._daemon_seen = _greets(self.endpoint.address)
            while self._monitor.poll(0):  # these are from before it
                event = parse_monitor_message(self._monitor.recv_multipart())["event"]
                if event & _REFUSALS:
                    self._note_refusal(event)


def _local_keys(create: bool = False) -> Keys | None:
    try:
        return local_keys("ground", create)
    except (OSError, LinkError):
        return None


def _greets(address: str) -> bool:
    """Whether ZeroMQ is behind a TCP address. It speaks first, and starts with 0xFF (RFC 23)."""
    host, _, port = address.removeprefix("tcp://").rpartition(":")
    try:
        with socket.create_connection((host.strip("[]"), int(port)), _GREETING) as probe:
            return probe.recv(1) == b"\xff"
    except OSError:
        return False
