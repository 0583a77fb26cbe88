"""Readiness and the watchdog, by the sd_notify protocol."""

import contextlib
import os
import socket

PATIENCE = 10.0  # seconds to wait for a busy systemd with a word that is said only once


def notify(*assignments: str, patience: float = 0.0) -> None:
    """Does nothing outside systemd. The words are dropped if its queue stays full for `patience` seconds."""
    address = os.environ.get("NOTIFY_SOCKET", "")
    if not address.startswith(("/", "@")):
        return
    with socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as channel, contextlib.suppress(OSError):
        channel.settimeout(patience)
        channel.connect("\0" + address[1:] if address[0] == "@" else address)
        channel.send("\n".join(assignments).encode())
