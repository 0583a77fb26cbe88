"""ZeroMQ sockets, set up alike at both ends."""

import errno
import socket as stdlib
from pathlib import Path

import zmq

from overfly.shared.link.endpoint import Endpoint, LinkError
from overfly.shared.link.keys import Keys


def new_socket(context: zmq.Context, kind: int, keys: Keys | None, largest: int) -> zmq.Socket:
    """A socket of this `kind`, encrypted if there are `keys`, that takes messages up to `largest` bytes.

    The aircraft is the CURVE server, whichever end listens.
    """
    socket = context.socket(kind)
    socket.linger = 0
    socket.maxmsgsize = largest
    socket.immediate = 1  # queue nothing for a peer that is not there: it would arrive stale
    socket.reconnect_ivl = 50
    socket.reconnect_ivl_max = 200
    socket.handshake_ivl = 10_000
    if keys:
        socket.curve_secretkey = keys.secret.encode()
        if keys.role == "aircraft":
            socket.curve_server = True
        else:
            socket.curve_publickey = keys.public.encode()
            socket.curve_serverkey = next(iter(keys.trusted.values())).encode()
    return socket


def attach(socket: zmq.Socket, endpoint: Endpoint) -> str:
    """Listen or connect, and return the address with any port 0 filled in."""
    socket.ipv6 = endpoint.address.startswith("tcp://[")
    try:
        if not endpoint.listening:
            socket.connect(endpoint.address)
            return endpoint.address
        _check_path(endpoint.address)
        socket.bind(endpoint.address)
    except zmq.ZMQError as error:
        remedy = "Check the address."
        if error.errno == errno.EADDRINUSE:
            remedy = "Stop what is using it, or give another port."
        elif endpoint.listening and endpoint.address.startswith("tcp://"):
            remedy = "Give an IP address of this machine, or * for all of them."
        verb = "listen on" if endpoint.listening else "connect to"
        raise LinkError(
            f"Cannot {verb} {endpoint.address}: {zmq.strerror(error.errno or 0)}. {remedy}"
        ) from error
    return socket.getsockopt_string(zmq.LAST_ENDPOINT)


def _check_path(address: str) -> None:
    """ZeroMQ deletes whatever is at an ipc path, be it a user's file or a running daemon's socket."""
    path = Path(address.removeprefix("ipc://"))
    if not address.startswith("ipc://") or not path.exists():
        return
    with stdlib.socket(stdlib.AF_UNIX) as probe:
        if not path.is_socket() or probe.connect_ex(str(path)) == 0:
            raise zmq.ZMQError(errno.EADDRINUSE)
