"""Runs the daemon's pipeline over a recorded flight: every frame, in order, the same each time."""

import math
import time
from collections.abc import Callable
from contextlib import ExitStack
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import TYPE_CHECKING

from overfly.onboard.pipeline.geometry.view import MIN_HEIGHT, Camera
from overfly.onboard.pipeline.pipeline import Pipeline
from overfly.onboard.pipeline.scenes import LandmarkTracker
from overfly.onboard.pose.altitude import settle_altitude
from overfly.onboard.pose.logs import FlightLog, read_log, sidecar
from overfly.onboard.replay.advice import ReplayAdvice
from overfly.onboard.replay.summary import Summary
from overfly.onboard.sources import Source, SourceError, open_flight
from overfly.shared.errors import OverflyError
from overfly.shared.geo.pose import Pose
from overfly.shared.geo.zones import UnlocatedZones
from overfly.shared.imaging.photo_meta import PhotoMeta
from overfly.shared.recognizer import Recognizer
from overfly.shared.text import printable

if TYPE_CHECKING:
    from overfly.onboard.link.options import LinkOptions

_LONGEST_PAUSE = 10.0  # seconds of the flight; a longer gap between frames is cut to this


@dataclass(frozen=True, slots=True, kw_only=True)
class ReplayOptions:
    camera: Camera = field(default_factory=Camera)
    log: Path | None = None  # by default, a video's subtitles
    time_offset: float | None = None
    system: int | None = None  # one aircraft of several in a .tlog
    check_heading: bool = True
    min_area: float | None = None  # square metres
    publish: "LinkOptions | str | None" = None
    speed: float | None = None  # times real time; by default 1 when publishing, and otherwise no waiting
    scenes: Recognizer | None = None  # a scene model, shown every photo, or a frame a second


@dataclass(frozen=True, slots=True)
class _Shifted:
    log: FlightLog
    shift: float

    def at(self, time: float) -> Pose | None:
        return self.log.track.at(time + self.shift)


def replay(
    flight: Path,
    recognizer: Recognizer,
    options: ReplayOptions | None = None,
    *,
    progress: Callable[[str, int, int], None] = lambda task, done, total: None,
    tell: Callable[[str], None] = lambda note: None,
) -> Summary:
    """`tell` hears of headings as they are corrected."""
    options = options or ReplayOptions()
    if not flight.exists():
        raise SourceError(f"There is no {flight}. Expected a folder of photos, a video or a recording.")
    with ExitStack() as stack:
        pipeline = stack.enter_context(
            Pipeline(
                recognizer,
                None,
                options.camera,
                check_heading=options.check_heading,
                min_area=options.min_area,
            )
        )
        source = stack.enter_context(_open(flight, pipeline, options))
        path = options.log or (sidecar(flight) if source.kind == "video" else None)
        log = read_log(path, options.system) if path else None
        if log:
            shift = log.shift_for(source, options.time_offset)
            log = settle_altitude(log, source.name, options.camera, shift)
            pipeline.poses = _Shifted(log, shift)
        elif options.time_offset is not None or options.system is not None:
            raise OverflyError(
                "--time-offset and --system apply to a log, and there is none. Give --log FILE."
            )
        publisher = None
        if options.publish:
            from overfly.onboard.daemon.model_store import summarise
            from overfly.onboard.link.publisher import Publisher

            pipeline.warm_up()
            publisher = stack.enter_context(Publisher.open(options.publish, summarise(recognizer.model)))
            tell(f"Publishing on {publisher.address}")
        pace = _Pace(options.speed or (1.0 if publisher else None))
        advice = ReplayAdvice(options.camera, log, source.kind)
        tracker = options.scenes and LandmarkTracker(
            options.scenes, math.inf if source.kind == "photos" else 1.0
        )
        unplaced: dict[int, list[UnlocatedZones]] = {}  # by frame; a heading may yet be found for the latest
        for frame in source:
            pace.wait_for(frame.time)
            if log and not frame.lens:
                frame = replace(frame, lens=log.lens)
            result = pipeline.process(frame)
            if publisher:
                publisher.publish(frame, result)
            if tracker and tracker.due(frame.time):
                scene = tracker.look(frame, result)
                if publisher:
                    publisher.scene(scene, time.monotonic())
            if result.unlocated or (result.pose and result.pose.heading is None):
                name = printable(frame.name or f"frame {frame.index}")
                unplaced[frame.index] = UnlocatedZones.of(name, result.zones)
            for index in pipeline.headings.take_supplied():
                del unplaced[index]
            for note in result.notes:
                tell(note)
            advice.see(frame, result)
            progress("Replaying", frame.index + 1, max(source.total or 0, frame.index + 1))
        if (changes := pipeline.flush()) and publisher:
            publisher.map(changes)
        for note in pipeline.headings.take_notes():
            tell(note)
    notes = advice.notes(pipeline.unlocated, source.read)
    headings = pipeline.headings
    notes += filter(None, [headings.problem])
    late = set(headings.take_supplied())
    zones = [found for index, frame in unplaced.items() if index not in late for found in frame]
    counts = pipeline.unlocated, zones, headings.corrected, headings.supplied
    landmarks = list(tracker.landmarks.values()) if tracker else None
    return Summary(pipeline.map, source.read, source.failed, source.shortfall(), *counts, notes, landmarks)


def _open(flight: Path, pipeline: Pipeline, options: ReplayOptions) -> Source:
    def scale_of(meta: PhotoMeta) -> float:
        """A photo is decoded smaller only when the pipeline will work out its scale from the same facts."""
        camera = options.camera
        if options.log or options.scenes or camera.scale or not (meta.pose and meta.width):
            return 1.0
        pose = camera.complete(meta.pose)
        if (pose.height or 0) < MIN_HEIGHT:
            return 1.0
        return pipeline.scale_for(camera.ground_resolution(pose, meta.lens, meta.width))

    return open_flight(flight, scale_of)


class _Pace:
    def __init__(self, speed: float | None) -> None:
        self._speed = speed
        self._last: tuple[float, float] | None = None  # a frame's time, and when it was due

    def wait_for(self, moment: float) -> None:
        if self._speed is None:
            return
        due = now = time.monotonic()
        if self._last:
            # A replay that has fallen behind does not then race to catch up.
            due = max(
                now, self._last[1] + min(max(moment - self._last[0], 0.0), _LONGEST_PAUSE) / self._speed
            )
            time.sleep(due - now)
        self._last = moment, due
