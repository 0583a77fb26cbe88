"""Frame in; zones and map changes out. Flight, replay and simulation all run this. No sockets, no clock."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Self

from overfly.onboard.frame import Frame
from overfly.onboard.frame_zones import frame_zones
from overfly.onboard.locate import Camera, Unlocated, View, view_of
from overfly.onboard.track import PoseSource
from overfly.shared.earth import wrap
from overfly.shared.grid import TileGrid
from overfly.shared.pose import Pose
from overfly.shared.recognizer import Recognizer
from overfly.shared.zone_map import ZoneMap
from overfly.shared.zones import FrameZone, MapChanges


@dataclass(frozen=True, slots=True)
class Result:
    grid: TileGrid
    zones: list[FrameZone]
    pose: Pose | None  # as stated and completed by the camera's settings, before any heading correction
    footprint: list[tuple[float, float]] | None  # longitude, latitude round the ground in view
    unlocated: Unlocated | None  # why there is no footprint
    changes: MapChanges | None = None  # every second or two, not with every frame
    notes: tuple[str, ...] = ()  # for the user, such as a heading that was corrected


class Pipeline:
    """For one thread. Assign to `recognizer` between frames to swap the model: the map carries on."""

    def __init__(
        self,
        recognizer: Recognizer,
        poses: PoseSource | None = None,
        camera: Camera = Camera(),  # noqa: B008 (frozen)
        *,
        live: bool = False,
        check_heading: bool = True,
        min_area: float | None = None,
    ) -> None:
        self.recognizer, self.poses, self.camera = recognizer, poses, camera
        self.map = ZoneMap()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        pass

    def warm_up(self) -> None:
        pass

    def process(self, frame: Frame, early: Callable[[Result], None] | None = None) -> Result:
        pose = self.poses.at(frame.time) if self.poses is not None else frame.pose
        pose = pose and self.camera.complete(pose)
        view = view_of(frame, pose, self.camera)
        resolution = view.ground_resolution if isinstance(view, View) else frame.ground_resolution
        model = self.recognizer.model
        scale = self.camera.scale or self.recognizer.scale_for(resolution)
        grid = self.recognizer.classify(frame.pixels, scale=scale)
        footprint, unlocated = None, None
        if not isinstance(view, View):
            unlocated = view
        elif view.heading is None:
            unlocated = Unlocated.HEADING
        elif (border := view.border()) is None:
            unlocated = Unlocated.HORIZON
        else:
            footprint = [(wrap(x), y) for x, y in view.to_degrees(border[::4]).tolist()]
        result = Result(grid, frame_zones(grid, model.classes, model.interest), pose, footprint, unlocated)
        if early:
            early(result)
        return replace(result)

    def flush(self) -> MapChanges | None:
        return None

    def snapshot(self) -> MapChanges:
        return self.map.snapshot()

    def restore(self, snapshot: MapChanges) -> None:
        self.map.apply(snapshot)
