"""Where the solved photos put each control point."""

import math
from collections import defaultdict
from collections.abc import Mapping
from pathlib import PurePosixPath
from typing import NamedTuple
from urllib.parse import unquote

import numpy as np

from overfly.onboard.pipeline.alignment.aligner import Placement
from overfly.onboard.pipeline.geometry.view import View
from overfly.onboard.replay.control.gcp_list import ControlError, ControlPoint, Mark
from overfly.onboard.replay.frames import PhotoView
from overfly.shared.geo.earth import moved_by, offsets_between
from overfly.shared.text import listed

_SLIP = 5.0  # times its likely error, from which a mark is taken to be on the wrong spot
_LEAST_SLIP = 0.02  # in heights; and no less, since a point may stand above the solved ground
_SURVEY_ERROR = 0.02  # metres


class MarkedPoint(NamedTuple):
    """A control point as its marks place it."""

    point: ControlPoint
    place: np.ndarray  # longitude and latitude
    frame: int  # one of those that show it
    marks: int
    variance: float  # square metres

    @property
    def error(self) -> complex:
        """Metres east + i × north from where it was surveyed."""
        return complex(*offsets_between(np.array([self.point.longitude, self.point.latitude]), self.place))


class _MarkedRay(NamedTuple):
    mark: Mark
    placement: Placement
    photo: PhotoView
    place: tuple[float, float]


def locate_marks(
    points: list[ControlPoint], photos: Mapping[str, tuple[int, int]], placements: Mapping[int, Placement]
) -> tuple[list[MarkedPoint], list[str]]:
    """The points that can be placed, and sentences on what could not be used.

    `photos` gives each one's frame and reduction, by name. Raises ControlError if no point can be placed.
    """
    names = defaultdict(list)
    for name in photos:
        names[PurePosixPath(name).name.casefold()].append(name)
    marked, left_out = [], defaultdict[str, list[str]](list)
    for point in points:
        blocks = defaultdict(list)
        for mark in point.marks:
            if (found := _photo_of(mark, names)) is None:
                left_out["Marks in photos that the flight lacks"].append(mark.photo)
            elif sighting := _sighting(mark, placements.get(photos[found][0]), photos[found][1]):
                blocks[sighting.placement.block].append(sighting)
            else:
                left_out["Marks in photos that are not on the map"].append(mark.photo)
        if not blocks:
            left_out["Control points with no mark to go by"].append(point.name)
            continue
        best = max(blocks.values(), key=lambda seen: (seen[0].placement.aligned, len(seen)))
        agreed, slips = _agreed(point, best if best[0].placement.aligned else best[:1])
        marked.append(agreed)
        for mark in slips:
            left_out["Marks that miss their point"].append(f"{point.name} in {mark.photo} (line {mark.line})")
    notes = [
        f"{what} were left out: {listed(list(dict.fromkeys(which)))}." for what, which in left_out.items()
    ]
    if not marked:
        reason = notes[0] if photos else "Points are marked in photos by name, and this flight has none."
        raise ControlError(f"No control point could be used. {reason}")
    return marked, notes


def _photo_of(mark: Mark, names: Mapping[str, list[str]]) -> str | None:
    """In any letter case, and with any folders before it; some editors write a space as %20."""
    for spelling in mark.photo, unquote(mark.photo):
        path = PurePosixPath(spelling.replace("\\", "/").casefold())
        found = names.get(path.name, [])
        if len(found) > 1:
            same = [name for name in found if f"/{path}".endswith(f"/{name.casefold()}")]
            if len(same) != 1:
                raise ControlError(
                    f"Line {mark.line} of the control points could mean {listed(found)}. Give the folder too."
                )
            return same[0]
        if found:
            return found[0]
    return None


def _sighting(mark: Mark, placement: Placement | None, reduction: int) -> _MarkedRay | None:
    if not (placement and isinstance(view := placement.view, View)):
        return None
    turn, size = np.sign(view.optics.to_pixels[:, :2]), np.multiply(view.optics.size, reduction)
    stored, photo = size @ abs(turn), PhotoView(view, reduction)
    off_middle = np.array([mark.x, mark.y]) + 0.5 - stored / 2
    if (abs(off_middle) > stored / 2 + 1).any():
        raise ControlError(
            f"Line {mark.line} of the control points marks {mark.x:g}, {mark.y:g} in {mark.photo}, which is "
            f"{stored[0]:.0f} × {stored[1]:.0f} px. Were the photos resized or turned after they were marked?"
        )
    place = photo.locate(*(turn @ off_middle + size / 2).clip(0, size))
    return place and _MarkedRay(mark, placement, photo, place)


def _agreed(point: ControlPoint, sightings: list[_MarkedRay]) -> tuple[MarkedPoint, list[Mark]]:
    """The mean of the marks that agree, and the others."""
    first = np.array(sightings[0].place)
    offsets = offsets_between(first, np.array([each.place for each in sightings]))
    likely = np.median([math.hypot(s.placement.gap or 0, s.photo.ground_resolution) for s in sightings])
    misses = np.hypot(*(offsets - np.median(offsets, axis=0)).T)
    limit = max(_SLIP * likely, _LEAST_SLIP * sightings[0].photo.view.height, 2 * np.median(misses))
    kept = offsets[misses <= limit]
    variance = max(likely**2, kept.var(axis=0, ddof=int(len(kept) > 1)).sum()) / len(kept) + _SURVEY_ERROR**2
    place, frame = moved_by(first, kept.mean(axis=0)), sightings[0].placement.frame
    slips = [each.mark for each, miss in zip(sightings, misses, strict=True) if miss > limit]
    return MarkedPoint(point, place, frame, len(kept), float(variance)), slips
