"""What a log says of a flight, whatever its format."""

from bisect import bisect_right
from dataclasses import dataclass
from datetime import UTC, datetime
from pathlib import Path
from typing import Literal, TypeAlias

from overfly.onboard.frame import Frame
from overfly.onboard.pose.track import PoseTrack
from overfly.onboard.sources import Source
from overfly.shared.errors import OverflyError
from overfly.shared.geo.lens import Lens
from overfly.shared.geo.pose import Pose
from overfly.shared.pixels import size_of

Fact: TypeAlias = Literal["position", "height", "heading", "camera angle", "lens"]


class LogError(OverflyError):
    """A flight log that cannot be read, or cannot be matched to the pictures."""


class JoinedTrack:
    """Tracks one after another, never interpolated across: boots of an autopilot, or joined clips."""

    def __init__(self, parts: list[tuple[PoseTrack, float]]) -> None:
        """Each track comes with the time, on the joined clock, of its own zero."""
        spans = [
            (span[0] + zero, span[1] + zero, track, zero) for track, zero in parts if (span := track.span)
        ]
        self._parts = sorted(spans, key=lambda part: part[0])
        self.span = (self._parts[0][0], max(part[1] for part in spans)) if spans else None

    def at(self, time: float) -> Pose | None:
        latest = max(0, bisect_right(self._parts, time, key=lambda part: part[0]) - 1)
        poses = (track.at(time - zero) for _, _, track, zero in self._parts[latest : latest + 2])
        return next(filter(None, poses), None)

    def forget_gimbal(self) -> None:
        """For a gimbal that does not carry the camera."""
        for _, _, track, _ in self._parts:
            track.forget_gimbal()


@dataclass(frozen=True, slots=True)
class FlightLog:
    """A log's track of poses, with what it states of the clock and the lens, and what it lacks."""

    path: Path
    track: JoinedTrack  # by seconds from the start of the log; for subtitles, of their video
    lacks: frozenset[Fact]
    start_utc: float | None = None  # Unix time of second 0
    lens: Lens | None = None  # of a landscape frame
    notes: tuple[str, ...] = ()  # what the user should know of how it was read
    is_subtitles: bool = False
    by_altitude: "FlightLog | None" = None  # as it would be if a bare altitude counted from the ground
    triggers: tuple[float, ...] = ()  # when the autopilot fired the camera, on the clock of `track`
    unlogged_gimbal: bool = False  # the aircraft is set up with one, whose angles the log lacks

    def lens_of(self, frame: Frame) -> Lens | None:
        """The frame's own lens, or else the log's, whose angle spans the long side of a portrait frame."""
        if frame.lens or not self.lens:
            return frame.lens
        width, height = size_of(frame.pixels)[:: -1 if frame.orientation > 4 else 1]
        return self.lens.cropped(max(1.0, height / width))

    def shift_for(self, source: Source, time_offset: float | None = None) -> float:
        """Seconds to add to `Frame.time` to get the time on `track`.

        For dated photos `time_offset` is added to their clock to give UTC. Otherwise it is the time in
        the log of the first frame. It is never guessed.
        """
        if self.track.span is None or (self.is_subtitles and time_offset is None):
            return 0.0
        first, last = self.track.span
        duration = source.duration or 0.0
        clock = source.start if source.start_utc is None else source.start_utc
        if clock is not None and self.start_utc is not None:
            shift, needed = clock - self.start_utc, source.start_utc is None
            since, until = _date(self.start_utc + first), _date(self.start_utc + last)
            facts = (
                f"The photos' clock runs from {_date(clock)} to {_date(clock + duration)}, and "
                f"{self.path.name} from {since} to {until} UTC."
            )
            remedy = (
                "Give --time-offset: the seconds to add to the camera's clock to get UTC, 0 if it is right."
            )
        elif source.kind == "photos" and clock is None and duration:
            raise LogError(
                f"The photos in {source.name} state no time, so they cannot be matched to {self.path.name}. "
                "Use the camera's original files."
            )
        else:
            shift, needed = 0.0, True
            facts = f"{self.path.name} has positions from {first:.1f} to {last:.1f} s after its start."
            remedy = "Give --time-offset: the seconds into the log at which the first frame was taken."
        if time_offset is None and needed:
            if self.triggers and source.kind == "photos":
                facts += (
                    f" Its {len(self.triggers)} camera triggers fit the {source.total} photos in no one way."
                )
            raise LogError(
                f"The pictures cannot be matched to the log without a time offset. {facts} {remedy}"
            )
        shift += time_offset or 0.0
        if not (shift <= last + 1 and (source.duration is None or shift + duration >= first - 1)):
            raise LogError(
                f"With a time offset of {time_offset or 0:g} s no picture falls within the log. "
                f"{facts} {remedy}"
            )
        return shift


def lacking(**stated: object) -> frozenset[Fact]:
    """The facts that are not named here with a true value."""
    facts: tuple[Fact, ...] = ("position", "height", "heading", "camera angle", "lens")
    return frozenset(fact for fact in facts if not stated.get(fact.replace(" ", "_")))


def _date(seconds: float) -> str:
    try:
        return datetime.fromtimestamp(seconds, UTC).strftime("%Y-%m-%d %H:%M:%S")
    except (OverflowError, ValueError, OSError):
        return "an impossible date"
