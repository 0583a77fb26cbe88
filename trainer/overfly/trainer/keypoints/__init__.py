"""Trains a scene model (docs/models/scenes.md)."""

from collections.abc import Callable, Sequence
from typing import TypeVar

import numpy as np

from overfly.shared.errors import DataError
from overfly.shared.model.scenes import orb
from overfly.shared.model.scenes.classic import Letter
from overfly.shared.model.scenes.found import FEWEST
from overfly.shared.model.scenes.kinds import framed
from overfly.shared.text import listed
from overfly.trainer.data.dataset import Dataset, Example
from overfly.trainer.fit import Fit, Progress
from overfly.trainer.keypoints import classic, kinds, places
from overfly.trainer.keypoints.options import SceneOptions
from overfly.trainer.keypoints.references import Reference, most_varied, one_place, usual_zoom
from overfly.trainer.workers import SMALL, in_order

T = TypeVar("T")
R = TypeVar("R")
MOST_PICTURES = 2000  # that are learned from, shared equally among the classes
_CANDIDATES = 30  # for the reference views of a place


def fits(
    dataset: Dataset, held: np.ndarray, options: SceneOptions, seed: int, progress: Progress
) -> tuple[Fit, Fit]:
    """A fit that has seen nothing of the held images, and one that has learned from all."""
    job = _Job(dataset, held, options, seed, progress)
    variant = options.variant
    if variant is None:
        verdicts = [verdict for verdict in map(one_place, job.references) if verdict is not None]
        variant = "places" if 3 * sum(verdicts) >= len(verdicts) else "kinds"
        if not verdicts:
            job.notes.append("One picture a class was taken to show places. If not, use --variant kinds.")
    fit = job.places() if variant == "places" else job.kinds() if variant == "kinds" else job.classic(variant)
    final = fit(set(dataset.examples))
    final.notes.extend(job.notes)
    return fit(set(dataset.examples) - job.held) if job.held else final, final


class _Job:
    """Each variant finds keypoints once, and gives a function that fits to some of the pictures."""

    def __init__(
        self, dataset: Dataset, held: np.ndarray, options: SceneOptions, seed: int, progress: Progress
    ) -> None:
        self.classes, self.options, self.seed, self.progress = dataset.classes, options, seed, progress
        self.held = {dataset.examples[index] for index in np.flatnonzero(held)}
        self.notes: list[str] = []
        groups: list[list[Example]] = [[] for _ in self.classes]
        for index in self._rng().permutation(len(held)):
            groups[dataset.examples[index].areas.argmax()].append(dataset.examples[index])
        groups = [sorted(group, key=self.held.__contains__) for group in groups]
        most = max(MOST_PICTURES // len(groups), _CANDIDATES)
        if any(len(group) > most for group in groups):
            self.notes.append(f"At most {most} pictures of each class were learned from, drawn at random.")
        self.examples = [example for group in groups for example in group[:most]]
        self.zoom = usual_zoom(dataset.examples)
        self.references = [
            [Reference(example, self.zoom, options.keypoints) for example in group[:_CANDIDATES]]
            for group in groups
        ]

    def places(self) -> Callable[[set[Example]], Fit]:
        self._note_blanks([each.example for group in self.references for each in group if each.blank])
        groups = [[each for each in group if not each.blank] for group in self.references]
        if loose := [name for name, g in zip(self.classes, groups, strict=True) if one_place(g) is False]:
            self.notes.append(
                f"The pictures of {listed(loose, 64)} do not match one another, so only views close to them "
                "will be recognised. If they show a kind of thing and not one place, use --variant kinds."
            )
        studies: dict[Reference, places.Study] = {}

        def fit(allowed: set[Example]) -> Fit:
            most = places.views_a_class(len(groups))
            kept = [r for g in groups for r in most_varied([r for r in g if r.example in allowed], most)]
            self._require([each.example for each in kept])
            new = [each for each in kept if each not in studies]
            studies.update(zip(new, self._each(places.study, new), strict=True))
            chosen = [studies[each] for each in kept]
            return places.fit(chosen, len(groups), self.zoom, self.options.keypoints, self._rng())

        return fit

    def kinds(self) -> Callable[[set[Example]], Fit]:
        count = self.options.keypoints
        pictures = self._described(
            lambda example, rng: kinds.describe(example, len(self.examples), count, rng)
        )
        strangers = kinds.strangers(len(pictures), count, self._rng())

        def fit(allowed: set[Example]) -> Fit:
            kept = self._require([example for example in pictures if example in allowed])
            return kinds.fit([pictures[e] for e in kept], strangers, len(self.classes), count, self._rng())

        return fit

    def classic(self, letter: Letter) -> Callable[[set[Example]], Fit]:
        count = self.options.keypoints
        schedule = classic.Schedule(self.options.update or "winner", self.options.epochs)

        def describe(example: Example, _: np.random.Generator) -> np.ndarray | None:
            descriptors = orb.strongest(framed(example.read_image()), count, colour=False).descriptors
            return descriptors if len(descriptors) >= FEWEST else None

        pictures = self._described(describe)

        def fit(allowed: set[Example]) -> Fit:
            kept = self._require([example for example in pictures if example in allowed])
            descriptors, labels = [pictures[e] for e in kept], np.array([e.label for e in kept])
            return classic.fit(descriptors, labels, letter, schedule, count, self._rng(), self.progress)

        return fit

    def _rng(self, stream: int = 0) -> np.random.Generator:
        return np.random.default_rng([self.seed, stream])

    def _each(self, work: Callable[[T, np.random.Generator], R], items: Sequence[T]) -> list[R]:
        """In threads, each item with random numbers of its own."""
        results, numbers = [], range(len(items))
        for result in in_order(lambda n: work(items[n], self._rng(n + 1)), numbers, lambda _: SMALL):
            results.append(result)
            self.progress("Finding keypoints", len(results), len(items))
        return results

    def _described(self, work: Callable[[Example, np.random.Generator], R | None]) -> dict[Example, R]:
        results = dict(zip(self.examples, self._each(work, self.examples), strict=True))
        self._note_blanks([example for example, result in results.items() if result is None])
        return {example: result for example, result in results.items() if result is not None}

    def _note_blanks(self, examples: list[Example]) -> None:
        if examples:
            self.notes.append(f"Left out, for want of keypoints: {listed([e.name for e in examples])}.")

    def _require(self, examples: list[Example]) -> list[Example]:
        labels = {example.label for example in examples}
        if lacking := [name for label, name in enumerate(self.classes) if label not in labels]:
            raise DataError(
                f"Too few pictures of {listed(lacking, 64)} have keypoints. A scene needs corners, "
                "and 64 px or more each way. For smooth ground cover, leave out --method keypoints."
            )
        return examples
