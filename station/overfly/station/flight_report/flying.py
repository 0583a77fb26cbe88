"""The sections on how the ground was flown: coverage, alignment, control points, and what was left out."""

import cv2
import numpy as np
import shapely

from overfly.onboard.replay.control.fit import ControlFit
from overfly.onboard.replay.summary import Summary
from overfly.shared.geo.earth import wrap
from overfly.shared.text import counted, listed
from overfly.station.finished.grid import DEGREES
from overfly.station.finished.raster import NOT_SEEN
from overfly.station.flight_report.ground import GroundSections
from overfly.station.flight_report.markup import legend, table
from overfly.station.flight_report.plan import labels
from overfly.trainer.report.markup import figure, percent, section, tag, text

_MOST_GAPS, _LEAST_GAP = 10, 1.0  # that are listed; square metres
_MOST_DOTS, _MOST_NOTES = 1500, 100
_STEP = 3  # pixels of a plan to one of its overlaps
_BLUES = [(255, 255, 255), (253, 219, 150), (198, 219, 239), (140, 186, 220), (80, 146, 200), (33, 102, 172)]
_GAP, _UNALIGNED = (214, 39, 40), (213, 94, 0)
_GRADES = [(33, 102, 172), (120, 190, 230), (240, 200, 60)]


def coverage(ground: GroundSections, summary: Summary | None) -> str:
    """The gaps, and for a flight how many frames showed each place."""
    finished, plan = ground.finished, ground.plan
    cells, gaps = finished.raster.grid, shapely.get_parts(finished.gaps)
    areas = cells.areas(gaps)
    largest = [index for index in np.argsort(-areas) if areas[index] >= _LEAST_GAP]
    where = "inside the boundary" if finished.fields else "with seen ground all round it"
    lead = f"No ground {where} was missed."
    if largest:
        lead = f"{areas.sum():,.0f} m² {where} was not seen, in {counted(len(largest), 'gap')}."
    layers, tags = [ground.faded], []
    if summary:
        counts = _overlaps(ground, summary)
        layers = [plan.picture(counts, np.array(_BLUES, np.uint8))]
        names = "1 frame", "2", "3", "4", "5 or more"
        tags = [tag(name, colour) for name, colour in zip(names, _BLUES[1:], strict=True)]
        once = float((counts == 1).sum() / (np.count_nonzero(counts) or 1))
        lead += f" Only one frame showed {text(percent(once))} of the ground, which is therefore less sure."
    elif not largest:
        return section("Coverage", lead)
    rows, listed_gaps = [], largest[:_MOST_GAPS]
    if largest:
        middles = shapely.get_coordinates(shapely.point_on_surface(gaps[listed_gaps]))
        places, numbers = cells.to_crs(middles, DEGREES), [str(n + 1) for n in range(len(middles))]
        layers += [plan.outlines(gaps[largest], "gap"), labels(plan.points(places), numbers)]
        tags.append(tag("gap", _GAP))
        for number, area, (x, y) in zip(numbers, areas[listed_gaps], places, strict=True):
            rows.append([number, f"{area:,.0f}", f"{y:.6f}", f"{wrap(x):.6f}"])
    listing = table(["Gap", "m²", "Latitude", "Longitude"], rows) if rows else ""
    return section("Coverage", lead, figure(plan.drawn("Coverage", *layers), legend(tags)), listing)


def _overlaps(ground: GroundSections, summary: Summary) -> np.ndarray:
    """How many frames showed each part of the map, up to the last of the legend."""
    seen = ground.cells[_STEP // 2 :: _STEP, _STEP // 2 :: _STEP] != NOT_SEEN
    counts = np.zeros(seen.shape, np.uint8)
    for view in summary.views.values():
        if (border := view.border()) is not None:
            outline = (ground.plan.points(view.to_degrees(border)) / _STEP).astype(np.int32)
            counts = cv2.add(counts, cv2.fillPoly(np.zeros_like(counts), [outline], (1,)))
    return counts.clip(1, len(_BLUES) - 1) * seen


def alignment(ground: GroundSections, summary: Summary) -> str:
    """Each frame's place, coloured by how far it still disagrees with its neighbours."""
    views, gap = list(summary.views.values()), summary.alignment.gap
    views = views[:: len(views) // _MOST_DOTS + 1]
    grades, lead = [], "No frames were aligned, so the map is only as good as their stated poses."
    if gap is not None:
        worst = np.percentile([view.gap for view in summary.views.values() if view.gap is not None], 90)
        lead = (
            f"{summary.aligned:,} of the {counted(summary.located, 'located frame')} were aligned by their "
            f"pictures. The spots matched between frames now lie {gap:.2f} m apart, and for nine "
            f"frames in ten under {worst:.2f} m."
        )
        limit = float(f"{max(1.5 * gap, 0.01):.1g}")
        names = f"under {limit:g} m", f"to {2 * limit:g} m", "more"
        grades = [tag(name, colour) for name, colour in zip(names, _GRADES, strict=True)]
    if not summary.control:
        lead += " There were no control points, so the whole map may be out by as much as the aircraft's GPS."
    points = ground.plan.points(np.array([view.place for view in views])).round().astype(int).tolist()
    layers = [ground.faded, f'<path class="track" d="M{" ".join(f"{x},{y}" for x, y in points)}"/>']
    for (x, y), view in zip(points, views, strict=True):
        colour = _UNALIGNED if view.gap is None else _GRADES[min(int(view.gap / limit), 2)]
        layers.append(f'<circle cx="{x}" cy="{y}" r="16" fill="#{bytes(colour).hex()}"/>')
    if summary.control:
        marked = summary.control.points
        spots = ground.plan.points(np.array([(point.longitude, point.latitude) for point in marked]))
        layers += [f'<path class="control" d="M{x:.0f},{y - 22:.0f}l20,34h-40Z"/>' for x, y in spots]
        layers.append(labels(np.add(spots, (0, 52)), [point.name[:20] for point in marked]))
    key = legend(
        [*grades, tag("not aligned", _UNALIGNED), "<span>▲ control point</span>" * bool(summary.control)]
    )
    return section("How well the frames aligned", lead, figure(ground.plan.drawn("Frames", *layers), key))


def control(fit: ControlFit) -> str:
    """A row for each control point."""
    rows = []
    for point in fit.points:
        error, name = point.error, text(point.name) + " <b>(not used)</b>" * point.blunder
        left_out = ["–"] * 3 if error is None else [f"{v:,.2f}" for v in (error.real, error.imag, abs(error))]
        rows.append([name, str(point.marks), f"{abs(point.before):,.2f}", *left_out])
    lead = "Errors are in metres. Each point's is measured with only the other points as control."
    header = "Point", "Marks", "Without control", "East", "North", "Error"
    return section("Control points", f"{text(fit.headline())} {lead}", table(header, rows))


def left_out(summary: Summary | None, notes: list[str]) -> str:
    """The frames that are not on the map, and then the notes, which are plain text."""
    sentences = []
    if summary and summary.unlocated:
        reasons = ", ".join(f"{reason} ({count:,})" for reason, count in summary.unlocated.most_common())
        sentences.append(f"Not on the map: {counted(summary.unlocated.total(), 'frame')}. Why: {reasons}.")
        if names := list(dict.fromkeys(zones.frame for zones in summary.unlocated_zones)):
            sentences[0] += f" They include {listed(names, 20)}."
    sentences += notes[:_MOST_NOTES]
    items = "".join(f"<li>{text(sentence)}</li>" for sentence in sentences)
    return section(
        "What was left out, and notes", "" if items else "Nothing was left out.", f"<ul>{items}</ul>"
    )
