"""The paper's plots: the criterion E against tile size, tolerance and each class's radius."""

import io
from collections.abc import Sequence

import matplotlib.style
import numpy as np
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from overfly.shared.model.rings import Rings
from overfly.trainer.criterion import peak
from overfly.trainer.fit import Curve, Fit, Progress
from overfly.trainer.report.markup import figure, gallery, image, section

_STYLE = {
    "svg.fonttype": "none",
    "svg.hashsalt": "overfly",  # the same training gives the same file
    "font.family": "sans-serif",
    "font.sans-serif": ["DejaVu Sans", "Arial"],
    "font.size": 9,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.edgecolor": "#8a939c",
    "axes.labelcolor": "#4d5760",
    "xtick.color": "#4d5760",
    "ytick.color": "#4d5760",
}
_LEAD = (
    "The criterion E runs from 0, where a class cannot be told from its nearest neighbour, to 1, where "
    "the two never mix. The shading is the working area, in which both kinds of error are under a half. "
    "The orange line is the value chosen."
)


def plots(fit: Fit, tags: Sequence[str], progress: Progress) -> str:
    """The HTML section that plots whichever curves the fit has."""
    searches, radii, by_criterion = [], [], isinstance(fit.description, Rings)
    by_radius = [_present(curve) for curve in fit.by_radius or ()]
    top = _top(*(curve.criterion for curve in by_radius if curve))  # one scale, so that classes compare
    if curve := _present(fit.by_tile):
        caption = f"Tile size r* = {curve.chosen:g} px"
        if fit.tile_scores is not None:
            caption += "<small>Chosen by the score on tuning images (dashed), not by E.</small>"
        elif len(curve.x) == 1:
            caption += "<small>The only size that was tried.</small>"
        else:
            caption += _reasons(curve, "size", by_criterion)
        plot = _plot(curve, "tile size r, px", 5.2, _top(curve.criterion, fit.tile_scores), fit.tile_scores)
        searches.append(figure(plot, caption))
    if curve := _present(fit.by_delta):
        plot = _plot(curve, "tolerance δ", 5.2, _top(curve.criterion))
        searches.append(
            figure(plot, f"Tolerance δ* = {curve.chosen:.3g}{_reasons(curve, 'δ', by_criterion)}")
        )
    for done, (tag, curve) in enumerate(zip(tags, by_radius, strict=False), 1):
        if curve:
            outcome = f"E peaks at {peak(curve):.2f}" if curve.working.any() else "no working area"
            caption = f"{tag}<small>Radius {curve.chosen:g}; {outcome}.</small>"
            radii.append(figure(_plot(curve, "radius d, bits", 2.7, top), caption))
        progress("Drawing the plots", done, len(tags))
    parts = [gallery(searches, "pair")] if searches else []
    if radii:
        parts.append("<h3>E against each class’s radius</h3>")
        if any(c.chosen > c.x[np.isclose(c.criterion, peak(c))].max(initial=0) for c in by_radius if c):
            parts.append("<p>A radius beyond its peak was widened, to leave less known ground unknown.</p>")
        parts.append(gallery(radii, "plots"))
    return section("How the parameters were chosen", _LEAD, *parts) if parts else ""


def _reasons(curve: Curve, name: str, by_criterion: bool) -> str:
    """Why a plot has no shading, and why the value chosen is not at its peak."""
    reasons = []
    if not curve.working.any():
        reasons.append(f"Nothing is shaded, since no {name} gives every class a working area.")
    best = curve.criterion.argmax()
    if curve.criterion[best] > np.interp(curve.chosen, curve.x, curve.criterion) + 1e-6:
        reasons.append(
            f"E peaks at {curve.x[best]:.3g}, but fewer classes have a working area there, "
            "and keeping a class comes before any gain in E."
            if by_criterion
            else "It was not chosen by E, which is plotted for comparison."
        )
    return "".join(f"<small>{reason}</small>" for reason in reasons)


def _present(curve: Curve | None) -> Curve | None:
    return curve if curve is not None and len(curve.x) else None


def _top(*series: np.ndarray | None) -> float:
    highest = max((values.max() for values in series if values is not None), default=1)
    return next((top for top in (0.1, 0.2, 0.5) if highest <= top), 1.0)


def _plot(curve: Curve, title: str, inches: float, top: float, scores: np.ndarray | None = None) -> str:
    x = np.asarray(curve.x, float)
    gaps = np.diff(x) if len(x) > 1 else np.array([8.0])
    edges = np.concatenate([x[:1] - gaps[0] / 2, x[:-1] + gaps[: len(x) - 1] / 2, x[-1:] + gaps[-1] / 2])
    starts, stops = np.flatnonzero(np.diff(curve.working, prepend=False, append=False)).reshape(-1, 2).T
    with matplotlib.style.context(["default", _STYLE]):
        height = 1.3 + inches / 4.5
        canvas = Figure((inches, height))
        axes = canvas.add_axes((0.58 / inches, 0.45 / height, 1 - 0.7 / inches, 1 - 0.52 / height))
        for start, stop in zip(starts, stops, strict=True):
            axes.axvspan(edges[start], edges[stop], color="#d5eaf7", linewidth=0, gid="working")
        axes.plot(x, curve.criterion, color="#005a8f", marker="o" if len(x) <= 25 else "", markersize=3.5)
        if scores is not None:
            axes.plot(x, scores, "s--", color="#4d5760", markersize=3.5, linewidth=1)
        if curve.chosen:
            axes.axvline(curve.chosen, color="#d55e00", linewidth=1.3)
        axes.set(
            xlabel=title, ylabel="E", ylim=(-0.02 * top, 1.04 * top), yticks=(0, top / 2, top), xmargin=0.02
        )
        if len(x) <= 6:
            axes.set_xticks(x)
        else:
            axes.xaxis.set_major_locator(MaxNLocator(round(1.6 * inches), steps=(1, 2, 5, 10)))
        file = io.BytesIO()
        canvas.savefig(file, format="svg", metadata=dict.fromkeys(("Date", "Creator", "Format", "Type")))
    return image(file.getvalue(), "svg+xml", f"E against {title}")
