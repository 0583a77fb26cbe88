"""From labelled images to a model, with scores on images that were kept from a trial of it."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np
from threadpoolctl import threadpool_limits

from overfly.shared.errors import DataError
from overfly.shared.model.colours import read_colours
from overfly.shared.model.learned import MIN_TILE
from overfly.shared.model.model import MAX_TILE, Model
from overfly.shared.recognizer import Recognizer
from overfly.shared.text import listed
from overfly.trainer import keypoints, learned, paper
from overfly.trainer.data.dataset import Dataset
from overfly.trainer.data.held_out import HeldOut, hold_out_places
from overfly.trainer.data.names import fold
from overfly.trainer.data.places import on_one_object
from overfly.trainer.data.scale import to_one_scale
from overfly.trainer.data.split import chosen
from overfly.trainer.fit import Fit, Progress, silent
from overfly.trainer.keypoints.options import SceneOptions
from overfly.trainer.keypoints.scenes import as_scenes
from overfly.trainer.scoring.evaluation import evaluate_ways
from overfly.trainer.scoring.scores import Scores
from overfly.trainer.teacher import teacher_for

if TYPE_CHECKING:
    from overfly.trainer.teacher.labelling import Teacher

HELD_OUT = 0.15


@dataclass(frozen=True, slots=True)
class Trial:
    """The model as it was before it saw the held-out images, and how it did on them."""

    model: Model
    scores: Scores
    best_guess: Scores


@dataclass(frozen=True, slots=True)
class Training:
    """The result of `train`: the model, and all that the report says of it."""

    model: Model  # learned from every image
    fit: Fit
    trial: Trial | None  # None when no image could be spared
    dataset: Dataset  # at the model's scale
    notes: tuple[str, ...]
    on_one_object: tuple[str, ...] = ()  # the classes whose labels are all of one object or patch


def train(
    dataset: Dataset,
    *,
    method: str = "learned",
    tile: int | None = None,
    interest: Sequence[str] = (),
    colours: Sequence[str] = (),
    seed: int = 0,
    scenes: SceneOptions | None = None,
    teacher: bool | Path = True,
    progress: Progress = silent,
) -> Training:
    """Learn a model from labelled images, and score a trial of it on images that were held out.

    `method` is "learned", "paper" or "keypoints", which `scenes` tunes. Without `tile`, the size is searched
    for. `interest` names the classes that become zones, and `colours` are such as "water=#0066cc". Sparse
    areas get a `teacher` unless that is False; a path is the folder of its weights. Raises DataError, or
    ModelError, for data or options that cannot be used.
    """
    zones = _classes_named(interest, dataset.classes)
    codes = {name: code for name, code in read_colours(colours, dataset.classes).items() if code}
    if tile is not None and not MIN_TILE <= tile <= MAX_TILE:
        raise DataError(
            f"The tile is {tile} px; expected {MIN_TILE} to {MAX_TILE}. Leave it out to search for one."
        )
    if method == "keypoints":
        if tile is not None:
            raise DataError(
                "--method keypoints recognises a picture whole, and has no tiles. Leave out --tile."
            )
        dataset = as_scenes(dataset)
    elif scenes not in (None, SceneOptions()):
        raise DataError("--variant, --keypoints, --epochs and --update need --method keypoints.")
    dataset, resolution = to_one_scale(dataset)
    size = Counter(example.size for example in dataset.examples).most_common(1)[0][0]
    held = hold_out_places(dataset.examples, HELD_OUT, np.random.default_rng(seed))

    def model_of(fit: Fit) -> Model:
        return Model(
            classes=dataset.classes,
            interest=zones,
            tile=fit.tile,
            description=fit.description,
            containers=fit.containers,
            image_size=(int(size[0]), int(size[1])),
            ground_resolution=resolution,
            colours={name: code for name, code in codes.items() if name in dataset.classes},
        )

    # The matrices are too small to share, and one thread gives one result whatever the number of cores.
    with threadpool_limits(1, "blas"):
        tutor, taught = teacher_for(dataset, held, teacher if method == "learned" else False, seed, progress)
        first, final = _fits(
            method, dataset, held.which, tile, scenes or SceneOptions(), tutor, seed, progress
        )
    if tutor and tutor.damaged:
        dataset = replace(dataset, partial=True)
    trial = None
    if held.test:
        model, test = model_of(first), replace(dataset, examples=held.test)
        trial = Trial(model, *evaluate_ways(Recognizer(model), test, (False, True), progress))
    lone = () if method == "keypoints" else on_one_object(dataset)
    notes = (*dataset.notes, *taught, *final.notes, *_holding_notes(dataset, trial, held, lone))
    return Training(model_of(final), final, trial, dataset, notes, lone)


def _fits(
    method: str,
    dataset: Dataset,
    held: np.ndarray,
    tile: int | None,
    scenes: SceneOptions,
    teacher: "Teacher | None",
    seed: int,
    progress: Progress,
) -> tuple[Fit, Fit]:
    """A fit that has seen nothing of the held images, and one that has learned from all."""
    if method == "learned":
        return learned.fits(dataset, held, tile, seed, progress, teacher)
    if method == "keypoints":
        return keypoints.fits(dataset, held, scenes, seed, progress)
    if method != "paper":
        raise DataError(f"There is no method '{method}'; expected learned, paper or keypoints.")
    final = paper.fit(dataset, tile, seed, progress)
    kept = replace(dataset, examples=chosen(dataset.examples, ~held))
    return paper.fit(kept, tile, seed, progress) if held.any() else final, final


def _classes_named(names: Sequence[str], classes: tuple[str, ...]) -> tuple[str, ...]:
    keys = {fold(name) for name in classes}
    if strangers := [name for name in names if fold(name) not in keys]:
        raise DataError(
            f"--interest names {listed(strangers)}, which the labels lack. They have {listed(classes, 64)}."
        )
    return tuple(name for name in classes if not names or fold(name) in map(fold, names))


def _holding_notes(
    dataset: Dataset, trial: Trial | None, held: HeldOut, lone: Sequence[str]
) -> Iterator[str]:
    for name in lone:
        yield (
            f"Class '{name}' rests on one object or patch of ground, so nothing here says how well the model "
            "finds another. Label more of it elsewhere."
        )
    unit = "image" if held.region is None else "place"
    if trial is None:
        yield (
            f"There are no held-out scores: no {unit} could be spared without losing most of a class, "
            f"so all were trained on. Label more {unit}s, and score them with `overfly evaluate`."
        )
        return
    if unscored := [name for name, n in zip(dataset.classes, trial.scores.support, strict=False) if not n]:
        yield (
            f"Too few {unit}s show {listed(unscored, 64)} to hold one out. Those {unit}s stayed in training, "
            f"and the scores leave these classes out. Label them in more {unit}s to have them scored."
        )
    if held.region is not None:
        yield "The scores are on held-out places: labelled ground that no training photo shows."
    elif dataset.unlabelled:
        yield (
            "Not every labelled photo could be placed on the ground, so whole images were held out. If they "
            "overlap the others, the scores are too high."
        )
