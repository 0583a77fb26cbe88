"""The little geodesy that a camera's footprint needs. It spares the aircraft the memory that PROJ takes."""

import math
from collections.abc import Sequence
from functools import lru_cache
from typing import Any

MAX_LATITUDE = 89.0  # nearer a pole, east and north turn too much within one footprint
_RADIUS, _ECCENTRICITY_SQUARED = 6378137.0, 6.69437999014e-3  # WGS 84


@lru_cache(maxsize=16)
def metres_per_degree(latitude: float) -> tuple[float, float]:
    """The metres in one degree of longitude, and in one of latitude, at this latitude."""
    angle = math.radians(latitude)
    w = 1 - _ECCENTRICITY_SQUARED * math.sin(angle) ** 2
    across = math.radians(_RADIUS) / math.sqrt(w)
    return across * math.cos(angle), across * (1 - _ECCENTRICITY_SQUARED) / w


def metres_between(one: Sequence[float], other: Sequence[float]) -> float:
    """The distance between two places, each a latitude and a longitude. It is rough over 100 km."""
    east, north = metres_per_degree(one[0])
    return math.hypot(wrap(other[1] - one[1]) * east, (other[0] - one[0]) * north)


def wrap(degrees: Any) -> Any:
    """The same angle from −180 up to 180, of a number or an array."""
    return (degrees + 180) % 360 - 180
