"""All that the page shows at one time. A live flight and a recorded one both give it."""

from dataclasses import dataclass, field
from typing import Literal, NamedTuple, Protocol, TypeAlias

from overfly.shared.geo.earth import MAX_LATITUDE
from overfly.shared.geo.pose import Pose
from overfly.shared.geo.zones import MapChanges
from overfly.shared.messages import Preview, Scene, Status, Thumbnail, Zones
from overfly.station.page.photos import FrameIndex

Point: TypeAlias = tuple[float, float]  # longitude and latitude
LinkState: TypeAlias = Literal["waiting", "refused", "live", "late", "lost", "ended", "recorded"]
NO_MAP = MapChanges(revision=0, whole=True)


def position(pose: Pose | None) -> Point | None:
    """A pose's longitude and latitude; None without a pose, or for one that is not on the earth."""
    sound = pose and abs(pose.latitude) <= MAX_LATITUDE and abs(pose.longitude) <= 180
    return (pose.longitude, pose.latitude) if pose and sound else None


class ShownPicture(NamedTuple):
    """A frame that the aircraft recorded. It has no tile labels, but its zones follow the tiles."""

    frame: int
    jpeg: bytes
    zones: Zones | None


class SliderMarks(NamedTuple):
    """Seconds from a recording's start."""

    frames: list[float]
    gaps: list[tuple[float, float]]
    models: list[float]  # when another took over
    cut: bool  # whether the flight went on past the end


@dataclass(frozen=True, slots=True, kw_only=True)
class Moment:
    """The state of a flight at one time, as the page shows it.

    Nothing in it is changed afterwards, and what has not changed is the same object the next time.
    """

    link: LinkState
    delay: float = 0.0  # while late, the oldest that the newest status has lately been
    map: MapChanges = NO_MAP  # a snapshot
    catching_up: bool = False
    classes: tuple[str, ...] = ()  # all that the flight has had, in the order that fixes their colours
    track: list[Point | None] = field(default_factory=list)  # None where it breaks off
    thumbnails: dict[int, Thumbnail] = field(default_factory=dict)
    status: Status | None = None
    status_age: float | None = None  # all ages are seconds since the capture
    zones: Zones | None = None
    zones_age: float | None = None
    scene: Scene | None = None
    picture: Preview | ShownPicture | None = None
    picture_age: float | None = None
    no_picture: str = "No frame yet"  # why there is none
    photos: FrameIndex = field(default_factory=FrameIndex)  # this alone grows afterwards
    marks: SliderMarks | None = None
    flight: str = "flight"  # its name, for exports
    clock: float = 0.0  # Unix time, by the station's or the recording's clock
    start: float = 0.0  # of a recording, on the clock of `photos`
    notices: tuple[str, ...] = ()  # from the station itself
    saving: str | None = None  # the folder

    @property
    def utc(self) -> float | None:
        """Unix time, if the aircraft knew it."""
        return self.status.utc + (self.status_age or 0) if self.status and self.status.utc else None


class ShownFlight(Protocol):
    """What the page needs of a flight, live or recorded. Safe to call from any thread."""

    name: str
    duration: float | None  # None while live

    def at(self, seconds: float) -> Moment:
        """The Moment this many seconds after the start. A live flight always gives the present one."""

    def thumbnail(self, zone: int) -> Thumbnail | None: ...
