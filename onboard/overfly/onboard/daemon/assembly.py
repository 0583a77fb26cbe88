"""Builds the daemon's parts from its configuration, for flight and for the preflight check alike."""

import logging
from pathlib import Path

from overfly.onboard.config import Config, MountOptions, ViewOptions
from overfly.onboard.pipeline.geometry.view import Camera
from overfly.onboard.pipeline.pipeline import Pipeline
from overfly.onboard.pose.autopilot import Autopilot
from overfly.onboard.pose.autopilot.session import Tunnel
from overfly.onboard.pose.logged import LoggedPoses, logged_poses
from overfly.onboard.pose.logs import LogError
from overfly.onboard.pose.track import PoseSource
from overfly.onboard.sources import Source
from overfly.shared.geo import terrain_file
from overfly.shared.geo.lens import Lens
from overfly.shared.geo.pose import Attitude
from overfly.shared.geo.terrain import Terrain
from overfly.shared.recognizer import Recognizer
from overfly.shared.text import printable

log = logging.getLogger(__name__)


def camera_of(view: ViewOptions) -> Camera:
    """The camera that `[view]` describes. It reads the calibration file, if one is named."""
    lens = Lens(field_of_view=view.field_of_view) if view.field_of_view else None
    return Camera(
        lens=Lens.read(Path(view.calibration)) if view.calibration else lens,
        mount=Attitude(view.mount.yaw, view.mount.pitch, view.mount.roll),
        stabilised=view.stabilised,
        height=view.height,
        heading=view.heading,
        scale=view.scale,
    )


def autopilot_of(config: Config, radio: Tunnel | None = None) -> Autopilot:
    """The configured autopilot, not yet connected, which also carries the packets of `radio`.

    On an aircraft with a gimbal, a network camera whose mounting is not given is that gimbal's.
    """
    unmounted = config.view.mount == MountOptions() and not config.view.stabilised
    return Autopilot(config.autopilot, any_gimbal=unmounted and "://" in (config.source or ""), tunnel=radio)


def terrain_of(config: Config) -> Terrain | None:
    """The ground's shape, if the configuration names a file of it."""
    return terrain_file.load(Path(config.map.terrain)) if config.map.terrain else None


def pipeline_of(
    config: Config, recognizer: Recognizer | None, poses: PoseSource | None, terrain: Terrain | None = None
) -> Pipeline:
    """A live pipeline with an empty map. Without `poses`, it takes those of the frames."""
    camera, options = camera_of(config.view), config.map
    return Pipeline(
        recognizer,
        poses,
        camera,
        live=True,
        check_heading=options.check_heading,
        min_area=options.min_area,
        terrain=terrain,
        best_guess=config.best_guess,
    )


def subtitles_of(source: Source) -> LoggedPoses | None:
    """The poses in a DJI subtitle file beside a video, or None. What is amiss is logged."""
    try:
        subtitles = logged_poses(source)
    except LogError as error:  # it may be ordinary subtitles
        log.warning("Zones will be unlocated. %s", error)
        return None
    for note in subtitles.log.notes if subtitles else ():
        log.warning("%s", printable(note))
    return subtitles
