"""The recorder as the frame loop sees it: calls that only queue, and a thread that writes."""

import logging
import threading
import time
from collections import deque
from collections.abc import Callable
from concurrent.futures import Future
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import Any

import msgspec

from overfly.onboard.frame import Frame
from overfly.onboard.pose.autopilot.flight import Flight
from overfly.onboard.recorder import carry, channels, layout
from overfly.onboard.recorder.card import Card, RecorderHealth
from overfly.onboard.recorder.maps import MapWriter
from overfly.onboard.recorder.options import RecorderOptions
from overfly.onboard.recorder.recording import Recording
from overfly.shared.closing import Closing
from overfly.shared.errors import OverflyError
from overfly.shared.geo.pose import Pose
from overfly.shared.geo.zone_map import ZoneMap
from overfly.shared.geo.zones import MapChanges
from overfly.shared.imaging.jpeg import encode_jpeg

log = logging.getLogger(__name__)

SYNC = 0.4  # seconds between syncs, which leaves a slow card the rest of the second
MOST_QUEUED = 8 * 2**20  # bytes of messages waiting for a stalled card
MOST_MAPS = 64  # copies of the map that wait for it
_STALLED = 2.0  # seconds without a sync at which status says so
_CLOSING = 5.0  # seconds that closing waits for the card
_POSE_INTERVAL = 0.1
_IDLE_FRAME_INTERVAL = 10.0


class Recorder(Closing):
    """Safe from any thread. No call blocks on the disk or raises because of it; see `health`."""

    def __init__(self, options: RecorderOptions, flight: Flight | None = None) -> None:
        self._options = options
        self.carried_state: bytes | None = None  # the map, if this is a restart within `flight`
        # The wall clock is read once, as a label. From then on the monotonic clock keeps the order.
        self._epoch = max(0, time.time_ns()) - time.monotonic_ns()
        self._lock = threading.Lock()
        self._jobs: deque[Callable[[], None]] = deque()
        self._with_maps: deque[Callable[[], None]] = deque()  # those of this flight's jobs that hold a map
        self._wake = threading.Event()
        self._open = options.enabled
        self._queued = self._lost_messages = 0
        self._frame_waiting = False
        self._frame_due = self._pose_due = self._framed_at = float("-inf")
        self._frame_clock: float | None = None  # the recording's clock minus the source's
        self._state: carry.Carried | None = None
        self._synced_at = time.monotonic()
        self._thread = threading.Thread(target=self._run, name="recorder", daemon=True)
        if options.enabled:
            self._card = Card(options)
            self._maps = MapWriter(self._card)
            if flight is not None:
                with suppress(OSError, OverflyError):  # in doubt, a fresh map
                    self._carry_on(flight)
            self._thread.start()

    def _carry_on(self, flight: Flight) -> None:
        for folder in layout.flights(self._options.path)[-1:]:
            if carried := carry.load(folder, flight):
                now = carried.nanoseconds + round((flight.uptime - carried.flight.uptime) * 1e9)
                self._epoch = max(now, round(Recording(folder).end * 1e9) + 10**6) - time.monotonic_ns()
                self.carried_state = carried.state
                self._card.use(folder)

    def message(self, topic: str, message: Any) -> None:
        """Record anything that msgspec can write as JSON."""
        if not self._open:
            return
        data = _encode(message)
        with self._lock:
            if self._queued + len(data) > MOST_QUEUED:
                self._lost_messages += 1
                return
            self._queued += len(data)
            self._jobs.append(partial(self._write_message, topic, self._now(), data))

    def map(self, changes: MapChanges, after: ZoneMap | None = None) -> None:
        """Give a snapshot first, then every change.

        With a copy of the map `after` each, it builds none of its own, and a stalled card misses the oldest.
        """
        if not self._open:
            return
        with self._lock:
            self._jobs.append(partial(self._maps.add, changes, self._now(), after))
            if after:
                self._with_maps.append(self._jobs[-1])
            if len(self._with_maps) > MOST_MAPS:
                self._jobs.remove(self._with_maps.popleft())
                self._lost_messages += 1

    def pose(self, pose: Pose | None) -> None:
        """Record a pose, at most ten times a second."""
        if pose is None or time.monotonic() < self._pose_due:
            return
        self._pose_due = time.monotonic() + _POSE_INTERVAL
        fix = channels.Fix(
            timestamp=channels.stamp(self._now()),
            latitude=pose.latitude,
            longitude=pose.longitude,
            altitude=pose.height or 0.0,
            pose=pose,
        )
        self.message(channels.POSE, fix)

    def wants_frame(self, idle: bool, votes: bool) -> bool:
        """Whether a frame is due.

        An `idle` aircraft, disarmed on the bench, must not fill the card. A frame that `votes` on the map may
        take the next one's turn, since only those can map the ground again.
        """
        now, rate = time.monotonic(), self._options.frame_rate
        if not self._open or not rate or now < self._frame_due - votes / rate:
            return False
        return not idle or now >= self._framed_at + _IDLE_FRAME_INTERVAL

    def frame(self, frame: Frame, idle: bool = False, votes: bool = False) -> float | None:
        """Record a frame if it `wants_frame`. Returns the `time` of its record if it is taken."""
        if not self.wants_frame(idle, votes):
            return None
        now, rate = time.monotonic(), self._options.frame_rate
        with self._lock:
            if self._frame_waiting:  # each holds one of the camera's few buffers
                if now >= self._frame_due + 1 / rate:
                    self._frame_due += 1 / rate
                    self._card.skipped_frames += 1
                return None
            # Due half a period early, so that a source at this very rate loses none to jitter.
            self._frame_due = max(self._frame_due + 1 / rate, now + 0.5 / rate)
            self._frame_waiting, self._framed_at, nanoseconds = True, now, self._now()
            if self._frame_clock is None:
                self._frame_clock = nanoseconds / 1e9 - frame.time
            self._jobs.append(partial(self._write_frame, frame, frame.time + self._frame_clock, nanoseconds))
        self._wake.set()
        return nanoseconds / 1e9

    @property
    def keeps_frames(self) -> bool:
        """Whether it is set to record any."""
        return self._options.enabled and self._options.frame_rate > 0

    def time(self) -> float:
        """The present, on the clock of `Record.time`."""
        return self._now() / 1e9

    def written(self) -> Future[Path | None]:
        """Gives the flight's folder, if any, once all that was handed over so far can be read there."""
        folder = Future[Path | None]()

        def sync() -> None:
            self._card.sync()
            folder.set_result(self._card.folder)

        if self._open:
            with self._lock:
                self._jobs.append(sync)
            self._wake.set()
        else:
            folder.set_result(None)
        return folder

    def save_state(self, state: bytes, flight: Flight | None) -> None:
        """Keep the map for a restart. Without a flight to tie it to, there is nothing to carry on."""
        if self._open and flight is not None:
            with self._lock:
                self._state = carry.Carried(flight=flight, nanoseconds=self._now(), state=state)
            self._wake.set()

    def new_flight(self) -> None:
        """What follows goes into a new recording."""
        if self._open:
            with self._lock:
                self._state = None
                self._with_maps.clear()
                self._jobs += partial(self._maps.draw, self._now()), self._card.new_flight

    def health(self) -> RecorderHealth:
        """What is being recorded, with a remedy if something is not."""
        if not self._options.enabled:
            return RecorderHealth(state="off")
        health = self._card.health()
        if self._open and (silent := time.monotonic() - self._synced_at) > _STALLED:
            problem = f"The card has taken nothing for {silent:.0f} s. Use a faster one, or lower frame_rate."
            health = msgspec.structs.replace(health, problem=health.problem or problem)
        return msgspec.structs.replace(health, lost_messages=health.lost_messages + self._lost_messages)

    def close(self) -> None:
        """Write what is queued, waiting a few seconds at most."""
        if self._open:
            self._open = False
            self._wake.set()
            self._thread.join(_CLOSING)

    def _now(self) -> int:
        return self._epoch + time.monotonic_ns()

    def _run(self) -> None:
        going = True
        while going:
            self._wake.wait(max(0.0, self._synced_at + SYNC - time.monotonic()))
            self._wake.clear()
            going, started = self._open, time.monotonic()
            with self._lock:
                jobs, self._jobs, state, self._state = self._jobs, deque(), self._state, None
                self._with_maps.clear()
            while jobs:
                try:
                    jobs.popleft()()
                except Exception:  # one frame that cannot be encoded must not end the recording
                    log.exception("A record was lost.")
                    self._frame_waiting = False
                    self._card.skipped_frames += 1
            if state or not going or started >= self._synced_at + SYNC:
                self._card.sync()
                self._synced_at = started
            if state:
                self._card.save(state)
        self._maps.draw(self._now())
        self._card.close()

    def _write_message(self, topic: str, nanoseconds: int, data: bytes) -> None:
        self._card.add(topic, nanoseconds, data)
        with self._lock:
            self._queued -= len(data)

    def _write_frame(self, frame: Frame, exposed: float, nanoseconds: int) -> None:
        if self._card.takes_frames():
            jpeg = encode_jpeg(frame.pixels, self._options.jpeg_quality)
            capture = channels.Capture(
                time=exposed,
                index=frame.index,
                name=frame.name and frame.name.encode(errors="replace").decode(),
                utc=frame.utc,
                lens=frame.lens,
                pose=frame.pose,
                ground_resolution=frame.ground_resolution,
                orientation=frame.orientation,
                scale=frame.scale,
            )
            image = channels.Image(timestamp=channels.stamp(nanoseconds), data=jpeg, capture=capture)
            self._card.add(channels.CAMERA, nanoseconds, _encode(image))
        self._frame_waiting = False


# numpy's scalars find their way into poses.
_encode = msgspec.json.Encoder(enc_hook=lambda value: value.tolist()).encode


def check_disk(options: RecorderOptions) -> RecorderHealth:
    """What a recorder would report, for the preflight check."""
    if not options.enabled:
        return RecorderHealth(state="off")
    card = Card(options)
    card.probe()
    return card.health()
