"""Learns places: a Kohonen map of their keypoints, and where each reference view has which word."""

from dataclasses import dataclass, replace

import numpy as np

from overfly.shared.kernels.bits import winners
from overfly.shared.model.containers import Containers
from overfly.shared.model.scenes import orb
from overfly.shared.model.scenes.description import Keypoints
from overfly.shared.model.scenes.found import Found
from overfly.shared.model.scenes.places import Places, ReferenceView, distance_of, match
from overfly.shared.pixels import size_of
from overfly.trainer.fit import Curve, Fit
from overfly.trainer.keypoints.radii import curve_of
from overfly.trainer.keypoints.references import SURE, Reference, as_marks
from overfly.trainer.keypoints.views import another_view, mirrored
from overfly.trainer.keypoints.words import learn_words, owners_of

WORDS = 1024
_MARKS = 1200  # for each class, and for at least ten: 72 kB
_MARKS_A_VIEW = 1000
_LOOKS = 14  # at each reference, turned and exposed anew
_TRIALS = 2
_SPOT = 16  # pixels
_MARGIN = 3  # spots above chance: a whole frame has more chances than a reference has
_MOST_SPOTS = 20  # that a class may ask for


@dataclass(frozen=True, slots=True)
class Study:
    """The keypoints of one reference picture under many simulated views."""

    label: int
    seen: Found  # the keypoints of many looks, each at its place in the reference
    trials: list[Found]  # further looks, which nothing is learned from
    mirror: Found  # the same textures, in a layout that exists nowhere


def views_a_class(classes: int) -> int:
    """How many reference views each class may keep, in a model of this many classes."""
    return max(4, 24 // classes)


def study(reference: Reference, rng: np.random.Generator) -> Study:
    """Find a reference picture's keypoints as it is, in randomly altered views, and mirrored."""
    bgr, count = reference.bgr, reference.count
    looks = [reference.found]
    for _ in range(_LOOKS):
        view, back = another_view(bgr, rng, 0.1)
        found = orb.spread(view, count)
        points = found.points.copy()
        points[:, :2] = (points[:, :2] @ back[:, :2].T + back[:, 2]).round()
        turn = np.arctan2(back[1, 0] - back[0, 1], back[0, 0] + back[1, 1])
        points[:, 2] = (points[:, 2] + round(turn * 128 / np.pi)) % 256
        inside = ((points[:, :2] >= 0) & (points[:, :2] < size_of(bgr))).all(axis=1)
        looks.append(Found(found.descriptors[inside], points[inside]))
    trials = [orb.spread(another_view(bgr, rng, 0.4)[0], count) for _ in range(_TRIALS)]
    label = int(reference.example.areas.argmax())
    return Study(label, Found.joined(looks), trials, orb.spread(mirrored(bgr), count))


def fit(studies: list[Study], classes: int, zoom: float, count: int, rng: np.random.Generator) -> Fit:
    """Learn words, reference views and each class's radius from the studies of its pictures."""
    neurons = learn_words(np.vstack([each.seen.descriptors for each in studies]), WORDS, rng)
    marks = min(_MARKS * max(classes, 10) // len(studies), _MARKS_A_VIEW)
    views = tuple(_view(each, neurons, marks) for each in studies)
    wins = np.zeros((classes, WORDS))
    for view in views:
        wins[view.owner] += np.bincount(view.words, minlength=WORDS)
    curves = tuple(_radius(label, studies, neurons, views) for label in range(classes))
    containers = Containers(neurons, owners_of(wins), np.array([curve.chosen for curve in curves], np.int32))
    return Fit(orb.WINDOW, Keypoints(count, Places(zoom, views)), containers, None, None, curves)


def _view(study: Study, neurons: np.ndarray, marks: int) -> ReferenceView:
    """The words that come back most often at the same spot."""
    words, _ = winners(study.seen.descriptors, neurons)
    column, row = study.seen.points[:, :2].T // _SPOT
    _, firsts, times = np.unique((words * 64 + column) * 64 + row, return_index=True, return_counts=True)
    kept = firsts[np.lexsort((firsts, -times))[:marks]]
    return ReferenceView(study.label, words[kept].astype(np.int16), as_marks(study.seen.points[kept]))


def _radius(label: int, studies: list[Study], neurons: np.ndarray, views: tuple[ReferenceView, ...]) -> Curve:
    """The wide end of the criterion's plateau, less a margin: real views match less well than made ones.

    The neighbours are the other classes mirrored, since neighbouring places may truly share ground.
    """
    own = tuple(view for view in views if view.owner == label)

    def distances(looks: list[Found]) -> np.ndarray:
        return distance_of(np.array([max(spots for spots, _ in match(look, neurons, own)) for look in looks]))

    curve = curve_of(
        distances([trial for each in studies if each.label == label for trial in each.trials]),
        distances([each.mirror for each in studies if each.label != label]),
    )
    plateau = curve.working & np.isclose(curve.criterion, curve.criterion.max(initial=0, where=curve.working))
    ladder = distance_of(np.arange(_MOST_SPOTS + 1))
    chance = int((ladder >= curve.x[plateau].max(initial=0)).sum()) - 1  # the most spots that it shuts out
    return replace(curve, chosen=int(ladder[min(max(chance + _MARGIN, SURE), _MOST_SPOTS) - 1]))
