"""Learns kinds of thing: a Kohonen map, then by ridge regression what each class makes of its words."""

from dataclasses import dataclass

import numpy as np

from overfly.shared.kernels.bits import winners
from overfly.shared.kernels.keypoints import ONE, pooled
from overfly.shared.model.containers import Containers
from overfly.shared.model.scenes import orb
from overfly.shared.model.scenes.description import Keypoints
from overfly.shared.model.scenes.found import COLOURED_BITS, FEWEST
from overfly.shared.model.scenes.kinds import SIDE, UNIT, Kinds, distances_of, framed
from overfly.trainer.data.dataset import Example
from overfly.trainer.fit import Fit
from overfly.trainer.keypoints.radii import shared_radius
from overfly.trainer.keypoints.views import another_view, clutter, mirrored, mottle
from overfly.trainer.keypoints.words import learn_words, owners_of

WORDS = 1024
_VIEWS = 3000  # of all the pictures together
_STRANGERS = 200  # at most; ten for each picture
_RIDGE = 0.4  # for each view of a picture
_BIT_RIDGE = 6  # times as much on the shares of bits, which vary far more than those of words
_FOLDS = 6


@dataclass(frozen=True, slots=True)
class DescribedPicture:
    """A training picture's class and the keypoint descriptors of several views of it."""

    label: int
    views: list[np.ndarray]  # the descriptors of each; the first is the picture as it is


def describe(
    example: Example, pictures: int, count: int, rng: np.random.Generator
) -> DescribedPicture | None:
    """The descriptors of an example and of altered views of it; None if it has no keypoints."""
    bgr = framed(example.read_image())
    sides = (bgr, mirrored(bgr))
    more = [another_view(sides[n % 2], rng, 0.25)[0] for n in range(2, min(_VIEWS // pictures, 24))]
    views = [orb.strongest(view, count).descriptors for view in (*sides, *more)]
    if len(views[0]) < FEWEST:
        return None
    return DescribedPicture(int(example.areas.argmax()), [view for view in views if len(view) >= FEWEST])


def strangers(pictures: int, count: int, rng: np.random.Generator) -> list[DescribedPicture]:
    """Pictures of no class. Without them the scores would add up to 1 for anything at all."""
    made = ((mottle if n % 5 < 2 else clutter)(SIDE, rng) for n in range(min(10 * pictures, _STRANGERS)))
    views = (orb.strongest(bgr, count).descriptors for bgr in made)
    return [DescribedPicture(-1, [view]) for view in views if len(view) >= FEWEST]


def fit(
    pictures: list[DescribedPicture],
    others: list[DescribedPicture],
    classes: int,
    count: int,
    rng: np.random.Generator,
) -> Fit:
    """Learn words and class weights from labelled `pictures` and from `others`, which are of no class."""
    neurons = learn_words(np.vstack([view for picture in pictures for view in picture.views]), WORDS, rng)
    every = sorted(pictures, key=lambda picture: picture.label) + others  # so that folds share out each class
    sizes = [len(picture.views) for picture in every]
    labels = np.repeat([picture.label for picture in every], sizes)
    folds = np.repeat(np.arange(len(every)) % _FOLDS, sizes)
    rows, misses = [], []
    for view in (view for picture in every for view in picture.views):
        words, distances = winners(view, neurons)
        rows.append(pooled(view, words, WORDS))
        misses.append(int(distances.sum()) // len(view))
    features, targets = np.array(rows) / ONE, (labels[:, None] == np.arange(classes)).astype(float)
    # A class with few pictures must score as high as the others, for they share a radius.
    counts = np.bincount(labels + 1)
    importance = np.where(labels < 0, 1.0, counts[1:].mean() / counts[labels + 1])
    # Half of a score is for being any class at all, which tells strangers apart and changes no ranking.
    wanted, ridge = (targets + (labels >= 0)[:, None]) / 2, _RIDGE * float(np.mean(sizes[: len(pictures)]))
    weights, unseen = _regress(features, wanted, importance, folds, ridge)

    known = labels >= 0
    usual = int(np.quantile(np.array(misses)[known], 0.9)) + 1
    excess = np.maximum(np.array(misses) - usual, 0)[:, None]
    distances = distances_of((unseen * UNIT * ONE).astype(np.int64), excess)
    plain = (np.cumsum(sizes) - sizes)[: len(pictures)]
    judged = plain if len(plain) >= 100 else np.flatnonzero(known)
    radii, curves = shared_radius(distances[judged], labels[judged])
    network = Kinds((weights.T * UNIT).round().clip(-32767, 32767).astype(np.int16, order="C"), usual)
    owners = owners_of(targets.T @ features[:, :WORDS] ** 2)
    return Fit(SIDE, Keypoints(count, network), Containers(neurons, owners, radii), None, None, curves)


def _regress(
    features: np.ndarray, targets: np.ndarray, importance: np.ndarray, folds: np.ndarray, ridge: float
) -> tuple[np.ndarray, np.ndarray]:
    """The weights, and each view's scores by weights that its picture had no part in."""
    stressed = features * importance[:, None]
    penalty = np.diag(ridge * np.repeat((1, _BIT_RIDGE, 1e-3), (WORDS, COLOURED_BITS, 1)))
    gram, moments = stressed.T @ features + penalty, stressed.T @ targets
    unseen = np.empty_like(targets)
    for fold in range(_FOLDS):
        out = folds == fold
        rest = gram - stressed[out].T @ features[out], moments - stressed[out].T @ targets[out]
        unseen[out] = features[out] @ np.linalg.solve(*rest)
    return np.linalg.solve(gram, moments), unseen
