"""The aircraft's one socket, and the thread that serves it."""

import contextlib
import socket as stdlib
import threading
import time
from collections.abc import Callable

import zmq

from overfly.onboard.link.feeds import Compose
from overfly.onboard.link.gate import Gate, KeyGate, UserGate
from overfly.onboard.link.options import PAIRED_BUDGET, LinkOptions
from overfly.onboard.link.switchboard import Switchboard
from overfly.onboard.link.sync_log import SyncLog
from overfly.shared.link import peer_user
from overfly.shared.link.packets import MAX_REQUEST_BYTES, Receipt, Upload
from overfly.shared.link.sockets import attach, new_socket

_TICK_MS = 50
_REDIAL_SECONDS = 5.0
_HEARTBEAT_MS = 5_000
_EVENTS, _POLLIN, _MORE = int(zmq.EVENTS), int(zmq.POLLIN), int(zmq.SNDMORE)


class Server:
    """An XPUB socket never blocks, and carries requests too, so one port serves everything.

    A frame's thread sends its own zones, under `lock`: handing them to another thread would leave
    them waiting for the GIL behind the slower work that follows.
    """

    def __init__(
        self,
        options: LinkOptions,
        session: str,
        ledgers: dict[str, tuple[SyncLog, Compose]],
        on_upload: Callable[[Upload], Receipt],
    ) -> None:
        self._endpoint, keys = options.resolve()
        self.paired = keys is not None
        self.lock = threading.Lock()  # guards the socket, the switchboard and the ledgers
        budget = options.budget or (PAIRED_BUDGET if keys else None)
        self.board = Switchboard(session, self._send, ledgers, on_upload, options.max_rate, budget)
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
            self._gate: Gate | None = None
            if keys:
                self._gate = KeyGate(self._context, keys)
            elif self._endpoint.listening and peer_user.can_tell():
                self._gate = UserGate(self._context, self._socket)
            self.address = attach(self._socket, self._endpoint)
        except BaseException:
            self._context.destroy(0)
            raise
        self._woken, self._waker = stdlib.socketpair()
        self._waker.setblocking(False)
        self._accompanied = time.monotonic()
        self._closed = False
        self.thread = threading.Thread(target=self._serve, name="link", daemon=True)
        self.thread.start()

    @property
    def refused(self) -> int:
        return self._gate.refused if self._gate else 0

    def offer(self, topic: str, message: bytes) -> None:
        with self.lock:
            if self._closed:  # from a thread that was too slow for the shutdown
                return
            self.board.offer(topic, message, time.monotonic())
            if self._readable():  # sending may have consumed the signal that the thread is waiting for
                self._wake()

    def drain(self, patience: float) -> None:
        """Wait until every subscriber has all that is meant for it, but no longer than `patience`."""
        self.board.hurry = True
        self._wake()
        deadline = time.monotonic() + patience
        while time.monotonic() < deadline:
            with self.lock:
                if self.board.drained:
                    return
            time.sleep(0.01)

    def close(self) -> None:
        with self.lock:
            self._closed = True
        self._wake()
        self.thread.join()
        self._socket.disable_monitor()
        self._socket.close(linger=500)  # before the gate, which must never be missing while it is open
        self._context.destroy()
        self._woken.close()
        self._waker.close()

    def _serve(self) -> None:
        poller = zmq.Poller()
        with self.lock:
            poller.register(self._socket.getsockopt(zmq.FD), zmq.POLLIN)
        poller.register(self._woken.fileno(), zmq.POLLIN)
        knocks = self._gate.sockets if self._gate else []
        for socket in knocks:
            poller.register(socket, zmq.POLLIN)
        busy = True
        while not self._closed:
            ready = dict(poller.poll(0 if busy else _TICK_MS))
            if self._woken.fileno() in ready:
                self._woken.recv(4096)
            if self._gate and any(socket in ready for socket in knocks):
                self._gate.attend()
            with self.lock:
                busy = self._step(time.monotonic())

    def _step(self, now: float) -> bool:
        """One short turn, so that a frame never waits long for the lock. True if there may be more to do."""
        if self._readable():
            self.board.receive(self._socket.recv(), now)
        self.board.expire(now)
        if not self._endpoint.listening:
            self._redial_if_alone(now)
        return self.board.step(now) or self._readable()

    def _redial_if_alone(self, now: float) -> None:
        """ZeroMQ stops dialling after a refused handshake or an oversized message."""
        if self.board.peers or self.board.prefixes:
            self._accompanied = now
        elif now > self._accompanied + _REDIAL_SECONDS:
            self._accompanied = now
            with contextlib.suppress(zmq.ZMQError):  # it has already let go
                self._socket.disconnect(self._endpoint.address)
            attach(self._socket, self._endpoint)

    def _readable(self) -> bool:
        return bool(int(self._socket.getsockopt(_EVENTS)) & _POLLIN)

    def _send(self, topic: bytes, body: bytes) -> None:
        self._socket.send(topic, _MORE)
        self._socket.send(body)

    def _wake(self) -> None:
        with contextlib.suppress(BlockingIOError):
            self._waker.send(b"\0")
