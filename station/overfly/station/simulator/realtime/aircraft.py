"""The survey flown in real time, as a network camera and an autopilot that listen on loopback."""

import math
import socket
import threading
import time
from collections.abc import Callable
from contextlib import ExitStack, suppress
from fractions import Fraction
from typing import Self

import av
import numpy as np

from overfly.shared.pixels import Bytes
from overfly.station.simulator.realtime.autopilot import SimulatedAutopilot
from overfly.station.simulator.realtime.outside import OutsideAutopilot
from overfly.station.simulator.settings import SimulationError
from overfly.station.simulator.survey import Survey

HOST = "127.0.0.1"
TICK = Fraction(1, 1_000_000)
_POSE_WAIT = 0.08  # seconds after an exposure by which an outside autopilot has stated the pose
_OUTSIDE_LATENCY = 0.15  # and by which the frame has been rendered from it


class Aircraft:
    """Serves a survey's video and MAVLink in real time.

    It hovers over the first waypoint until `set_off`, and over the last when the survey is done. With an
    `outside` autopilot, the camera goes wherever that flies it instead.
    """

    def __init__(
        self,
        survey: Survey,
        camera_port: int = 0,
        autopilot_port: int = 0,
        outside: OutsideAutopilot | None = None,
    ) -> None:
        self.survey, self.outside = survey, outside
        self.latency = _OUTSIDE_LATENCY if outside else 0.0  # seconds from an exposure to its frame leaving
        self._set_off = math.inf
        self._opened = time.monotonic()
        with ExitStack() as stack:
            self._camera = stack.enter_context(_Listener(camera_port, self._film))
            autopilot = outside or SimulatedAutopilot(survey, self.survey_time)
            self._autopilot = stack.enter_context(_Listener(autopilot_port, autopilot.serve))
            self._servers = stack.pop_all()
        self.source = f"tcp://{HOST}:{self._camera.port}"
        self.autopilot = f"tcp:{HOST}:{self._autopilot.port}"

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._servers.close()

    @property
    def connected(self) -> bool:
        return bool(self._camera.connection and self._autopilot.connection)

    def set_off(self) -> None:
        # Not at once: the next frame has been rendered already, from where the aircraft hovers.
        self._set_off = time.monotonic() + 1 / self.survey.settings.rate

    def survey_time(self, monotonic: float) -> float:
        """Seconds since the survey started. It is negative until then."""
        return max(monotonic - self._set_off, -1e-6)

    def _photo(self, exposure: float) -> Bytes:
        if not self.outside:
            return self.survey.photo(self.survey_time(exposure))
        self._camera.closing.wait(exposure + _POSE_WAIT - time.monotonic())
        if pose := self.outside.pose(exposure):
            return self.survey.photo_from(pose, exposure - self._opened)
        return np.zeros((*self.survey.settings.size[::-1], 3), np.uint8)

    def _film(self, connection: socket.socket) -> None:
        """Raw frames in NUT, which carries their times: a frame that arrives late is still placed right."""
        settings = self.survey.settings
        with (
            connection.makefile("wb") as file,
            av.open(file, "w", format="nut", options={"flush_packets": "1", "write_index": "0"}) as feed,
        ):
            stream = feed.add_stream("rawvideo", rate=Fraction(settings.rate).limit_denominator(1000))
            stream.codec_context.width, stream.codec_context.height = settings.size
            stream.codec_context.pix_fmt, stream.time_base = "bgr24", TICK
            exposure = time.monotonic()
            while True:
                exposure = max(exposure + 1 / settings.rate, time.monotonic() - self.latency)
                packet = av.Packet(self._photo(exposure).tobytes())
                packet.stream, packet.time_base, packet.is_keyframe = stream, TICK, True
                packet.pts = packet.dts = round((exposure - self._opened) / TICK)
                if self._camera.closing.wait(exposure + self.latency - time.monotonic()):
                    return
                feed.mux(packet)
                file.flush()


class _Listener:
    """Serves one TCP client after another, on a thread of its own."""

    def __init__(self, port: int, serve: Callable[[socket.socket], None]) -> None:
        try:
            self._listener = socket.create_server((HOST, port))
        except OSError as error:
            raise SimulationError(
                f"Cannot listen on port {port}: {error.strerror}. Give another --port."
            ) from error
        self._listener.settimeout(0.1)
        self.port = self._listener.getsockname()[1]
        self.connection: socket.socket | None = None
        self.closing = threading.Event()
        self._thread = threading.Thread(target=self._run, args=(serve,), daemon=True)

    def __enter__(self) -> Self:
        self._thread.start()
        return self

    def __exit__(self, *_: object) -> None:
        self.closing.set()
        while self._thread.is_alive():
            if connection := self.connection:
                with suppress(OSError):
                    connection.shutdown(socket.SHUT_RDWR)
            self._thread.join(0.1)
        self._listener.close()

    def _run(self, serve: Callable[[socket.socket], None]) -> None:
        while not self.closing.is_set():
            # A client may leave at any moment, and come back.
            with suppress(OSError, av.FFmpegError), self._listener.accept()[0] as self.connection:
                self.connection.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
                serve(self.connection)
            self.connection = None
