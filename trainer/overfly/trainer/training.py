"""From labelled images to a model, with scores on images that were kept from a trial of it."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
from threadpoolctl import threadpool_limits

from overfly.shared.errors import DataError
from overfly.shared.model.learned import MIN_TILE
from overfly.shared.model.model import MAX_TILE, Model
from overfly.shared.recognizer import Recognizer
from overfly.trainer import keypoints, learned, paper
from overfly.trainer.data.dataset import Dataset
from overfly.trainer.data.names import fold, listed
from overfly.trainer.data.scale import to_one_scale
from overfly.trainer.data.split import chosen, hold_out
from overfly.trainer.fit import Fit, Progress, silent
from overfly.trainer.keypoints.options import SceneOptions
from overfly.trainer.keypoints.scenes import as_scenes
from overfly.trainer.scoring.evaluation import evaluate_ways
from overfly.trainer.scoring.scores import Scores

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


def train(
    dataset: Dataset,
    *,
    method: str = "learned",
    tile: int | None = None,
    interest: Sequence[str] = (),
    seed: int = 0,
    scenes: SceneOptions | None = None,
    progress: Progress = silent,
) -> Training:
    """Learn a model from labelled images, and score a trial of it on images that were held out.

    `method` is "learned", "paper" or "keypoints", which `scenes` tunes. Without `tile`, the size is searched
    for. `interest` names the classes that become zones. Raises DataError for data or options that cannot be
    used.
    """
    zones = _classes_named(interest, dataset.classes)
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
    held = hold_out(dataset.examples, HELD_OUT, np.random.default_rng(seed))

    def model_of(fit: Fit) -> Model:
        return Model(
            classes=dataset.classes,
            interest=zones,
            tile=fit.tile,
            description=fit.description,
            containers=fit.containers,
            image_size=(int(size[0]), int(size[1])),
            ground_resolution=resolution,
        )

    # The matrices are too small to share, and one thread gives one result whatever the number of cores.
    with threadpool_limits(1, "blas"):
        first, final = _fits(method, dataset, held, tile, scenes or SceneOptions(), seed, progress)
    trial = None
    if held.any():
        model, test = model_of(first), replace(dataset, examples=chosen(dataset.examples, held))
        trial = Trial(model, *evaluate_ways(Recognizer(model), test, (False, True), progress))
    notes = (*dataset.notes, *final.notes, *_holding_notes(dataset, trial))
    return Training(model_of(final), final, trial, dataset, notes)


def _fits(
    method: str,
    dataset: Dataset,
    held: np.ndarray,
    tile: int | None,
    scenes: SceneOptions,
    seed: int,
    progress: Progress,
) -> tuple[Fit, Fit]:
    """A fit that has seen nothing of the held images, and one that has learned from all."""
    if method == "learned":
        return learned.fits(dataset, held, tile, seed, progress)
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


def _holding_notes(dataset: Dataset, trial: Trial | None) -> list[str]:
    if trial is None:
        return [
            "There are no held-out scores: no image could be spared without losing most of a class, "
            "so all were trained on. Label more images, and score them with `overfly evaluate`."
        ]
    unscored = [name for name, count in zip(dataset.classes, trial.scores.support, strict=False) if not count]
    if not unscored:
        return []
    return [
        f"Too few images show {listed(unscored, 64)} to hold one out. Those images stayed in training, "
        "and the scores leave these classes out. Label them in more images to have them scored."
    ]
