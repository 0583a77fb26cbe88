"""Works out what one browser needs to be sent: the difference between two moments."""

from dataclasses import replace
from typing import Any

import numpy as np

from overfly.shared.geo.earth import wrap
from overfly.shared.geo.pose import Pose
from overfly.shared.geo.zones import GroundZone, Key, MapChanges, MapGrid, Patch
from overfly.shared.messages import Preview, Status, Thumbnail
from overfly.station.page import frames, health
from overfly.station.page.models import model_name
from overfly.station.page.moment import Moment, Point, SliderMarks, position

MOST_PATCHES = 2000  # in one update, about 3 MB; the rest follow


class Updates:
    """Remembers what one browser has been sent, and turns each Moment into the difference."""

    def __init__(self) -> None:
        self._map: MapChanges | None = None  # once all of it has been sent
        self._grid: MapGrid | None = None
        self._zones: dict[int, GroundZone] = {}
        self._patches: dict[Key, Patch] = {}
        self._track: list[Point | None] = []
        self._thumbnails: dict[int, Thumbnail] = {}
        self._picture: tuple[object, ...] = ()
        self._marks: SliderMarks | None = None

    def to(self, moment: Moment, overlay: bool = True, frame: int | None = None) -> dict[str, Any]:
        """For web/store.js. `map`, `track`, `thumbnails`, `marks` and `picture` are left out when unchanged.

        The picture is the latest, or that of `frame` if its preview is still held.
        """
        earlier = None if frame is None else moment.photos.previews.get(frame)
        picture = earlier or moment.picture
        colours, status, zones = (
            frames.colours_of(replace(moment, picture=picture)),
            moment.status,
            moment.zones,
        )
        pose = zones.pose if zones else None
        if status and status.pose and (not pose or (moment.status_age or 0) < (moment.zones_age or 0) - 1):
            pose = status.pose  # the camera has stalled, or the link leaves frames out
        footprint, age = zones and zones.footprint, moment.zones_age
        if isinstance(moment.picture, Preview) and (age is None or (moment.picture_age or 0) < age):
            footprint, age = moment.picture.footprint, moment.picture_age
        landmarks = moment.scene.landmarks if moment.scene else ()
        update: dict[str, Any] = {
            "link": moment.link,
            "state": status and status.state,
            "utc": moment.utc,
            "delay": moment.delay,
            "model": _model(status),
            "noPicture": moment.no_picture,
            "earlier": earlier is not None,
            "middle": earlier and _middle(earlier),
            "catchingUp": moment.catching_up,
            "ages": {"status": moment.status_age, "frame": age, "picture": moment.picture_age},
            "readings": health.readings(moment),
            "problems": [*health.problems(status), *moment.notices],
            "saving": moment.saving,
            "colours": list(colours.items()),
            "aircraft": _aircraft(pose),
            "footprint": footprint,
            "landmarks": [(each.name, *each.position) for each in landmarks if each.position],
        }
        if moment.map is not self._map:
            update["map"] = self._map_changes(moment.map)
        if moment.track != self._track:
            kept = _shared_start(self._track, moment.track)
            update["track"], self._track = {"keep": kept, "add": moment.track[kept:]}, moment.track
        if moment.thumbnails is not self._thumbnails:
            new, gone = _difference(self._thumbnails, moment.thumbnails)
            update["thumbnails"] = {"add": [(t.zone, t.frame) for t in new], "gone": gone}
            self._thumbnails = moment.thumbnails
        if moment.marks is not self._marks:
            self._marks = moment.marks
            update["marks"] = moment.marks and moment.marks._asdict()
        name = picture and moment.photos.names.get(picture.frame)
        if (picture, name, overlay, colours) != self._picture:
            self._picture = picture, name, overlay, colours
            jpeg = picture and frames.render(picture, colours, overlay)
            update["picture"] = (
                {"frame": picture.frame, "name": name, "jpeg": jpeg} if picture and jpeg else None
            )
        return update

    def _map_changes(self, snapshot: MapChanges) -> dict[str, Any]:
        grid, fresh = snapshot.grid, snapshot.grid != self._grid
        if fresh:
            self._grid, self._zones, self._patches = grid, {}, {}
        zones = {zone.id: zone for zone in snapshot.zones}
        new_zones, gone_zones = _difference(self._zones, zones)
        new, gone = _difference(self._patches, {(patch.x, patch.y): patch for patch in snapshot.patches})
        new, more = new[:MOST_PATCHES], len(new) > MOST_PATCHES
        for key in gone:
            del self._patches[key]
        self._patches.update(((patch.x, patch.y), patch) for patch in new)
        self._zones, self._map = zones, None if more else snapshot
        return {
            "fresh": fresh,
            "more": more,
            "grid": grid and {"origin": grid.origin, "steps": grid.steps},
            "classes": snapshot.classes or (),
            "zones": [zone.properties() for zone in new_zones],
            "goneZones": gone_zones,
            "patches": [
                (patch.x, patch.y, patch.cells(), [p.zone for p in patch.pieces], grid.cell_area(patch.y))
                for patch in new
                if grid
            ],
            "gonePatches": gone,
        }


def _model(status: Status | None) -> tuple[str, str] | None:
    """Its name, and what it knows."""
    if not (status and (model := status.model)):
        return ("none", "") if status else None
    return model_name(
        model
    ), f"{len(model.classes)} class{'es' * (len(model.classes) != 1)}, {model.tile} px tiles"


def _middle(preview: Preview) -> list[float] | None:
    """Of its footprint: longitude and latitude."""
    if not (corners := preview.footprint):
        return None
    return (corners[0] + wrap(np.subtract(corners, corners[0])).mean(axis=0)).tolist()


def _aircraft(pose: Pose | None) -> tuple[float, float, float | None] | None:
    if not (pose and (point := position(pose))):
        return None
    return *point, pose.heading if pose.attitude.yaw is None else pose.attitude.yaw


def _difference(held: dict[Any, Any], wanted: dict[Any, Any]) -> tuple[list[Any], list[Any]]:
    """The values that are new or changed, and the keys that have gone."""
    new = [value for key, value in wanted.items() if (old := held.get(key)) is not value and old != value]
    return new, [key for key in held if key not in wanted]


def _shared_start(old: list[Point | None], new: list[Point | None]) -> int:
    return next(
        (i for i, (a, b) in enumerate(zip(old, new, strict=False)) if a != b), min(len(old), len(new))
    )
