"""Gives a file's frames the poses of a flight log."""

import statistics
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path

import msgspec
import numpy as np

from overfly.onboard.frame import Frame
from overfly.onboard.pose.logs import FlightLog, read_log, sidecar
from overfly.onboard.pose.logs.triggers import match_triggers
from overfly.onboard.sources import Source
from overfly.onboard.sources.source import FrameTime
from overfly.shared.geo.pose import Mount, Pose

_LAG = 0.1  # seconds by which an exposure may follow its trigger: one standard deviation
_DOWN = -20.0  # degrees of pitch, above which a gimbal sees little ground
_SELDOM = 0.1  # of the flight


@dataclass(frozen=True, slots=True)
class LoggedPoses:
    """A log on the frames' clock: `shift` is the seconds from a frame's time to the log's."""

    log: FlightLog
    shift: float
    moments: Mapping[int, float] = field(default_factory=dict)  # on the log's clock, by a frame's index

    def at(self, time: float) -> Pose | None:
        """The pose at a frame's time, if the log covers it."""
        pose, bare = self.log.track.at(time + self.shift), self.log.by_altitude
        if pose and self.log.unlogged_gimbal:
            return msgspec.structs.replace(pose, mount=Mount(stabilised=True))
        if pose and pose.height is None and bare and (raised := bare.track.at(time + self.shift)):
            return msgspec.structs.replace(pose, altitude=raised.height)  # it may count from the sea
        return pose

    def attach(self, frame: Frame) -> Frame:
        """The frame with the log's pose, and with the log's lens if it states none."""
        if frame.index in self.moments:
            error = _LAG if frame.name else frame.time_error
            frame = replace(frame, time=self.moments[frame.index] - self.shift, time_error=error)
        return replace(frame, pose=self.at(frame.time), lens=self.log.lens_of(frame))


def logged_poses(
    source: Source,
    path: Path | None = None,
    time_offset: float | None = None,
    system: int | None = None,
    gimbal: bool | None = None,
) -> LoggedPoses | None:
    """The poses for `source` from the log at `path`, or else from a video's subtitles; None with neither.

    Raises LogError if the log cannot be read or matched. `system` picks one aircraft from a .tlog. `gimbal`
    is whether the log's gimbal carries the camera; by default it does unless it seldom looks down.
    """
    path = path or (sidecar(Path(source.name)) if source.kind == "video" else None)
    if path is None:
        return None
    log = read_log(path, system, source.location)
    stamps = source.stamps() if time_offset is None and not log.is_subtitles else []
    if moments := _moments(source, stamps, log):
        shift = statistics.median(moment - stamps[index].time for index, moment in moments.items())
        if source.kind == "photos":
            log = _noting(
                log, f"{len(moments)} of {len(stamps)} photos were timed by the log's camera triggers."
            )
    else:
        shift = log.shift_for(source, time_offset)
    if gimbal is None and not log.is_subtitles and _looks_ahead(log, shift, source.duration):
        gimbal = False
        log = _noting(
            log,
            f"The gimbal in {path.name} seldom looks down, so the camera was taken to be fixed to the "
            "airframe. If it is on that gimbal, give --gimbal.",
        )
    if gimbal is False:
        log.track.forget_gimbal()
        log = replace(log, unlogged_gimbal=False)
    elif gimbal is None and log.unlogged_gimbal:
        log = _noting(
            log,
            f"{path.name} is of an aircraft with a gimbal, but lacks its angles. The gimbal was taken "
            "to keep the camera level. If the camera is fixed to the airframe, give --no-gimbal.",
        )
    return LoggedPoses(log, shift, moments)


def _moments(source: Source, stamps: list[FrameTime], log: FlightLog) -> dict[int, float]:
    """When in the log each frame was taken, where triggers or the autopilot's own time tell."""
    if source.kind != "photos":
        start, (first, last) = log.start_utc, log.track.span or (0.0, 0.0)
        dated = {index: stamp.utc - start for index, stamp in enumerate(stamps) if stamp.utc and start}
        return dated if any(first <= moment <= last for moment in dated.values()) else {}
    if source.start is None:  # only their order is known
        return dict(enumerate(log.triggers)) if len(log.triggers) == len(stamps) else {}
    times = [stamp.time for stamp in stamps]
    return match_triggers(times, log.triggers, step=0.0 if any(time % 1 for time in times) else 1.0)


def _looks_ahead(log: FlightLog, shift: float, duration: float | None) -> bool:
    first, last = (shift, shift + duration) if duration else log.track.span or (0.0, 0.0)
    poses = map(log.track.at, np.linspace(first, last, 200).tolist())
    down = [pose.gimbal.pitch < _DOWN for pose in poses if pose and pose.gimbal]
    return sum(down) < _SELDOM * len(down)


def _noting(log: FlightLog, note: str) -> FlightLog:
    return replace(log, notes=(*log.notes, note))
