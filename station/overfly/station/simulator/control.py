"""Control points for a simulated survey, marked as a person would mark them."""

import math
from collections.abc import Mapping

import numpy as np

from overfly.station.simulator.camera import body_axes, focal_length
from overfly.station.simulator.survey import Survey

_MARKS = 5  # photos for each point
_PIXEL_ERROR, _SURVEY_ERROR = 0.5, 0.02  # standard deviations each way, in pixels and in metres
_INSET = 0.8  # of the way from the middle to the edge


def gcp_list(survey: Survey, times: Mapping[str, float]) -> str:
    """The text of a gcp_list.txt, for the photos of these names and times.

    The first four points lie near the corners and the fifth in the middle; any others are scattered.
    """
    rng, count = np.random.default_rng([survey.settings.seed, 1]), survey.settings.control_points
    spread = [(-1, -1), (1, 1), (1, -1), (-1, 1), (0, 0), *rng.uniform(-1, 1, (count, 2))]
    lines = ["EPSG:4326"]
    for number, (east, north) in enumerate(np.multiply(spread[:count], survey.ground.extent) * _INSET / 2, 1):
        level = _level(survey, east, north)
        latitude, longitude = survey.ground.to_earth(*rng.normal((east, north), _SURVEY_ERROR))
        seen = [(name, at) for name, time in times.items() if (at := pixel_of(survey, time, east, north))]
        for name, pixel in seen[:: math.ceil(len(seen) / _MARKS) or 1]:
            x, y = rng.normal(pixel, _PIXEL_ERROR).clip(0, np.subtract(survey.settings.size, 1))
            lines.append(f"{longitude:.9f} {latitude:.9f} {level:.2f} {x:.1f} {y:.1f} {name} gcp{number:02}")
    return "\n".join(lines) + "\n"


def pixel_of(survey: Survey, time: float, east: float, north: float) -> tuple[float, float] | None:
    """The pixel that truly shows a place on the ground, with (0, 0) the middle of the first; or None."""
    *camera, attitude = survey.true_state(time)
    level = _level(survey, east, north)
    ahead, right, below = body_axes(attitude) @ np.subtract(
        (east, north, level), (*camera, survey.settings.height)
    )
    last = np.subtract(survey.settings.size, 1)
    pixel = last / 2 + focal_length(survey.settings) * np.array([right, -ahead]) / below
    return (
        (float(pixel[0]), float(pixel[1])) if below > 0 and ((pixel >= 0) & (pixel <= last)).all() else None
    )


def _level(survey: Survey, east: float, north: float) -> float:
    relief = survey.ground.relief
    return relief.at(np.array([[east]]), np.array([[north]])).item() if relief else 0.0
