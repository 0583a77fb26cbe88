"""A hand-over between two threads that never queues."""

import threading
from typing import Generic, TypeVar

T = TypeVar("T")


class Newest(Generic[T]):
    """Holds one item. A newer one takes its place."""

    def __init__(self) -> None:
        self.dropped = 0
        self.closed = False
        self._item: T | None = None
        self._changed = threading.Condition(threading.Lock())

    def put(self, item: T) -> None:
        """Hold this item, and drop any that was not taken."""
        with self._changed:
            self.dropped += self._item is not None
            self._item = item
            self._changed.notify()

    def close(self) -> None:
        """No more will come. What is held can still be taken."""
        with self._changed:
            self.closed = True
            self._changed.notify()

    def take(self, timeout: float | None = None) -> T | None:
        """None after `timeout` seconds, or once it is closed and empty."""
        with self._changed:
            self._changed.wait_for(lambda: self._item is not None or self.closed, timeout)
            item, self._item = self._item, None
            return item
