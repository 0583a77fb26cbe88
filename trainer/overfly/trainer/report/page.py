"""Puts the report's sections together."""

from importlib.resources import files

from overfly.shared.seals import ResultKind
from overfly.trainer.data.names import counted
from overfly.trainer.fit import Progress
from overfly.trainer.report.advice import advise
from overfly.trainer.report.facts import class_facts
from overfly.trainer.report.markup import class_tags, section, text
from overfly.trainer.report.pictures import Pictures
from overfly.trainer.report.plots import plots
from overfly.trainer.report.tables import class_table, confusion, headline
from overfly.trainer.training import Training

OPENING = (
    '<!doctype html>\n<html lang="en">\n<meta charset="utf-8">\n<meta name="generator" content="Overfly">\n'
)
_POLICY = "default-src 'none'; img-src data:; style-src 'unsafe-inline'"
_MOST_NOTES = 100


def render(training: Training, name: str, progress: Progress) -> str:
    """The whole report as HTML. `name` is that of the model's file."""
    model, trial = training.model, training.trial
    facts, tags = class_facts(training), class_tags(model.classes)
    about = [
        f"{len(model.classes)} classes from {counted(len(training.dataset.examples), 'image')}",
        f"{model.method} method",
        model.kind.unit(model.tile, model.ground_resolution),
    ]
    parts = [
        f"<header><p>Overfly training report</p><h1>{text(name)}</h1><p>{' · '.join(about)}</p></header>"
    ]
    if trial:
        parts += [
            headline(trial),
            f'<p class="quiet">Scores, mistakes and overlays are those of a trial model, on '
            f"{counted(len(trial.scores.images), 'image')} held out from it. "
            "The saved model learned from every image.</p>",
        ]
    advice = "".join(f"<li><b>{text(a.action)}</b> {text(a.reason)}</li>" for a in advise(training, facts))
    parts += [section("What to do next", "", f"<ol>{advice}</ol>"), class_table(facts, tags, bool(trial))]
    if trial:
        parts += [confusion(trial.scores, tags), *Pictures(trial, tags, progress).sections()]
    parts.append(plots(training.fit, tags, progress))
    if notes := list(training.notes[:_MOST_NOTES]):
        if more := len(training.notes) - len(notes):
            notes.append(f"And {more:,} more, which were printed during training.")
        parts.append(
            section("Notes from training", "", "<ul>", *(f"<li>{text(n)}</li>" for n in notes), "</ul>")
        )
    return "\n".join(
        [
            f"{OPENING}<!-- {ResultKind.REPORT.seal} -->",
            f'<meta http-equiv="Content-Security-Policy" content="{_POLICY}">',
            '<meta name="viewport" content="width=device-width, initial-scale=1">',
            f"<title>{text(name)}: training report</title>",
            f"<style>\n{files(__package__).joinpath('style.css').read_text(encoding='utf-8')}</style>",
            "<main>",
            *parts,
            "</main>\n</html>\n",
        ]
    )
