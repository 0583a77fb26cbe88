"""Simulated surveys, and how far a replay of one lies from the truth."""

import numpy as np

from overfly.station.simulator.control import pixel_of
from overfly.station.simulator.scenery import synthetic_ground
from overfly.station.simulator.settings import Settings
from overfly.station.simulator.survey import Survey


def small_survey(ground=None, **settings):
    """About 20 small photos, at the synthetic ground's own scale."""
    usual = {"height": 60, "size": (400, 300), "rate": 0.6, "overlap": 0.5}
    return Survey(ground or synthetic_ground(0, area=(160, 120)), Settings(**usual | settings))


def check_points(survey, summary, count=40):
    """At scattered places that are no control points: metres out, and the uncertainty that is stated."""
    found = []
    for place in np.random.default_rng(5).uniform(-0.45, 0.45, (count, 2)) * survey.ground.extent:
        pixels = {
            n: pixel_of(survey, (int(n[4:9]) - 1) / survey.settings.rate, *place) for n in summary.photos
        }
        seen = {name: summary.locate(name, *np.add(at, 0.5)) for name, at in pixels.items() if at}
        metres = survey.ground.projection(*np.mean(list(seen.values()), axis=0))
        stated = np.mean([summary.photos[name].view.position_error for name in seen])
        found.append((np.hypot(*(metres - place)), stated))
    return np.array(found).T
