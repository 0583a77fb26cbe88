"""Scores as plain text, which reads the same in a terminal, a log and a pipe."""

from collections.abc import Sequence

from rich.cells import cell_len

from overfly.shared.text import counted, printable
from overfly.shared.verdict import unrecognised_advice
from overfly.trainer.data.names import fold
from overfly.trainer.scoring.scores import Scores

_SUMMARY = {"accuracy": "accuracy", "mean recall": "mean_recall", "mIoU": "miou", "unknown": "unknown"}


def decimal(share: float) -> str:
    """A score to three decimals. Only a perfect one reads 1.000."""
    return f"{share if share == 1 else min(share, 0.999):.3f}"


def print_scores(scores: Scores) -> None:
    """Print the overall scores, those of each class, and the confusion matrix."""
    recall, iou, support = map(scores.by_name, (scores.recall, scores.iou, scores.support))
    summary = [[title, decimal(getattr(scores, key))] for title, key in _SUMMARY.items()]
    classes = [[name, decimal(recall[name]), decimal(iou[name]), f"{support[name]:,}"] for name in recall]
    blocks = [_heading(scores), _table(summary), _table([["class", "recall", "IoU", scores.unit], *classes])]
    print(*blocks, _confusion(scores), *_remarks(scores, "The model"), sep="\n\n")


def print_comparison(names: Sequence[str], first: Scores, second: Scores) -> None:
    """Print two models' scores on the same images side by side, under their `names`."""
    rows = [["", "A", "B", "B - A"]]
    rows += [[title, decimal(a), decimal(b), f"{b - a:+z.3f}"] for title, a, b in compared(first, second)]
    better, worse = count_changes(first, second)
    print(
        f"A: {printable(names[0])}\nB: {printable(names[1])}",
        _heading(first),
        _table(rows),
        f"B is better on {counted(better, 'image')} and worse on {worse:,}.",
        "A. " + _confusion(first),
        "B. " + _confusion(second),
        *_remarks(first, "A"),
        *_remarks(second, "B"),
        sep="\n\n",
    )


def compared(first: Scores, second: Scores) -> list[tuple[str, float, float]]:
    """Each figure's title, and its value in both."""
    rows = [(title, getattr(first, key), getattr(second, key)) for title, key in _SUMMARY.items()]
    for title, figure in (("recall", "recall"), ("IoU", "iou")):
        a, b = (_by_key(scores, figure) for scores in (first, second))
        rows += [(f"{title} of {a[key][0]}", a[key][1], b[key][1]) for key in a]
    return rows


def _by_key(scores: Scores, figure: str) -> dict[str, tuple[str, float]]:
    """Two models may spell a class differently."""
    return {fold(name): (name, value) for name, value in scores.by_name(getattr(scores, figure)).items()}


def count_changes(first: Scores, second: Scores) -> tuple[int, int]:
    """On how many images the second model does better, and worse."""
    changes = [b.error - a.error for a, b in zip(first.images, second.images, strict=True)]
    return sum(change < 0 for change in changes), sum(change > 0 for change in changes)


def _heading(scores: Scores) -> str:
    how = "labelled pixels" if scores.unit == "pixels" else "whole images"
    answer = "best guess" if scores.best_guess else "unknown counts as wrong"
    return f"Scored on {counted(len(scores.images), 'image')}, by {how}; {answer}."


def _confusion(scores: Scores) -> str:
    answers = [*range(len(scores.classes) - len(scores.missing)), -1]
    rows = [["", *(str(k + 1) for k in answers[:-1]), "unknown"]]
    for k, name in enumerate(scores.classes):
        counts = scores.confusion[k, answers]
        if scores.unit == "pixels":
            cells = [f"{100 * n / counts.sum():.1f}" if n else "." for n in counts]
        else:
            cells = [str(n or ".") for n in counts]
        rows.append([f"{k + 1:>2} {name}", *cells])
    unit = "% of each row" if scores.unit == "pixels" else "images"
    return f"Confusion ({unit}): a row is the label, a column the answer\n{_table(rows)}"


def _remarks(scores: Scores, model: str) -> list[str]:
    remarks = []
    if advice := unrecognised_advice(scores.unrecognised, scores.best_guess):
        remarks.append(f"{model} leaves {scores.unrecognised:.0%} of these images unrecognised. {advice}")
    if scores.missing:
        remarks.append(f"{model} lacks these classes, which score 0: {', '.join(scores.missing)}.")
    if unseen := [name for name, n in zip(scores.classes, scores.support, strict=True) if not n]:
        remarks.append(
            f"{model} has classes with no labels to score, which the means leave out: {', '.join(unseen)}."
        )
    return [printable(remark) for remark in remarks]


def _table(rows: Sequence[Sequence[str]]) -> str:
    """Names to the left, figures to the right."""
    cells = [[printable(cell) for cell in row] for row in rows]
    widths = [max(map(cell_len, column)) for column in zip(*cells, strict=True)]
    return "\n".join(
        name
        + " " * (widths[0] - cell_len(name))
        + "".join(map(str.rjust, figures, (w + 2 for w in widths[1:])))
        for name, *figures in cells
    )
