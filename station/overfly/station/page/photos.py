"""Which frames showed a zone, found from the footprints that the station has heard of."""

from collections import deque
from collections.abc import Sequence
from itertools import compress
from typing import NamedTuple

import msgspec
import numpy as np
import shapely
from numpy.typing import ArrayLike

from overfly.shared.geo.earth import metres_per_degree, wrap
from overfly.shared.geo.pose import Pose
from overfly.shared.geo.zones import PATCH, GroundZone, MapChanges
from overfly.shared.messages import Footprint, Preview, Zones

MOST_PREVIEW_BYTES = 64 << 20  # about an hour of them
_MOST_SPOTS = 64  # of a large zone
_AWAITED = 256  # frames of a video whose picture may still come


class ZoneGlance(msgspec.Struct, gc=False):
    """A frame's zone without its outline."""

    name: str = msgspec.field(name="class")


class ZonesSummary(msgspec.Struct, gc=False):
    """A zones message without its outlines, which take most of the time to decode."""

    frame: int
    name: str | None = None
    pose: Pose | None = None
    footprint: Footprint | None = None
    zones: list[ZoneGlance] = []


class LocatedFrame(NamedTuple):
    """When a frame was received, the ground that it showed, and the classes found in it."""

    time: float
    frame: int | None  # None if it is from before a restart
    name: str | None
    footprint: np.ndarray
    classes: frozenset[str]


class FrameIndex:
    """The frames of one flight that have a name or a picture. One thread adds, and any may ask."""

    def __init__(self) -> None:
        self.frames: list[LocatedFrame] = []
        self.names: dict[int, str] = {}  # by frame
        self.previews: dict[int, Preview] = {}  # by frame; the oldest give way
        self._unnamed: deque[LocatedFrame] = deque(maxlen=_AWAITED)
        self._bytes = 0

    def add(self, zones: Zones | ZonesSummary, time: float) -> None:
        """A frame of a video counts only once it is `pictured`."""
        if zones.name:
            self.names[zones.frame] = zones.name
        if zones.zones and zones.footprint and len(zones.footprint) >= 3:
            classes = frozenset(zone.name for zone in zones.zones)
            located = LocatedFrame(time, zones.frame, zones.name, np.array(zones.footprint), classes)
            (self.frames if zones.name else self._unnamed).append(located)

    def pictured(self, frame: int) -> None:
        """Note that there is a picture of this frame."""
        self.frames += [each for each in self._unnamed if each.frame == frame][-1:]

    def keep(self, preview: Preview) -> None:
        """Hold a live preview, so that it can be shown again."""
        self.pictured(preview.frame)
        self._bytes += _size(preview) - _size(self.previews.pop(preview.frame, None))
        self.previews[preview.frame] = preview
        while self._bytes > MOST_PREVIEW_BYTES:
            self._bytes -= _size(self.previews.pop(next(iter(self.previews))))

    def renumbered(self) -> "FrameIndex":
        """An index to go on with after a restart, when the frames count from 0 again."""
        index = FrameIndex()
        index.frames = [each._replace(frame=None) for each in self.frames if each.name]
        return index

    def forget_renumbered(self) -> None:
        """Drop the frames that `renumbered` carried over, which have proved to be another flight's."""
        self.frames = [each for each in self.frames if each.frame is not None]

    def first_and_best(self, zone: GroundZone, snapshot: MapChanges) -> list[LocatedFrame]:
        """The first frame that showed any of a zone, and the one with most of it nearest the middle."""
        frames = [each for each in self.frames if zone.name in each.classes]
        scores = _closeness(frames, _spots(zone, snapshot)).sum(axis=1)
        return [frames[np.flatnonzero(scores)[0]], frames[scores.argmax()]] if scores.any() else []

    def showing(self, zones: Sequence[GroundZone], since: float) -> LocatedFrame | None:
        """Of the frames from `since` on, the latest of those that showed most of these zones."""
        frames = []
        for each in reversed(self.frames):
            if each.time < since:
                break
            frames.append(each)
        zones = zones[:_MOST_SPOTS]
        inside = _closeness(frames, [(zone.longitude, zone.latitude) for zone in zones]) > 0
        counts = [
            sum(z.name in f.classes for z in compress(zones, row))
            for f, row in zip(frames, inside, strict=True)
        ]
        return frames[np.argmax(counts)] if any(counts) else None


def _size(preview: Preview | None) -> int:
    return len(preview.jpeg) + len(preview.labels) if preview else 0


def _spots(zone: GroundZone, snapshot: MapChanges) -> list[tuple[float, float]]:
    """Longitudes and latitudes inside a zone: its own position, and the middles of its pieces."""
    middles = [
        grid.to_degrees(
            patch.x * PATCH + piece.middle % PATCH + 0.5, patch.y * PATCH + piece.middle // PATCH + 0.5
        )
        for patch in snapshot.patches
        for piece in patch.pieces
        if piece.zone == zone.id and (grid := snapshot.grid)
    ]
    return [(zone.longitude, zone.latitude), *middles[:: len(middles) // _MOST_SPOTS + 1]]


def _closeness(frames: Sequence[LocatedFrame], spots: Sequence[tuple[float, float]]) -> np.ndarray:
    """Frames × spots: 1 in the middle of a footprint, about a half at its edge, and 0 outside."""
    if not frames:
        return np.zeros((0, len(spots)))

    def metres(places: ArrayLike) -> np.ndarray:
        return wrap(np.subtract(places, spots[0])) * metres_per_degree(spots[0][1])

    corners = [each.footprint for each in frames]
    owners = np.repeat(np.arange(len(frames)), list(map(len, corners)))
    shapes = shapely.polygons(shapely.linearrings(metres(np.concatenate(corners)), indices=owners))
    points, closeness = shapely.points(metres(spots)), np.zeros((len(frames), len(spots)))
    columns, rows = shapely.STRtree(shapes).query(points, "within")
    away = shapely.distance(shapely.centroid(shapes[rows]), points[columns])
    closeness[rows, columns] = 1 / (1 + 2 * away / np.sqrt(shapely.area(shapes[rows]) + 1e-6))
    return closeness
