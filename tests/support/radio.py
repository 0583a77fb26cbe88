"""A model of an autopilot's routing and a pair of 57,600 baud telemetry radios. No real radio was measured.

The radios take turns on the air, and each has a small buffer that drops what does not fit. The autopilot
streams its usual telemetry, and slows it as ArduPilot does when its radio's buffer is over half full.
"""

import math
import random
import select
import socket
import threading
import time
from collections import deque
from contextlib import suppress

from pymavlink.dialects.v20 import common as mavlink
from tests.support.scripted_autopilot import heartbeat, packed

SERIAL, AIR = 5760, 5000  # bytes a second
TURN, TURNAROUND = 0.13, 0.02  # seconds
BUFFER = 2048
TELEMETRY = 2500  # bytes a second, as ArduCopter's simulator sends with its streams at 2 to 4 Hz
_STREAMS, _INTERVAL = 12, 0.25
_PILOT = bytes(40)  # the pilot's ground station sends this much a second
_ROUTED = mavlink.MAVLINK_MSG_ID_HEARTBEAT, mavlink.MAVLINK_MSG_ID_TUNNEL, mavlink.MAVLINK_MSG_ID_STATUSTEXT


class _Side:
    def __init__(self):
        self.queue, self.held, self.wire_free = deque(), 0, -math.inf

    def put(self, packet, telemetry, now):
        if self.held + len(packet) <= BUFFER:
            self.wire_free = max(self.wire_free, now) + len(packet) / SERIAL
            self.queue.append((self.wire_free, packet, telemetry))
            self.held += len(packet)

    def status(self):
        free = 100 * (BUFFER - self.held) // BUFFER
        return free, packed(mavlink.MAVLink_radio_status_message(180, 180, free, 40, 40, 0, 0), 51, 68)


class ModelledRadio:
    """Give it each end's bytes, call `advance` often, and take `to_daemon` and `to_ground`.

    With `px4`, the aircraft's RADIO_STATUS is passed on to the daemon, which ArduPilot does not do.
    """

    def __init__(self, loss=0.1, telemetry=TELEMETRY, px4=False, seed=0):
        self.loss, self.px4, self.out = loss, px4, False
        self.telemetry_heard = 0  # packets that reached the pilot
        self.tunnelled = {"down": [], "up": []}  # when, and each TUNNEL packet
        self.to_daemon, self.to_ground = bytearray(), bytearray()
        self._size = round(telemetry * _INTERVAL / _STREAMS)
        # The pilot's packets draw apart, so that a run without Overfly loses the same ones.
        self._draws = {False: random.Random(seed), True: random.Random(~seed + 1000)}
        self._air, self._ground, self._arriving = _Side(), _Side(), deque()
        self._now = self._stream_at = self._second_at = self._turn_at = None
        self._downward, self._slowdown = True, 0.0

    def from_daemon(self, data):
        for packet in _routed(data):
            self._note("down", packet)
            self._air.put(packet, False, self._now)

    def from_ground(self, data):
        for packet in _routed(data):
            self._note("up", packet)
            self._ground.put(packet, False, self._now)

    def advance(self, now):
        if self._now is None:
            self._stream_at = self._second_at = self._turn_at = now
        self._now = now
        while (moment := min(self._stream_at, self._second_at, self._turn_at)) <= now:
            if moment == self._turn_at:
                self._take_turn(moment)
            elif moment == self._second_at:
                self._each_second(moment)
            else:
                self._air.put(bytes(self._size), True, moment)
                self._stream_at += (_INTERVAL + self._slowdown) / _STREAMS
        while self._arriving and self._arriving[0][0] <= now:
            _, downward, packet, telemetry = self._arriving.popleft()
            (self.to_ground if downward else self.to_daemon).extend(packet)
            self.telemetry_heard += telemetry

    def _note(self, way, packet):
        if _kind(packet) == mavlink.MAVLINK_MSG_ID_TUNNEL:
            self.tunnelled[way].append((self._now, packet))

    def _each_second(self, now):
        self._second_at += 1
        self._air.put(packed(heartbeat()), False, now)
        self._ground.put(_PILOT, False, now)
        self.to_ground += self._ground.status()[1]
        free, report = self._air.status()
        self.to_daemon += report * self.px4
        step = 0.06 if free < 20 else 0.02 if free < 50 else -0.02 if free > 90 else 0
        self._slowdown = min(2.0, max(0.0, self._slowdown + step))

    def _take_turn(self, now):
        side, start = self._air if self._downward else self._ground, now
        while side.queue and side.queue[0][0] <= now and now + len(side.queue[0][1]) / AIR <= start + TURN:
            _, packet, telemetry = side.queue.popleft()
            side.held -= len(packet)
            now += len(packet) / AIR
            if self._draws[telemetry].random() >= self.loss and not self.out:
                self._arriving.append((now, self._downward, packet, telemetry))
        self._turn_at, self._downward = now + TURNAROUND, not self._downward


def _kind(packet):
    return int.from_bytes(packet[7:10], "little")


def _routed(data):
    """Of whole MAVLink 2 packets, those that an autopilot passes on."""
    while data:
        packet, data = data[: data[1] + 12], data[data[1] + 12 :]
        if _kind(packet) in _ROUTED:
            yield bytes(packet)


def telemetry_alone(seconds, outages=(), **options):
    """How many packets the pilot gets from the same radio without Overfly."""
    radio = ModelledRadio(**options)
    for step in range(round(seconds * 100) + 1):
        radio.out = any(start <= step / 100 < end for start, end in outages)
        radio.advance(step / 100)
    return radio.telemetry_heard


class RadioLine:
    """The model in real time, on loopback, in front of an autopilot's UDP server.

    Give the daemon `aircraft`, and the station `ground`. Change `radio.out` or `one_way` while it runs.
    """

    def __init__(self, autopilot, **options):
        self.radio, self.one_way = ModelledRadio(**options), False
        self._sockets = [socket.socket(type=socket.SOCK_DGRAM) for _ in range(3)]
        for each in self._sockets:
            each.bind(("127.0.0.1", 0))
        self.aircraft, self.ground = (f"udpout:127.0.0.1:{s.getsockname()[1]}" for s in self._sockets[:2])
        self._peers = {self._sockets[2]: ("127.0.0.1", int(autopilot.rpartition(":")[2]))}
        self.started = time.monotonic()
        self._closing = threading.Event()
        self._thread = threading.Thread(target=self._run, daemon=True)

    def __enter__(self):
        self._thread.start()
        return self

    def __exit__(self, *_):
        self._closing.set()
        self._thread.join()
        for each in self._sockets:
            each.close()

    def _run(self):
        radio, (daemon, ground, autopilot) = self.radio, self._sockets
        radio.advance(self.started)
        while not self._closing.is_set():
            readable = select.select(self._sockets, [], [], 0.01)[0]
            radio.advance(time.monotonic())
            for each in readable:
                data, self._peers[each] = each.recvfrom(65536)
                if each is daemon:
                    radio.from_daemon(data)
                    self._send(autopilot, data)
                elif each is autopilot:
                    self._send(daemon, data)
                elif not self.one_way:
                    radio.from_ground(data)
            for each, data in (daemon, radio.to_daemon), (ground, radio.to_ground):
                self._send(each, data)
                data.clear()

    def _send(self, end, data):
        if data and end in self._peers:
            with suppress(OSError):
                end.sendto(data, self._peers[end])
