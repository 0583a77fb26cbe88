"""A bad radio link between two loopback ports."""

import atexit
import socket
import threading
import time
from contextlib import ExitStack, suppress

from overfly.station.ports import reserved_port

_reservations = ExitStack()
atexit.register(_reservations.close)


def free_port():
    """No other test is given it, however long it lies unused."""
    return _reservations.enter_context(reserved_port())


class Proxy:
    """Connect to `endpoint` instead of `target`, and set `mode` and `rate` as it runs.

    pass     traffic flows, at `rate` bytes a second each way if that is set
    cut      connections are closed, new ones too
    stall    traffic waits, and arrives late
    swallow  traffic vanishes; a connection that lost any stays open, and silent for good
    """

    def __init__(self, target):
        self.mode, self.rate = "pass", None
        self.downstream = 0  # bytes passed from the target
        self.connections = 0
        self._target = ("127.0.0.1", int(target.rpartition(":")[2]))
        self._listener = socket.create_server(("127.0.0.1", 0))
        self._listener.settimeout(0.05)
        self.endpoint = f"tcp://127.0.0.1:{self._listener.getsockname()[1]}"
        self._closed = False
        self._thread = threading.Thread(target=self._accept, daemon=True)
        self._thread.start()

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self._closed = True
        self._thread.join()
        self._listener.close()

    def _accept(self):
        while not self._closed:
            with suppress(TimeoutError):
                threading.Thread(target=self._carry, args=self._listener.accept()[:1], daemon=True).start()

    def _carry(self, near):
        with near, suppress(OSError), socket.create_connection(self._target) as far:
            self.connections += 1
            state = {"dead": False, "over": False}
            back = threading.Thread(target=self._pump, args=(far, near, state, True), daemon=True)
            back.start()
            self._pump(near, far, state, False)
            back.join()

    def _pump(self, source, sink, state, down):
        sink.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        source.settimeout(0.05)
        with suppress(OSError):
            while not (self._closed or state["over"] or self.mode == "cut"):
                try:
                    data = source.recv(int(self.rate / 20) if self.rate else 1 << 16)
                except TimeoutError:
                    continue
                while self.mode == "stall" and not self._closed:
                    time.sleep(0.02)
                state["dead"] |= self.mode == "swallow"
                if not data or self.mode == "cut":
                    break
                if not state["dead"]:
                    if rate := self.rate:
                        time.sleep(len(data) / rate)
                    sink.sendall(data)
                    self.downstream += len(data) * down
        state["over"] |= not state["dead"]  # the far end of a dead connection never hears of its closing
