"""Accuracy against time a frame, one panel a set."""

from pathlib import Path

from benchmarks.peers.contenders import NAMES
from benchmarks.peers.report import SETS, Row, rows_of
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.ticker import LogLocator

_COLOURS = dict(zip(NAMES, ("#0072b2", "#d55e00", "#009e73", "#cc79a7", "#666666"), strict=True))
_MARKERS = dict(zip(NAMES, "os^Dv", strict=True))
_FAR_BEHIND = 0.3  # a contender so far below the best would flatten the rest, and is written out instead


def plot(results: dict, path: Path) -> None:
    figure = Figure((10, 7), layout="constrained")
    for axes, (name, title) in zip(figure.subplots(2, 2, sharex=True).flat, SETS.items(), strict=True):
        rows = [row for row in rows_of(results, name).values() if row.ms]
        floor = max(map(_score, rows), default=0) - _FAR_BEHIND
        for kind, colour in _COLOURS.items():
            shown = [row for row in rows if row.kind == kind and _score(row) >= floor]
            axes.plot([row.ms for row in shown], list(map(_score, shown)), color=colour, linewidth=1)
            for row in shown:
                fill = colour if row.size == "full" else "white"
                axes.plot(
                    row.ms, _score(row), _MARKERS[kind], color=colour, markerfacecolor=fill, markersize=8
                )
        below = [f"{row.name}: {_score(row):.2f} in {row.ms:.1f} ms" for row in rows if _score(row) < floor]
        axes.set_xlabel("Below the chart. " * bool(below) + "\n".join(below), fontsize=8, color="#666666")
        axes.set_title(title + " over all changes" * (name == "brighton"), fontsize=11)
        axes.set_xscale("log")
        axes.xaxis.set_major_locator(LogLocator(subs=(1, 2, 5)))
        axes.xaxis.set_major_formatter("{x:g}")
        axes.xaxis.set_minor_formatter("")
        axes.tick_params(labelbottom=True)
        axes.grid(alpha=0.3)
    keys = [Line2D([], [], color=_COLOURS[k], marker=_MARKERS[k], label=name) for k, name in NAMES.items()]
    keys.append(
        Line2D([], [], color="black", marker="o", markerfacecolor="white", ls="", label="at half size")
    )
    figure.legend(handles=keys, loc="outside upper center", ncols=len(keys), frameon=False)
    figure.supxlabel("Milliseconds a 1080p frame, on one thread", fontsize=11)
    figure.savefig(path, dpi=110)


def _score(row: Row) -> float:
    cases = row.draws[0]["best_guess"]
    return sum(row.mean(case=case) for case in cases) / len(cases)
