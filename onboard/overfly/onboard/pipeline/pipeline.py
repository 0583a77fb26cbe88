"""Frame in; zones and map changes out. Flight, replay and simulation all run this. No sockets, no clock."""

import logging
from collections import Counter, deque
from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import dataclass, field, replace
from functools import partial
from typing import TypeVar

import numpy as np

from overfly.onboard.frame import Frame
from overfly.onboard.pipeline.alignment.corrections import Corrections, FrameView
from overfly.onboard.pipeline.alignment.features import grey_of
from overfly.onboard.pipeline.frame_zones import frame_zones
from overfly.onboard.pipeline.fusion.evidence import FrameTiles
from overfly.onboard.pipeline.geometry.exposure import blurred, exposure_of
from overfly.onboard.pipeline.geometry.view import Camera, Unlocated, View
from overfly.onboard.pipeline.mapping import Mapping, Vote
from overfly.onboard.pipeline.sampling import Sampler
from overfly.onboard.pipeline.tally import Alignment
from overfly.onboard.pose.track import PoseSource
from overfly.shared.closing import Closing
from overfly.shared.geo.pose import Pose
from overfly.shared.geo.terrain import FLAT, Terrain
from overfly.shared.geo.terrain_file import covers
from overfly.shared.geo.zone_map import ZoneMap
from overfly.shared.geo.zones import FrameZone, MapChanges
from overfly.shared.model.grid import SURE, UNKNOWN, TileGrid
from overfly.shared.pixels import size_of
from overfly.shared.recognizer import Recognizer

T = TypeVar("T")
log = logging.getLogger(__name__)
# Far ground holds no detail, and enlarging it would cost what the frame's own size does not.
LARGEST_SCALE, _SMALLEST_SCALE = 2.0, 1 / 64
MEMORY = 140  # keyframes that can still move, in flight
_UNTAUGHT_TILE = 16  # pixels; a map's cells can follow a model with larger tiles, but never grow finer
_BUSY, _SWAMPED = 6, 300  # samples waiting to be mapped, from which frames give no picture, and no vote


@dataclass(frozen=True, slots=True)
class Result:
    """What the pipeline made of one frame."""

    grid: TileGrid
    zones: list[FrameZone]
    pose: Pose | None  # as stated, and completed by the camera's settings
    footprint: list[tuple[float, float]] | None  # longitude, latitude round the ground in view
    unlocated: Unlocated | None  # why there is no footprint, so far
    place: FrameView | None = None  # None without a position
    changes: MapChanges | None = None  # every second or two, not with every frame
    solved: dict[int, View] = field(default_factory=dict)  # by index: keyframes newly aligned, or moved
    fixed: dict[int, Vote] = field(default_factory=dict)  # by index: frames whose votes can no longer move
    votes: bool = False  # whether this frame is one of those that vote on the map
    notes: tuple[str, ...] = ()  # for the user, such as a heading that was overruled

    @property
    def view(self) -> View | None:
        """The frame's view as solved by now, which may be later than the frame."""
        return self.place.latest() if self.place else None


class Pipeline(Closing):
    """For one thread. Assign to `recognizer` between frames to swap the model: the map carries on.
    With no recogniser, all ground is unrecognised.

    Poses come from `poses`, or without it from the frames; with `check_heading` they are corrected by
    aligning the pictures. A `live` pipeline aligns and maps on a thread of its own, in bounded memory; any
    other gives the same map for the same frames, and when `deferred` gives none before `flush`.
    If that thread fails, `problem` says so, and the map carries on as after a restart.
    `min_area` is in square metres. `terrain` is the ground's shape, if it is known.
    """

    def __init__(
        self,
        recognizer: Recognizer | None,
        poses: PoseSource | None = None,
        camera: Camera = Camera(),  # noqa: B008 (frozen)
        *,
        live: bool = False,
        deferred: bool = False,
        check_heading: bool = True,
        min_area: float | None = None,
        terrain: Terrain | None = None,
        best_guess: bool = False,
    ) -> None:
        if recognizer:
            recognizer.model.require_tiles()
        self.recognizer, self.poses, self.camera, self.best_guess = recognizer, poses, camera, best_guess
        self.aligning, self._map_options = check_heading, (MEMORY if live else None, deferred, min_area)
        self._begin_mapping()
        self._failure: str | None = None  # of the last mapping that was replaced
        # As of the last changes given out. In flight the mapping's own is ahead of it, on another thread.
        self._map = self.mapping.mapper.map.copy()
        self._terrain, self._levelled = terrain, FLAT
        self._positioned = self._too_high = 0  # frames
        self._sampler = Sampler()
        self._worker = ThreadPoolExecutor(1, "mapping") if live else None
        self._jobs: deque[Future[None]] = deque()
        self._alignment, self._unlocated = Alignment(), Counter[Unlocated]()
        self._solved: dict[int, View] = {}
        self._fixed: dict[int, Vote] = {}
        self._told: set[object] = set()

    def close(self) -> None:
        if self._worker:
            self._worker.shutdown(wait=False, cancel_futures=True)

    @property
    def map(self) -> ZoneMap:
        """The map as of the last changes given out. In flight it is a copy, the caller's own."""
        return self._map.copy() if self._worker else self.mapping.mapper.map

    @property
    def alignment(self) -> Alignment:
        """How the frames so far were placed, and how many were left off the map."""
        return replace(self._alignment, unlocated=self._alignment.unlocated + self._unlocated)

    @property
    def problem(self) -> str | None:
        """What the user should put right, if anything, of the terrain or of the height for this model."""
        if failure := repr(error) if (error := self.mapping.failure) else self._failure:
            return (
                f"Mapping failed, and the map may lack some ground: {failure}. "
                "Replay the recording for a whole map, and report this with `overfly support`."
            )
        if self._terrain and self._positioned:
            return "The terrain does not cover this flight, and is not used. Give one of this site."
        if self._too_high > max(self._positioned, 1) / 2:
            return (
                f"Most frames are more than {LARGEST_SCALE:g} times as coarse as the training photos, "
                "and may be misread. Fly lower, or label some of these and train again."
            )
        return None

    def process(self, frame: Frame) -> Result:
        """Both steps at once: the frame's zones, its place on the ground and any changes to the map."""
        return self.add_to_map(frame, self.classify(frame))

    def classify(self, frame: Frame) -> Result:
        """The first step: the frame's zones and footprint, to be published before the map is worked on."""
        pose = self._pose_of(frame)
        exposure = exposure_of(frame, pose, self.camera, self._terrain_at(pose))
        place = FrameView(exposure, self.corrections) if exposure else None
        view = place.first if place else Unlocated.POSE
        if exposure and view is Unlocated.HEADING and exposure.lacks == (view,):
            resolution: float | None = exposure.view.ground_resolution
        else:
            resolution = view.ground_resolution if isinstance(view, View) else frame.ground_resolution
        if resolution is None and pose is None:
            width = size_of(frame.pixels)[frame.orientation > 4]
            resolution = self.camera.ground_resolution(None, frame.lens, width)
        self._positioned += exposure is not None
        self._too_high += not self.camera.scale and self._enlargement(resolution) > 1.25 * LARGEST_SCALE
        footprint = view.footprint() if isinstance(view, View) else None
        unlocated = view if isinstance(view, Unlocated) else None if footprint else Unlocated.HORIZON
        grid = self.tiles_of(frame, resolution)
        return Result(grid, frame_zones(grid, *self._classes()), pose, footprint, unlocated, place)

    def tiles_of(
        self, frame: Frame, ground_resolution: float | None, recognizer: Recognizer | None = None
    ) -> TileGrid:
        """The frame classified at the scale that suits so many metres a pixel.

        Another thread may call it with a `recognizer` of its own for the same model.
        """
        if (recognizer := recognizer or self.recognizer) is None:
            return _unrecognised(size_of(frame.pixels))
        scale = self.camera.scale or frame.scale or self.scale_for(ground_resolution)
        return recognizer.classify(frame.pixels, scale=scale, best_guess=self.best_guess)

    def scale_for(self, ground_resolution: float | None) -> float:
        """The enlargement that brings so many metres a pixel to the model's, within bounds."""
        return min(max(self._enlargement(ground_resolution), _SMALLEST_SCALE), LARGEST_SCALE)

    def add_to_map(self, frame: Frame, result: Result) -> Result:
        """The second step: takes what `classify` gave, and adds the map's changes and notes to it."""
        if result.place is None:
            self._unlocated[Unlocated.POSE] += 1
        elif len(self._jobs) < _SWAMPED:
            exposure, photo, grey = result.place.exposure, frame.name is not None, None
            view = result.place.first if isinstance(result.place.first, View) else exposure.view
            if self.aligning and len(self._jobs) < _BUSY and self._sampler.is_keyframe(exposure, view, photo):
                grey = grey_of(frame.pixels)
            tiles = partial(_ballot, result.grid, *self._classes())
            for sample in self._sampler.take(exposure, view, tiles, grey, photo):
                self._run(Mapping.add, sample)
                result = replace(result, votes=sample.exposure is exposure)
        if not (self._jobs or self.mapping.progress):
            return result
        changes, solved, fixed = self.take_changes(), self.take_solved(), self.take_fixed()
        return replace(result, changes=changes, solved=solved, fixed=fixed, notes=self.take_notes())

    def ballot(self, grid: TileGrid) -> FrameTiles:
        """What the map needs of a frame's tiles."""
        return _ballot(grid, *self._classes())

    def take_changes(self) -> MapChanges | None:
        """The map's next changes, if any are ready. In flight, several may be."""
        while self._jobs and self._jobs[0].done():
            self._jobs.popleft()
        while self.mapping.progress:
            changes, after, solved, fixed, self._alignment = self.mapping.progress.popleft()
            self._solved |= solved
            self._fixed |= fixed
            if changes:
                self._map = after or self._map
                return changes
        self._recover()
        return None

    def take_solved(self) -> dict[int, View]:
        """By index, the keyframes that have been aligned or moved since the last call."""
        solved, self._solved = self._solved, {}
        return solved

    def take_fixed(self) -> dict[int, Vote]:
        """By index, the frames whose votes have been left where they are for good since the last call."""
        fixed, self._fixed = self._fixed, {}
        return fixed

    def take_notes(self) -> tuple[str, ...]:
        """A sentence for each kind of stated fact that has now been overruled for the first time."""
        notes = tuple(note for fault, note in self._alignment.notes.items() if fault not in self._told)
        self._told.update(self._alignment.notes)
        return notes

    def flush(
        self, wait: bool = True, review: Callable[[dict[int, View]], None] = lambda views: None
    ) -> MapChanges | None:
        """Solve and map every frame so far, and `take_changes`. Call it whenever frames stop.

        `review` is given the solved views, by frame, before they are mapped.
        """
        self._flush_sampler()
        self._run(Mapping.finish, review)
        if wait and self._jobs:
            self._jobs[-1].exception()
        return self.take_changes()

    def outdate(self) -> Future[None]:
        """After a swap of the model, in flight: its votes are to replace those cast so far, cell by cell."""
        self._flush_sampler()
        self._recover()
        return self.submit(self.mapping, self.mapping.outdate)

    def submit(self, mapping: Mapping, job: Callable[[], T]) -> Future[T]:
        """From any thread, in flight: run a job that changes `mapping`, after those of the frames so far."""
        assert self._worker
        return self._worker.submit(mapping.run, job)

    def snapshot(self) -> MapChanges:
        """The whole map. It is immutable, and all that `restore` needs."""
        return self.map.snapshot()

    def restore(self, snapshot: MapChanges) -> None:
        """Carry on with this map and its ids. Call it before the first frame."""
        self.mapping.mapper.restore(snapshot)
        self._map = self.mapping.mapper.map.copy()

    def _flush_sampler(self) -> None:
        for sample in self._sampler.flush():
            self._run(Mapping.add, sample)

    def _run(self, job: Callable[[Mapping, T], None], argument: T) -> None:
        if self._worker:
            self._recover()
            self._jobs.append(self.submit(self.mapping, partial(job, self.mapping, argument)))
        else:
            job(self.mapping, argument)

    def _begin_mapping(self) -> None:
        self.corrections = Corrections()
        self.mapping = Mapping(self.corrections if self.aligning else None, *self._map_options)

    def _recover(self) -> None:
        """Replace a mapping that has failed, once its changes have all been taken, and start from them."""
        if self.mapping.failure and not self.mapping.progress:
            if self._failure is None:  # it may fail at every keyframe
                log.error("Mapping failed, and starts again.", exc_info=self.mapping.failure)
            self._failure = repr(self.mapping.failure)
            self._begin_mapping()
            self.submit(self.mapping, partial(self.mapping.mapper.restore, self.snapshot()))

    def _classes(self) -> tuple[tuple[str, ...], tuple[str, ...]]:
        """All of the model's, and those of interest."""
        return (
            (self.recognizer.model.classes, self.recognizer.model.interest) if self.recognizer else ((), ())
        )

    def _enlargement(self, ground_resolution: float | None) -> float:
        return self.recognizer.scale_for(ground_resolution) if self.recognizer else 1.0

    def _pose_of(self, frame: Frame) -> Pose | None:
        pose = self.poses.at(frame.time) if self.poses is not None else frame.pose
        pose = pose and self.camera.complete(pose)
        if pose and self.poses is not None and (error := frame.time_error):
            other = self.poses.at(frame.time - error) or self.poses.at(frame.time + error)
            return blurred(pose, self.camera.complete(other)) if other else pose
        return pose

    def _terrain_at(self, pose: Pose | None) -> Terrain:
        """The terrain, with the first position that lies on it taken for the take-off point."""
        if self._terrain and pose and covers(self._terrain, pose.longitude, pose.latitude):
            level = np.float32(self._terrain.at(pose.longitude, pose.latitude))
            self._levelled, self._terrain = (
                self._terrain._replace(heights=self._terrain.heights - level),
                None,
            )
        return self._levelled


def _ballot(grid: TileGrid, classes: tuple[str, ...], interest: tuple[str, ...]) -> FrameTiles:
    # Unknown is itself the answer to doubt, so it votes in full against a stray guess.
    certainty = np.where(grid.labels == UNKNOWN, np.uint8(SURE), grid.certainty)
    return FrameTiles.of(grid.labels, certainty, grid.tile, classes, interest)


def _unrecognised(size: tuple[int, int]) -> TileGrid:
    shape = -(-size[1] // _UNTAUGHT_TILE), -(-size[0] // _UNTAUGHT_TILE)
    labels, memberships = np.full(shape, UNKNOWN, np.uint8), np.zeros((*shape, 1), np.float32)
    return TileGrid(labels, memberships, float(_UNTAUGHT_TILE), size)
