"""Frames on their way down at full size. The last few stay in memory, so that a broken fetch resumes."""

import hashlib
import logging
import threading
from collections.abc import Callable
from dataclasses import dataclass
from typing import TypeAlias

import msgspec

from overfly.shared.errors import OverflyError
from overfly.shared.link.packets import MAX_FRAME_BYTES, Fetch, FramePiece, FullFrame

# Takes a longitude and latitude, or None for the latest. It may be slow, and raises OverflyError.
FindFrame: TypeAlias = Callable[[tuple[float, float] | None], FullFrame]

_KEPT = 3
_PIECE_BYTES = 1 << 14
log = logging.getLogger(__name__)


@dataclass(slots=True)
class _Answer:
    """Ready once it has a digest or a refusal."""

    data: bytes = b""
    sha256: bytes = b""
    refusal: str = ""


class FrameFeed:
    """The pieces of the frame that a peer last asked for."""

    catching_up = False

    def __init__(self) -> None:
        self._answer: _Answer | None = None

    def follow(self, request: Fetch, answer: _Answer | None) -> None:
        """Send this answer from where the request says, and no more of the last."""
        self._name, self._held, self._offset = request.fetch, request.sha256, request.offset
        self._answer = answer

    @property
    def pending(self) -> bool:
        return bool(self._answer and (self._answer.sha256 or self._answer.refusal))

    def take(self, now: float) -> bytes:
        """The next encoded FramePiece. There must be one `pending`."""
        answer = self._answer
        assert answer
        start, size = self._offset if self._held == answer.sha256 else 0, len(answer.data)
        self._held, self._offset = answer.sha256, start + _PIECE_BYTES
        if self._offset >= size:
            self._answer = None
        data = answer.data[start : self._offset]
        return msgspec.msgpack.encode(
            FramePiece(self._name, answer.sha256, size, start, data, answer.refusal)
        )


class Fetches:
    """Answers requests with what `find` gives, on a thread of its own. Without `find`, it refuses them."""

    def __init__(self, find: FindFrame | None = None) -> None:
        self._find = find
        self._answers: dict[bytes, _Answer] = {}
        self._finding = threading.BoundedSemaphore(_KEPT)

    def answer(self, request: Fetch) -> _Answer | None:
        """At once, though it may not be ready yet. None if nothing is asked for."""
        if not request.fetch:
            return None
        if self._find is None:
            return _Answer(refusal="Frames at full size come only from a daemon, over the network.")
        if request.fetch not in self._answers:
            if not self._finding.acquire(blocking=False):
                return _Answer(refusal="The aircraft is still looking for other frames. Try again.")
            answer = self._answers[request.fetch] = _Answer()
            threading.Thread(target=self._fill, args=(answer, request), name="fetch", daemon=True).start()
            if len(self._answers) > _KEPT:
                del self._answers[next(iter(self._answers))]
        return self._answers[request.fetch]

    def _fill(self, answer: _Answer, request: Fetch) -> None:
        assert self._find
        try:
            data = msgspec.msgpack.encode(self._find(request.place), enc_hook=lambda value: value.tolist())
            if len(data) > MAX_FRAME_BYTES:
                raise OverflyError(f"The frame has {len(data)} bytes; the limit is {MAX_FRAME_BYTES}.")
            answer.data, answer.sha256 = data, hashlib.sha256(data).digest()
        except Exception as error:  # the ground is waiting, and must hear why
            log.warning("Sent no frame: %s", error)
            answer.refusal = (str(error) or repr(error)).encode(errors="replace").decode()
        finally:
            self._finding.release()
