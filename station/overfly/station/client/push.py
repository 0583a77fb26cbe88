"""Sends a model to a running daemon."""

import hashlib
import os
import secrets
import time
from collections.abc import Callable, Iterable

from msgspec.structs import replace

from overfly.shared.link.endpoint import LinkError
from overfly.shared.link.keys import local_token
from overfly.shared.link.packets import UPLOAD_PIECE_BYTES, Receipt, Upload, prove
from overfly.station.client.route import LinkRoute

_ASK_AGAIN = 0.2  # seconds between questions while the daemon checks the model
_RADIO_PIECE_BYTES = 1 << 11  # arrives within the usual timeout even at the least budget
_REFUSED = 5.0  # seconds of failed handshakes, after which more waiting will not help


class PushRefusedError(LinkError):
    """The daemon refused the model, and keeps the one that it has."""


def push(
    model: bytes,
    endpoint: str | None = None,
    *,
    keys: str | os.PathLike[str] | None = None,
    listen: bool = False,
    radio: str | None = None,
    timeout: float = 30.0,
    progress: Callable[[int], None] = lambda received: None,
) -> str:
    """Send a model file's bytes to the daemon at `endpoint`, and return its account of what it now runs.

    An empty `model` asks for the previous one. A lost connection resumes where it stopped. It gives up after
    `timeout` seconds without an answer. `keys`, `listen` and `radio` are as for `Subscriber`.
    """
    with LinkRoute(endpoint, radio, keys, listen, []) as route:

        def poll(seconds: float) -> Iterable[object]:
            yield from route.connection.poll(seconds)
            route.renew()

        return upload(model, route, poll, timeout, progress)


def upload(
    model: bytes,
    route: LinkRoute,
    poll: Callable[[float], Iterable[object]],
    timeout: float,
    progress: Callable[[int], None] = lambda received: None,
) -> str:
    """As `push`, on an open route. `poll` waits the given seconds for replies, and renews the route.

    `progress` is called many times a second, and may raise to give up.
    """
    whole = Upload(0, secrets.token_bytes(16), hashlib.sha256(model).digest(), len(model))
    token = None if route.paired else local_token(create=True)
    receipt: Receipt | None = None
    asked, ask_at, all_sent = None, 0.0, False
    started = time.monotonic()
    deadline = started + timeout
    while True:
        connection = route.connection
        if connection.stream not in (None, asked) and time.monotonic() >= ask_at:
            asked = connection.stream
            offset = receipt.received if receipt else 0
            size = _RADIO_PIECE_BYTES if connection.carrier.by_radio else UPLOAD_PIECE_BYTES
            data = model[offset : offset + size]
            piece = replace(whole, stream=asked, offset=offset, data=data)
            connection.send(replace(piece, proof=prove(token, piece)) if token else piece)
            all_sent |= offset + len(data) >= len(model)
        for reply in poll(0.05):
            if isinstance(reply, Receipt) and reply.upload == whole.upload:
                if reply.state == "installed":
                    return reply.text
                if reply.state == "refused":
                    raise PushRefusedError(f"The daemon refused, and keeps its model. {reply.text}")
                receipt, asked, deadline = reply, None, time.monotonic() + timeout
                ask_at = time.monotonic() + _ASK_AGAIN * (reply.received >= len(model))
        progress(receipt.received if receipt else 0)
        if route.refusal and not (receipt or all_sent) and time.monotonic() > started + _REFUSED:
            raise LinkError(f"The model at {route.address} is unchanged. {route.refusal}")
        if time.monotonic() > deadline:
            raise LinkError(_silence(route.address, timeout, route.refusal, all_sent))


def _silence(endpoint: str, timeout: float, refusal: str | None, all_sent: bool) -> str:
    outcome = "Its model is unchanged."
    if all_sent:
        outcome = "It may have the new model: `overfly watch` shows which one is running."
    remedy = refusal or "Check that the daemon is running and the link is up."
    return f"No answer from {endpoint} for {timeout:g} s. {outcome} {remedy}"
