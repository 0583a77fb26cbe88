"""Sends a model to a running daemon."""

import hashlib
import os
import secrets
import time
from collections.abc import Callable

from msgspec.structs import replace

from overfly.shared.link.endpoint import Endpoint, LinkError
from overfly.shared.link.keys import keys_for, local_token
from overfly.shared.link.packets import UPLOAD_PIECE_BYTES, Receipt, Upload, prove
from overfly.station.client.connection import Connection

_ASK_AGAIN = 0.2  # seconds between questions while the daemon checks the model
_REFUSED = 5.0  # seconds of failed handshakes, after which more waiting will not help


def push(
    model: bytes,
    endpoint: str,
    *,
    keys: str | os.PathLike[str] | None = None,
    listen: bool = False,
    timeout: float = 30.0,
    progress: Callable[[int], None] = lambda received: None,
) -> str:
    """Send a model file's bytes to the daemon at `endpoint`, and return its account of what it now runs.

    An empty `model` asks for the previous one. A lost connection resumes where it stopped. It gives up after
    `timeout` seconds without an answer.
    """
    where = Endpoint.parse(endpoint, listening=listen)
    secret = keys_for(where, "ground", keys)
    token = None if secret else local_token(create=True)
    upload = Upload(0, secrets.token_bytes(16), hashlib.sha256(model).digest(), len(model))
    receipt: Receipt | None = None
    all_sent = False
    started = time.monotonic()
    deadline = started + timeout
    while True:
        with Connection(where, secret, []) as connection:
            asked, ask_at = None, 0.0
            while not connection.broken:
                if connection.stream not in (None, asked) and time.monotonic() >= ask_at:
                    asked = connection.stream
                    offset = receipt.received if receipt else 0
                    data = model[offset : offset + UPLOAD_PIECE_BYTES]
                    piece = replace(upload, stream=asked, offset=offset, data=data)
                    connection.send(replace(piece, proof=prove(token, piece)) if token else piece)
                    all_sent |= offset + len(data) >= len(model)
                for reply in connection.poll(0.05):
                    if isinstance(reply, Receipt) and reply.upload == upload.upload:
                        if reply.state == "installed":
                            return reply.text
                        if reply.state == "refused":
                            raise LinkError(f"The daemon refused, and keeps its model. {reply.text}")
                        receipt, asked, deadline = reply, None, time.monotonic() + timeout
                        ask_at = time.monotonic() + _ASK_AGAIN * (reply.received >= len(model))
                        progress(reply.received)
                if connection.refusal and not (receipt or all_sent) and time.monotonic() > started + _REFUSED:
                    raise LinkError(f"The model at {endpoint} is unchanged. {connection.refusal}")
                if time.monotonic() > deadline:
                    raise LinkError(_silence(endpoint, timeout, connection.refusal, all_sent))


def _silence(endpoint: str, timeout: float, refusal: str | None, all_sent: bool) -> str:
    outcome = "Its model is unchanged."
    if all_sent:
        outcome = "It may have the new model: `overfly watch` shows which one is running."
    remedy = refusal or "Check that the daemon is running and the link is up."
    return f"No answer from {endpoint} for {timeout:g} s. {outcome} {remedy}"
