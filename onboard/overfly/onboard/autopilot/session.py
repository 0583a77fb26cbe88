"""The conversation with our autopilot. It has no socket and reads no clock."""

import math
from collections import Counter, deque
from typing import Any

from overfly.onboard.autopilot import wire
from overfly.onboard.autopilot.options import AutopilotOptions
from overfly.onboard.autopilot.vehicle import Vehicle, is_autopilot

COMPONENT = 191  # MAV_COMP_ID_ONBOARD_COMPUTER
_COMPANION = (18, 8, 0, 4, 3)  # HEARTBEAT: an onboard controller, no autopilot, no mode, active, version
_SET_MESSAGE_INTERVAL = 511
_NOTICE = 5  # the severity of a note

SETTLING = 1.3  # seconds in which every aircraft on the link has sent a heartbeat
_ESTABLISHED = 30.0  # seconds alone on the link, after which a newcomer is surely another aircraft
WINDOW = 2.0  # seconds over which rates are counted
_KEEP = 30.0  # seconds of pose
_TOO_SLOW = 0.6  # of the rate asked for
_OPTIONAL = {wire.FLIGHT_INFORMATION: 5.0}  # asked for once, since older firmware does not have it
_UPTIME_WRAP = 2**32 / 1e3


class Session:
    def __init__(self, options: AutopilotOptions) -> None:
        self.options = options
        self.vehicle: Vehicle | None = None
        self.others: set[int] = set()  # systems that might be ours as well
        self.rates: dict[wire.Kind, float] = {}  # in the last whole window
        self.heard_at = -math.inf
        self.reboots = self.flight_number = 0
        self.notes: deque[str] = deque(maxlen=3)  # older news is dropped
        self._found_at = math.inf
        self._has_flown = False
        self._wanted = dict.fromkeys((wire.GLOBAL_POSITION_INT, wire.ATTITUDE), options.rate)
        self._wanted |= dict.fromkeys((wire.GPS_RAW_INT, wire.SYSTEM_TIME), 1.0)
        if options.gimbal:
            self._wanted[wire.GIMBAL_DEVICE_ATTITUDE_STATUS] = min(options.rate, 10.0)
        self._counts: Counter[wire.Kind] = Counter()
        self._counted_from: float | None = None
        self._asked: deque[int] = deque(maxlen=8)  # our TIMESYNC stamps
        self._beat_at = self._note_at = -math.inf
        self._sequence = 0

    def ours(self, now: float) -> Vehicle | None:
        """The autopilot, once it is certain which one is ours."""
        settled = self.options.system is not None or now >= self._found_at + SETTLING
        return self.vehicle if settled and not self.others else None

    def hear(self, message: wire.Message, now: float) -> bool:
        """Returns whether our autopilot sent it."""
        if is_autopilot(message) and self.options.system in (None, message.system):
            if self.vehicle is None:
                self.vehicle, self._found_at = self._new_vehicle(message), now
            elif message.system != self.vehicle.system and now < self._found_at + _ESTABLISHED:
                self.others.add(message.system)
        vehicle = self.vehicle
        if vehicle is None or not vehicle.sent(message):
            return False
        if vehicle.rebooted(message, now):
            self.vehicle = vehicle = self._new_vehicle(message)
            self._has_flown, self._counted_from = False, None
            self.reboots += 1
            self.flight_number += 1
        was_armed = vehicle.armed
        vehicle.take(message, now)
        if vehicle.armed and not was_armed:
            self.flight_number += self._has_flown
            self._has_flown = True
        if message.kind is wire.TIMESYNC and message.fields["ts1"] in self._asked and message.fields["tc1"]:
            theirs = message.fields["tc1"] / 1e9 % _UPTIME_WRAP
            if vehicle.first is not None and abs(theirs - vehicle.uptime) < WINDOW:  # the clock of its poses
                vehicle.clock.answered(message.fields["ts1"] / 1e9, theirs, now)
        self._counts[message.kind] += 1
        self.heard_at = now
        return True

    def _new_vehicle(self, message: wire.Message) -> Vehicle:
        return Vehicle(message.system, message.component, self.options.gimbal, _KEEP)

    def say(self, now: float) -> bytes:
        """Whatever is due to be sent."""
        packets = []
        vehicle = self.ours(now)
        if now >= self._beat_at + 1 or (vehicle and self._counted_from is None):
            self._beat_at = now
            packets.append(self._pack(wire.HEARTBEAT, *_COMPANION))
            if vehicle:
                self._asked.append(round(now * 1e9))
                packets.append(self._pack(wire.TIMESYNC, 0, self._asked[-1]))
        if vehicle:
            for kind, rate in self._lagging(now).items():
                request = kind.id, 1e6 / rate, _SET_MESSAGE_INTERVAL
                packets.append(self._pack(wire.COMMAND_LONG, *request, vehicle.system, vehicle.component))
            if (
                self.notes
                and self.options.note_interval
                and now >= self._note_at + self.options.note_interval
            ):
                self._note_at = now
                text = self.notes.popleft().encode(errors="replace")[:50].decode(errors="ignore")
                packets.append(self._pack(wire.STATUSTEXT, _NOTICE, text.encode()))
        return b"".join(packets)

    def slow(self) -> list[wire.Kind]:
        return [
            kind for kind, rate in self.rates.items() if rate + 1 / WINDOW < _TOO_SLOW * self._wanted[kind]
        ]

    def _lagging(self, now: float) -> dict[wire.Kind, float]:
        """The rates to ask for: all at first, then any that a ground station or a reboot has slowed."""
        since = self._counted_from
        if since is not None and now < since + WINDOW:
            return {}
        self.rates = {} if since is None else {k: self._counts[k] / (now - since) for k in self._wanted}
        self._counted_from, self._counts = now, Counter()
        return self._wanted | _OPTIONAL if since is None else {k: self._wanted[k] for k in self.slow()}

    def _pack(self, kind: wire.Kind, *values: Any) -> bytes:
        self._sequence += 1
        system = self.vehicle.system if self.vehicle else self.options.system or 1
        return wire.pack(kind, self._sequence, system, COMPONENT, *values)
