"""All that the page shows at one time. A live flight and a recorded one both give it."""

from dataclasses import dataclass, field
from typing import Literal, NamedTuple, Protocol, TypeAlias

from overfly.shared.geo.earth import MAX_LATITUDE
from overfly.shared.geo.pose import Pose
from overfly.shared.geo.zones import MapChanges
from overfly.shared.messages import Preview, Scene, Status, Thumbnail, Zones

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


@dataclass(frozen=True, slots=True, kw_only=True)
class Moment:
    """The state of a flight at one time, as the page shows it.

    Nothing in it is changed afterwards, and what has not changed is the same object the next time.
    """

    link: LinkState
    map: MapChanges = NO_MAP  # a snapshot
    catching_up: bool = False
    track: list[Point] = field(default_factory=list)
    thumbnails: dict[int, Thumbnail] = field(default_factory=dict)
    status: Status | None = None
    status_age: float | None = None  # all ages are seconds since the capture
    zones: Zones | None = None
    zones_age: float | None = None
    scene: Scene | None = None
    picture: Preview | ShownPicture | None = None
    picture_age: float | None = None
    notices: tuple[str, ...] = ()  # from the station itself
    saving: str | None = None  # the folder


class ShownFlight(Protocol):
    """What the page needs of a flight, live or recorded. Safe to call from any thread."""

    name: str
    duration: float | None  # None while live

    def at(self, seconds: float) -> Moment:
        """So long after the start. A live flight has only the present."""

    def thumbnail(self, zone: int) -> Thumbnail | None: ...
