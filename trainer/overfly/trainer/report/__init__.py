"""The report of a training or an evaluation: one HTML file that needs no network and no scripts."""

from collections.abc import Sequence
from pathlib import Path

from overfly.shared.errors import OverflyError
from overfly.shared.recognizer import Recognizer
from overfly.shared.results import write_result
from overfly.trainer.data.dataset import Dataset
from overfly.trainer.fit import Progress, silent
from overfly.trainer.readers.merge import merge
from overfly.trainer.report.page import render, render_evaluation
from overfly.trainer.scoring.evaluation import evaluate_ways, match_classes
from overfly.trainer.scoring.scores import Scores
from overfly.trainer.training import Training, Trial


def write_report(training: Training, path: Path, model: Path, progress: Progress = silent) -> None:
    """Write the HTML report of a training to `path`. `model` is where the model was saved."""
    try:
        _write(path, render(training, model.name, progress))
    except (OSError, OverflyError) as error:
        raise OverflyError(f"The model {model} is saved, but not the report: {error}") from error


def write_evaluation(
    recognizer: Recognizer,
    dataset: Dataset,
    path: Path,
    models: Sequence[Path],
    other: Scores | None = None,
    progress: Progress = silent,
) -> None:
    """Write the HTML report of a model on labelled images, compared with any `other` model's scores.

    `models` are the files of the one, or of both.
    """
    dataset = merge([dataset], match_classes(recognizer.model.classes, dataset.classes)[0])
    trial = Trial(recognizer.model, *evaluate_ways(recognizer, dataset, (False, True), progress))
    _write(path, render_evaluation(trial, dataset, [model.name for model in models], other, progress))


def _write(path: Path, page: str) -> None:
    # File names that are not valid UTF-8 reach Python as lone surrogates.
    write_result(path, page.encode(errors="backslashreplace"))
