"""The default method: the paper's decision rule over a learned description (docs/internals/method.md)."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import partial
from typing import TYPE_CHECKING

import msgspec
import numpy as np

from overfly.shared.kernels.cells import CELL
from overfly.shared.model.containers import Containers
from overfly.shared.model.learned import cells_across
from overfly.shared.model.learned.integers import IntegerLearned
from overfly.shared.model.model import Model
from overfly.shared.recognizer import Recognizer
from overfly.trainer.data.dataset import Dataset
from overfly.trainer.data.split import chosen, hold_out
from overfly.trainer.fit import Curve, Fit, Progress, silent
from overfly.trainer.learned import familiarity, sizes
from overfly.trainer.learned.batches import Batch, Batches
from overfly.trainer.learned.centres import FEW_A_CLASS, MOST_A_CLASS, place_centres
from overfly.trainer.learned.code import Code, Tiles, fit_code
from overfly.trainer.learned.descent import descend
from overfly.trainer.learned.network import Network
from overfly.trainer.learned.pool import gather, labelled_cells
from overfly.trainer.learned.radii import Radii, RadiusSample, fit_radii
from overfly.trainer.learned.refinement import refined
from overfly.trainer.scoring.evaluation import evaluate

if TYPE_CHECKING:
    from overfly.trainer.teacher.labelling import Teacher

TUNING = 0.12  # the share of images that choose r* and the radii
FEWEST_STEPS, MOST_STEPS = 400, 5000
MOST_BLENDED_STEPS = 10_000  # for images labelled whole, whose steps are cheaper
TAUGHT_STEPS = 2000  # the fewest with a teacher
CELLS_A_STEP = 25
_TELLING = 500  # labelled cells; fewer would overrule the teacher's size of tile by chance
_TILES = 30_000  # that lay out the bits and the centres


def fits(
    dataset: Dataset,
    held: np.ndarray,
    tile: int | None = None,
    seed: int = 0,
    progress: Progress = silent,
    teacher: "Teacher | None" = None,
) -> tuple[Fit, Fit]:
    """A fit that has seen nothing of the `held` examples, and the same after learning from all."""
    rng, examples = np.random.default_rng(seed), dataset.examples
    tuning = np.zeros(len(examples), bool)
    tuning[~held] = hold_out(chosen(examples, ~held), TUNING, rng)
    both = _tile_fits(dataset, held, tuning, tile, rng, progress, teacher)
    return both if tile else refined(dataset, ~held & ~tuning, tuning, both, rng, progress)


def _tile_fits(
    dataset: Dataset,
    held: np.ndarray,
    tuning: np.ndarray,
    tile: int | None,
    rng: np.random.Generator,
    progress: Progress,
    teacher: "Teacher | None",
) -> tuple[Fit, Fit]:
    """The two fits without refiners. Their pool is freed before a refiner's squares are cut."""
    examples = dataset.examples
    tiles = sizes.candidates(examples, teacher.step if teacher else None)
    enough = labelled_cells(chosen(examples, tuning)) > (_TELLING if teacher else 0)
    tiles = [tile] if tile else tiles[: None if enough else 1]
    # The trial's teacher is fitted without the labels that tune and score the trial.
    early, late = (
        (teacher.for_trial(chosen(examples, ~held & ~tuning)), teacher.for_model()) if teacher else ([], [])
    )
    zoom = CELL * cells_across(tiles[0]) / tiles[0]
    pool = gather(examples, zoom, rng, progress, (early, late))
    surroundings = any(example.read_mask for example in examples)
    most = MOST_STEPS if surroundings else MOST_BLENDED_STEPS
    steps = int(
        np.clip(labelled_cells(examples) / CELLS_A_STEP, TAUGHT_STEPS if late else FEWEST_STEPS, most)
    )

    def batches(which: np.ndarray, taught_early: bool = False, taught_late: bool = False) -> Batches:
        return Batches(
            pool, np.append(which, np.repeat([taught_early, taught_late], [len(early), len(late)]))
        )

    seen, unseen = batches(~held & ~tuning, taught_early=True), batches(tuning) if tuning.any() else None

    runs, scores, detailed = {}, {}, sizes.show_borders(examples) and sizes.detailed(pool)
    for size in tiles:
        most_centres = FEW_A_CLASS if size == CELL and detailed else MOST_A_CLASS
        run = runs[size] = _Run(Network(seen, surroundings, rng), size, most_centres, rng, progress)
        run.learn(f"Trying tiles of {size} px", seen, max(steps // 10, 200))
        if len(tiles) > 1:
            scores[size] = run.score(replace(dataset, examples=chosen(examples, tuning)), seen, unseen)
    whole_images = 0 if surroundings else int(tuning.sum())
    best = runs[sizes.winner(scores, whole_images, detailed) if scores else tiles[0]]

    best.learn("Learning the description", seen, steps // 3)
    description, radii = best.radii(seen, unseen)
    tried = sorted(runs)
    criteria = np.array([runs[size].criterion if scores else radii.criterion for size in tried])
    trial = Fit(
        tile=best.tile,
        description=description,
        containers=radii.containers,
        by_tile=Curve(np.array(tried), criteria, criteria > 0, best.tile),
        by_delta=radii.by_delta,
        by_radius=radii.by_radius,
        tile_scores=np.array([scores[size] for size in tried]) if scores else None,
        notes=[
            f"Class '{name}' has no working area: on held-out tiles no radius tells it from its neighbour. "
            "Label more of it, or merge it with the class that it is taken for."
            for name, curve in zip(dataset.classes, radii.by_radius, strict=True)
            if not curve.working.any()
        ],
    )

    everything = batches(np.full(len(examples), True), taught_late=True)
    best.learn("Learning from every image", everything, steps)
    code, centres, owners = best.settle(everything)
    containers = Containers(centres, owners, radii.containers.radii)
    first, last = familiarity.fits(examples, held, (early, late), trial, zoom, rng, progress)
    return (
        replace(trial, description=msgspec.structs.replace(description, familiarity=first)),
        replace(
            trial,
            description=msgspec.structs.replace(best.description(code, everything), familiarity=last),
            containers=containers,
        ),
    )


@dataclass
class _Run:
    """One network, trained for one tile size."""

    network: Network
    tile: int
    centres: int  # the most for a class
    rng: np.random.Generator
    progress: Progress
    criterion: float = 0.0

    def draw(self, batches: Batches, blended: bool = False) -> Iterator[Batch]:
        return batches.draw(cells_across(self.tile), self.network.surroundings, self.rng, blended)

    def learn(self, task: str, batches: Batches, steps: int) -> None:
        tiles = self.draw(batches, blended=not self.network.surroundings)
        descend(self.network, tiles, steps, self.rng, partial(self.progress, task))

    def settle(self, batches: Batches) -> tuple[Code, np.ndarray, np.ndarray]:
        """The code as learned so far, its centres and their classes."""
        tiles = Tiles.of(self.network, self.draw(batches), _TILES)
        code = fit_code(self.network, tiles)
        return code, *place_centres(self.network, code, tiles, self.centres, self.rng)

    def description(self, code: Code, batches: Batches) -> IntegerLearned:
        return self.network.description(code.bit_layer, code.tolerances, self.draw(batches))

    def radii(self, seen: Batches, unseen: Batches | None) -> tuple[IntegerLearned, Radii]:
        code, centres, owners = self.settle(seen)
        sample = RadiusSample.of(self.network, self.draw(unseen) if unseen else None, self.draw(seen))
        return self.description(code, seen), fit_radii(sample, code, centres, owners)

    def score(self, tuning: Dataset, seen: Batches, unseen: Batches | None) -> float:
        """By pixels where there are masks, so that a coarse tile pays for the mixed ground it covers."""
        description, radii = self.radii(seen, unseen)
        self.criterion = radii.criterion
        model = Model(
            classes=tuning.classes,
            interest=(),
            tile=self.tile,
            description=description,
            containers=radii.containers,
        )
        scores = evaluate(Recognizer(model), tuning, best_guess=True)
        return scores.miou if scores.unit == "pixels" else scores.mean_recall
