"""Frame in; zones and map changes out. Flight, replay and simulation all run this. No sockets, no clock."""

from collections import Counter
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from overfly.onboard.frame import Frame
from overfly.onboard.pipeline.alignment.heading import HeadingCheck
from overfly.onboard.pipeline.frame_zones import frame_zones
from overfly.onboard.pipeline.fusion.evidence import Sighting
from overfly.onboard.pipeline.fusion.mapper import Mapper
from overfly.onboard.pipeline.geometry.view import Camera, Unlocated, View, blurred, view_of
from overfly.onboard.pose.track import PoseSource
from overfly.shared.geo.earth import wrap
from overfly.shared.geo.lens import Lens
from overfly.shared.geo.pose import Attitude, Pose
from overfly.shared.geo.terrain import Terrain
from overfly.shared.geo.zone_map import ZoneMap
from overfly.shared.geo.zones import FrameZone, MapChanges
from overfly.shared.model.grid import TileGrid
from overfly.shared.pixels import size_of
from overfly.shared.recognizer import Recognizer

_SMALLEST_TILE, _SMALLEST_SCALE = 4, 1 / 64  # pixels; a wild height must not ask for absurd tiles
_MOST_FUSED = 4  # waiting frames that one live frame may fuse


@dataclass(frozen=True, slots=True)
class Result:
    grid: TileGrid
    zones: list[FrameZone]
    pose: Pose | None  # as stated and completed by the camera's settings, before any heading correction
    footprint: list[tuple[float, float]] | None  # longitude, latitude round the ground in view
    unlocated: Unlocated | None  # why there is no footprint
    view: View | None = None  # with the heading as corrected so far
    changes: MapChanges | None = None  # every second or two, not with every frame
    notes: tuple[str, ...] = ()  # for the user, such as a heading that was corrected

    def pixel_of(self, longitude: float, latitude: float) -> tuple[float, float] | None:
        """Where the frame shows that point of the ground, if it does."""
        if self.view is None:
            return None
        x, y = self.view.pixels_of(np.array([(longitude, latitude)]))[0].tolist()
        return None if np.isnan(x) else (x, y)


class Pipeline:
    """For one thread. Assign to `recognizer` between frames to swap the model: the map carries on.

    Poses come from `poses`, or without it from the frames. A `live` pipeline checks headings on a thread
    of its own; any other gives the same map for the same frames. `min_area` is in square metres.
    """

    def __init__(
        self,
        recognizer: Recognizer,
        poses: PoseSource | None = None,
        camera: Camera = Camera(),  # noqa: B008 (frozen)
        *,
        live: bool = False,
        check_heading: bool = True,
        min_area: float | None = None,
        terrain: Terrain | None = None,
    ) -> None:
        recognizer.model.require_tiles()
        self.recognizer, self.poses, self.camera = recognizer, poses, camera
        self.headings = HeadingCheck(background=live)
        self._live, self._check_heading = live, check_heading
        self._mapper = Mapper(min_area)
        self.terrain = terrain
        self._unlocated: Counter[Unlocated] = Counter()
        self._time = 0.0

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        self.headings.close()

    @property
    def map(self) -> ZoneMap:
        """As of the last changes given out."""
        return self._mapper.map

    @property
    def unlocated(self) -> Counter[Unlocated]:
        """How many frames have been left off the map, and why."""
        return self._unlocated + Counter(
            {Unlocated.HEADING: self.headings.unplaced, Unlocated.WILD: self._mapper.refused}
        )

    def warm_up(self) -> None:
        """Load or compile every kernel now, so that the first frames need not."""
        pose = Pose(latitude=1.0, longitude=1.0, height=10.0, attitude=Attitude(0.0))
        frame = Frame(np.zeros((64, 64, 3), np.uint8), 0.0, 0, lens=Lens(field_of_view=60), pose=pose)
        with Pipeline(self.recognizer, camera=Camera(scale=1.0), check_heading=False) as rehearsal:
            rehearsal.process(frame).pixel_of(1.0, 1.0)

    def process(self, frame: Frame) -> Result:
        """Both steps at once: the frame's zones, its place on the ground and any changes to the map."""
        return self.add_to_map(frame, self.classify(frame))

    def classify(self, frame: Frame) -> Result:
        """The first step: the frame's zones and footprint, to be published before the map is worked on."""
        pose = self._pose_of(frame)
        view = view_of(frame, pose, self.camera)
        model = self.recognizer.model
        resolution = view.ground_resolution if isinstance(view, View) else frame.ground_resolution
        if resolution is None and pose is None:
            width = size_of(frame.pixels)[frame.orientation > 4]
            resolution = self.camera.ground_resolution(None, frame.lens, width)
        scale = self.camera.scale or frame.scale or self.scale_for(resolution)
        grid = self.recognizer.classify(frame.pixels, scale=scale)
        zones = frame_zones(grid, model.classes, model.interest)
        return self._placed(Result(grid, zones, pose, None, None), view)

    def add_to_map(self, frame: Frame, result: Result) -> Result:
        """The second step: takes what `classify` gave, and adds the map's changes and notes to it."""
        view, grid, model = view_of(frame, result.pose, self.camera), result.grid, self.recognizer.model
        if isinstance(view, Unlocated):
            self._unlocated[view] += 1
        elif result.unlocated is Unlocated.HORIZON or (result.unlocated and not self._check_heading):
            self._unlocated[result.unlocated] += 1
        else:
            sighting = Sighting(
                frame.index, frame.time, view, grid.labels, grid.tile, model.classes, model.interest
            )
            if self._check_heading:
                self.headings.add(sighting, frame.pixels, frame.name or f"frame {frame.index}")
                if not self._live:  # the verdict on this very frame is already in
                    result = self._placed(result, view)
            else:
                self._mapper.add(sighting)
        for sighting in self.headings.release(most=_MOST_FUSED if self._live else None):
            self._mapper.add(sighting)
        self._time = frame.time
        changes = self._mapper.flush(frame.time) if self._mapper.due(frame.time) else None
        notes = self.headings.take_notes()
        return replace(result, changes=changes, notes=notes) if changes or notes else result

    def scale_for(self, ground_resolution: float | None) -> float:
        """The scale at which a frame of so many metres a pixel is classified."""
        largest = max(1.0, self.recognizer.model.tile / _SMALLEST_TILE)
        return self.camera.scale or min(
            max(self.recognizer.scale_for(ground_resolution), _SMALLEST_SCALE), largest
        )

    def flush(self) -> MapChanges | None:
        """Put every frame so far on the map. Call it when frames stop, for a while or for good."""
        for sighting in self.headings.release(everything=True):
            self._mapper.add(sighting)
        self._mapper.finish()
        return self._mapper.flush(self._time)

    def snapshot(self) -> MapChanges:
        """The whole map. It is immutable, and all that `restore` needs."""
        return self.map.snapshot()

    def restore(self, snapshot: MapChanges) -> None:
        """Carry on with this map and its ids."""
        self._mapper.restore(snapshot)

    def _pose_of(self, frame: Frame) -> Pose | None:
        pose = self.poses.at(frame.time) if self.poses is not None else frame.pose
        pose = pose and self.camera.complete(pose)
        if pose and self.poses is not None and (error := frame.time_error):
            other = self.poses.at(frame.time - error) or self.poses.at(frame.time + error)
            return blurred(pose, self.camera.complete(other)) if other else pose
        return pose

    def _placed(self, result: Result, stated: View | Unlocated) -> Result:
        footprint, view, unlocated = None, None, None
        if isinstance(stated, Unlocated):
            unlocated = stated
        elif (border := (view := self.headings.best(stated) or stated).border()) is None:
            view, unlocated = None, Unlocated.HORIZON
        elif view.heading is None:
            view, unlocated = None, Unlocated.HEADING
        else:
            footprint = [(wrap(x), y) for x, y in view.to_degrees(border[::4]).tolist()]
        return Result(result.grid, result.zones, result.pose, footprint, unlocated, view)
