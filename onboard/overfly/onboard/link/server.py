"""The threads that serve subscribers, each between a switchboard and a transport."""

import math
import threading
import time
from collections import deque

from overfly.onboard.link.switchboard import Switchboard
from overfly.onboard.link.transport import Transport
from overfly.shared.messages import Message, encode, topic_of

_TICK = 0.05  # seconds
_REST = 0.3  # seconds; the longest that a change of the map waits while zones flow freely


class Server:
    """Feeds what each transport receives to its board, and lets the board send what is due.

    A frame's thread sends its own zones, under `lock`: handing them to another thread would leave
    them waiting for the GIL behind the slower work that follows.
    """

    def __init__(self, boards: dict[Transport, Switchboard]) -> None:
        self.transports, self.boards = list(boards), list(boards.values())
        self.lock = threading.Lock()  # guards the transports, the switchboards and the shared state
        self._closed = False
        self._offers = deque([-math.inf], maxlen=4)  # the times of the latest
        self.threads = [
            threading.Thread(target=self._serve, args=pair, name="link", daemon=True)
            for pair in boards.items()
        ]
        for thread in self.threads:
            thread.start()

    def offer(self, message: Message) -> None:
        """Send a message to its topic's subscribers, at once to those whose link has room."""
        data, topic = encode(message), topic_of(message)
        with self.lock:
            if not self._closed:  # a thread may have been too slow for the shutdown
                now = time.monotonic()
                self._offers.append(now)
                for board in self.boards:
                    board.offer(topic, data, now)

    def drain(self, patience: float) -> None:
        """Wait until every subscriber has all that is meant for it, but no longer than `patience`."""
        for board in self.boards:
            board.hurry = True
        deadline = time.monotonic() + patience
        while time.monotonic() < deadline:
            with self.lock:
                if all(board.drained for board in self.boards):
                    return
            time.sleep(0.01)

    def close(self) -> None:
        """End the threads and close the transports."""
        with self.lock:
            self._closed = True
        for thread, transport in zip(self.threads, self.transports, strict=True):
            thread.join()
            transport.close()

    def _serve(self, transport: Transport, board: Switchboard) -> None:
        pause = 0.0
        while not self._closed:
            transport.wait(pause)
            with self.lock:  # one short turn, so that a frame never waits long
                now = time.monotonic()
                if (data := transport.receive(alone=not (board.peers or board.prefixes))) is not None:
                    board.receive(data, now)
                board.expire(now)
                if board.step(now) or data is not None:
                    pause = 0.0
                else:  # frames send their own zones, so under a run of them most ticks would find nothing
                    flowing = now < self._offers[0] + _REST and board.idle_until(now + _REST)
                    pause = _REST if flowing else _TICK
