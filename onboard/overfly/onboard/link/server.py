"""The thread that serves subscribers, between a switchboard and a transport."""

import threading
import time

from overfly.onboard.link.switchboard import Switchboard
from overfly.onboard.link.transport import Transport
from overfly.shared.messages import Message, encode, topic_of

_TICK = 0.05  # seconds


class Server:
    """Feeds what `transport` receives to `board`, and lets the board send what is due.

    A frame's thread sends its own zones, under `lock`: handing them to another thread would leave
    them waiting for the GIL behind the slower work that follows.
    """

    def __init__(self, transport: Transport, board: Switchboard) -> None:
        self.transport, self.board = transport, board
        self.lock = threading.Lock()  # guards the transport, the switchboard and the shared state
        self._closed = False
        self.thread = threading.Thread(target=self._serve, name="link", daemon=True)
        self.thread.start()

    def offer(self, message: Message) -> None:
        """Send a message to its topic's subscribers, at once to those whose link has room."""
        data = encode(message)
        with self.lock:
            if not self._closed:  # a thread may have been too slow for the shutdown
                self.board.offer(topic_of(message), data, time.monotonic())

    def drain(self, patience: float) -> None:
        """Wait until every subscriber has all that is meant for it, but no longer than `patience`."""
        self.board.hurry = True
        deadline = time.monotonic() + patience
        while time.monotonic() < deadline:
            with self.lock:
                if self.board.drained:
                    return
            time.sleep(0.01)

    def close(self) -> None:
        """End the thread and close the transport."""
        with self.lock:
            self._closed = True
        self.thread.join()
        self.transport.close()

    def _serve(self) -> None:
        board, busy = self.board, True
        while not self._closed:
            self.transport.wait(0 if busy else _TICK)
            with self.lock:  # one short turn, so that a frame never waits long
                now = time.monotonic()
                if (data := self.transport.receive(alone=not (board.peers or board.prefixes))) is not None:
                    board.receive(data, now)
                board.expire(now)
                busy = board.step(now) or data is not None
