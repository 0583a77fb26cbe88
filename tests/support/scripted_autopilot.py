"""An autopilot on loopback that speaks through pymavlink, flying north at a steady speed."""

import math
import select
import socket
import threading
import time
from contextlib import suppress

from pymavlink.dialects.v20 import common as mavlink

LATITUDE, LONGITUDE, HEIGHT = 47.0, 8.0, 50.0
METRES_A_DEGREE = 111_171.0  # of latitude, there
UTC = 1_700_000_000.0


def packed(message, system=1, component=1, **options):
    return message.pack(mavlink.MAVLink(None, system, component), **options)


def heartbeat(armed=True, kind=2, autopilot=3):
    return mavlink.MAVLink_heartbeat_message(kind, autopilot, 128 * armed, 0, 4, 3)


def position(uptime, latitude=LATITUDE, longitude=LONGITUDE, height=HEIGHT):
    """The altitude above the sea is 800 m more."""
    place = round(latitude * 1e7), round(longitude * 1e7), round((height + 800) * 1e3), round(height * 1e3)
    return mavlink.MAVLink_global_position_int_message(round(uptime * 1e3), *place, 0, 0, 0, 65535)


def attitude(uptime, yaw=0.0, pitch=0.0, roll=0.0):
    return mavlink.MAVLink_attitude_message(
        round(uptime * 1e3), *map(math.radians, (roll, pitch, yaw)), 0, 0, 0
    )


def fix(fix_type=3, accuracy=0.0):
    return mavlink.MAVLink_gps_raw_int_message(0, fix_type, 0, 0, 0, 0, 0, 0, 0, 9, 0, round(accuracy * 1e3))


def system_time(uptime, booted_utc=UTC):
    return mavlink.MAVLink_system_time_message(round((booted_utc + uptime) * 1e6), round(uptime * 1e3))


def flight_information(uptime, armed_at):
    return mavlink.MAVLink_flight_information_message(round(uptime * 1e3), round(armed_at * 1e6), 0, 0)


def strangers(uptime):
    """A ground station, our own gimbal and aircraft 7, each with a pose far from ours."""
    speakers = (255, 190, heartbeat(kind=6, autopilot=8)), (1, 154, heartbeat(kind=26, autopilot=0))
    return b"".join(
        packed(message, system, component)
        for system, component, beat in (*speakers, (7, 1, heartbeat()))
        for message in (beat, position(uptime + 900, -33, 151), attitude(uptime + 900, 120, 40))
    )


class ScriptedAutopilot:
    """A UDP server: give the daemon `connection`. Change the attributes while it runs."""

    def __init__(self, speed=0.0, uptime=100.0, crowd=False):
        self.speed, self.crowd = speed, crowd
        self.rate, self.armed = 1.0, True  # until a rate is asked for
        self.armed_at = 1.0  # seconds after its boot
        self.has_fix = True
        self.stalled = False  # packets pile up, and arrive together afterwards
        self.heard = []
        self.started = time.monotonic()
        self.booted = self.started - uptime
        self._socket = socket.socket(type=socket.SOCK_DGRAM)
        self._socket.bind(("127.0.0.1", 0))
        self.connection = f"udpout:127.0.0.1:{self._socket.getsockname()[1]}"
        self._closing = threading.Event()
        self._thread = threading.Thread(target=self._run, daemon=True)

    def __enter__(self):
        self._thread.start()
        return self

    def __exit__(self, *_):
        self._closing.set()
        self._thread.join()
        self._socket.close()

    def latitude(self, moment):
        return LATITUDE + self.speed * (moment - self.started) / METRES_A_DEGREE

    def reboot(self):
        self.booted, self.rate = time.monotonic() - 2.0, 1.0

    def requests(self):
        return [m for m in self.heard if m.get_type() == "COMMAND_LONG" and m.param1 == 33]

    def _run(self):
        parser, peer, outbox = mavlink.MAVLink(None), None, []
        parser.robust_parsing = True  # a serial line also carries echoes and half packets
        beaten = posed = -math.inf
        while not self._closing.is_set():
            if select.select([self._socket], [], [], 0.005)[0]:
                data, sender = self._socket.recvfrom(65536)
                if sender != peer:
                    peer, beaten = sender, -math.inf
                for message in parser.parse_buffer(data) or []:
                    outbox += self._answer(message)
            booted, now = self.booted, time.monotonic()  # in this order, for a reboot may come between
            uptime = now - booted
            if now > beaten + 0.2:
                beaten = now
                outbox += [strangers(uptime)] * self.crowd
                slow = heartbeat(self.armed), fix(3 * self.has_fix), system_time(uptime, UTC + booted)
                outbox += map(packed, (*slow, flight_information(uptime, self.armed_at)))
            if now > posed + 0.9 / self.rate:
                posed = now
                outbox.append(packed(attitude(uptime)) + packed(position(uptime, self.latitude(now))))
            if not self.stalled:
                with suppress(OSError):
                    for start in range(0, len(outbox) * bool(peer), 50):
                        self._socket.sendto(b"".join(outbox[start : start + 50]), peer)
                outbox = []

    def _answer(self, message):
        self.heard.append(message)
        if message.get_type() == "TIMESYNC":
            uptime = round((time.monotonic() - self.booted) * 1e9)
            return [packed(mavlink.MAVLink_timesync_message(uptime, message.ts1))]
        if message.get_type() == "COMMAND_LONG" and (message.command, message.param1) == (511, 33):
            self.rate = 1e6 / message.param2
        return []
