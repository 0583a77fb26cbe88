"""Keeps other web sites, and other people on this computer or its network, from reading the page."""

import ipaddress
import secrets
import socket
from collections.abc import Mapping

from overfly.shared.link import peer_user
from overfly.station.web.errors import PageError


class Guard:
    """Decides which requests the page answers when served at `host`, and under which path."""

    def __init__(self, host: str, tile_origin: str | None = None) -> None:
        try:
            address = ipaddress.ip_address("127.0.0.1" if host.lower() == "localhost" else host.strip("[]"))
        except ValueError:
            address = None
        if address is None or address.is_unspecified:
            raise PageError(
                f"--host is {host!r}; expected this computer's own address on the tablet's network, "
                "such as 192.168.1.20."
            )
        self.address = str(address)
        self.host = f"[{address}]" if address.version == 6 else self.address  # as a URL has it
        # Where there is no telling who connects, only those who were given the address get in.
        self._by_user = address.is_loopback and peer_user.can_tell()
        self.root = "/" if self._by_user else f"/{secrets.token_urlsafe(12)}/"
        self._hosts = {self.host, "localhost"}
        self.headers = {
            "Content-Security-Policy": (
                f"default-src 'self'; img-src 'self' data: {tile_origin or ''}; object-src 'none'; "
                "base-uri 'none'; form-action 'none'; frame-ancestors 'none'"
            ),
            "Cross-Origin-Opener-Policy": "same-origin",
            "Cross-Origin-Resource-Policy": "same-origin",
            "Referrer-Policy": "strict-origin",  # tile servers ask for one; it leaves out the secret
            "X-Content-Type-Options": "nosniff",
            "Cache-Control": "no-store",
        }

    def knows(self, connection: socket.socket | None) -> bool:
        try:
            return connection is not None and not (self._by_user and peer_user.is_stranger(connection))
        except OSError:  # it has hung up
            return False

    def admits(self, path: str, headers: Mapping[str, str]) -> bool:
        host = headers.get("Host", "").lower()
        name, _, port = host.rpartition(":")
        origin = headers.get("Origin")
        return (
            # Another site may point its own name at this address. The port may be a tunnel's.
            (name if port.isdigit() else host) in self._hosts
            # A browser always says where a socket is opened from.
            and (origin == f"http://{host}" or (origin is None and "Upgrade" not in headers))
            # Pictures and scripts are fetched with no Origin.
            and headers.get("Sec-Fetch-Site", "none") in ("same-origin", "none")
            and secrets.compare_digest(path[: len(self.root)].encode(errors="replace"), self.root.encode())
        )
