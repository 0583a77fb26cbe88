"""Fetches one frame from the aircraft at full size."""

import hashlib
import secrets
from concurrent.futures import Future
from contextlib import suppress

import msgspec

from overfly.shared.link.endpoint import LinkError
from overfly.shared.link.packets import Fetch, FramePiece, FullFrame
from overfly.shared.messages import MALFORMED
from overfly.station.client.connection import Connection


class FrameFetch:
    """One request, which lasts across lost connections. `frame` gives the outcome, and can be cancelled.

    `received` of `size` bytes have come; the size is 0 until the aircraft has found the frame.
    """

    def __init__(self, place: tuple[float, float] | None) -> None:
        self.frame = Future[FullFrame]()
        self.size = 0
        self._place, self._name = place, secrets.token_bytes(16)
        self._data, self._sha256 = bytearray(), b""
        self._asked: int | None = None  # the stream that is sending it

    @property
    def received(self) -> int:
        return len(self._data)

    def keep_up(self, connection: Connection) -> None:
        """Repeat the request on each new network connection, or withdraw it if it was cancelled."""
        if (stream := connection.stream) is None or connection.carrier.by_radio:
            return
        if self.frame.cancelled() and self._asked == stream:
            connection.send(Fetch(stream, b""))
            self._asked = None
        elif not self.frame.done() and self._asked != stream:
            connection.send(Fetch(stream, self._name, self._place, self._sha256, self.received))
            self._asked = stream

    def take(self, piece: FramePiece) -> None:
        """Add a piece, if it is of this frame."""
        if piece.fetch != self._name or self.frame.done():
            return
        if piece.refusal:
            self.end(LinkError(piece.refusal))
            return
        if piece.sha256 != self._sha256:  # the aircraft no longer had the one that we hold a part of
            self._data, self._sha256, self.size = bytearray(), piece.sha256, piece.size
        self._data += piece.data
        if self.received >= self.size:
            self.end(self._whole())

    def end(self, outcome: FullFrame | LinkError) -> None:
        """Give `frame` this outcome, unless it has one or was cancelled."""
        if not self.frame.done() and self.frame.set_running_or_notify_cancel():
            if isinstance(outcome, FullFrame):
                self.frame.set_result(outcome)
            else:
                self.frame.set_exception(outcome)

    def _whole(self) -> FullFrame | LinkError:
        with suppress(*MALFORMED):
            if hashlib.sha256(self._data).digest() == self._sha256:
                return msgspec.msgpack.decode(self._data, type=FullFrame)
        return LinkError("The frame was damaged on the way. Try again.")
