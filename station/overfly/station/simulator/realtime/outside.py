"""An autopilot that is not ours, such as ArduPilot's or PX4's own simulator, flying the simulated camera."""

import logging
import math
import socket
import threading
import time
from contextlib import closing, suppress

from overfly.onboard.pose.autopilot import Autopilot, AutopilotOptions, ports, wire
from overfly.onboard.pose.autopilot.session import Session
from overfly.shared.geo.earth import metres_between
from overfly.shared.geo.pose import Pose
from overfly.shared.text import printable
from overfly.station.simulator.settings import LOWEST

_SILENT = 10.0  # seconds without a word from the autopilot that end its flight
log = logging.getLogger(__name__)


class OutsideAutopilot:
    """Passes MAVLink both ways between an autopilot and the daemon, and follows the pose that it overhears.

    So the autopilot needs only one free port, and hears nothing that it would not hear in a real flight.
    """

    def __init__(self, connection: str) -> None:
        """Raises AutopilotError if `connection` is not spelled as under `[autopilot]`."""
        self._options = AutopilotOptions(connection=connection)
        self._open = ports.opener(connection, self._options.baud)
        self._session = Session(self._options)
        self._lock = threading.Lock()
        self._latest: tuple[float, Pose] | None = None  # while it is in the air
        self.metres = self.seconds = 0.0  # flown so far

    def wait_for_position(self) -> tuple[float, float]:
        """The latitude and longitude where it stands, as soon as it knows them."""
        log.info("Waiting for a position from %s.", printable(self._options.connection or ""))
        with Autopilot(self._options) as autopilot:
            while not (pose := autopilot.at(time.monotonic())):
                time.sleep(0.1)
        return pose.latitude, pose.longitude

    def pose(self, moment: float) -> Pose | None:
        """The reported pose at a time.monotonic reading. Call it in time order: it sums the distance."""
        with self._lock:
            vehicle = self._session.ours(time.monotonic())
            pose = vehicle.track.at(moment - vehicle.clock.offset) if vehicle else None
        if pose and (pose.height or 0) >= LOWEST:
            then, last = self._latest or (moment, pose)
            self.metres += metres_between((last.latitude, last.longitude), (pose.latitude, pose.longitude))
            self.seconds += moment - then
            self._latest = moment, pose
        return pose

    @property
    def finished(self) -> bool:
        """Whether it has flown, and has since been disarmed or stopped."""
        vehicle, heard = self._session.vehicle, self._session.heard_at
        silent = math.isfinite(heard) and time.monotonic() > heard + _SILENT
        return bool(self._latest and vehicle and (silent or not vehicle.armed))

    def serve(self, daemon: socket.socket) -> None:
        """Relay until either side leaves."""
        with closing(self._open()) as port:
            upward = threading.Thread(target=_pass_on, args=(daemon, port), daemon=True)
            upward.start()
            parser = wire.Parser()
            try:
                while upward.is_alive():
                    data, now = port.read(), time.monotonic()
                    daemon.sendall(data)
                    with self._lock:
                        ours = [self._overhear(message, now) for message in parser.feed(data)]
                    if any(ours):
                        port.keep_peer()
            finally:
                with suppress(OSError):
                    daemon.shutdown(socket.SHUT_RDWR)
                upward.join()

    def _overhear(self, message: wire.Message, now: float) -> bool:
        ours, vehicle = self._session.hear(message, now), self._session.vehicle
        # The daemon's clock is ours, so by its TIMESYNC we too can follow a simulator that falls behind.
        answered = ours and message.get_type() == "TIMESYNC" and message.tc1
        if vehicle and answered and 0 <= now - message.ts1 / 1e9 < _SILENT:
            vehicle.clock.answered(message.ts1 / 1e9, message.tc1 / 1e9, now)
        return ours


def _pass_on(daemon: socket.socket, port: ports.Port) -> None:
    with suppress(OSError):
        while data := daemon.recv(4096):
            port.write(data)
