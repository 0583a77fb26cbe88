"""What the stated poses say of the cameras, as equations weighted by how far each can be trusted."""

import math

import numpy as np

from overfly.onboard.pipeline.alignment.keyframes import Keyframe, twist
from overfly.onboard.pipeline.geometry.view import Unlocated
from overfly.shared.geo.earth import offsets_between

# One standard deviation at best; a flight whose stated poses scatter more is believed less.
_HEIGHT_ERROR, _ALTITUDE_ERROR = 1.0, 3.0  # metres
_LEVEL_ERROR = 0.15  # in heights: with no height stated, a survey is still flown about level
_SWING = math.radians(4)
_LEAST_POSITION_ERROR = 0.05  # metres
_SAME_MOTION = 12.0  # seconds within which two frames give a velocity
_ENOUGH = 5  # frames from which a scatter can be told
_OUTLIER = 4.0  # standard deviations at which a fact's weight is halved


def stated_levels(keyframes: list[Keyframe]) -> tuple[np.ndarray, float]:
    """Each camera's stated height, or if none has one its altitude, or NaN; and their least error."""
    heights = np.array([keyframe.exposure.height for keyframe in keyframes], float)
    if not np.isnan(heights).all():
        return heights, _HEIGHT_ERROR
    return np.array([keyframe.exposure.altitude for keyframe in keyframes], float), _ALTITUDE_ERROR


def velocity(keyframe: Keyframe) -> np.ndarray:
    """Metres a second east and north, on the way to it; 0 when the frames do not tell."""
    for other in keyframe.previous, keyframe.next:
        interval = other.exposure.time - keyframe.exposure.time if other else 0.0
        if other and other.block is keyframe.block and 0 < abs(interval) < _SAME_MOTION:
            return offsets_between(keyframe.place, other.place) / interval
    return np.zeros(2)


def middle(values: np.ndarray) -> float:
    """The median of those that are not NaN, the lower of two; NaN if all are."""
    known = np.sort(values[~np.isnan(values)], axis=None)
    return float(known[(len(known) - 1) // 2]) if len(known) else math.nan


class Priors:
    """Six equations for each of `keyframes`, on its north, east, up and turns about north, east, down."""

    def __init__(self, keyframes: list[Keyframe]) -> None:
        views = [keyframe.exposure.view for keyframe in keyframes]
        self._places = np.array([view.place for view in views])
        self._rotations = np.array([view.rotation for view in views])
        self._levels, level_error = stated_levels(keyframes)
        if np.isnan(self._levels).all():
            self._levels[:] = middle(np.array([keyframe.z for keyframe in keyframes]))
            level_error = _LEVEL_ERROR * keyframes[-1].height
        self.velocities = np.array([velocity(keyframe) for keyframe in keyframes])[:, ::-1]
        self._headless = [Unlocated.HEADING in keyframe.exposure.lacks for keyframe in keyframes]
        least = [(max(v.position_error, _LEAST_POSITION_ERROR), v.tilt_error, v.heading_error) for v in views]
        self._least = np.insert(np.array(least)[:, [0, 0, 1, 1, 2]], 2, level_error, axis=1)
        if len(keyframes) >= 4 * _ENOUGH:  # so many show how far a camera of unstated angle really swings
            self._least[:, 3:5] = np.minimum(self._least[:, 3:5], _SWING)
        self.scatter = 0.0  # of the positions, as `equations` last found it

    def equations(
        self, places: np.ndarray, z: np.ndarray, rotations: np.ndarray, delay: float, scatter: float
    ) -> tuple[np.ndarray, np.ndarray]:
        """By how much each unknown is above what is stated, and what to multiply that by.

        `scatter` is that of the block's positions, for when these are too few to tell.
        """
        turns = rotations @ self._rotations.transpose(0, 2, 1)
        moved = offsets_between(self._places, places)[:, ::-1] - delay * self.velocities
        # The tilt is where the stated vertical now points, which holds whatever the heading.
        tilts = np.column_stack([-turns[:, 1, 2], turns[:, 0, 2]])
        misses = np.column_stack(
            [moved, z - self._levels, tilts, np.where(self._headless, np.nan, twist(turns))]
        )
        sizes = np.abs(misses)
        sizes[:, :2], sizes[:, 3:5] = np.hypot(*moved.T)[:, None], np.hypot(*tilts.T)[:, None]
        errors = np.array([scatter, scatter, 0, 0, 0, 0])
        if len(misses) >= _ENOUGH:  # from the median of a size in two dimensions, or in one
            errors = np.nan_to_num([middle(size) for size in sizes.T]) / (1.18, 1.18, 0.67, 1.18, 1.18, 0.67)
        self.scatter, errors = float(errors[0]), np.maximum(self._least, errors)
        return np.nan_to_num(misses), np.nan_to_num(_weight(sizes, errors))


def _weight(miss: np.ndarray, error: np.ndarray | float) -> np.ndarray:
    """One over the error, and next to nothing for a miss that is far beyond it (Geman and McClure)."""
    return error / (error**2 + (miss / _OUTLIER) ** 2)
