"""Scores a real flight's map against where COLMAP puts it: OVERFLY_DATA/reference/SITE.json.

The reference is fitted to the photos' GPS, so it is right in shape, but in position only to a few metres.
"""

import json
from itertools import combinations, product
from pathlib import Path

import numpy as np
import pyproj
from tests.support.daemons import ANY_PORT, started

from overfly.onboard.recorder import Recording
from overfly.shared.geo.earth import metres_per_degree
from overfly.shared.imaging.images import read_header

FOLDERS = {"brighton": "brighton", "seneca": "flights/seneca", "caliterra": "flights/caliterra"}
_GEOD = pyproj.Geod(ellps="WGS84")


def metres_between(a, b):
    return _GEOD.inv(*a, *b)[2]


class Reference:
    def __init__(self, data, site):
        self.folder = Path(data, FOLDERS[site])  # of the photos, and of the labels to train on
        facts = json.loads(Path(data, "reference", f"{site}.json").read_text())
        self.points, self.covers = facts["points"], facts.get("covers", [])

    def located(self, locate):
        """For each point, where each photo that saw it puts it. `locate` is as `Summary.locate`."""
        names = {name for point in self.points for name in point["seen"]}
        sizes = {name: read_header(self.folder / name).size for name in names}
        return [
            [locate(name, x * sizes[name][0], y * sizes[name][1]) for name, (x, y) in point["seen"].items()]
            for point in self.points
        ]

    def gap(self, locate):
        """The median metres between two photos' places for one point. With no place, the gap is endless."""
        pairs = (pair for places in self.located(locate) for pair in combinations(places, 2))
        return float(np.median([metres_between(a, b) if a and b else np.inf for a, b in pairs]))

    def uncertainty(self, locate, zone_map):
        """The share of points that lie within the stated uncertainty of the reference, and its median.

        A point lies at the median of its photos' places, and the zone piece there states the uncertainty.
        One that no photo places is a miss; one that lies in no zone has no claim to check.
        """
        within, stated = [], []
        for point, places in zip(self.points, self.located(locate), strict=True):
            if not any(places):
                within.append(False)
            elif piece := zone_map.piece_at(*(place := np.median(list(filter(None, places)), axis=0))):
                stated.append(piece.uncertainty_dm / 10)
                within.append(metres_between(place, point["at"]) <= stated[-1])
        return float(np.mean(within)), float(np.median(stated))

    def zones_under_covers(self, zone_map, shift):
        """The zone, or None, at each labelled point moved by `shift` metres east and north."""
        east, north = np.divide(shift, metres_per_degree(self.covers[0][2])).tolist()
        pieces = (zone_map.piece_at(x + east, y + north) for _, x, y in self.covers)
        return [piece and zone_map.zones.get(piece.zone) for piece in pieces]

    def recalls(self, zone_map, shift):
        """By class, the share of the labelled points that lie in a zone of their class."""
        hits = {}
        for (name, *_), zone in zip(self.covers, self.zones_under_covers(zone_map, shift), strict=True):
            hits.setdefault(name, []).append(zone is not None and zone.name == name)
        return {name: float(np.mean(found)) for name, found in hits.items()}

    def recall(self, zone_map):
        """The mean of those after the best shift of up to 4 m, tried every half metre; and that shift."""
        shifts = [
            shift for shift in product(np.arange(-4, 4.1, 0.5).tolist(), repeat=2) if np.hypot(*shift) <= 4
        ]
        return max((float(np.mean([*self.recalls(zone_map, shift).values()])), shift) for shift in shifts)

    def road_in_one_zone(self, zone_map, shift):
        """The share of the labelled road that lies in the one road zone that holds most of it."""
        under = zip(self.covers, self.zones_under_covers(zone_map, shift), strict=True)
        ids = [zone.id if zone and zone.name == "road" else 0 for (name, *_), zone in under if name == "road"]
        return np.bincount(ids)[1:].max(initial=0) / len(ids)


def map_through_daemon(photos, model, scratch, rate=1):
    """The last map that `overfly run` records, when it is played so many photos a second."""
    options = ["--source", photos, "--model", model, "--photo-rate", rate, "--publish", ANY_PORT]
    with started("run", *options, "--recordings", scratch / "card", cwd=scratch) as daemon:
        _, said = daemon.communicate()
    assert daemon.returncode == 0, said
    return Recording(scratch / "card/flight-0001").map_at()
