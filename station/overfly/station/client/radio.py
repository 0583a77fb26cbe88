"""The ground's end of the telemetry radio."""

import io
import math
import time
from collections.abc import Callable
from contextlib import suppress

from pymavlink.dialects.v20 import common as mavlink

from overfly.onboard.pose.autopilot import AutopilotError, ports, wire
from overfly.onboard.pose.autopilot.vehicle import is_autopilot
from overfly.shared.link.endpoint import LinkError
from overfly.shared.link.keys import Keys
from overfly.shared.link.packets import RADIO_BUDGET
from overfly.shared.radio import tunnel
from overfly.shared.radio.budget import RadioBudget
from overfly.shared.radio.handshake import Caller
from overfly.shared.radio.stream import RadioStream

BAUD = 57_600
_RETRY = 1.0  # seconds
_EVIDENCE = 12  # heartbeats that led nowhere, which loss alone would hardly explain
_UNANSWERED = (
    "The daemon is heard on the radio, but does not answer. Either it has other keys, or this connection "
    "only receives: Mission Planner's mirror needs write access, and QGroundControl's forwarding has none, "
    "so share the radio with MAVProxy."
)
_NO_RADIO = "The daemon does not serve the radio. Give it keys, and leave `radio` on under [link]."
_NO_DAEMON = (
    "The autopilot is heard on the radio, but no daemon. Check that it is running, and that the autopilot "
    "forwards MAVLink between its two ports."
)


def opener(connection: str) -> Callable[[], ports.Port]:
    """A function that opens this MAVLink connection. Raises LinkError if it is misspelled."""
    try:
        return ports.opener(connection, BAUD)
    except AutopilotError:
        raise LinkError(
            f"{connection!r} is not a MAVLink connection; expected udpin:HOST:PORT, udpout:HOST:PORT, "
            "tcp:HOST:PORT, or a serial device such as /dev/ttyUSB0 or COM3,57600."
        ) from None


class RadioCarrier:
    """A `Carrier` inside TUNNEL packets. It calls each daemon that it hears, until ours answers."""

    by_radio = True
    patience = 45.0  # the stream notices silence itself, and a crowded radio may be this slow

    def __init__(
        self, open_port: Callable[[], ports.Port], keys: Keys, clock: Callable[[], float] = time.monotonic
    ) -> None:
        self.broken = False
        self.refusal: str | None = None
        self._open_port, self._clock = open_port, clock
        self._port: ports.Port | None = None
        self._parser, self._caller, self._budget = wire.Parser(), Caller(keys), RadioBudget(RADIO_BUDGET)
        self._outbox = io.BytesIO()
        self._link = mavlink.MAVLink(self._outbox, *tunnel.STATION)
        self._stream: RadioStream | None = None
        self._daemon: tunnel.Component = 0, 0
        self._open_at = self._announce_at = -math.inf
        self._in_vain = dict.fromkeys((_UNANSWERED, _NO_RADIO, _NO_DAEMON), 0)

    def send(self, request: bytes) -> None:
        if self._stream:
            self._stream.send(request)

    def receive(self, timeout: float) -> bytes | None:
        if not (self._stream and self._stream.received):
            try:
                self._converse(timeout)
            except Exception as error:  # serial drivers raise more than OSError
                reason = getattr(error, "strerror", None) or error
                self.refusal = f"Cannot use the radio's connection: {reason}. Is another program using it?"
                self.broken, self._open_at = self._stream is not None, self._clock() + _RETRY
                self.close()
        return self._stream.received.popleft() if self._stream and self._stream.received else None

    def close(self) -> None:
        port, self._port = self._port, None
        if port:
            with suppress(OSError):
                if self._stream:  # the daemon is waiting for the last Ack, and need not wait for more
                    tunnel.send(self._link, self._daemon, self._stream.goodbye(self._clock()))
                    self._flush(port)
            port.close()

    def _converse(self, timeout: float) -> None:
        if not self._port:
            if self._clock() < self._open_at:
                time.sleep(timeout)
                return
            self._port, self.refusal = self._open_port(), None
        data = self._port.read()
        now = self._clock()
        for message in self._parser.feed(data):
            self._hear(message, self._port, now)
        if self._stream:
            self.broken = self._stream.over(now)
            while payload := self._stream.say(now):
                tunnel.send(self._link, self._daemon, payload)
        if data or now >= self._announce_at:
            self._announce_at = now + 2 * _RETRY
            if not data:  # a UDP server sends only to those that it has heard from
                role = mavlink.MAV_TYPE_ONBOARD_CONTROLLER, mavlink.MAV_AUTOPILOT_INVALID
                self._link.heartbeat_send(*role, 0, 0, mavlink.MAV_STATE_ACTIVE)
        self._flush(self._port)

    def _hear(self, message: wire.Message, port: ports.Port, now: float) -> None:
        kind, payload = message.get_msgId(), tunnel.payload_for(tunnel.STATION, message)
        if kind == mavlink.MAVLINK_MSG_ID_RADIO_STATUS:
            self._budget.note_buffer(message.txbuf, now)
        elif self._stream:
            if payload and self._stream.hear(payload, now):
                port.keep_peer()
        elif payload and (cipher := self._caller.accept(payload)):
            self._stream, self.refusal = RadioStream(cipher, self._budget, now), None
            self._daemon = tunnel.sender_of(message)
            port.keep_peer()
        elif is_autopilot(message):
            self._note(_NO_DAEMON)
        elif kind == mavlink.MAVLINK_MSG_ID_HEARTBEAT and message.get_srcComponent() == tunnel.DAEMON:
            self._in_vain[_NO_DAEMON] = 0
            self._note(_UNANSWERED if message.custom_mode else _NO_RADIO)
            if message.custom_mode and self._budget.open(now):
                call = self._caller.call(message.custom_mode)
                self._budget.spend(call, now)
                tunnel.send(self._link, tunnel.sender_of(message), call)
                port.keep_peer()

    def _note(self, reason: str) -> None:
        self._in_vain[reason] += 1
        self.refusal = next((text for text, count in self._in_vain.items() if count >= _EVIDENCE), None)

    def _flush(self, port: ports.Port) -> None:
        if data := self._outbox.getvalue():
            self._outbox.seek(0)
            self._outbox.truncate()
            port.write(data)
