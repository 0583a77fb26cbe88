"""Trains the refiner, and judges it on images that it did not learn from."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial

import msgspec
import numpy as np

from overfly.shared.kernels.cells import CELL
from overfly.shared.kernels.learned.refinement import PIXEL_BYTES, STEPS
from overfly.shared.model.model import Model
from overfly.shared.model.refiner import Refiner
from overfly.shared.recognizer import Recognizer
from overfly.trainer.data.dataset import Dataset
from overfly.trainer.data.split import chosen
from overfly.trainer.fit import Fit, Progress
from overfly.trainer.learned import sizes
from overfly.trainer.learned.descent import DescentSchedule, Muon
from overfly.trainer.learned.pool import labelled_cells
from overfly.trainer.learned.refinement.network import FineNetwork
from overfly.trainer.learned.refinement.squares import Squares, cut_squares
from overfly.trainer.scoring.evaluation import evaluate

LEAST_CELLS = 10_000  # labelled; from fewer it would learn the images by heart
LEAST_GAIN = 0.02  # of mIoU, for the time that it takes in flight
# Where the smallest tiles won, detail is known to matter, and a brief trial on a few images can lose by luck.
MOST_LOSS = 0.03
FEWEST_STEPS, MOST_STEPS, CELLS_A_STEP = 600, 3000, 50
TRIAL_SHARE = 5  # the trial takes one step for so many of the final fit's
BALANCE = 0.5  # 0 weighs classes by their area, 1 equally
# Of memberships, for each class over a whole square. They are too often right on images that were trained on.
NOISE = 0.17
_RAREST = 1e-3  # added to each class's share of the ground
_PACE = DescentSchedule(0.01, 0.15)
_BATCH = 16  # squares
_NEW_SQUARES = 4  # cut for each step, so each is met about four times
_SAMPLE = 64  # squares that the network is whitened and rounded for


def refined(
    dataset: Dataset,
    seen: np.ndarray,
    tuning: np.ndarray,
    fits: tuple[Fit, Fit],
    rng: np.random.Generator,
    progress: Progress,
) -> tuple[Fit, Fit]:
    """The trial and the final fit, with refiners if the labels can teach one that is worth having.

    The trial's learns from the `seen` examples, and is judged on the `tuning` ones.
    """
    examples, (trial, final), cells = dataset.examples, fits, labelled_cells(dataset.examples)
    if not (tuning.any() and cells >= LEAST_CELLS and sizes.show_borders(examples)):
        return fits

    judges = replace(dataset, examples=chosen(examples, tuning))

    def score(fit: Fit) -> float:
        return evaluate(Recognizer(_model(fit, dataset)), judges, best_guess=True).miou

    if (plain := score(trial)) > 1 - LEAST_GAIN:
        return fits
    steps = int(np.clip(cells / CELLS_A_STEP, FEWEST_STEPS, MOST_STEPS))
    brief, report = steps // TRIAL_SHARE, partial(progress, "Trying finer tiles")
    squares = cut_squares(_model(trial, dataset), chosen(examples, seen), brief * _NEW_SQUARES, rng)
    network = FineNetwork(_sample(squares, rng), rng)
    trial = _with(trial, _learn(network, squares, brief, rng, report))
    if score(trial) < plain + (-MOST_LOSS if trial.tile == CELL else LEAST_GAIN):
        return fits
    squares = cut_squares(_model(final, dataset), examples, steps * _NEW_SQUARES, rng)
    report = partial(progress, "Learning finer tiles")
    return trial, _with(final, _learn(network, squares, steps, rng, report))


def _model(fit: Fit, dataset: Dataset) -> Model:
    return Model(
        classes=dataset.classes,
        interest=(),
        tile=fit.tile,
        description=fit.description,
        containers=fit.containers,
    )


def _with(fit: Fit, refiner: Refiner) -> Fit:
    return replace(fit, description=msgspec.structs.replace(fit.description, refiner=refiner))


def _sample(squares: Squares, rng: np.random.Generator) -> np.ndarray:
    return squares.inputs[rng.integers(len(squares.inputs), size=_SAMPLE)]


def _learn(
    network: FineNetwork,
    squares: Squares,
    steps: int,
    rng: np.random.Generator,
    report: Callable[[int, int], None],
) -> Refiner:
    """Train the network in place, and give it as it then flies."""
    classes = squares.inputs.shape[3] - PIXEL_BYTES
    weights = np.zeros(256, np.float32)
    areas = np.bincount(squares.labels[:, ::4, ::4].ravel(), minlength=classes)[:classes]
    weights[:classes] = (areas / areas.sum() + _RAREST) ** -BALANCE
    muon = Muon(network.values, network.decays, _PACE, steps, network.matrices)
    for step, batch in enumerate(rng.integers(len(squares.inputs), size=(steps, _BATCH)), 1):
        inputs = squares.inputs[batch].astype(np.float32)
        inputs[..., PIXEL_BYTES:] += NOISE * STEPS * rng.standard_normal((_BATCH, 1, 1, classes), np.float32)
        network.learn(inputs, squares.labels[batch], weights)
        muon.step(network.gradient)
        if step % 25 == 0 or step == steps:
            report(step, steps)
    return network.refiner(_sample(squares, rng))
