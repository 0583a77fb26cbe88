"""Models on their way up. One stays in memory until it is whole, so a broken upload changes nothing."""

import hashlib
import hmac
import logging
import threading
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Literal, TypeAlias

from overfly.shared.errors import OverflyError
from overfly.shared.link.keys import local_token
from overfly.shared.link.packets import Receipt, Upload, prove

# Takes a model's bytes, or none to bring back the previous model, and says what is running now.
Install: TypeAlias = Callable[[bytes], str]

MAX_MODEL_BYTES = 1 << 20
NOT_READY = "It is a replay, or is still starting."
_KEPT = 4  # uploads that can be resumed or asked after
log = logging.getLogger(__name__)


@dataclass(slots=True)
class _Transfer:
    sha256: bytes
    size: int
    data: bytearray = field(default_factory=bytearray)
    outcome: tuple[Literal["receiving", "checking", "installed", "refused"], str] = ("receiving", "")


class Uploads:
    """Joins the pieces of pushed models, and gives each whole one to `install` on a thread of its own."""

    def __init__(self, install: Install | None, paired: bool, allowed: bool = True) -> None:
        self._install, self._paired, self._allowed = install, paired, allowed
        self._transfers: dict[bytes, _Transfer] = {}
        self._installing = threading.Lock()

    def receive(self, piece: Upload) -> Receipt:
        """Take one piece, and say how far its upload has got."""
        if reason := self._refusal(piece):
            return Receipt(piece.stream, piece.upload, "refused", text=reason)
        transfer = self._transfers.pop(piece.upload, None) or _Transfer(piece.sha256, piece.size)
        self._transfers[piece.upload] = transfer
        if len(self._transfers) > _KEPT:
            del self._transfers[next(iter(self._transfers))]
        if transfer.outcome[0] == "receiving":
            if piece.offset == len(transfer.data):
                transfer.data += piece.data
            # One at a time; the sender keeps asking, and so gets its turn.
            if len(transfer.data) >= transfer.size and self._installing.acquire(blocking=False):
                transfer.outcome = ("checking", "")
                threading.Thread(target=self._finish, args=(transfer,), name="upload", daemon=True).start()
            del transfer.data[transfer.size :]
        state, text = transfer.outcome
        return Receipt(piece.stream, piece.upload, state, len(transfer.data), text)

    def _refusal(self, piece: Upload) -> str | None:
        if not self._allowed:
            return "Its configuration has `uploads = false` under [link]."
        if self._install is None:
            return NOT_READY
        if not self._paired and not _from_this_user(piece):
            return "It has no keys, so it takes a model only from the user who runs it."
        if piece.size > MAX_MODEL_BYTES:
            return f"The model has {piece.size} bytes; the limit is {MAX_MODEL_BYTES}."
        return None

    def _finish(self, transfer: _Transfer) -> None:
        assert self._install
        try:
            data = bytes(transfer.data[: transfer.size])
            if hashlib.sha256(data).digest() != transfer.sha256:
                raise OverflyError("The model was damaged on the way. Push it again.")
            transfer.outcome = ("installed", self._install(data))
        except Exception as error:  # whatever a model does wrong, the one that is flying flies on
            log.warning("Refused a model: %s", error)
            transfer.outcome = ("refused", str(error))
        finally:
            self._installing.release()


def _from_this_user(piece: Upload) -> bool:
    try:
        return hmac.compare_digest(piece.proof, prove(local_token(), piece))
    except (OSError, OverflyError):
        return False
