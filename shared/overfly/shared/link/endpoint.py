"""The addresses at which a daemon and a subscriber connect."""

import ipaddress
import re
from dataclasses import dataclass

from overfly.shared.errors import OverflyError

DEFAULT_PORT = 5555
DEFAULT_ENDPOINT = f"tcp://127.0.0.1:{DEFAULT_PORT}"
_TCP = re.compile(r"(?:tcp://)?(\[[0-9a-f:.]+\]|[a-z0-9._-]+|\*)(?::([0-9]{1,5}|\*))?/?", re.IGNORECASE)


class LinkError(OverflyError):
    """An endpoint, key or connection that cannot be used."""


@dataclass(frozen=True, slots=True)
class Endpoint:
    """A checked ZeroMQ address, and whether this end listens on it or connects to it."""

    address: str  # as ZeroMQ takes it
    local: bool  # whether only this machine can reach it
    listening: bool

    @classmethod
    def parse(cls, text: str, *, listening: bool) -> "Endpoint":
        if text.startswith("ipc://") and len(text) > len("ipc://"):
            return cls(text, True, listening)
        match = _TCP.fullmatch(text.strip())
        port = match and (match[2] or str(DEFAULT_PORT)).replace("*", "0")
        if not match or not port or int(port) > 65535 or match[1].isdigit():
            raise LinkError(
                f"{text!r} is not an endpoint; expected tcp://HOST:PORT, such as {DEFAULT_ENDPOINT}, "
                "or ipc://PATH."
            )
        host = "127.0.0.1" if match[1].lower() == "localhost" else match[1]
        if not listening and (host == "*" or int(port) == 0):
            raise LinkError(f"Cannot connect to {text}: give the other end's own host and port.")
        return cls(f"tcp://{host}:{int(port)}", _is_loopback(host), listening)


def is_mavlink(text: str) -> bool:
    """Whether this is spelled as a MAVLink connection, and so not as an endpoint."""
    return bool(re.match(r"udp(in|out)?:|tcp:[^/:]+:|/dev/|COM\d", text))


def _is_loopback(host: str) -> bool:
    try:
        return ipaddress.ip_address(host.strip("[]")).is_loopback
    except ValueError:  # a name, which could resolve to anything
        return False
