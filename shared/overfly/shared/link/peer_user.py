"""Which user of this computer is at the other end of a local connection. Only Linux says."""

import ipaddress
import os
import socket
import struct
from functools import cache
from typing import Any

# From sock_diag(7): a request for one TCP socket by its two ends, and the owner in the answer.
_NETLINK_SOCK_DIAG, _SOCK_DIAG_BY_FAMILY, _NLM_F_REQUEST = 4, 20, 1
_REQUEST = struct.Struct("=IHH8x BB2xI 4s16s16sIq")
_ANSWER = struct.Struct("=4xH74xI")
_ANY_STATE, _LOOPBACK, _NO_COOKIE = 0xFFFFFFFF, 1, -1
_CREDENTIALS = struct.Struct("iII")  # process, user, group


@cache
def can_tell() -> bool:
    """Whether this system reveals which user owns a local connection."""
    try:
        with socket.create_server(("127.0.0.1", 0)) as probe:
            return _owner(socket.AF_INET, probe.getsockname(), ("0.0.0.0", 0)) == os.geteuid()
    except (OSError, AttributeError):  # no netlink
        return False


def is_stranger(connection: socket.socket) -> bool:
    """Whether the other end may be a local user but this one, root, or whoever ran this through sudo."""
    if connection.family == socket.AF_UNIX:
        credentials = connection.getsockopt(socket.SOL_SOCKET, socket.SO_PEERCRED, _CREDENTIALS.size)
        user = _CREDENTIALS.unpack(credentials)[1]
    else:
        user = _owner(connection.family, connection.getpeername(), connection.getsockname())
        if user is None:  # another computer; or, on loopback, a user whom the system cannot name
            return ipaddress.ip_address(connection.getpeername()[0]).is_loopback
    return user not in (0, os.geteuid()) and str(user) != os.environ.get("SUDO_UID")


def _owner(family: int, near: Any, far: Any) -> int | None:
    """None if no such socket is here, as when Windows connects to Linux under WSL."""
    ports = struct.pack(">HH", near[1], far[1])
    hosts = (socket.inet_pton(family, end[0]) for end in (near, far))
    header = _REQUEST.size, _SOCK_DIAG_BY_FAMILY, _NLM_F_REQUEST
    request = _REQUEST.pack(
        *header, family, socket.IPPROTO_TCP, _ANY_STATE, ports, *hosts, _LOOPBACK, _NO_COOKIE
    )
    with socket.socket(socket.AF_NETLINK, socket.SOCK_DGRAM, _NETLINK_SOCK_DIAG) as kernel:
        kernel.send(request)
        kind, user = _ANSWER.unpack_from(kernel.recv(4096).ljust(_ANSWER.size, b"\0"))
    return user if kind == _SOCK_DIAG_BY_FAMILY else None
