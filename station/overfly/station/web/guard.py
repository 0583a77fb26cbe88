"""Keeps other web sites, and other people on this computer or its network, from using a page."""

import ipaddress
import platform
import secrets
import socket
from collections.abc import Mapping

from overfly.shared.link import peer_user
from overfly.station.web.errors import PageError

TOKEN_HEADER = "X-Overfly-Token"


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
        # Under WSL the browser runs on Windows, whose users Linux does not know.
        self._by_user = peer_user.can_tell() and "microsoft" not in platform.release().lower()
        self.root = "/" if address.is_loopback and self._by_user else f"/{secrets.token_urlsafe(12)}/"
        self.token = secrets.token_urlsafe(16)  # a page reads it, and sends it with each change (post.js)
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
        """Whether the connection may be from this user, or is from another computer."""
        try:
            return connection is not None and not (self._by_user and peer_user.is_stranger(connection))
        except OSError:  # it has hung up
            return False

    def admits(self, path: str, headers: Mapping[str, str]) -> bool:
        """Whether a request comes from the page itself or from the address bar."""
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
            and _same(path[: len(self.root)], self.root)
        )

    def may_write(self, headers: Mapping[str, str]) -> bool:
        """Whether a request that was admitted may also change something.

        Only a caller that can read our answers has the token. That shuts out a form or a script of another
        site in any browser, and a local user whose connection has closed and so no longer has an owner.
        """
        return _same(headers.get(TOKEN_HEADER, ""), self.token)


def _same(given: str, secret: str) -> bool:
    return secrets.compare_digest(given.encode(errors="replace"), secret.encode())
