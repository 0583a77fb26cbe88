"""Runs the daemon's pipeline over a recorded flight: every frame, in order, the same each time."""

import math
import time
from collections.abc import Callable
from contextlib import ExitStack
from dataclasses import dataclass, field
from pathlib import Path

from overfly.onboard.link.options import LinkOptions
from overfly.onboard.pipeline.geometry.view import Camera
from overfly.onboard.pipeline.photo_scale import photo_scale
from overfly.onboard.pipeline.pipeline import Pipeline
from overfly.onboard.pipeline.scenes import LandmarkTracker
from overfly.onboard.playback import Pace
from overfly.onboard.pose.logged import logged_poses
from overfly.onboard.replay.advice import ReplayAdvice
from overfly.onboard.replay.summary import Summary
from overfly.onboard.sources import SourceError, open_flight
from overfly.shared.errors import OverflyError
from overfly.shared.geo.terrain import Terrain
from overfly.shared.geo.zones import UnlocatedZones
from overfly.shared.imaging.photo_meta import PhotoMeta
from overfly.shared.recognizer import Recognizer
from overfly.shared.text import printable


@dataclass(frozen=True, slots=True, kw_only=True)
class ReplayOptions:
    """The options of `overfly replay`."""

    camera: Camera = field(default_factory=Camera)
    log: Path | None = None  # by default, a video's subtitles
    time_offset: float | None = None
    system: int | None = None  # one aircraft of several in a .tlog
    check_heading: bool = True
    min_area: float | None = None  # square metres
    terrain: Terrain | None = None  # seeds the ground's shape
    publish: LinkOptions | str | None = None
    speed: float | None = None  # times real time; by default 1 when publishing, and otherwise no waiting
    scenes: Recognizer | None = None  # a scene model, shown every photo, or a frame a second


def replay(
    flight: Path,
    recognizer: Recognizer,
    options: ReplayOptions | None = None,
    *,
    progress: Callable[[str, int, int], None] = lambda task, done, total: None,
    tell: Callable[[str], None] = lambda note: None,
) -> Summary:
    """Map a folder of photos, a video or a recording with `recognizer`, and return the map with its counts.

    `progress` is given a task's name, the frames done and their total. `tell` hears of headings as they
    are corrected. Raises OverflyError if the flight or its log cannot be used.
    """
    options = options or ReplayOptions()
    if not flight.exists():
        raise SourceError(f"There is no {flight}. Expected a folder of photos, a video or a recording.")

    def scale_of(meta: PhotoMeta) -> float:
        return 1.0 if options.log or options.scenes else photo_scale(recognizer, options.camera, meta)

    checked, smallest = options.check_heading, options.min_area
    pipeline = Pipeline(
        recognizer, None, options.camera, check_heading=checked, min_area=smallest, terrain=options.terrain
    )
    with pipeline, ExitStack() as stack:
        source = stack.enter_context(open_flight(flight, scale_of))
        poses = logged_poses(source, options.camera, options.log, options.time_offset, options.system)
        pipeline.poses = poses
        if not poses and (options.time_offset is not None or options.system is not None):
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
        pace = Pace(options.speed or (1.0 if publisher else math.inf), every_frame=True)
        advice = ReplayAdvice(options.camera, poses.log if poses else None, source.kind)
        tracker = options.scenes and LandmarkTracker(
            options.scenes, math.inf if source.kind == "photos" else 1.0
        )
        unplaced: dict[int, list[UnlocatedZones]] = {}  # by frame; a heading may yet be found for the latest
        for frame in source:
            time.sleep(pace.delay(frame.time, time.monotonic()))
            progress("Replaying", frame.index + 1, max(source.total or 0, frame.index + 1))
            try:
                frame = poses.attach(frame) if poses else frame
                result = pipeline.process(frame)
                if publisher:
                    publisher.publish(frame, result)
                if tracker and tracker.due(frame.time):
                    scene = tracker.look(frame, result)
                    if publisher:
                        publisher.scene(scene, time.monotonic())
            except Exception as error:  # whatever is wrong with one frame, the rest are still wanted
                source.reject(frame, error)
                continue
            if result.unlocated or (result.pose and result.pose.heading is None):
                name = printable(frame.name or f"frame {frame.index}")
                unplaced[frame.index] = UnlocatedZones.of(name, result.zones)
            for index in pipeline.headings.take_supplied():
                del unplaced[index]
            for note in result.notes:
                tell(note)
            advice.see(frame, result)
        if (changes := pipeline.flush()) and publisher:
            publisher.map(changes)
        for note in pipeline.headings.take_notes():
            tell(note)
    notes = source.notes + advice.notes(pipeline.unlocated, source.read)
    headings = pipeline.headings
    notes += filter(None, [headings.problem])
    late = set(headings.take_supplied())
    zones = [found for index, frame in unplaced.items() if index not in late for found in frame]
    counts = pipeline.unlocated, zones, headings.corrected, headings.supplied, advice.headings
    landmarks = list(tracker.landmarks.values()) if tracker else None
    return Summary(pipeline.map, source.read, source.failed, source.shortfall(), *counts, notes, landmarks)
