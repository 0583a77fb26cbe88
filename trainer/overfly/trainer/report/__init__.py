"""The training report: one HTML file that needs no network and no scripts."""

import tempfile
from pathlib import Path

from overfly.shared.errors import OverflyError
from overfly.shared.files import write_atomically
from overfly.trainer.fit import Progress, silent
from overfly.trainer.report.page import OPENING, render
from overfly.trainer.training import Training


def check_report_path(path: Path, model: Path) -> None:
    """Raise an error before training if the report could not be written here, or would destroy a file."""
    if path.is_dir() or not path.parent.is_dir():
        raise OverflyError(f"Cannot write the report {path}: expected a file name in a folder that exists.")
    if str(path.resolve()).casefold() == str(model.resolve()).casefold():
        raise OverflyError(f"{path} is to be the model. Give --report another name, such as report.html.")
    if path.exists() and not _replaceable(path):
        raise OverflyError(
            f"{path} exists and is not an Overfly report. Give --report another name, such as report.html."
        )
    try:
        tempfile.TemporaryFile(dir=path.parent).close()
    except OSError as error:
        raise OverflyError(
            f"Cannot write the report {path}: {error.strerror}. Choose another folder."
        ) from error


def _replaceable(path: Path) -> bool:
    if not path.is_file():
        return False
    with path.open("rb") as file:
        return file.read(len(OPENING)) in (b"", OPENING.encode())


def write_report(training: Training, path: Path, model: Path, progress: Progress = silent) -> None:
    """Write the HTML report of a training to `path`. `model` is where the model was saved."""
    try:
        # File names that are not valid UTF-8 reach Python as lone surrogates.
        write_atomically(path, render(training, model.name, progress).encode(errors="backslashreplace"))
    except (OSError, OverflyError) as error:
        raise OverflyError(f"The model {model} is saved, but not the report: {error}") from error
