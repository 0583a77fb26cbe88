"""What the Train button does: trains a model from the label files, scores it and delivers it."""

import threading
from collections.abc import Iterator, Mapping, Sequence
from contextlib import closing
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Protocol

from overfly.shared.errors import OverflyError
from overfly.shared.imaging.images import find_images
from overfly.shared.model import model_file
from overfly.shared.model.model import Model
from overfly.shared.recognizer import Recognizer
from overfly.station.apart import run_apart
from overfly.station.finished.finished_map import FinishedMap
from overfly.trainer.fit import Progress


@dataclass(frozen=True, slots=True)
class Delivery:
    """The result of delivering a model: sentences for the user, and a map if one was made."""

    lines: Sequence[str]
    map: FinishedMap | None = None


class Destination(Protocol):
    """What happens to a model once it is trained."""

    action: str  # on the button, such as "Train"
    name: str  # of the model, as the report's title

    def objection(self, classes: Sequence[str]) -> str | None:
        """A sentence that the user must accept before a model of these classes is trained, or None."""

    def deliver(self, model: Model, progress: Progress) -> Iterator[Delivery]:
        """Save, send or use the model, yielding after each step. Raises OverflyError or OSError.

        `progress` raises when the user has pressed Stop.
        """


@dataclass(frozen=True, slots=True)
class Lesson:
    """What a model learns from besides the label files."""

    unlabelled: Sequence[Path] = ()  # folders of pictures for the teacher
    teacher: bool | Path = True  # as for `train`
    interest: Sequence[str] = ()
    colours: Mapping[str, str] = field(default_factory=dict)  # the user's own codes, by class


@dataclass(slots=True)
class TrainingOutcome:
    """The results of a training so far. Each field is filled as soon as it is ready."""

    number: int = 0
    step: tuple[str, int, int] | None = None  # while it runs
    error: str | None = None
    model: Model | None = None
    scores: dict[str, Any] | None = None  # as `evaluate --json`, with `held_out` and `notes`
    resolutions: dict[str, float | None] = field(default_factory=dict)  # by photo, as alignment solved them
    report: str | None = None
    lines: list[str] = field(default_factory=list)
    map: FinishedMap | None = None


class _Stopped(Exception):
    pass


class TrainingRuns:
    """Runs one training at a time, in the background. `outcome` is the latest."""

    def __init__(self, destination: Destination, lesson: Lesson) -> None:
        self.destination, self.lesson = destination, lesson
        self.outcome = TrainingOutcome()
        self._lock = threading.Lock()
        self._stop = threading.Event()
        self._thread: threading.Thread | None = None

    def start(self, files: Sequence[Path]) -> None:
        """Train from these label files, unless a training is under way."""
        with self._lock:
            if not self.outcome.step:
                self._stop.clear()
                self.outcome = TrainingOutcome(self.outcome.number + 1, ("Starting", 0, 1))
                self._thread = threading.Thread(target=self._run, args=(files, self.outcome), daemon=True)
                self._thread.start()

    def stop(self) -> None:
        """End the training, if there is one, and wait for that."""
        self._stop.set()
        if self._thread:
            self._thread.join()

    def _run(self, files: Sequence[Path], outcome: TrainingOutcome) -> None:
        def progress(task: str, done: int, total: int) -> None:
            if self._stop.is_set():
                raise _Stopped
            outcome.step = task, done, total

        try:
            with closing(
                run_apart(_train, files, self.lesson, self.destination.name, progress=progress)
            ) as parts:
                blob, outcome.scores, outcome.resolutions = next(parts)
                outcome.model = model_file.decode(blob)
                try:
                    for delivery in self.destination.deliver(outcome.model, progress):
                        outcome.lines = [*outcome.lines, *delivery.lines]
                        outcome.map = delivery.map or outcome.map
                except (OverflyError, OSError) as error:
                    outcome.error = str(error)
                outcome.report = next(parts)  # which was written meanwhile
        except _Stopped:
            outcome.error = "Stopped."
        except Exception as error:  # the page must not wait for ever, or show nothing
            outcome.error = str(error) or repr(error)
        finally:
            outcome.step = None


def _train(files: Sequence[Path], lesson: Lesson, name: str, progress: Progress) -> Iterator[Any]:
    """Yields the model's bytes with its scores and the photos' resolutions, and then the report."""
    from overfly.station.solved_photos import with_solved_photos
    from overfly.trainer.readers import read_datasets
    from overfly.trainer.readers.unlabelled import with_unlabelled
    from overfly.trainer.scoring.evaluation import evaluate
    from overfly.trainer.training import train

    folders = [
        each for each in lesson.unlabelled if each.is_dir() and find_images([each])
    ]  # a card may be out
    dataset = with_unlabelled(read_datasets(files, progress), (), folders)
    dataset = with_solved_photos(dataset, progress)
    colours = [f"{name}={code}" for name, code in lesson.colours.items() if name in dataset.classes]
    result = train(
        dataset, interest=lesson.interest, colours=colours, teacher=lesson.teacher, progress=progress
    )
    trial = result.trial
    scores = trial.scores if trial else evaluate(Recognizer(result.model), result.dataset, False, progress)
    facts = scores.as_dict() | {"held_out": bool(trial), "notes": result.notes}
    resolutions = {each.name: each.ground_resolution for each in (*dataset.examples, *dataset.unlabelled)}
    yield model_file.encode(result.model), facts, resolutions

    from overfly.trainer.report.page import render  # only now, so that the model does not wait for matplotlib

    yield render(result, name, lambda *_: None)
