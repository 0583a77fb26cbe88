"""Moves a solved flight onto its control points, and finds the points that are wrong."""

import cmath
import math
from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import replace

import numpy as np

from overfly.onboard.pipeline.alignment.aligner import Placement
from overfly.onboard.pipeline.geometry.view import View
from overfly.onboard.replay.control.error_field import ErrorField, Sites
from overfly.onboard.replay.control.fit import ControlFit, PointFit
from overfly.onboard.replay.control.gcp_list import ControlError, ControlPoint
from overfly.onboard.replay.control.marks import MarkedPoint, locate_marks
from overfly.shared.geo.earth import moved_by, offsets_between, wrap
from overfly.shared.geo.pose import Attitude
from overfly.shared.geo.terrain import FLAT

_FARTHEST = 200.0  # metres; no receiver is further out
_BLUNDER = 3.5  # times a point's likely error
_GROSS = 10.0  # metres from the usual error, and times the usual distance from it
_NINE_IN_TEN = 1.5  # times a root-mean-square distance
_LEAST_SHIFT = 1.0  # metres; a receiver may be worse than it states
_CROSS = 0.4 * np.array([1, 1j, -1, -1j])  # in heights: where a frame is fitted to the field


def tie(
    points: list[ControlPoint], photos: Mapping[str, tuple[int, int]], placements: Mapping[int, Placement]
) -> tuple[list[Placement], ControlFit]:
    """The placements moved onto the points, and how well they fit. Raises ControlError if they cannot be.

    `photos` gives each one's frame and reduction, by name.
    """
    marked, notes = locate_marks(points, photos, placements)
    used = [each for each in marked if abs(each.error) < _FARTHEST]
    if 2 * len(used) <= len(marked):
        nearest = min(abs(each.error) for each in marked if abs(each.error) >= _FARTHEST)
        raise ControlError(
            f"{len(marked) - len(used)} of the {len(marked)} control points lie {nearest:,.0f} m or more "
            "from where the photos put them. Check the coordinate system, and that the easting or "
            "longitude is first."
        )
    blocks = _Blocks(placements)
    while True:
        errors, variances = np.array([m.error for m in used]), np.array([m.variance for m in used])
        field = ErrorField(blocks.of_points(used), errors, variances, blocks.height)
        misses, likely = field.left_out()
        surprises = abs(misses) / np.sqrt(likely)
        if len(used) < 2 or surprises.max() < _BLUNDER:
            break
        if len(used) == 2 or 2 * (len(used) - 1) <= len(marked):
            raise ControlError(
                f"The control points disagree with each other by {abs(misses).max():,.1f} m, and too few "
                "agree to tell which are right. Check them, and that these photos are the ones marked."
            )
        # Two gross errors can pass for a turn, and make sound points look worse than themselves.
        apart = abs(errors - complex(np.median(errors.real), np.median(errors.imag)))
        gross = apart.max() > max(_GROSS * np.median(apart), _GROSS)
        del used[apart.argmax() if gross else surprises.argmax()]
    checked = {
        id(each): complex(miss) if len(used) > 1 else None for each, miss in zip(used, misses, strict=True)
    }
    fits = [
        PointFit(
            *m.point[:3], m.marks, m.error, checked.get(id(m), complex(m.error - found)), id(m) not in checked
        )
        for m, found in zip(marked, field.at(blocks.of_points(marked))[0], strict=True)
    ]
    # If the points miss by more than the field expects, so does the ground between them.
    doubt = max(1.0, float(np.mean(surprises**2))) if len(used) > 1 else 1.0
    moved = [
        each._replace(view=_moved(each, each.view, blocks, field, doubt))
        if isinstance(each.view, View)
        else each
        for each in placements.values()
    ]
    return moved, ControlFit(fits, notes)


class _Blocks:
    """The facts of each block of linked frames. A frame that is not aligned is a block by itself."""

    def __init__(self, placements: Mapping[int, Placement]) -> None:
        members = defaultdict(list)
        for each in placements.values():
            if isinstance(each.view, View):
                members[each.block].append(each.view)
        views = [view for block in members.values() for view in block]
        self.height = float(np.median([view.height for view in views]))
        self._origin, self._placements = max(members.values(), key=len)[0].place, placements
        self._facts = {}
        for number, block in members.items():
            places = self.metres(np.array([view.place for view in block]))
            shift = np.median([math.hypot(v.position_error, v.tilt_error * v.height) for v in block])
            radius = math.hypot(places.std(), self.height / 2)
            self._facts[number] = number, places.mean(), radius, max(shift, _LEAST_SHIFT)

    def metres(self, places: np.ndarray) -> np.ndarray:
        return offsets_between(self._origin, places) @ (1, 1j)

    def sites(self, places: np.ndarray, frames: Sequence[int]) -> Sites:
        facts = [self._facts[self._placements[frame].block] for frame in frames]
        return Sites(places, *map(np.array, zip(*facts, strict=True)))

    def of_points(self, points: list[MarkedPoint]) -> Sites:
        return self.sites(self.metres(np.array([p.place for p in points])), [p.frame for p in points])


def _moved(placement: Placement, view: View, blocks: _Blocks, field: ErrorField, doubt: float) -> View:
    """Shifted, turned and scaled, with the ground beneath it, so as to undo the field in its middle."""
    north, east, down = view.rotation[:, 0].tolist()
    ahead, around = complex(east, north) * view.height / max(down, 0.5), _CROSS * view.height
    places = blocks.metres(view.place) + ahead + around
    errors, variances = field.at(blocks.sites(places, [placement.frame] * len(places)))
    factor = complex(1 - np.vdot(around, errors) / np.vdot(around, around))
    shift = ahead * (1 - factor) - errors.mean()
    longitude, latitude = moved_by(view.place, np.array([shift.real, shift.imag])).tolist()
    terrain, scale = view.terrain, abs(factor)
    if terrain is not FLAT:
        terrain = terrain._replace(
            west=longitude + wrap(terrain.west - view.longitude) * scale,
            south=latitude + (terrain.south - view.latitude) * scale,
            east_step=terrain.east_step * scale,
            north_step=terrain.north_step * scale,
            heights=terrain.heights * np.float32(scale),
        )
    error = _NINE_IN_TEN * math.sqrt(doubt * variances.mean())
    return replace(
        view,
        longitude=wrap(longitude),
        latitude=latitude,
        height=view.height * scale,
        rotation=Attitude(-math.degrees(cmath.phase(factor))).matrix() @ view.rotation,
        terrain=terrain,
        position_error=error if placement.aligned else max(error, view.position_error),
    )
