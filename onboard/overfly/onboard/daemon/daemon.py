"""The daemon: one thread takes frames and publishes their zones; the calling thread looks after it."""

import logging
import math
import threading
import time
from collections.abc import Callable
from contextlib import ExitStack, suppress
from dataclasses import replace
from typing import TYPE_CHECKING

from overfly.onboard.config import Config
from overfly.onboard.daemon import status, systemd
from overfly.onboard.daemon.assembly import autopilot_of, pipeline_of, subtitles_of, terrain_of
from overfly.onboard.daemon.map_outputs import MapOutputs
from overfly.onboard.daemon.model_store import ModelStore, summarise
from overfly.onboard.daemon.precompile import ready_for_teaching
from overfly.onboard.daemon.warmup import ready_recognizer
from overfly.onboard.frame import Frame
from overfly.onboard.link.publisher import STATUS_INTERVAL, Publisher
from overfly.onboard.link.transport import ZmqTransport
from overfly.onboard.link.uploads import NOT_READY
from overfly.onboard.pipeline.photo_scale import photo_scale
from overfly.onboard.pipeline.scenes import LandmarkTracker, SceneThread
from overfly.onboard.playback import Playback
from overfly.onboard.radio import RadioTransport
from overfly.onboard.recorder import Recorder
from overfly.onboard.sources import Source, open_source
from overfly.onboard.teaching.full_frames import FullFrames
from overfly.onboard.teaching.remapping import Remapping
from overfly.shared.errors import FrameError, OverflyError
from overfly.shared.link.packets import FullFrame
from overfly.shared.messages import Message, Scene, State, Status, topic_of
from overfly.shared.model import model_file
from overfly.shared.text import printable

if TYPE_CHECKING:  # it loads Pillow
    from overfly.shared.imaging.photo_meta import PhotoMeta

_TICK = 0.2
_VOUCH = 0.5  # seconds between words to the watchdog, each of which wakes systemd
_IDLE = 2.0  # seconds without a frame, at least, that mean that frames have stopped
_AUTOPILOT_WAIT = 3.0  # seconds in which to learn whether a flight is under way

log = logging.getLogger(__name__)


class Daemon:
    """Wires the parts that `config` names: source, pipeline, publisher, recorder and autopilot.

    Each stage returns its result here, and it is passed on to the next. `source` stands in for the
    configuration's.
    """

    def __init__(self, config: Config, source: Source | None = None) -> None:
        self.config = config
        self.meter = status.Meter(config.best_guess)
        self._given_source = source
        self._store = ModelStore(config.required("model"))
        self._scene_store = ModelStore(config.scenes.model, scenes=True) if config.scenes.model else None
        self._terrain = terrain_of(config)
        self._scenes: SceneThread | None = None
        self._remapping: Remapping | None = None
        self._between_frames = threading.Lock()  # guards the pipeline
        self._ready = False  # for a pushed model
        self._failure: BaseException | None = None
        self._last_frame: float | None = None
        self._flush_at = math.inf

    def run(
        self, stopping: Callable[[], bool] = lambda: False, started: Callable[[], None] = lambda: None
    ) -> None:
        """Fly until the source ends or `stopping` returns True. `started` is called once all is ready.

        Raises OverflyError if a part cannot start, or if a file was not read in full.
        """
        model = self._store.load_if_any(self.config.untaught)
        scene_model = self._scene_store and self._scene_store.load()
        with ExitStack() as parts:
            self._source = parts.enter_context(
                self._given_source
                or open_source(self.config.required("source"), self.config.camera, scale_of=self._scale)
            )
            for note in self._source.notes:
                log.warning("%s", printable(note))
            link = self.config.link
            radio = RadioTransport.of(link) if self.config.autopilot.connection else None
            summary = summarise(model) if model else None
            self.publisher = Publisher(
                ZmqTransport(link), link, summary, self._install, radio, self._find_frame
            )
            parts.enter_context(self.publisher)
            log.info("%s %s", "Dialling" if link.dial else "Publishing on", self.publisher.address)
            if radio:
                log.info("Paired stations can also call on %s.", radio.address)
            self._autopilot = None
            if self.config.autopilot.connection:
                self._autopilot = parts.enter_context(autopilot_of(self.config, radio))
                self._source.pose_at = self._autopilot.at
            self._recognizer = ready_recognizer(model, self.config.threads) if model else None
            if not model:
                log.warning("%s", self._store.problem)
                ready_for_teaching()
            if scene_model:
                tracker = LandmarkTracker(ready_recognizer(scene_model, 1), self.config.scenes.rate)
                self._scenes = parts.enter_context(SceneThread(tracker, self._publish_scene))
            self._start(parts)
            started()
            state = self._supervise(stopping)
            systemd.notify("STOPPING=1")
            if self._scenes:
                self._scenes.close()
            self._record(self.publisher.close(state, self._health()))
        if self._failure:
            raise self._failure
        log.info("Classified %d frames.", self.meter.frames)
        if shortfall := self._source.shortfall():
            raise FrameError(shortfall)
        if self.meter.failed and not self._source.live:
            raise FrameError(f"Classified {self.meter.frames} frames; {self.meter.failed} failed.")

    def _start(self, parts: ExitStack) -> None:
        config, source, autopilot = self.config, self._source, self._autopilot
        self._subtitles = subtitles_of(source)
        self._pipeline = pipeline_of(config, self._recognizer, autopilot, self._terrain)
        parts.callback(lambda: self._pipeline.close())
        flight = autopilot.flight(wait=_AUTOPILOT_WAIT) if autopilot else None
        self._flight_number = autopilot.flight_number if autopilot else 0
        self._recorder = recorder = parts.enter_context(Recorder(config.recorder, flight))
        if config.recorder.enabled:
            log.info("Recording in %s", config.recorder.path)
        self._on_ground = bool(flight and not flight.armed)
        self._map_outputs = MapOutputs(self.publisher, recorder, autopilot)
        self._full_frames, self._began = FullFrames(recorder), recorder.time()
        parts.callback(self._stop_remapping)
        if self._map_outputs.begin(self._pipeline, recorder.carried_state):
            self._remap()
        self._playback = Playback(source, config.photo_rate, config.speed, self._prepare)
        self._ready = True
        self.publisher.settle()

    def _health(self) -> Status:
        parts = self._store, self._scene_store, self._scenes, self._pipeline, self._remapping
        problems = [part.problem for part in parts if part]
        return status.gather(
            self.meter,
            self._pipeline,
            self._source,
            self._recorder,
            self._autopilot,
            problems,
            self._remapped(),
        )

    def _remapped(self) -> float | None:
        share = remapping.share if (remapping := self._remapping) else None
        return share and round(share, 2)

    def _record(self, message: Message) -> None:
        self._recorder.message(topic_of(message), message)

    def _publish_scene(self, scene: Scene, captured: float) -> None:
        self._record(self.publisher.scene(scene, captured))

    def _supervise(self, stopping: Callable[[], bool]) -> State:
        frames = threading.Thread(target=self._take_frames, name="frames", daemon=True)
        frames.start()
        systemd.notify("READY=1", patience=systemd.PATIENCE)
        vouched, vouch_at, report_at = 0, 0.0, 0.0
        while frames.is_alive() and not stopping():
            frames.join(_TICK)
            if not self.publisher.alive:
                self._failure = OverflyError(
                    "The link's thread has died, as logged above. Restart the daemon."
                )
                break
            if (now := time.monotonic()) >= report_at:
                report_at = max(report_at, now - _TICK) + STATUS_INTERVAL
                self._record(self.publisher.status(self._health()))
            # Only a frame loop that advances earns the watchdog's trust.
            if self.meter.offered != vouched and now >= vouch_at:
                vouched, vouch_at = self.meter.offered, now + _VOUCH
                systemd.notify("WATCHDOG=1")
            self._keep_map(last=False)
        ended = not frames.is_alive()
        self._playback.stop()
        self._stop_remapping()
        frames.join(2.0)
        self._keep_map(last=True)
        return "failed" if self._failure else "ended" if ended else "stopped"

    def _take_frames(self) -> None:
        try:
            for frame, captured in self._playback:
                with self._between_frames:
                    self._take(frame, captured)
                del frame
        except BaseException as error:  # raised again by `run`
            self._failure = error

    def _take(self, frame: Frame, captured: float) -> None:
        utc = frame.utc
        if self._autopilot:  # it knows poses by our clock, not by a file's
            frame = frame if frame.time == captured else replace(frame, time=captured)
            utc = self._autopilot.utc_at(captured) or utc
        elif self._subtitles:
            frame = self._subtitles.attach(frame)
        if utc is None and self._source.live:
            utc = time.time() - (time.monotonic() - captured)
        try:
            result = self._pipeline.classify(frame)
            zones = self.publisher.zones(frame, result, captured, utc)
            self.meter.add(result, captured, time.monotonic())
            self._record(zones)
            result = self._pipeline.add_to_map(frame, result)
        except OverflyError as error:
            if not self.meter.problem:
                log.warning("Skipping frames: %s", error)
            self.meter.failed, self.meter.problem = self.meter.failed + 1, str(error)
            return
        finally:
            self.meter.offered = frame.index + 1
            self._expect_next(captured)
        self._map_outputs.enter(result.changes, result.solved, result.fixed, result.notes)
        self.publisher.follow_up(frame, result, captured)
        if self._scenes:
            self._scenes.offer(replace(frame, utc=utc), result, captured)
        self._recorder.pose(result.pose)
        if not (self._full_frames.wanted or self._recorder.wants_frame(self._on_ground, result.votes)):
            return
        lens, scale = self._pipeline.camera.lens or frame.lens, self._pipeline.camera.scale or frame.scale
        as_flown = replace(frame, pose=result.pose, lens=lens, utc=utc, scale=scale)
        recorded = self._recorder.frame(as_flown, self._on_ground, result.votes)
        self._full_frames.offer(as_flown, result, recorded)

    def _expect_next(self, captured: float) -> None:
        """When frames stop, the map's last changes must still go out; but not between two slow frames."""
        interval = 1 / self.config.photo_rate if self._last_frame is None else captured - self._last_frame
        self._last_frame, self._flush_at = captured, time.monotonic() + max(_IDLE, 3 * interval)

    def _keep_map(self, last: bool) -> None:
        now = time.monotonic()
        flight = self._autopilot.flight() if self._autopilot else None
        number = self._autopilot.flight_number if self._autopilot else 0  # read second, so never the older
        self._on_ground = bool(flight and not flight.armed)
        new_flight, flush = number != self._flight_number, last or now > self._flush_at
        if not (new_flight or flush or self._pipeline.mapping.progress or self._map_outputs.due(now)):
            return
        if not self._between_frames.acquire(timeout=1.0):  # a hung frame must not stop a shutdown
            return
        try:
            if flush or new_flight:
                self._flush_at = math.inf
                # Frames may come again at any moment, and must not wait for the solver.
                self._map_outputs.enter(self._pipeline.flush(wait=last or new_flight))
            self._map_outputs.catch_up()
            if new_flight:
                self._begin_flight(number)
                return
            due, remapping = last or self._map_outputs.due(now), self._remapped() is not None
            saved = self._map_outputs.snapshot(remapping) if due else None
        finally:
            self._between_frames.release()
        if saved:
            self._map_outputs.save(saved, flight, now)

    def _begin_flight(self, number: int) -> None:
        log.info("A new flight: starting a fresh map.")
        self._flight_number = number
        self._stop_remapping()
        self._remapping = None
        self._full_frames.new_flight()
        self._pipeline.close()
        self._pipeline = pipeline_of(self.config, self._recognizer, self._autopilot, self._terrain)
        self._recorder.new_flight()
        if self._scenes:
            self._scenes.tracker.landmarks = {}
        self._map_outputs.begin(self._pipeline)

    def _install(self, data: bytes) -> str:
        """Runs in the upload's thread. Only the last step holds up frames, and it is an assignment."""
        if not self._ready:
            raise OverflyError(NOT_READY)
        model = model_file.decode(data, "The pushed model") if data else self._store.load_previous()
        if model.is_scene and self._scenes and self._scene_store:
            tracker, recognizer = self._scenes.tracker, ready_recognizer(model, 1)
            self._scene_store.replace(tracker.recognizer.model, model)
            tracker.recognizer = recognizer
            return f"scene model {summarise(model).sha256[:12]}: {', '.join(model.classes)}"
        model.require_tiles("The pushed model")
        recognizer, summary = ready_recognizer(model, self.config.threads), summarise(model)
        self._store.replace(self._recognizer.model if self._recognizer else None, model)
        with self._between_frames:
            if summary != self.publisher.model:
                self._stop_remapping()
                self._recognizer = self._pipeline.recognizer = recognizer
                self._remap()
            self.publisher.model = summary
        running = f"model {summary.sha256[:12]}: {', '.join(model.classes)}"
        log.info("Now running %s", running)
        return running

    def _remap(self) -> None:
        """Call it between frames."""
        if self._recognizer and self._recorder.keeps_frames:
            self._remapping = Remapping(self._pipeline, self._recorder, self._began, self._hand_on)

    def _stop_remapping(self) -> None:
        if self._remapping:
            self._remapping.close()

    def _hand_on(self) -> None:
        with self._between_frames:
            self._map_outputs.catch_up()

    def _find_frame(self, place: tuple[float, float] | None) -> FullFrame:
        if not self._ready:
            raise OverflyError("The daemon is still starting. Try again in a moment.")
        return self._full_frames.find(place)

    def _scale(self, meta: "PhotoMeta") -> float:
        camera = self._pipeline.camera
        in_full = camera.height or camera.lens or self._autopilot or self._scenes
        return 1.0 if in_full or not self._recognizer else photo_scale(self._recognizer, camera, meta)

    def _prepare(self, frame: Frame) -> None:
        with suppress(OverflyError):  # it is counted when the frame's turn comes
            if self._recognizer:
                self._recognizer.classify(frame.pixels)
