"""Runs the daemon's pipeline over a recorded flight: every frame, in order, the same each time."""

import math
import time
from collections.abc import Callable
from contextlib import ExitStack
from copy import copy
from dataclasses import dataclass, field
from pathlib import Path

from threadpoolctl import threadpool_limits

from overfly.onboard.link.options import LinkOptions
from overfly.onboard.pipeline.geometry.view import Camera, View
from overfly.onboard.pipeline.photo_scale import photo_scale
from overfly.onboard.pipeline.pipeline import Pipeline
from overfly.onboard.pipeline.scenes import LandmarkTracker
from overfly.onboard.pipeline.warmup import warm_up
from overfly.onboard.playback import Pace
from overfly.onboard.pose.logged import logged_poses
from overfly.onboard.replay.advice import ReplayAdvice
from overfly.onboard.replay.control import Control
from overfly.onboard.replay.frames import FrameLog
from overfly.onboard.replay.second_look import look_again
from overfly.onboard.replay.summary import Summary
from overfly.onboard.sources import SourceError, open_flight
from overfly.shared.errors import OverflyError
from overfly.shared.geo.terrain import Terrain
from overfly.shared.imaging.photo_meta import PhotoMeta
from overfly.shared.recognizer import Recognizer
from overfly.shared.verdict import unrecognised_advice


@dataclass(frozen=True, slots=True, kw_only=True)
class ReplayOptions:
    """The options of `overfly replay`."""

    camera: Camera = field(default_factory=Camera)
    log: Path | None = None  # by default, a video's subtitles
    time_offset: float | None = None
    system: int | None = None  # one aircraft of several in a .tlog
    gimbal: bool | None = None  # whether the log's gimbal carries the camera
    check_heading: bool = True
    best_guess: bool = False  # give unrecognised ground its likeliest class
    min_area: float | None = None  # square metres
    terrain: Terrain | None = None  # seeds the ground's shape
    gcp: Path | None = None  # control points, in OpenDroneMap's format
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

    `progress` is given a task's name, the frames done and their total. `tell` hears where it
    publishes. Raises OverflyError if the flight or its log cannot be used.
    """
    options = options or ReplayOptions()
    if not flight.exists():
        raise SourceError(f"There is no {flight}. Expected a folder of photos, a video or a recording.")

    def scale_of(meta: PhotoMeta) -> float:
        return 1.0 if options.log or options.scenes else photo_scale(recognizer, options.camera, meta)

    pipeline = Pipeline(
        recognizer,
        None,
        options.camera,
        deferred=not options.publish,
        check_heading=options.check_heading,
        min_area=options.min_area,
        terrain=options.terrain,
        best_guess=options.best_guess,
    )
    frames, views = FrameLog(), {}
    control = Control(options.gcp, pipeline, frames) if options.gcp else None
    # The matrices are too small to share, and one thread gives one map whatever the number of cores.
    with threadpool_limits(1, "blas"), pipeline, ExitStack() as stack:
        source = stack.enter_context(open_flight(flight, scale_of))
        poses = logged_poses(source, options.log, options.time_offset, options.system, options.gimbal)
        pipeline.poses = poses
        if not poses and (options.time_offset, options.system, options.gimbal) != (None, None, None):
            raise OverflyError(
                "--gimbal, --time-offset and --system apply to a log, and there is none. Give --log FILE."
            )
        publisher = None
        if options.publish:
            from overfly.onboard.daemon.model_store import summarise
            from overfly.onboard.link.publisher import Publisher

            warm_up(recognizer)
            publisher = stack.enter_context(Publisher.open(options.publish, summarise(recognizer.model)))
            tell(f"Publishing on {publisher.address}")
        pace = Pace(options.speed or (1.0 if publisher else math.inf), every_frame=True)
        advice = ReplayAdvice(options.camera, poses.log if poses else None, source.kind)
        tracker = options.scenes and LandmarkTracker(
            options.scenes, math.inf if source.kind == "photos" else 1.0
        )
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
            frames.add(frame, result)
            advice.see(frame, result)

        def review(solved: dict[int, View]) -> None:
            views.update(solved)
            # A folder need not be listed again, nor its photos' tags read.
            frames.unrecognised |= look_again(
                pipeline,
                solved,
                lambda: copy(source) if source.kind == "photos" else open_flight(flight, scale_of),
            )

        if (changes := pipeline.flush(review=review)) and publisher:
            publisher.map(changes)
    if tracker:
        tracker.follow()
    if not control and (flight / "gcp_list.txt").is_file():
        source.notes.append(
            "The folder holds a gcp_list.txt, which was not used. To use it, give --gcp FILE."
        )
    alignment, mapping = pipeline.alignment, pipeline.mapping
    share = frames.unrecognised_share(views)
    verdict = unrecognised_advice(share, options.best_guess)
    return Summary(
        map=pipeline.map,
        frames=source.read,
        failed=source.failed,
        shortfall=source.shortfall(),
        alignment=alignment,
        photos=frames.photos(mapping),
        views=views,
        unlocated_zones=frames.unlocated_zones(mapping),
        heading_sources=advice.headings,
        start=source.start,
        control=control.fit if control else None,
        unrecognised=share,
        notes=source.notes
        + advice.notes(alignment, source.read)
        + [*filter(None, [pipeline.problem, verdict])],
        landmarks=list(tracker.landmarks.values()) if tracker else None,
    )
