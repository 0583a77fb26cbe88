"""Accuracy against time a frame, one panel a set."""

from pathlib import Path

from benchmarks.peers.contenders import ENTRIES
from benchmarks.peers.report import SETS, rows_of
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.ticker import LogLocator

_NAMES = {entry.kind: entry.title for entry in ENTRIES.values() if entry.reduction == 1}
_INKS = "#0072b2", "#d55e00", "#e69f00", "#000000", "#009e73", "#cc79a7", "#666666"
_COLOURS, _MARKERS = (dict(zip(_NAMES, each, strict=True)) for each in (_INKS, "osP*^Dv"))
_FAR_BEHIND = 0.3  # a contender so far below the best would flatten the rest, and is written out instead


def plot(keep: Path, path: Path) -> None:
    figure = Figure((10, 7), layout="constrained")
    for axes, (name, title) in zip(figure.subplots(2, 2, sharex=True).flat, SETS.items(), strict=True):
        rows = [row for row in rows_of(keep, name).values() if row.ms]
        floor = max((row.score for row in rows), default=0) - _FAR_BEHIND
        for kind, colour in _COLOURS.items():
            shown = [row for row in rows if row.kind == kind and row.score >= floor]
            axes.plot([row.ms for row in shown], [row.score for row in shown], color=colour, linewidth=1)
            for row in shown:
                fill = colour if row.reduction == 1 else "white"
                axes.plot(row.ms, row.score, _MARKERS[kind], color=colour, markerfacecolor=fill, markersize=8)
        below = [f"{row.name}: {row.score:.2f} in {row.ms:.1f} ms" for row in rows if row.score < floor]
        axes.set_xlabel("Below the chart. " * bool(below) + "\n".join(below), fontsize=8, color="#666666")
        axes.set_title(title + " over all changes" * (name == "brighton"), fontsize=11)
        axes.set_xscale("log")
        axes.xaxis.set_major_locator(LogLocator(subs=(1, 3)))
        axes.xaxis.set_major_formatter("{x:g}")
        axes.xaxis.set_minor_formatter("")
        axes.tick_params(labelbottom=True)
        axes.grid(alpha=0.3)
    keys = [Line2D([], [], color=_COLOURS[k], marker=_MARKERS[k], label=name) for k, name in _NAMES.items()]
    keys.append(
        Line2D(
            [],
            [],
            color=_COLOURS["cnn"],
            marker="s",
            markerfacecolor="white",
            ls="",
            label="at ¾ and half size",
        )
    )
    figure.legend(handles=keys, loc="outside upper center", ncols=4, frameon=False)
    figure.supxlabel("Milliseconds a 1080p frame, on one thread", fontsize=11)
    figure.savefig(path, dpi=110)
