"""The little geodesy that a camera's footprint needs. It spares the aircraft the memory that PROJ takes."""

import math
from collections.abc import Sequence
from functools import lru_cache
from typing import Any

import numpy as np

MAX_LATITUDE = 89.0  # nearer a pole, east and north turn too much within one footprint
_RADIUS, _ECCENTRICITY_SQUARED = 6378137.0, 6.69437999014e-3  # WGS 84


@lru_cache(maxsize=16)
def metres_per_degree(latitude: float) -> tuple[float, float]:
    """The metres in one degree of longitude, and in one of latitude, at this latitude."""
    return _metres(latitude, math)


def _metres(latitude: Any, maths: Any) -> tuple[Any, Any]:
    angle = maths.radians(latitude)
    w = 1 - _ECCENTRICITY_SQUARED * maths.sin(angle) ** 2
    across = math.radians(_RADIUS) / maths.sqrt(w)
    return across * maths.cos(angle), across * (1 - _ECCENTRICITY_SQUARED) / w


def offsets_between(start: np.ndarray, end: np.ndarray) -> np.ndarray:
    """Metres east and north from each (longitude, latitude) to another nearby."""
    return wrap(end - start) * _scales(start)


def moved_by(start: np.ndarray, offsets: np.ndarray) -> np.ndarray:
    """The (longitude, latitude) so many metres east and north of each. Longitude runs on past ±180."""
    return start + offsets / _scales(start)


def _scales(places: np.ndarray) -> Any:
    return metres_per_degree(places[1]) if places.ndim == 1 else np.array(_metres(places[:, 1], np)).T


def offset_between(longitude: float, latitude: float, other: tuple[float, float]) -> tuple[float, float]:
    """`offsets_between` for one pair of places, in a fraction of the time that arrays take."""
    east, north = metres_per_degree(latitude)
    return wrap(other[0] - longitude) * east, (other[1] - latitude) * north


def metres_between(one: Sequence[float], other: Sequence[float]) -> float:
    """The distance between two places, each a latitude and a longitude. It is rough over 100 km."""
    return math.hypot(*offset_between(one[1], one[0], (other[1], other[0])))


def wrap(degrees: Any) -> Any:
    """The same angle from −180 up to 180, of a number or an array."""
    return (degrees + 180) % 360 - 180
