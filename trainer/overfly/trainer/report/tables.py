"""The headline scores, the table of classes and the confusion matrix."""

from collections.abc import Sequence

from overfly.trainer.report.advice import WEAK
from overfly.trainer.report.facts import ClassFacts
from overfly.trainer.report.markup import percent, score, section, text
from overfly.trainer.scoring.scoreboard import compared
from overfly.trainer.scoring.scores import Scores
from overfly.trainer.training import Trial

_ROOMY = 14  # classes; with more, the matrix's columns go by number


def headline(trial: Trial) -> str:
    """HTML cards of a trial's accuracy, mean recall, mean IoU and unknown share."""
    scores, guess = trial.scores, trial.best_guess
    cards = [
        (title, getattr(scores, key), f"{meaning}<br>{score(getattr(guess, key))} with best guess")
        for title, key, meaning in (
            ("Accuracy", "accuracy", f"of labelled {scores.unit} are right"),
            ("Mean recall", "mean_recall", "each class counts the same"),
            ("Mean IoU", "miou", "overlap of labels and answers"),
        )
    ]
    cards.append(
        ("Unknown", scores.unknown, f"of labelled {scores.unit} get no class,<br>which counts as wrong")
    )
    body = "".join(
        f"<div><dt>{t}</dt><dd><b>{score(v)}</b><small>{note}</small></dd></div>" for t, v, note in cards
    )
    return f'<dl class="cards">{body}</dl>'


def comparison(names: Sequence[str], first: Scores, second: Scores) -> str:
    """The HTML section with two models' scores on the same images, under their `names`."""
    heads = "<td></td>" + "".join(f"<th>{text(name)}</th>" for name in (*names, "Change"))
    rows = [
        f'<tr><th scope="row">{text(title)}</th><td>{score(a)}</td>'
        f"<td>{score(b)}</td><td>{b - a:+z.1%}</td></tr>"
        for title, a, b in compared(first, second)
    ]
    return section("Comparison", "The other sections are of the first model.", _table("classes", heads, rows))


def class_table(facts: Sequence[ClassFacts], tags: Sequence[str], scored: bool) -> str:
    """The HTML section with a row for each class; with held-out scores if `scored`."""
    total = sum(each.pixels for each in facts)
    heads = "<th>Class</th>"
    if scored:  # first, so that a phone shows them beside the name
        heads += '<th>Recall</th><th>Precision</th><th>IoU</th><th class="left">Most taken for</th>'
        heads += "<th>Held out</th>"
    heads += "<th>Images</th><th>Share of labels</th>"
    rows = [
        f'<tr><th scope="row">{tag}</th>{_scores_of(each, tags) if scored else ""}'
        f"<td>{each.images:,}</td><td>{text(percent(each.pixels / total))}</td></tr>"
        for each, tag in zip(facts, tags, strict=True)
    ]
    lead = "Recall is how much of a class the model finds; precision is how often that answer is right."
    return section("Classes", lead if scored else "", _table("classes", heads, rows))


def _scores_of(each: ClassFacts, tags: Sequence[str]) -> str:
    if each.recall is None:
        return '<td colspan="4" class="left quiet">not scored: no held-out image shows it</td><td>0</td>'
    bar = f'<span class="bar{" weak" * (each.recall < WEAK)}"><i style="width:{each.recall:.0%}"></i></span>'
    recall, precision, iou = ("–" if v is None else score(v) for v in (each.recall, each.precision, each.iou))
    rival = "unknown" if each.rival is None else tags[each.rival]
    mistake = f'{rival} <span class="quiet">{text(percent(each.lost))}</span>' if each.lost else "–"
    return (
        f'<td>{bar}<span class="figure">{recall}</span></td><td>{precision}</td>'
        f'<td>{iou}</td><td class="left">{mistake}</td><td>{each.held:,}</td>'
    )


def confusion(scores: Scores, tags: Sequence[str]) -> str:
    """The HTML section with the confusion matrix, each row in percent."""
    dense = len(tags) > _ROOMY
    answers = [*scores.classes, "unknown"]
    titles = [*map(str, range(1, len(answers))), "?"] if dense else answers
    heads = "<td></td>" + "".join(
        f'<th title="{text(name)}"><bdi>{text(title)}</bdi></th>'
        for name, title in zip(answers, titles, strict=True)
    )
    rows = []
    for k, (counts, total) in enumerate(zip(scores.confusion.tolist(), scores.support, strict=True)):
        if total:
            cells = "".join(_cell(n, n / total, k == column, scores.unit) for column, n in enumerate(counts))
            rows.append(f'<tr><th scope="row">{f"{k + 1} " * dense}{tags[k]}</th>{cells}</tr>')
    lead = (
        f"A row is the label and a column the answer, in percent of the row’s held-out {scores.unit}. "
        "Blue is right and orange wrong."
    )
    lead += " Columns have the rows’ numbers; ? is unknown." * dense
    return section("Confusion", lead, _table("matrix" + " dense" * dense, heads, rows))


def _cell(count: int, share: float, right: bool, unit: str) -> str:
    if not count:
        return "<td></td>"
    # The root lets a few percent show; the strongest tint still takes dark text.
    tint = f"rgb({'86 180 233' if right else '240 140 40'}/{share if right else share**0.5:.2f})"
    return f'<td style="background:{tint}" title="{unit}: {count:,}">{text(percent(share)[:-1])}</td>'


def _table(kind: str, heads: str, rows: Sequence[str]) -> str:
    body = "\n".join(rows)
    return f'<div class="wide"><table class="{kind}"><thead><tr>{heads}</tr></thead>\n{body}</table></div>'
