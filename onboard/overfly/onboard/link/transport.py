"""What carries the link's bytes: the interface, and ZeroMQ, which implements it."""

import contextlib
import math
import socket as stdlib
import time
from typing import Protocol

import zmq

from overfly.onboard.link.gate import Gate, KeyGate, UserGate
from overfly.onboard.link.options import LinkOptions
from overfly.onboard.link.pacing import NETWORK, Rules
from overfly.shared.link import peer_user
from overfly.shared.link.endpoint import LinkError
from overfly.shared.link.keys import Keys, local_keys
from overfly.shared.link.packets import MAX_REQUEST_BYTES
from overfly.shared.link.sockets import attach, new_socket

_REDIAL_SECONDS = 5.0
_AFTER_DROP = 0.1  # seconds before it dials again
_HEARTBEAT_MS = 5_000
_EVENTS, _POLLIN, _MORE = int(zmq.EVENTS), int(zmq.POLLIN), int(zmq.SNDMORE)


class Transport(Protocol):
    """Carries whole messages both ways. Only `wait` may block, and only it is called without the lock."""

    address: str
    paired: bool  # whether peers have proved who they are
    rules: Rules

    @property
    def refused(self) -> int:
        """How many connections it has turned away."""

    def send(self, topic: bytes, body: bytes) -> None:
        """Send to whoever subscribed to `topic`, which may be one peer's private name."""

    def receive(self, alone: bool) -> bytes | None:
        """The next subscription or request, if any. `alone` says that nobody is subscribed."""

    def wait(self, seconds: float) -> None:
        """Return once there may be something to receive, or after so long."""

    def close(self) -> None:
        """Free the address, after a last try at what has been sent."""


class ZmqTransport:
    """One XPUB socket, listening or dialling as `options` say. It never blocks, and carries requests too."""

    rules = NETWORK

    def __init__(self, options: LinkOptions) -> None:
        self._endpoint, keys = options.resolve()
        self.paired = keys is not None
        if not (keys or peer_user.can_tell()):
            keys = _keys_of_this_user()
        self._context = zmq.Context()
        try:
            self._socket = new_socket(self._context, zmq.XPUB, keys, MAX_REQUEST_BYTES)
            self._socket.xpub_verbose = 1
            self._socket.sndhwm = 256
            # Plain subscribers say nothing, so only heartbeats find the dead ones.
            self._socket.heartbeat_ivl, self._socket.heartbeat_timeout = _HEARTBEAT_MS, 3 * _HEARTBEAT_MS
            # libzmq 4.3.5 aborts on a heartbeat to a peer that filled its queue and then vanished. A limit
            # would bound nothing anyway: XPUB moves requests on to a queue that has none.
            self._socket.rcvhwm = 0
            self._gate: Gate = (
                KeyGate(self._context, keys)
                if keys
                else UserGate(self._context, self._socket, self._endpoint.listening)
            )
            dials = keys and not self._endpoint.listening
            self._drops = self._socket.get_monitor_socket(zmq.EVENT_DISCONNECTED) if dials else None
            self.address = attach(self._socket, self._endpoint)
        except BaseException:
            self._context.destroy(0)
            raise
        self._woken, self._waker = stdlib.socketpair()
        self._waker.setblocking(False)
        self._accompanied, self._dropped, self._dial_at = time.monotonic(), False, math.inf
        self._poller = zmq.Poller()
        for watched in self._socket.getsockopt(zmq.FD), self._woken.fileno():
            self._poller.register(watched, zmq.POLLIN)
        for socket in filter(None, (*self._gate.sockets, self._drops)):
            self._poller.register(socket, zmq.POLLIN)

    @property
    def refused(self) -> int:
        return self._gate.refused

    def send(self, topic: bytes, body: bytes) -> None:
        self._socket.send(topic, _MORE)
        self._socket.send(body)
        if self._readable():  # sending may have consumed the signal that `wait` is waiting for
            with contextlib.suppress(BlockingIOError):
                self._waker.send(b"\0")

    def receive(self, alone: bool) -> bytes | None:
        now = time.monotonic()
        if not alone or self._endpoint.listening:
            self._accompanied = now
        # ZeroMQ stops dialling after a refused handshake or an oversized message. And where it dials again
        # by itself, 4.3.5 aborts if the socket closes during the new handshake. So each call is a fresh one.
        if self._dropped or (now > self._accompanied + _REDIAL_SECONDS and not self._readable()):
            self._accompanied, self._dropped, self._dial_at = now, False, now + _AFTER_DROP
            with contextlib.suppress(zmq.ZMQError):  # it has already let go
                self._socket.disconnect(self._endpoint.address)
        elif now >= self._dial_at:
            self._dial_at = math.inf
            attach(self._socket, self._endpoint)
        return self._socket.recv() if self._readable() else None

    def wait(self, seconds: float) -> None:
        ready = dict(self._poller.poll(round(1000 * seconds)))
        if self._woken.fileno() in ready:
            self._woken.recv(4096)
        if self._drops and self._drops in ready:
            self._drops.recv_multipart()
            self._dropped = True
        if any(socket in ready for socket in self._gate.sockets):
            self._gate.attend()

    def close(self) -> None:
        self._socket.disable_monitor()
        self._socket.close(linger=500)  # before the gate, which must never be missing while it is open
        self._context.destroy()
        self._woken.close()
        self._waker.close()

    def _readable(self) -> bool:
        return bool(int(self._socket.getsockopt(_EVENTS)) & _POLLIN)


def _keys_of_this_user() -> Keys:
    try:
        return local_keys("aircraft", create=True)
    except OSError as error:
        raise LinkError(
            "This system does not say who connects, and the secret that keeps other users out cannot be "
            f"kept in {error.filename}: {error.strerror}. Set XDG_CONFIG_HOME, or give --keys."
        ) from error
