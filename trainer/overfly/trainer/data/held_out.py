"""Holds out whole places, so that a model is not scored on ground that it saw in another photo."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import cv2
import numpy as np
import shapely

from overfly.shared.pixels import Bytes
from overfly.trainer.data.dataset import UNLABELLED, Example
from overfly.trainer.data.places import Site, reduced_mask
from overfly.trainer.data.split import affordable, chosen, hold_out

_POINTS = 60  # that stand for a class in an image
_TRIED = 40  # places, for each one held out
_LEAST_KEPT = 0.2  # of every class, for training
_MOST_HELD = 0.5  # of the images
_SLIVER = 1 / 8  # of the share that is wanted of a class; a score on less would be chance


@dataclass(frozen=True, slots=True)
class HeldOut:
    """The examples that a trial may not learn from, and the ground that it is scored on."""

    which: np.ndarray  # a boolean for each example
    test: tuple[Example, ...]  # those, less the labels on ground that a training image shows too
    site: Site
    region: shapely.Geometry | None  # where that ground is; None if that is not known

    def may_show(self, photo: Example, rows: slice, columns: slice) -> bool:
        """Whether this part of an unlabelled photo could show the ground that is scored."""
        if self.region is None or photo.footprint is None:
            return bool(self.test)
        return bool(self.region.intersects(self.site.outline(photo, rows, columns)))


def hold_out_places(examples: Sequence[Example], share: float, rng: np.random.Generator) -> HeldOut:
    """About `share` of each class: by place if every example has a footprint and a mask, else by image."""
    site = Site(examples)
    if not all(example.footprint is not None and example.read_mask for example in examples):
        which = hold_out(examples, share, rng)
        return HeldOut(which, chosen(examples, which), site, None)
    outlines = np.array([site.outline(example) for example in examples])
    which, scored = _choose(
        examples, _Points(examples, site, outlines, rng), affordable(examples, share), rng
    )
    taught = shapely.union_all(outlines[~which])
    shapely.prepare(taught)
    test = (_beyond(taught, example, site, scored) for example in chosen(examples, which))
    region = shapely.union_all(outlines[which]) - taught
    return HeldOut(which, tuple(example for example in test if example.areas.any()), site, region)


class _Points:
    """A sample of the labelled ground, and which images show each point of it."""

    def __init__(
        self, examples: Sequence[Example], site: Site, outlines: np.ndarray, rng: np.random.Generator
    ) -> None:
        places, classes, areas = [np.empty((0, 2))], [], []
        for example in examples:
            mask, step = reduced_mask(example)
            for label in np.flatnonzero(example.areas):
                if len(pixels := np.argwhere(mask == label)[:, ::-1] * step):
                    places.append(site.ground(example, rng.choice(pixels, _POINTS)))
                    classes += [label] * _POINTS
                    areas += [example.areas[label] / _POINTS] * _POINTS
        self.classes, self._areas = np.array(classes, int), np.array(areas)
        self._count = len(examples[0].areas)
        self._points, self._images = shapely.STRtree(outlines).query(
            shapely.points(np.vstack(places)), "intersects"
        )

    def images(self, point: int) -> np.ndarray:
        return self._images[self._points == point]

    def unseen(self, held: np.ndarray) -> np.ndarray:
        """For each point, the pixels that it stands for if only `held` images show it, else 0."""
        return self._areas * (np.bincount(self._points, ~held[self._images], len(self._areas)) == 0)

    def scored(self, held: np.ndarray) -> np.ndarray:
        """The counts of `unseen`, summed by class."""
        return np.bincount(self.classes, self.unseen(held), self._count)


def _choose(
    examples: Sequence[Example], points: _Points, share: float, rng: np.random.Generator
) -> tuple[np.ndarray, np.ndarray]:
    """Which images to hold out, and which classes they score. A place takes every image that shows it."""
    areas = np.array([example.areas for example in examples], float)
    totals, held = areas.sum(axis=0), np.zeros(len(examples), bool)
    least = _SLIVER * share * totals
    for label in np.argsort((areas > 0).sum(axis=0), kind="stable"):  # the rarest have the fewest choices
        while (have := points.scored(held)[label]) < share * totals[label]:
            if have >= least[label] and held.sum() >= share * len(examples):
                break
            options, others = {}, np.flatnonzero((points.classes == label) & (points.unseen(held) == 0))
            for point in rng.permutation(others)[:_TRIED]:
                more = held.copy()
                more[points.images(point)] = True
                kept, gain = (areas[~more].sum(axis=0) / totals).min(), points.scored(more)[label] - have
                if kept >= _LEAST_KEPT and more.mean() <= _MOST_HELD and gain > max(least[label] - have, 0):
                    options[kept >= 0.5, -more.sum(), gain] = more
            if not options:
                break
            held = options[max(options)]
    return held, points.scored(held) >= least


def _beyond(taught: shapely.Geometry, example: Example, site: Site, scored: np.ndarray) -> Example:
    """The example with labels only of the `scored` classes, and only outside the `taught` ground."""
    mask, step = reduced_mask(example)
    pixels = np.indices(mask.shape).reshape(2, -1)[::-1].T * step
    seen = shapely.contains_xy(taught, *site.ground(example, pixels).T).reshape(mask.shape)
    table = np.full(256, UNLABELLED, np.uint8)
    table[np.flatnonzero(scored)] = np.flatnonzero(scored)

    def read_mask() -> Bytes:
        assert example.read_mask
        labels = cv2.LUT(example.read_mask(), table)
        labels[seen.repeat(step, axis=0).repeat(step, axis=1)[: len(labels), : labels.shape[1]]] = UNLABELLED
        return labels

    return replace(
        example, areas=np.bincount(read_mask().ravel(), minlength=256)[: len(scored)], read_mask=read_mask
    )
