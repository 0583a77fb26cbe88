"""How well a map's zones match the ground's truth."""

from collections.abc import Sequence
from dataclasses import dataclass
from statistics import fmean

import cv2
import numpy as np
import shapely

from overfly.shared.geo.zone_map import ZoneMap
from overfly.shared.model.grid import UNKNOWN
from overfly.shared.outlines import outline
from overfly.shared.pixels import Bytes
from overfly.shared.text import printable
from overfly.station.simulator.scenery import Scenery

_SHIFT = 4  # bits of a pixel that outlines keep


@dataclass(frozen=True, slots=True)
class MapScore:
    """How well zones match the truth, by area. Labelled ground that the map lacks counts as missed."""

    accuracy: float  # the share of the scored classes' ground that lies in a zone of its class
    miou: float
    recall: dict[str, float]
    iou: dict[str, float]

    def __str__(self) -> str:
        width = max(len(printable(name)) for name in ("class", *self.iou))
        rows = [f"{printable(n):{width}}   {self.recall[n]:.3f}  {self.iou[n]:.3f}" for n in self.iou]
        heading = f"Map against the truth: accuracy {self.accuracy:.3f}, mIoU {self.miou:.3f}"
        return "\n".join([heading, f"{'class':{width}}  recall    IoU", *rows])


def paint_zones(zone_map: ZoneMap, ground: Scenery, classes: Sequence[str]) -> Bytes:
    """For each pixel of the ground, the index in `classes` of the zone that covers it, or UNKNOWN."""
    painted = np.full(ground.image.shape[:2], UNKNOWN, np.uint8)
    for zone in zone_map.zones.values():
        for polygon in shapely.get_parts(outline(zone_map, zone.id)):
            rings = [ground.to_pixels(ring.coords) * (1 << _SHIFT) for ring in shapely.get_rings(polygon)]
            corners = [np.rint(ring).astype(np.int32) for ring in rings]
            cv2.fillPoly(painted, corners, classes.index(zone.name), shift=_SHIFT)
    return painted


def score_map(zone_map: ZoneMap, ground: Scenery, interest: Sequence[str]) -> MapScore | None:
    """Score a map on the classes of `interest` that the ground's truth has; None if it has none."""
    if ground.truth is None:
        return None
    painted = paint_zones(zone_map, ground, interest)
    painted[ground.truth == UNKNOWN] = UNKNOWN
    numbers = {name.casefold(): number for number, name in enumerate(ground.classes)}
    hits, areas, unions = {}, {}, {}
    for index, name in enumerate(interest):
        true, mapped = ground.truth == numbers.get(name.casefold(), -1), painted == index
        if true.any():
            hits[name], areas[name], unions[name] = map(
                np.count_nonzero, (true & mapped, true, true | mapped)
            )
    if not hits:
        return None
    iou = {name: float(hits[name] / unions[name]) for name in hits}
    recall = {name: float(hits[name] / areas[name]) for name in hits}
    return MapScore(float(sum(hits.values()) / sum(areas.values())), fmean(iou.values()), recall, iou)
