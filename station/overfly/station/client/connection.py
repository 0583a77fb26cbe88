"""The ground's end of one attempt at a link. When it goes quiet or stale, it is closed and another made."""

import secrets
import socket
import time
import zlib
from collections.abc import Callable, Iterator

import msgspec
import zmq
from zmq.utils.monitor import parse_monitor_message

from overfly.shared import messages
from overfly.shared.closing import Closing
from overfly.shared.link import peer_user
from overfly.shared.link.endpoint import Endpoint, LinkError
from overfly.shared.link.keys import Keys, local_keys
from overfly.shared.link.packets import (
    MAX_PACKET_BYTES,
    NAME_BYTES,
    PRIVATE,
    Ack,
    Hello,
    Packet,
    Receipt,
    Reply,
    Request,
    Welcome,
)
from overfly.shared.link.sockets import attach, new_socket
from overfly.shared.messages import MALFORMED, MAX_MESSAGE_BYTES, TOPICS, VERSION, Cursor, Message

PATIENCE = 5.0  # seconds of silence, or of delay on the way, after which a connection is given up
_GREETING = 1.0  # seconds
_DRIFT = 2e-4  # two crystals part by less than this
_REFUSALS = zmq.EVENT_HANDSHAKE_FAILED_AUTH | zmq.EVENT_HANDSHAKE_FAILED_PROTOCOL
_decode = msgspec.msgpack.Decoder(Reply).decode


class _Reception:
    def __init__(self) -> None:
        self._inflate = zlib.decompressobj(-15)
        self._message = bytearray()

    def add(self, packet: Packet) -> bytearray | None:
        """The message, once it is whole."""
        self._message += self._inflate.decompress(packet.data, MAX_MESSAGE_BYTES + 1 - len(self._message))
        if len(self._message) > MAX_MESSAGE_BYTES or self._inflate.eof:
            raise zlib.error("too long, or the stream has ended")
        if packet.more:
            return None
        message, self._message = self._message, bytearray()
        return message


class Connection(Closing):
    """One socket to a daemon, which asks for `topics` and turns its packets back into messages."""

    def __init__(
        self,
        endpoint: Endpoint,
        keys: Keys | None,
        topics: list[str],
        cursors: Callable[[], dict[str, Cursor]] = dict,
    ) -> None:
        self.stream: int | None = None  # None until the daemon has answered
        self.offset = 0.0  # our clock minus the aircraft's, by the quickest packet
        self.malformed = 0
        self.refusal: str | None = None
        self.broken = False
        self._topics, self._cursors, self._keyed = topics, cursors, keys is not None
        self._daemon_seen = endpoint.listening or not endpoint.address.startswith("tcp://")
        self._lanes: dict[str, _Reception] = {}
        self._packets = 0
        # Without keys, a daemon uses its user's local ones if its system cannot say who connects. That
        # system is most often this one, but a tunnel may lead to another, so the other way gets a try.
        self._tried_both = self._keyed
        self._open(endpoint, keys or (None if peer_user.can_tell() else _local_keys(create=True)))

    def _open(self, endpoint: Endpoint, keys: Keys | None) -> None:
        self._heard, self._keys = time.monotonic(), keys
        self._context = zmq.Context()  # its own, so that a listening port is free once it has closed
        try:
            self._socket = new_socket(self._context, zmq.XSUB, keys, 2 * MAX_PACKET_BYTES)
            self._monitor = self._socket.get_monitor_socket(_REFUSALS | zmq.EVENT_HANDSHAKE_FAILED_NO_DETAIL)
            self._socket.send(b"\1" + PRIVATE + secrets.token_urlsafe(6).encode()[: NAME_BYTES - 1])
            self.address = attach(self._socket, endpoint)
        except BaseException:
            self._context.destroy(0)
            raise
        self._endpoint = Endpoint(self.address, endpoint.local, endpoint.listening)
        self._poller = zmq.Poller()
        self._poller.register(self._socket, zmq.POLLIN)
        self._poller.register(self._monitor, zmq.POLLIN)

    def close(self) -> None:
        if not self._context.closed:
            self._socket.disable_monitor()
            self._monitor.close(0)
            self._socket.close(
                100 if self.stream is not None else 0
            )  # the daemon is waiting for the last Ack
            self._context.term()

    def send(self, request: Request) -> None:
        self._socket.send(msgspec.msgpack.encode(request))

    def poll(self, timeout: float) -> Iterator[Message | Receipt]:
        """What arrives within `timeout` seconds. Afterwards, look at `broken`."""
        ready = dict(self._poller.poll(round(timeout * 1000)))
        if self._monitor in ready:
            self._note_refusal(parse_monitor_message(self._monitor.recv_multipart())["event"])
            if self.refusal and self.stream is None and not self._tried_both:
                self._try_the_other_way()
        if self._socket in ready:
            try:
                reply = _decode(self._socket.recv_multipart()[-1])
            except MALFORMED:
                self.malformed += 1
            else:
                yield from self._take(reply, time.monotonic())
        self.broken |= time.monotonic() - self._heard > PATIENCE

    def _take(self, reply: Reply, now: float) -> Iterator[Message | Receipt]:
        if isinstance(reply, Welcome):
            if reply.version != VERSION:
                raise LinkError(
                    f"The daemon speaks version {reply.version} of the wire format; expected {VERSION}. "
                    "Install the same Overfly at both ends."
                )
            self.stream, self.offset, self._heard, self.refusal = reply.stream, now - reply.sent, now, None
            self._lanes, self._packets = {name: _Reception() for name in TOPICS}, 0
            self.send(Hello(reply.stream, self._topics, self._cursors()))
        elif reply.stream != self.stream:
            return
        elif isinstance(reply, Receipt):
            self._heard = now
            yield reply
        else:
            self._packets += 1
            self.send(Ack(reply.stream, self._packets))
            self.offset = min(self.offset + _DRIFT * (now - self._heard), now - reply.sent)
            self._heard = now
            # The link has slowed with much already on its way. Only a new connection gets past that queue.
            self.broken |= now - reply.sent - self.offset > PATIENCE
            yield from self._unpack(reply)

    def _unpack(self, packet: Packet) -> Iterator[Message]:
        try:
            data = self._lanes[packet.lane].add(packet)
        except (KeyError, zlib.error):  # nothing after it in this lane could be read
            self.malformed += 1
            self.broken = True
            return
        try:
            message = None if data is None else messages.decode(data)
        except MALFORMED:
            self.malformed += 1
        else:
            yield from [message] if message else []

    def _try_the_other_way(self) -> None:
        self._tried_both, other = True, None if self._keys else _local_keys()
        if other or self._keys:
            self.refusal = None
            self.close()
            self._open(self._endpoint, other)

    def _note_refusal(self, event: int) -> None:
        if event == zmq.EVENT_HANDSHAKE_FAILED_AUTH and self._keyed:
            self.refusal = (
                "The aircraft does not trust these keys. Use the ground.key made with its aircraft.key."
            )
        elif event & _REFUSALS or (self.stream is None and self._daemon_seen):
            remedy = (
                "has other keys, or none" if self._keyed else "is another user's, or is paired: give --keys"
            )
            self.refusal = f"The handshake fails. The daemon {remedy}."
        elif self.stream is None:
            # A tunnel with nothing behind it hangs up too. Only a failure after a greeting is a refusal.
            self._daemon_seen = _greets(self.address)
            while self._monitor.poll(0):  # these are from before it
                event = parse_monitor_message(self._monitor.recv_multipart())["event"]
                if event & _REFUSALS:
                    self._note_refusal(event)


def _local_keys(create: bool = False) -> Keys | None:
    try:
        return local_keys("ground", create)
    except (OSError, LinkError):
        return None


def _greets(address: str) -> bool:
    """Whether ZeroMQ is behind a TCP address. It speaks first, and starts with 0xFF (RFC 23)."""
    host, _, port = address.removeprefix("tcp://").rpartition(":")
    try:
        with socket.create_connection((host.strip("[]"), int(port)), _GREETING) as probe:
            return probe.recv(1) == b"\xff"
    except OSError:
        return False
