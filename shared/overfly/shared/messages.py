"""Everything that the daemon publishes (docs/reference/wire-format.md). Each message is one msgpack map."""

from dataclasses import dataclass
from typing import Annotated, Literal, TypeAlias, TypedDict

import msgspec

from overfly.shared.geo.pose import Pose
from overfly.shared.geo.zones import Count, FrameZone, GroundZone, MapGrid, Patch

VERSION = 1
MAX_MESSAGE_BYTES = 1 << 23
MALFORMED = (msgspec.MsgspecError, ValueError, RecursionError)  # what decoding raises for bad bytes

State: TypeAlias = Literal["starting", "running", "stalled", "ended", "stopped", "failed"]
Footprint: TypeAlias = list[tuple[float, float]]  # longitude and latitude, clockwise from the top left corner
FINAL_STATES = ("ended", "stopped", "failed")


@dataclass(frozen=True, slots=True)
class Topic:
    """The rules for sending one kind of message: how often, how urgently, and how many may wait."""

    name: str
    rate: float | None  # messages a second at most; None where the camera or the configuration decides
    priority: int  # on a slow link a lower number goes first, and equals take turns
    queue: int = 0  # messages that may wait for a subscriber; 0 for state, which is never dropped
    share: float | None = None  # of the link's budget; None if the budget does not apply
    pause: float = 0.0  # seconds after each message, on a link too narrow for them all

    @property
    def catches_up(self) -> bool:
        return self.queue == 0


TOPICS = {
    topic.name: topic
    for topic in (
        Topic("status", rate=1, priority=0, queue=1),
        Topic("zones", rate=None, priority=1, queue=128, share=0.3),
        Topic("map", rate=1, priority=1, share=0.45),
        Topic("track", rate=0.2, priority=1),
        Topic("scene", rate=None, priority=1, queue=1, share=0.1),
        Topic("preview", rate=None, priority=2, queue=1),
        Topic("thumbnails", rate=1, priority=2),
    )
}
DEFAULT_TOPICS = ("status", "zones", "map", "track", "scene")  # pictures are sent only to those who ask


class Header(msgspec.Struct, kw_only=True, tag=str.lower):
    """The fields that every message has. `type`, the class's name in lower case, is also its topic."""

    version: Literal[1]
    session: str  # drawn anew each time the daemon starts
    sequence: Count  # counts this topic's messages, or its changes if it catches up
    time: float  # seconds on the aircraft's monotonic clock: the exposure, for what comes from a frame


class HeaderFields(TypedDict):
    """A header's fields, as keywords for a message's constructor."""

    version: Literal[1]
    session: str
    sequence: int
    time: float


UNSENT = HeaderFields(version=1, session="", sequence=0, time=0.0)  # the publisher fills these in


class ModelSummary(msgspec.Struct, frozen=True, omit_defaults=True):
    """Which model the daemon is running."""

    classes: tuple[str, ...]
    interest: tuple[str, ...]
    tile: int
    sha256: str  # of the model file
    colours: dict[
        str, Annotated[str, msgspec.Meta(pattern=r"^#[0-9a-f]{6}\Z")]
    ] = {}  # the user's own, by class


class Status(Header, kw_only=True):
    """The daemon's state, health and counts, sent at a steady rate."""

    state: State
    model: ModelSummary | None = None
    utc: float | None = None  # Unix time
    uptime: float = 0.0
    problems: list[str] = []  # what is wrong now, each with its remedy
    frames: Count = 0  # classified
    dropped: Count = 0  # overtaken by a newer frame
    failed: Count = 0  # unreadable
    stalls: Count = 0
    frame_rate: float = 0.0  # these four cover the last few seconds
    latency_ms: float | None = None  # capture to zones published: the median
    worst_latency_ms: float | None = None
    unknown_share: float | None = None  # of the tiles, whether or not they were given a best guess
    pose: Pose | None = None
    pose_age: float | None = None  # seconds since the autopilot last gave one
    unlocated: str | None = None  # why the latest frame has no place on the map
    aligned: Count = 0  # frames of this flight whose pose the pictures gave
    gap_m: float | None = None  # by which overlapping frames still disagree: the median
    remapping: float | None = None  # the share of the recording that a pushed model has mapped again so far
    recorder: str = "off"
    disk_free_mb: float | None = None
    temperature: float | None = None  # of the processor, in °C
    throttled: list[str] | None = None  # None where the board does not say
    memory_mb: float | None = None
    subscribers: Count = 0
    bytes_sent: Count = 0
    malformed: Count = 0  # requests dropped
    refused: Count = 0  # connections with a key that is not on the allow-list


class Zones(Header, kw_only=True):
    """One frame's zones of interest, in its pixels."""

    frame: Count  # counts every frame of the source, dropped ones too
    name: str | None  # a photo's file name
    utc: float | None  # Unix time of the exposure, when known
    size: tuple[Count, Count]  # width and height
    zones: list[FrameZone]
    pose: Pose | None = None
    footprint: Footprint | None = None
    unlocated: str | None = None  # why there is no footprint


class Landmark(msgspec.Struct, frozen=True):
    """The clearest sighting so far of one scene of interest."""

    name: str
    membership: float
    frame: Count
    position: tuple[float, float] | None  # longitude and latitude on the ground; None if unlocated


class Scene(Header, kw_only=True):
    """What the scene model made of a frame. Each repeats `landmarks`, so a lost one loses no sighting."""

    frame: Count
    name: str | None  # a photo's file name
    utc: float | None
    label: str | None  # None for an unknown scene
    membership: float  # the largest; above 0 for a known scene
    keypoints: Count
    point: tuple[int, int] | None = None  # where the frame shows a place
    position: tuple[float, float] | None = None  # the ground there, or else at the frame's centre
    pose: Pose | None = None
    landmarks: tuple[Landmark, ...] = ()


class Preview(Header, kw_only=True):
    """A small picture of a frame, and the labels to draw over it."""

    frame: Count
    jpeg: bytes
    size: tuple[Count, Count]  # of the frame, not of the picture
    tile: float  # a tile's side, in pixels of the frame
    shape: tuple[Count, Count]  # rows and columns of tiles
    labels: bytes  # row by row: an index into `classes`, or 255 for unknown
    classes: tuple[str, ...]
    footprint: Footprint | None = None

    def __post_init__(self) -> None:
        if len(self.labels) != self.shape[0] * self.shape[1]:
            raise ValueError("the labels do not fill the grid")


class Cursor(msgspec.Struct, frozen=True, array_like=True):
    """How far a subscriber has got. It hands this back when it returns."""

    session: str
    revision: Count
    horizon: Count


class Update(Header, kw_only=True):
    """Changes to state that catches up. Each item replaces any earlier one with its key."""

    after: Count | None  # the `sequence` that this follows; None means: forget all you held, and start here
    complete: bool  # whether the subscriber now has all that the aircraft has
    cursor: Cursor


class Map(Update, kw_only=True):
    """Changes to the map: zones and patches that are new or replaced, and zones that are gone."""

    revision: Count  # the aircraft's map's own
    next_id: Count
    grid: MapGrid | None
    classes: Annotated[tuple[str, ...], msgspec.Meta(max_length=250)]
    zones: tuple[GroundZone, ...]
    withdrawn: tuple[Count, ...]  # ids of zones that were merged into others or proved wrong
    patches: tuple[Patch, ...]


class Leg(msgspec.Struct, frozen=True, array_like=True):
    """A numbered stretch of the path that the aircraft has flown."""

    number: Count  # the legs in this order are the whole track
    points: tuple[tuple[int, int], ...]  # longitude and latitude × 10⁷


class Track(Update, kw_only=True):
    """Legs of the flown path that are new or have grown."""

    legs: tuple[Leg, ...]


class Thumbnail(msgspec.Struct, frozen=True):
    """A small picture of one zone, cut from a frame that showed it."""

    zone: Count
    frame: Count
    jpeg: bytes  # centred on the zone's position, unless that is near the frame's edge


class Thumbnails(Update, kw_only=True):
    """Thumbnails that are new or replaced, and the zones whose thumbnails are gone."""

    thumbnails: tuple[Thumbnail, ...]
    withdrawn: tuple[Count, ...]


Message: TypeAlias = Status | Zones | Scene | Preview | Map | Track | Thumbnails

encode = msgspec.msgpack.encode
decode = msgspec.msgpack.Decoder(Message).decode


def topic_of(message: msgspec.Struct) -> str:
    """The name of the topic that a message belongs to."""
    return str(message.__struct_config__.tag)
