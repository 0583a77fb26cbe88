"""Puts the report's sections together."""

from collections.abc import Iterator, Sequence

from overfly.shared.imaging.overlay import model_colours
from overfly.shared.model.model import Model
from overfly.shared.seals import ResultKind
from overfly.shared.text import counted
from overfly.trainer.data.dataset import Dataset
from overfly.trainer.fit import Progress
from overfly.trainer.report.advice import Advice, advise, advise_on_test
from overfly.trainer.report.facts import class_facts
from overfly.trainer.report.markup import class_tags, document, section, text
from overfly.trainer.report.pictures import Pictures
from overfly.trainer.report.plots import plots
from overfly.trainer.report.tables import class_table, comparison, confusion, headline
from overfly.trainer.scoring.scores import Scores
from overfly.trainer.training import Training, Trial

_MOST_NOTES = 100


def render(training: Training, name: str, progress: Progress) -> str:
    """The whole report of a training as HTML. `name` is that of the model's file."""
    model, trial = training.model, training.trial
    facts, tags = class_facts(training.dataset, trial), class_tags(model_colours(model))
    parts = []
    if trial:
        parts += [
            headline(trial),
            f'<p class="quiet">Scores, mistakes and overlays are those of a trial model, on '
            f"{counted(len(trial.scores.images), 'image')} held out from it. "
            "The saved model learned from every image.</p>",
        ]
    parts += [_to_do(advise(training, facts)), class_table(facts, tags, bool(trial))]
    if trial:
        parts += [confusion(trial.scores, tags), *Pictures(trial, tags, "Trial model", progress).sections()]
    parts += [plots(training.fit, tags, progress), *_notes(training.notes, "training")]
    about = f"{len(model.classes)} classes from {counted(len(training.dataset.examples), 'image')}"
    return _page("training", name, about, model, parts)


def render_evaluation(
    trial: Trial, dataset: Dataset, names: Sequence[str], other: Scores | None, progress: Progress
) -> str:
    """The report of a model on a data set in the order of its scores' classes.

    `names` are those of its file and, if there are `other` scores to compare with, of their model's.
    """
    facts, tags = class_facts(dataset, trial), class_tags(model_colours(trial.model, dataset.classes))
    parts = [
        headline(trial),
        '<p class="quiet">The scores hold if this ground played no part in training.</p>',
    ]
    if other:
        parts.append(comparison(names, trial.best_guess if other.best_guess else trial.scores, other))
    parts += [
        _to_do(advise_on_test(trial, facts)),
        class_table(facts, tags, True),
        confusion(trial.scores, tags),
    ]
    parts += [*Pictures(trial, tags, "Model", progress).sections(), *_notes(dataset.notes, "evaluation")]
    return _page(
        "evaluation", names[0], f"scored on {counted(len(trial.scores.images), 'image')}", trial.model, parts
    )


def _to_do(advice: Sequence[Advice]) -> str:
    items = "".join(f"<li><b>{text(each.action)}</b> {text(each.reason)}</li>" for each in advice)
    return section("What to do next", "", f"<ol>{items}</ol>")


def _notes(notes: Sequence[str], kind: str) -> Iterator[str]:
    if shown := list(notes[:_MOST_NOTES]):
        if more := len(notes) - len(shown):
            shown.append(f"And {more:,} more, which were printed during {kind}.")
        yield section(f"Notes from {kind}", "", "<ul>", *(f"<li>{text(n)}</li>" for n in shown), "</ul>")


def _page(kind: str, name: str, about: str, model: Model, parts: Sequence[str]) -> str:
    unit = (
        f"variant {model.require_scenes().variant}"
        if model.is_scene
        else model.kind.unit(model.tile, model.ground_resolution)
    )
    about = f"{about} · {model.method} method · {unit}"
    return document(kind, name, about, parts, ResultKind.REPORT)
