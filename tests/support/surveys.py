"""Simulated surveys, and how far a replay of one lies from the truth."""

from dataclasses import replace

import cv2
import numpy as np

from overfly.station.simulator.control import pixel_of
from overfly.station.simulator.landscape.layout import WATER
from overfly.station.simulator.landscape.paint import _flood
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


def with_pond_doubled(ground):
    """The ground with its largest round pond flooded to twice the area, and that pond's first m²."""
    _, numbers, facts, _ = cv2.connectedComponentsWithStats((ground.truth == WATER).view(np.uint8))
    width, height, area = facts[1:, 2:].T
    pond = numbers == 1 + np.argmax(area * (area > 0.6 * np.maximum(width, height) ** 2))
    away = cv2.distanceTransform((~pond).view(np.uint8), cv2.DIST_L2, 5)
    away[ground.truth == WATER] = np.inf
    flooded = away <= np.partition(away, pond.sum(), axis=None)[pond.sum()]
    image, truth = ground.image.copy(), np.where(flooded, np.uint8(WATER), ground.truth)
    _flood(image, pond | flooded, np.random.default_rng(0))
    return replace(ground, image=image, truth=truth), pond.sum() * ground.resolution**2
