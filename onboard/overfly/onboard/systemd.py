"""Readiness and the watchdog, by the sd_notify protocol."""

import contextlib
import os
import socket


def notify(*assignments: str) -> None:
    """Does nothing outside systemd, and never blocks."""
    address = os.environ.get("NOTIFY_SOCKET", "")
    if not address.startswith(("/", "@")):
        return
    with socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as channel, contextlib.suppress(OSError):
        channel.setblocking(False)
        channel.sendto("\n".join(assignments).encode(), "\0" + address[1:] if address[0] == "@" else address)
