"""The conversation with our autopilot. It has no socket and reads no clock."""

import io
import math
from collections import Counter, deque
from typing import Protocol

from pymavlink.dialects.v20 import common as mavlink

from overfly.onboard.pose.autopilot.options import AutopilotOptions
from overfly.onboard.pose.autopilot.vehicle import Vehicle, is_autopilot
from overfly.onboard.pose.autopilot.wire import Message

POSITION, ATTITUDE = mavlink.MAVLINK_MSG_ID_GLOBAL_POSITION_INT, mavlink.MAVLINK_MSG_ID_ATTITUDE
SETTLING = 1.3  # seconds in which every aircraft on the link has sent a heartbeat
_ESTABLISHED = 30.0  # seconds alone on the link, after which a newcomer is surely another aircraft
WINDOW = 2.0  # seconds over which rates are counted
_KEEP = 30.0  # seconds of pose
_TOO_SLOW = 0.6  # of the rate asked for
# Rates of what not every aircraft has. An acknowledgement does not say which request it answers, and
# a request may be lost, so each is repeated until the message comes, or _TRIES have been made.
_OPTIONAL = {mavlink.MAVLINK_MSG_ID_FLIGHT_INFORMATION: 5.0, mavlink.MAVLINK_MSG_ID_GPS2_RAW: 1.0}
_TRIES = 3
_UPTIME_WRAP = 2**32 / 1e3


class Tunnel(Protocol):
    """Traffic for the ground that shares the autopilot's port: see `onboard.radio`."""

    def challenge(self, now: float) -> int: ...
    def hear(self, message: Message, system: int, now: float) -> None: ...
    def say(self, link: mavlink.MAVLink, now: float) -> None: ...


class Session:
    """Give it each MAVLink message with `hear`, and write out what `say` returns."""

    def __init__(
        self, options: AutopilotOptions, any_gimbal: bool = False, tunnel: Tunnel | None = None
    ) -> None:
        """With `any_gimbal`, a gimbal that reports carries our camera, unless the options say otherwise."""
        self.options = options
        self.vehicle: Vehicle | None = None
        self.others: set[int] = set()  # systems that might be ours as well
        self.rates: dict[int, float] = {}  # by message id, in the last whole window
        self.heard_at = -math.inf
        self.reboots = self.flight_number = 0
        self.notes: deque[str] = deque(maxlen=3)  # older news is dropped
        self._tunnel = tunnel
        self._found_at = math.inf
        self._has_flown = False
        self._wanted = dict.fromkeys((POSITION, ATTITUDE), options.rate)
        self._wanted[mavlink.MAVLINK_MSG_ID_GPS_RAW_INT] = 1.0
        self._wanted[mavlink.MAVLINK_MSG_ID_SYSTEM_TIME] = 1.0
        self._gimbal = any_gimbal if options.gimbal is None else options.gimbal
        self._gimbal_rate = {mavlink.MAVLINK_MSG_ID_GIMBAL_DEVICE_ATTITUDE_STATUS: min(options.rate, 10.0)}
        self._optional = _OPTIONAL | (self._gimbal_rate if self._gimbal else {})
        self._counts: Counter[int] = Counter()
        self._counted_from: float | None = None
        self._tries = 0
        self._asked: deque[int] = deque(maxlen=8)  # our TIMESYNC stamps
        self._beat_at = self._note_at = -math.inf
        self._link = mavlink.MAVLink(None, options.system or 1, mavlink.MAV_COMP_ID_ONBOARD_COMPUTER)

    def ours(self, now: float) -> Vehicle | None:
        """The autopilot, once it is certain which one is ours."""
        settled = self.options.system is not None or now >= self._found_at + SETTLING
        return self.vehicle if settled and not self.others else None

    def hear(self, message: Message, now: float) -> bool:
        """Returns whether our autopilot sent it."""
        kind, system = message.get_msgId(), message.get_srcSystem()
        if is_autopilot(message) and self.options.system in (None, system):
            if self.vehicle is None:
                self.vehicle, self._found_at = Vehicle(message, self._gimbal, _KEEP), now
                self._link.srcSystem = system
            elif system != self.vehicle.system and now < self._found_at + _ESTABLISHED:
                self.others.add(system)
        vehicle = self.vehicle
        if vehicle and self._tunnel:
            self._tunnel.hear(message, vehicle.system, now)
        if vehicle is None or not vehicle.sent(message):
            return False
        if vehicle.rebooted(message, now):
            self.vehicle = vehicle = Vehicle(vehicle.heartbeat, self._gimbal, _KEEP)
            self._has_flown, self._counted_from, self._tries = False, None, 0
            self.reboots += 1
            self.flight_number += 1
        was_armed = vehicle.armed
        vehicle.take(message, now)
        if vehicle.armed and not was_armed:
            self.flight_number += self._has_flown
            self._has_flown = True
        if kind == mavlink.MAVLINK_MSG_ID_TIMESYNC and message.ts1 in self._asked and message.tc1:
            theirs = message.tc1 / 1e9 % _UPTIME_WRAP
            if vehicle.first is not None and abs(theirs - vehicle.uptime) < WINDOW:  # the clock of its poses
                vehicle.clock.answered(message.ts1 / 1e9, theirs, now)
        self._counts[kind] += 1
        self.heard_at = now
        return True

    def say(self, now: float) -> bytes:
        """Whatever is due to be sent."""
        link, vehicle = self._link, self.ours(now)
        link.file = packets = io.BytesIO()
        if now >= self._beat_at + 1 or (vehicle and self._counted_from is None):
            self._beat_at = now
            role = mavlink.MAV_TYPE_ONBOARD_CONTROLLER, mavlink.MAV_AUTOPILOT_INVALID
            mode = self._tunnel.challenge(now) if vehicle and self._tunnel else 0
            link.heartbeat_send(*role, base_mode=0, custom_mode=mode, system_status=mavlink.MAV_STATE_ACTIVE)
            if vehicle:
                self._asked.append(round(now * 1e9))
                link.timesync_send(0, self._asked[-1])
        if vehicle:
            request = vehicle.system, vehicle.component, mavlink.MAV_CMD_SET_MESSAGE_INTERVAL, 0
            for kind, rate in self._lagging(now).items():
                link.command_long_send(*request, kind, 1e6 / rate, 0, 0, 0, 0, 0)
            interval = self.options.note_interval
            if self.notes and interval and now >= self._note_at + interval:
                self._note_at = now
                text = self.notes.popleft().encode(errors="replace")[:50].decode(errors="ignore")
                link.statustext_send(mavlink.MAV_SEVERITY_NOTICE, text.encode())
            if self._tunnel:
                self._tunnel.say(link, now)
        return packets.getvalue()

    def slow(self) -> list[int]:
        """The ids of the messages that come well under the rate asked for."""
        return [
            kind for kind, rate in self.rates.items() if rate + 1 / WINDOW < _TOO_SLOW * self._wanted[kind]
        ]

    def _lagging(self, now: float) -> dict[int, float]:
        """The rates to ask for: all at first, then any that a ground station or a reboot has slowed."""
        since, counts = self._counted_from, self._counts
        if since is not None and now < since + WINDOW:
            return {}
        if self.options.gimbal or (self.vehicle and self.vehicle.has_gimbal):
            self._wanted |= self._gimbal_rate
        self.rates = {} if since is None else {k: counts[k] / (now - since) for k in self._wanted}
        self._counted_from, self._counts, self._tries = now, Counter(), self._tries + 1
        if since is None:
            return self._wanted | self._optional
        unheard = {k: rate for k, rate in self._optional.items() if not counts[k] and self._tries <= _TRIES}
        return {k: self._wanted[k] for k in self.slow()} | unheard
