"""Pose from the autopilot, on a thread that keeps the connection alive."""

import logging
import threading
import time
from contextlib import closing
from typing import Literal, Self, TypeAlias

import msgspec

from overfly.onboard.pose.autopilot import ports, wire
from overfly.onboard.pose.autopilot.flight import Flight, host_boot
from overfly.onboard.pose.autopilot.options import AutopilotOptions
from overfly.onboard.pose.autopilot.session import ATTITUDE, POSITION, Session, Tunnel
from overfly.shared.geo.pose import Pose
from overfly.shared.text import printable

log = logging.getLogger(__name__)

_SILENT = 3.0  # seconds without a message from our autopilot that count as losing it
_REOPEN = 6.0  # seconds without a byte after which we connect again: TCP can stay half open for good
_NOT_THE_PINS = " On a Pi 5 that can be the debug connector; pins 8 and 10 are /dev/ttyAMA0."
_RETRY = 0.5
_ARMING = 0.5  # seconds to wait for the stamp of the arming, which not every autopilot gives
_SHORTEST_TRACK = 0.25  # seconds

State: TypeAlias = Literal["off", "searching", "ambiguous", "silent", "no position", "slow", "ok"]


class AutopilotHealth(msgspec.Struct, frozen=True, kw_only=True):
    """The state of the connection, for the status and the preflight check."""

    state: State
    system: int | None = None
    pose_age: float | None = None  # seconds since the newest position was measured
    position_rate: float | None = None  # messages a second
    clock_error: float | None = None  # seconds at most; None until the autopilot answers TIMESYNC
    reboots: int = 0
    problem: str | None = None  # with its remedy


class Autopilot:
    """A pose source on the clock of time.monotonic. Safe from any thread."""

    def __init__(
        self, options: AutopilotOptions, any_gimbal: bool = False, tunnel: Tunnel | None = None
    ) -> None:
        self._options = options
        self._open = ports.opener(options.connection, options.baud) if options.connection else None
        self._session = Session(options, any_gimbal, tunnel)
        self._lock = threading.Lock()
        self._closing = threading.Event()
        self._failure: str | None = None
        self._host_boot = host_boot()
        self._thread = threading.Thread(target=self._run, name="autopilot", daemon=True)

    def __enter__(self) -> Self:
        self._thread.start()
        return self

    def __exit__(self, *_: object) -> None:
        self._closing.set()
        self._thread.join(2)

    def at(self, moment: float) -> Pose | None:
        """The pose at a moment on the monotonic clock, or None if it is not known."""
        with self._lock:
            vehicle = self._session.ours(time.monotonic())
            # Until the attitude is known, the aircraft must not pass for level.
            if not (vehicle and vehicle.has_attitude and (vehicle.has_gimbal or not self._options.gimbal)):
                return None
            # Nor for still, while its track is too short to show its speed.
            first, last = vehicle.track.span or (0.0, 0.0)
            return (
                vehicle.track.at(moment - vehicle.clock.offset) if last - first >= _SHORTEST_TRACK else None
            )

    def utc_at(self, moment: float) -> float | None:
        """Unix time by the autopilot's GPS."""
        with self._lock:
            vehicle = self._session.ours(time.monotonic())
            if vehicle is None or vehicle.booted_utc is None:
                return None
            return vehicle.booted_utc + moment - vehicle.clock.offset

    def note(self, text: str) -> None:
        """Show up to 50 bytes on the pilot's screen, when the rate limit allows."""
        with self._lock:
            self._session.notes.append(printable(text))

    @property
    def flight_number(self) -> int:
        """Goes up when the autopilot reboots or is armed again."""
        return self._session.flight_number

    def flight(self, wait: float = 0.0) -> Flight | None:
        """This moment of the flight; waits up to `wait` seconds for all that identifies it."""
        deadline = time.monotonic() + (wait if self._open else 0.0)
        while True:
            flight = self._flight()
            if flight and flight.booted_utc:
                deadline = min(deadline, time.monotonic() + (0 if flight.arming else _ARMING))
            if time.monotonic() >= deadline or self._closing.wait(0.02):
                return flight

    def _flight(self) -> Flight | None:
        with self._lock:
            now = time.monotonic()
            vehicle = self._session.ours(now)
            if not vehicle or vehicle.first is None or vehicle.armed is None:
                return None
            if now > self._session.heard_at + _SILENT:
                return None
            return Flight(
                system=vehicle.system,
                armed=vehicle.armed,
                uptime=now - vehicle.clock.offset,
                host_boot=self._host_boot,
                booted_at=vehicle.clock.offset,
                booted_utc=vehicle.booted_utc,
                arming=vehicle.arming,
            )

    def health(self) -> AutopilotHealth:
        """The state of the connection now, with a remedy if it is bad."""
        if not self._open:
            return AutopilotHealth(state="off")
        with self._lock:
            now, session = time.monotonic(), self._session
            vehicle = session.ours(now)
            span = vehicle.track.span if vehicle else None
            age = max(0.0, now - vehicle.clock.offset - span[1]) if vehicle and span else None
            state, problem = self._diagnose(now, age)
            return AutopilotHealth(
                state=state,
                system=vehicle.system if vehicle else None,
                pose_age=age,
                position_rate=session.rates.get(POSITION),
                clock_error=vehicle.clock.error if vehicle else None,
                reboots=session.reboots,
                problem=problem,
            )

    def _diagnose(self, now: float, age: float | None) -> tuple[State, str | None]:
        session, where = self._session, self._options.connection
        vehicle = session.ours(now)
        if session.vehicle and session.others:
            systems = ", ".join(map(str, sorted({session.vehicle.system, *session.others})))
            return "ambiguous", f"Aircraft {systems} are all on {where}. Set [autopilot] system to ours."
        if not vehicle or now > session.heard_at + _SILENT:
            who = f"autopilot {self._options.system}" if self._options.system else "an autopilot"
            return "silent" if vehicle else "searching", self._failure or (
                f"Nothing from {who} on {where}. Check the wiring, the baud rate, and that the port is "
                "set to MAVLink 2." + _NOT_THE_PINS * str(where).startswith("/dev/serial0")
            )
        if not vehicle.has_fix or age is None or age > _SILENT or not vehicle.has_attitude:
            return "no position", "The autopilot gives no position or attitude. Wait for a 3D GPS fix."
        if self._options.gimbal and not vehicle.has_gimbal:
            return "no position", "The gimbal gives no attitude. Check it, or set [autopilot] gimbal = false."
        if {POSITION, ATTITUDE}.intersection(session.slow()):
            rate = min(session.rates[POSITION], session.rates[ATTITUDE])
            return "slow", (
                f"Pose comes {rate:.1f} times a second, not {self._options.rate:g}. "
                "Raise the baud rate, stop the ground station from setting this port's rates, and let the "
                "port take unsigned messages."
            )
        return "ok", None

    def _run(self) -> None:
        while self._open and not self._closing.is_set():
            try:
                with closing(self._open()) as port:
                    self._failure = None
                    self._converse(port)
            except Exception as error:  # serial drivers raise more than OSError, and pose must come back
                reason = getattr(error, "strerror", None) or error
                failure = f"Cannot use {self._options.connection}: {reason}. Check [autopilot] connection."
                if failure != self._failure:
                    log.warning("%s", printable(failure))
                self._failure = failure
                self._closing.wait(_RETRY)

    def _converse(self, port: ports.Port) -> None:
        parser, heard = wire.Parser(), time.monotonic()
        while not self._closing.is_set() and time.monotonic() < heard + _REOPEN:
            data = port.read()
            now, messages = time.monotonic(), parser.feed(data)
            heard = now if data else heard
            with self._lock:
                ours = [self._session.hear(message, now) for message in messages]
                reply = self._session.say(time.monotonic())
            if any(ours):
                port.keep_peer()
            if reply:
                port.write(reply)
