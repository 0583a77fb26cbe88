"""Learns what familiar ground is like, and sets the limits on images that are left out in turn."""

from collections.abc import Sequence
from functools import partial
from typing import NamedTuple, cast

import msgspec
import numpy as np

from overfly.shared.kernels.cells import CELL
from overfly.shared.kernels.learned.familiarity import MOST_ODDS, SCORES
from overfly.shared.model.familiarity import Familiarity, FrameFamiliarity
from overfly.shared.model.learned import Learned, cells_across
from overfly.shared.pixels import Bytes
from overfly.trainer.data.dataset import UNLABELLED, Example
from overfly.trainer.fit import Fit, Progress
from overfly.trainer.learned.familiarity.contrast import fit_contrast
from overfly.trainer.learned.familiarity.gaussians import fit_gaussians
from overfly.trainer.learned.familiarity.views import BlockView, block_views
from overfly.trainer.learned.pool import WINDOW

_CELLS, _TAUGHT_CELLS = 700_000, 250_000
_FOLDS = 3
_FEWEST_STEPS, _MOST_STEPS, _BLOCKS_A_STEP = 500, 1000, 100
_SEEN_ENOUGH = 0.3  # a class is scored only by a fit that saw this share of it
# For kind, colour and texture: the share of known ground that may pass the limit. Views vary far more than
# the photos that they are cut from, but a small image is its own view.
_PHOTO_TAILS, _SMALL_IMAGE_TAILS = np.array([0.015, 0.1, 0.02]), np.full(SCORES, 0.003)
# Few images, or alike ones, understate how ground varies.
_LOWEST_LIMITS, _LEAST_GAPS = np.array([1.5, -0.5, 0.0]), np.array([1.0, 1.0, 0.15])
# Log odds stop at MOST_ODDS, so no ground could pass a limit that lay there.
_HIGHEST_LIMITS = np.array([MOST_ODDS - 0.5, MOST_ODDS - 0.5, np.inf])
_SEEN_ALLOWANCE = np.array([1.0, 0.5, 0.05])  # learned ground scores lower than new ground like it
# Other light seldom raises both colour and texture, but a similar site brings both near their limits.
_TOGETHER = 0.8


def fits(
    examples: Sequence[Example],
    held: np.ndarray,
    taught: tuple[Sequence[Example], Sequence[Example]],
    trial: Fit,
    zoom: float,
    rng: np.random.Generator,
    progress: Progress,
) -> tuple[Familiarity, Familiarity]:
    """One for the `trial`, which has seen nothing of the `held` examples, and one that has learned from all.

    `taught` is the ground that a teacher labelled for each of the two.
    """
    span, classes = cells_across(trial.tile), len(examples[0].areas)
    describe = partial(
        block_views, zoom=zoom, classify=partial(_memberships, trial), rng=rng, progress=progress
    )
    views = describe(examples, _CELLS)
    early, late = (describe(each, _TAUGHT_CELLS) if each else [] for each in taught)
    blocks = sum(view.labels.size for view in views)
    steps = int(np.clip(blocks / _BLOCKS_A_STEP, _FEWEST_STEPS, _MOST_STEPS))
    fit = partial(_Scorer.of, classes=classes, span=span, steps=steps, rng=rng)
    kept, unseen = ([view for view in views if held[view.source] == wanted] for wanted in (False, True))

    found, sources = [], rng.permutation(sorted({view.source for view in kept}))
    folds = np.array_split(sources, min(_FOLDS, len(sources))) if len(sources) > 1 else []
    for done, fold in enumerate(map(set, folds), 1):
        names = {examples[source].name for source in fold}
        seen = [view for view in kept if view.source not in fold]
        seen += [view for view in early if taught[0][view.source].name not in names]
        if any((view.labels != UNLABELLED).any() for view in seen):
            found.append(fit(seen).scores([view for view in kept if view.source in fold]))
        progress("Learning what is familiar", done, len(folds))
    first = fit(kept + early)
    if not sum(map(len, found)):  # one image, or each with classes of its own
        found = [first.scores(kept) + _SEEN_ALLOWANCE]
    last = fit(views + late) if unseen or late else first
    small = np.median([max(example.size) for example in examples]) * zoom <= 1.5 * WINDOW
    tails = _SMALL_IMAGE_TAILS if small else _PHOTO_TAILS
    return first.limited(found, tails), last.limited([*found, first.scores(unseen)], tails)


def _memberships(fit: Fit, view: Bytes) -> np.ndarray:
    codes = cast(Learned, fit.description).code(view, CELL * cells_across(fit.tile)).codes
    return fit.containers.decide(codes.reshape(-1, codes.shape[2]))[1].reshape(*codes.shape[:2], -1)


class _Scorer(NamedTuple):
    """A familiarity without limits yet, the blocks of each label that it saw, and a tile's side in cells."""

    familiarity: Familiarity
    seen: np.ndarray
    span: int

    @classmethod
    def of(
        cls, views: list[BlockView], classes: int, span: int, steps: int, rng: np.random.Generator
    ) -> "_Scorer":
        features = np.vstack(
            [v.blocks[..., : v.labels.shape[1]].swapaxes(1, 2).reshape(v.labels.size, -1) for v in views]
        )
        labels = np.concatenate([view.labels.ravel() for view in views])
        network = fit_contrast(features, labels, classes, steps, rng)
        gaussians = fit_gaussians(np.vstack([view.strips for view in views]), rng)
        unset = np.zeros(SCORES, np.float32)
        return cls(Familiarity(*network, *gaussians, unset, unset), np.bincount(labels, minlength=256), span)

    def scores(self, views: list[BlockView]) -> np.ndarray:
        """Blocks × 3: the averaged scores of labelled ground, in the views whose classes it knows."""
        shown = sum(np.bincount(view.labels.ravel(), minlength=256) for view in views)
        known = self.seen > _SEEN_ENOUGH * (self.seen + shown)
        known[UNLABELLED] = True
        means = [np.empty((0, SCORES), np.float32)]
        for view in views:
            if known[view.labels].all():
                evidence = FrameFamiliarity(self.familiarity, *view.labels.shape)
                evidence.add(0, view.blocks, view.strips)
                means.append(evidence.scores(view.memberships, self.span)[view.labels != UNLABELLED])
        return np.vstack(means)

    def limited(self, found: list[np.ndarray], tails: np.ndarray) -> Familiarity:
        """The familiarity, with limits that hold all but the `tails` of these scores of known ground."""
        scores = np.vstack(found)
        usual, edges = np.median(scores, axis=0), np.quantile(scores, 1 - tails, axis=0).diagonal()
        limits = np.maximum.reduce([np.minimum(edges, _HIGHEST_LIMITS), _LOWEST_LIMITS, usual + _LEAST_GAPS])
        return msgspec.structs.replace(
            self.familiarity,
            usual=usual.astype(np.float32),
            limits=limits.astype(np.float32),
            together=_TOGETHER,
        )
