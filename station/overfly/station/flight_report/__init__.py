"""The report of a flight or an orthomosaic: one HTML file that prints, and needs no network or scripts."""

import tempfile
from datetime import UTC, datetime
from importlib.resources import files
from pathlib import Path

from overfly.onboard.replay.summary import Summary
from overfly.shared.geo.earth import wrap
from overfly.shared.model.model import Model
from overfly.shared.results import write_result
from overfly.shared.seals import ResultKind
from overfly.station.export import ExportError
from overfly.station.finished.finished_map import FinishedMap
from overfly.station.flight_report import flying
from overfly.station.flight_report.ground import GroundSections
from overfly.station.flight_report.markup import hectares
from overfly.station.flight_report.plan import PIXELS
from overfly.station.mosaic import write_mosaic
from overfly.station.mosaic.cog import CAVEAT
from overfly.station.orthomosaic.mapping import MappedOrthomosaic
from overfly.trainer.report.markup import document, percent, text


def write_flight_report(
    path: Path,
    flight: Path,
    source: Summary | MappedOrthomosaic,
    finished: FinishedMap,
    model: Model,
    mosaic: Path | None = None,
) -> None:
    """Write the report of the map that `model` made of a flight, or of an orthomosaic.

    A flight's `mosaic` is painted if none is given. Raises OutputError, or MosaicError.
    """
    if finished.coverage.is_empty:
        raise ExportError("No frame was located, or none inside the boundary, so there is nothing to report.")
    summary = source if isinstance(source, Summary) else None
    if summary:
        with tempfile.TemporaryDirectory() as folder:
            if mosaic is None:
                mosaic = write_mosaic(flight, summary, Path(folder, "m.tif"), most_pixels=PIXELS**2).path
            ground = GroundSections(finished, mosaic)
        parts = [ground.picture("Mosaic", CAVEAT)]
    else:
        ground = GroundSections(finished, flight)
        parts = [ground.picture("Orthomosaic", source.lines(finished.areas.seen, [])[0])]
    parts += [ground.map(), ground.areas(), flying.coverage(ground, summary)]
    notes = [*finished.notes(), *source.notes]
    if summary:
        parts.append(flying.alignment(ground, summary))
        if summary.control:
            parts.append(flying.control(summary.control))
            notes += summary.control.warnings()
    if source.shortfall:
        parts.insert(0, f'<p class="partial"><b>The result is partial.</b> {text(source.shortfall)}</p>')
        notes.insert(0, source.shortfall)
    unfamiliar = source.unrecognised if model.version > 1 else None
    parts += [ground.familiarity(unfamiliar), flying.left_out(summary, notes)]
    style = files(__package__).joinpath("style.css").read_text(encoding="utf-8")
    kind, about = "flight" if summary else "map", _about(summary, finished, model)
    parts.insert(0, _headline(summary, finished, unfamiliar))
    page = document(kind, flight.resolve().name, about, parts, ResultKind.FLIGHT_REPORT, style)
    write_result(path, page.encode())


def _about(summary: Summary | None, finished: FinishedMap, model: Model) -> str:
    longitude, latitude = finished.raster.grid.centre
    facts = [f"{latitude:.5f}, {wrap(longitude):.5f}"]
    if summary and summary.start is not None:
        facts.append(f"{datetime.fromtimestamp(summary.start, UTC):%Y-%m-%d %H:%M} by the camera's clock")
    if model.ground_resolution:
        facts.append(f"classified in tiles of {model.tile * model.ground_resolution:.2g} m")
    return " · ".join(facts)


def _headline(summary: Summary | None, finished: FinishedMap, unfamiliar: float | None) -> str:
    areas = finished.areas
    seen = f"{percent(areas.seen / areas.total)} of the boundary" if finished.fields else "seen from above"
    cards = [("Ground", f"{hectares(areas.seen)} ha", seen)]
    if unfamiliar is not None:
        cards.append(("Unfamiliar", percent(unfamiliar), "of what the pictures show"))
    if summary:
        cards.append(("Frames mapped", f"{summary.located:,}", f"of {summary.frames + summary.failed:,}"))
        if summary.control and summary.control.error is not None:
            cards.append(("Control error", f"{summary.control.error:.2f} m", "each left out in turn"))
        elif summary.alignment.gap is not None:
            cards.append(("Frames agree to", f"{summary.alignment.gap:.2f} m", "with each other"))
    items = (f"<div><dt>{a}</dt><dd><b>{text(b)}</b><small>{text(c)}</small></dd></div>" for a, b, c in cards)
    return f'<dl class="cards">{"".join(items)}</dl>'
