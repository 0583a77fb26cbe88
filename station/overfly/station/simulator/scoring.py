"""How well a map's zones match the ground's truth."""

from collections.abc import Sequence
from dataclasses import dataclass
from statistics import fmean

import cv2
import numpy as np
import shapely
from numpy.typing import ArrayLike

from overfly.shared.geo.zone_map import ZoneMap
from overfly.shared.model.grid import UNKNOWN
from overfly.shared.outlines import outline
from overfly.shared.pixels import Bytes
from overfly.shared.text import printable
from overfly.station.simulator.scenery import Scenery

_SHIFT = 4  # bits of a pixel that outlines keep
_SAMPLES = 100_000  # pixels of the map by which its shift is found
_FIRST_STEP = 16  # metres, of that search
_CROSS = cv2.getStructuringElement(cv2.MORPH_CROSS, (3, 3))


@dataclass(frozen=True, slots=True)
class EdgeScore:
    """How far the edges of zones lie from the true edges of their classes, once the map is shifted back."""

    median_m: float
    p95_m: float
    shift_m: tuple[float, float]  # by which the whole map lies east and north of the truth

    def __str__(self) -> str:
        east, north = self.shift_m
        return (
            f"Zone edges from the truth: median {self.median_m:.2f} m, 95% within {self.p95_m:.2f} m, "
            f"after removing a shift of {east:.1f} m east and {north:.1f} m north"
        )


@dataclass(frozen=True, slots=True)
class MapScore:
    """How well zones match the truth, by area. Labelled ground that the map lacks counts as missed."""

    accuracy: float  # the share of the scored classes' ground that lies in a zone of its class
    miou: float
    recall: dict[str, float]
    iou: dict[str, float]
    edges: EdgeScore | None  # None when no zone has an edge on labelled ground

    def __str__(self) -> str:
        width = max(len(printable(name)) for name in ("class", *self.iou))
        rows = [f"{printable(n):{width}}   {self.recall[n]:.3f}  {self.iou[n]:.3f}" for n in self.iou]
        heading = f"Map against the truth: accuracy {self.accuracy:.3f}, mIoU {self.miou:.3f}"
        edges = [str(self.edges)] if self.edges else []
        return "\n".join([heading, f"{'class':{width}}  recall    IoU", *rows, *edges])


def paint_zones(zone_map: ZoneMap, ground: Scenery, classes: Sequence[str], shift: ArrayLike = 0) -> Bytes:
    """For each pixel of the ground, the index in `classes` of the zone that covers it, or UNKNOWN.

    The map is first moved by `shift`, in pixels right and down.
    """
    painted = np.full(ground.image.shape[:2], UNKNOWN, np.uint8)
    for zone in zone_map.zones.values():
        for polygon in shapely.get_parts(outline(zone_map, zone.id)):
            rings = [np.add(ground.to_pixels(ring.coords), shift) for ring in shapely.get_rings(polygon)]
            corners = [np.rint(ring * (1 << _SHIFT)).astype(np.int32) for ring in rings]
            cv2.fillPoly(painted, corners, classes.index(zone.name), shift=_SHIFT)
    return painted


def score_map(zone_map: ZoneMap, ground: Scenery, interest: Sequence[str]) -> MapScore | None:
    """Score a map on the classes of `interest` that the ground's truth has; None if it has none."""
    if ground.truth is None:
        return None
    # The truth, renumbered as the map is; a class of no interest takes the number after the last.
    numbers = {name.casefold(): number for number, name in enumerate(interest)}
    renumbered = np.full(256, UNKNOWN, np.uint8)
    renumbered[: len(ground.classes)] = [numbers.get(n.casefold(), len(interest)) for n in ground.classes]
    truth, painted = renumbered[ground.truth], paint_zones(zone_map, ground, interest)
    shift = _best_shift(painted, truth, round(_FIRST_STEP / ground.resolution))
    painted[truth == UNKNOWN] = UNKNOWN
    hits, areas, unions = {}, {}, {}
    for index, name in enumerate(interest):
        true, mapped = truth == index, painted == index
        if true.any():
            hits[name], areas[name], unions[name] = map(
                np.count_nonzero, (true & mapped, true, true | mapped)
            )
    if not hits:
        return None
    iou = {name: float(hits[name] / unions[name]) for name in hits}
    recall = {name: float(hits[name] / areas[name]) for name in hits}
    shifted, edges = paint_zones(zone_map, ground, interest, shift), None
    gaps = np.concatenate([_edge_gaps(shifted, truth, interest.index(name)) for name in hits])
    if gaps.size:
        metres = np.array([*np.percentile(gaps, (50, 95)), -shift[0], shift[1]]) * ground.resolution
        median, p95, east, north = metres.round(2).tolist()
        edges = EdgeScore(median, p95, (east, north))
    return MapScore(float(sum(hits.values()) / sum(areas.values())), fmean(iou.values()), recall, iou, edges)


def _best_shift(painted: Bytes, truth: Bytes, step: int) -> np.ndarray:
    """The pixels right and down by which to move the map so that most of it agrees with the truth."""
    chosen = np.random.default_rng(0).integers(painted.shape, size=(_SAMPLES, 2))
    rows, columns = chosen[painted[tuple(chosen.T)] != UNKNOWN].T
    labels, (height, width) = painted[rows, columns], truth.shape

    def agreement(shift: np.ndarray) -> int:
        there = truth[(rows + shift[1]).clip(0, height - 1), (columns + shift[0]).clip(0, width - 1)]
        return int(np.count_nonzero(there == labels))

    shift, step = np.zeros(2, int), max(step, 1)
    moves = np.array([(x, y) for x in (0, -1, 1) for y in (0, -1, 1)])  # staying comes first, and wins ties
    while step:
        best = max(shift + step * moves, key=agreement)
        shift, step = best, step // 2 if (best == shift).all() else step
    return shift


def _edge_gaps(painted: Bytes, truth: Bytes, index: int) -> np.ndarray:
    """Pixels to the class's true edge, from each pixel of its zones' edges that lies on labelled ground."""
    true, mapped = ((labels == index).view(np.uint8) for labels in (truth, painted))
    # The picture's border ends the true ground, but not a zone, which may run on beyond it.
    true_edge = true > cv2.erode(true, _CROSS, borderValue=(0,))
    edge = (mapped > cv2.erode(mapped, _CROSS)) & (truth != UNKNOWN)
    return cv2.distanceTransform((~true_edge).view(np.uint8), cv2.DIST_L2, cv2.DIST_MASK_PRECISE)[edge]
