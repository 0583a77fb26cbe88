"""Pose over time: samples in, the pose at the moment of an exposure out."""

import math
import threading
from array import array
from bisect import bisect_left, bisect_right
from collections.abc import Callable
from typing import Protocol, TypeAlias

from overfly.shared.geo.earth import wrap
from overfly.shared.geo.pose import Attitude, Pose

Values: TypeAlias = tuple[float, ...]  # NaN stands for "not stated"

MAX_GAP = 2.5  # seconds between two samples that may be bridged: a 1 Hz log with one sample lost
MAX_AGE = 0.3  # seconds past the newest sample for which its motion is carried on
_SLOPE = 0.2  # that motion is measured over at least this long, to keep noise out of it


class PoseSource(Protocol):
    """Anything that gives the pose at a frame's time, or None if it is not known."""

    def at(self, time: float) -> Pose | None: ...


class PoseTrack:
    """Thread-safe. Times are seconds on the frames' clock; `keep` bounds the history, and None keeps it all.

    Once attitude or gimbal samples have been given, a moment without fresh ones has no pose: a camera that
    is known to move is never taken to be level. Nor is a `live` aircraft taken to be still: beside the first
    position, or the first after a gap, there is no pose until its speed shows.
    """

    def __init__(self, keep: float | None = None, max_age: float = MAX_AGE, live: bool = False) -> None:
        self._lock = threading.Lock()
        self._position = _Series(4, _position_step, keep, max_age, needs_speed=live)
        self._attitude = _Series(3, _attitude_step, keep, max_age)
        # Gimbals report seldom and mostly hold still.
        self._gimbal = _Series(3, _attitude_step, keep, max_age, hold=MAX_GAP)

    def add_position(
        self,
        time: float,
        latitude: float,
        longitude: float,
        height: float | None,
        accuracy: float | None = None,
    ) -> None:
        """A position off the globe, or the 0, 0 of a receiver with no fix, is ignored."""
        if abs(latitude) <= 90 and abs(longitude) <= 180 and (latitude or longitude):
            with self._lock:
                self._position.add(time, (latitude, longitude, _or_nan(height), _or_nan(accuracy)))

    def add_attitude(self, time: float, attitude: Attitude) -> None:
        self._add_angles(self._attitude, time, attitude)

    def add_gimbal(self, time: float, gimbal: Attitude) -> None:
        """Against the earth; with a yaw of None it follows the aircraft's."""
        self._add_angles(self._gimbal, time, gimbal)

    def forget_gimbal(self) -> None:
        """For a gimbal that does not carry the camera."""
        with self._lock:
            self._gimbal.used = False

    def __len__(self) -> int:
        """The number of positions held."""
        return len(self._position.times)

    @property
    def span(self) -> tuple[float, float] | None:
        """The times of the first and last position held."""
        with self._lock:
            times = self._position.times
            return (times[0], times[-1]) if times else None

    def at(self, time: float) -> Pose | None:
        """The pose at `time`, between the samples round it; None where they do not cover it."""
        with self._lock:
            position, attitude, gimbal = (s.at(time) for s in (self._position, self._attitude, self._gimbal))
            if not position or (self._attitude.used and not attitude) or (self._gimbal.used and not gimbal):
                return None
        return Pose(
            latitude=position[0],
            longitude=_in_range(position[1]),
            height=_or_none(position[2]),
            accuracy=_or_none(abs(position[3])),
            attitude=_angles(attitude) if attitude else Attitude(None),
            gimbal=_angles(gimbal) if gimbal and self._gimbal.used else None,
        )

    def _add_angles(self, series: "_Series", time: float, angles: Attitude) -> None:
        if math.isfinite(angles.pitch + angles.roll):
            with self._lock:
                series.add(time, (_or_nan(angles.yaw), angles.pitch, angles.roll))


class _Series:
    """Samples in order of time, held as flat doubles: a two-hour log has a million of them."""

    def __init__(
        self,
        width: int,
        step: Callable[[Values, Values], Values],
        keep: float | None,
        max_age: float,
        hold: float = 0.0,
        needs_speed: bool = False,
    ) -> None:
        self.times, self._values = array("d"), array("d")
        self.used = False
        self._width, self._step, self._keep = width, step, keep
        self._max_age, self._hold, self._needs_speed = max_age, hold, needs_speed

    def add(self, time: float, values: Values) -> None:
        if not math.isfinite(time):
            return
        self.used = True
        first, end = bisect_left(self.times, time), bisect_right(self.times, time)
        self.times[first:end] = array("d", [time])
        self._values[first * self._width : end * self._width] = array("d", values)
        if self._keep is not None and self.times[0] < time - 1.5 * self._keep:
            count = bisect_left(self.times, time - self._keep)
            del self.times[:count], self._values[: count * self._width]

    def at(self, time: float) -> Values | None:
        times = self.times
        after = bisect_right(times, time)
        before = after - 1
        if 0 < after < len(times) and times[after] - times[before] <= MAX_GAP:
            return self._along(before, after, time)
        age = time - times[before] if after else math.inf
        if self._hold and age <= self._hold:
            return self._sample(before)
        if age <= self._max_age:
            return self._along(before, max(bisect_right(times, times[before] - _SLOPE) - 1, 0), time)
        if after < len(times) and times[after] - time <= self._max_age:
            return self._along(after, min(bisect_left(times, times[after] + _SLOPE), len(times) - 1), time)
        return None

    def _sample(self, index: int) -> Values:
        return tuple(self._values[index * self._width : (index + 1) * self._width])

    def _along(self, start: int, other: int, time: float) -> Values | None:
        """On the line through two samples."""
        values, interval = self._sample(start), self.times[other] - self.times[start]
        if time == self.times[start]:
            return values
        share = (time - self.times[start]) / interval if 0 < abs(interval) <= MAX_GAP else -math.inf
        if share < -MAX_AGE / _SLOPE:  # the track is too young, or too broken, to show its motion
            return None if self._needs_speed else values
        return tuple(
            v + share * d for v, d in zip(values, self._step(values, self._sample(other)), strict=True)
        )


def _position_step(a: Values, b: Values) -> Values:
    return b[0] - a[0], wrap(b[1] - a[1]), b[2] - a[2], b[3] - a[3]


def _attitude_step(a: Values, b: Values) -> Values:
    # Looking down, (yaw 30, roll 0) and (yaw −150, roll 180) are one view: go to the nearer spelling.
    if abs(wrap(b[2] - a[2])) > 90 and abs(b[1]) > 45:
        b = b[0] + 180, math.copysign(180, b[1]) - b[1], b[2] + 180
    return wrap(b[0] - a[0]), b[1] - a[1], wrap(b[2] - a[2])


def _angles(values: Values) -> Attitude:
    return Attitude(_or_none(values[0]), values[1], values[2])


def _in_range(longitude: float) -> float:
    return longitude if abs(longitude) <= 180 else wrap(longitude)


def _or_nan(value: float | None) -> float:
    return math.nan if value is None else value


def _or_none(value: float) -> float | None:
    return value if math.isfinite(value) else None
