"""Gives a file's frames the poses of a flight log."""

from dataclasses import dataclass, replace
from pathlib import Path

import msgspec

from overfly.onboard.frame import Frame
from overfly.onboard.pose.logs import FlightLog, read_log, sidecar
from overfly.onboard.sources import Source
from overfly.shared.geo.pose import Pose


@dataclass(frozen=True, slots=True)
class LoggedPoses:
    """A log on the frames' clock: `shift` is the seconds from a frame's time to the log's."""

    log: FlightLog
    shift: float

    def at(self, time: float) -> Pose | None:
        """The pose at a frame's time, if the log covers it."""
        pose, bare = self.log.track.at(time + self.shift), self.log.by_altitude
        if pose and pose.height is None and bare and (raised := bare.track.at(time + self.shift)):
            return msgspec.structs.replace(pose, altitude=raised.height)  # it may count from the sea
        return pose

    def attach(self, frame: Frame) -> Frame:
        """The frame with the log's pose, and with the log's lens if it states none."""
        return replace(frame, pose=self.at(frame.time), lens=self.log.lens_of(frame))


def logged_poses(
    source: Source,
    path: Path | None = None,
    time_offset: float | None = None,
    system: int | None = None,
) -> LoggedPoses | None:
    """The poses for `source` from the log at `path`, or else from a video's subtitles; None with neither.

    Raises LogError if the log cannot be read or matched. `system` picks one aircraft from a .tlog.
    """
    path = path or (sidecar(Path(source.name)) if source.kind == "video" else None)
    if path is None:
        return None
    log = read_log(path, system, source.location)
    shift = log.shift_for(source, time_offset)
    return LoggedPoses(log, shift)
