"""The training report: one HTML file that needs no network and no scripts."""

from pathlib import Path

from overfly.shared.errors import OverflyError
from overfly.shared.results import write_result
from overfly.trainer.fit import Progress, silent
from overfly.trainer.report.page import render
from overfly.trainer.training import Training


def write_report(training: Training, path: Path, model: Path, progress: Progress = silent) -> None:
    """Write the HTML report of a training to `path`. `model` is where the model was saved."""
    try:
        # File names that are not valid UTF-8 reach Python as lone surrogates.
        write_result(path, render(training, model.name, progress).encode(errors="backslashreplace"))
    except (OSError, OverflyError) as error:
        raise OverflyError(f"The model {model} is saved, but not the report: {error}") from error
