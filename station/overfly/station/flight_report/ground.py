"""The sections that any map has: its picture, its classes, their areas, and how familiar the ground was."""

from collections import defaultdict
from pathlib import Path

import numpy as np
import shapely

from overfly.station import rasters
from overfly.station.finished.areas import Areas
from overfly.station.finished.finished_map import FinishedMap
from overfly.station.finished.raster import NO_ZONE, NOT_SEEN, UNRECOGNISED, palette
from overfly.station.flight_report.markup import hectares, legend, table
from overfly.station.flight_report.plan import Plan, labels
from overfly.trainer.report.markup import figure, percent, section, tag, text

_MOST_NAMED = 40  # fields on the map
_UNFAMILIAR = (213, 0, 143)


class GroundSections:
    """Each method gives HTML. `picture` is a mosaic or an orthomosaic of the finished map's ground."""

    def __init__(self, finished: FinishedMap, picture: Path) -> None:
        self.finished, self.plan = finished, Plan(finished)
        self._photo, self.cells = rasters.on_grid(picture, self.plan.grid), finished.raster.on(self.plan.grid)
        self._colours = colours = palette(finished.colours)
        self._tags = [tag(name, colours[index]) for index, name in enumerate(finished.classes)]
        others = {"no zone": NO_ZONE, "unrecognised": UNRECOGNISED, "unseen": NOT_SEEN}
        self._other_tags = {name: tag(name, colours[value]) for name, value in others.items()}
        # Small and pale, to draw over.
        self.faded = self.plan.picture((self._photo[::2, ::2].mean(axis=2) / 2 + 128).astype(np.uint8))

    def picture(self, title: str, caption: str) -> str:
        """The section that shows the mosaic or orthomosaic. `caption` is plain text."""
        return section(
            title, "", figure(self.plan.drawn(title, self.plan.picture(self._photo)), text(caption))
        )

    def map(self) -> str:
        finished, plan = self.finished, self.plan
        layers = [plan.picture(self.cells, self._colours)]
        if 1 < len(finished.fields) <= _MOST_NAMED:
            middles = shapely.get_coordinates(shapely.point_on_surface(plan.shapes(finished.boundary)))
            layers.append(labels(middles, [field.name[:30] for field in finished.fields]))
        return section("Map", "", figure(plan.drawn("Map", *layers), legend(self._tags_of(finished.areas))))

    def areas(self) -> str:
        finished, zones = self.finished, defaultdict(list)
        for zone in finished.zones:
            zones[zone.name].append(zone)
        rows = self._rows(finished.areas)
        for row, name in zip(rows, finished.classes, strict=False):
            sizes = [zone.area_dm2 + 1 for zone in zones[name]]
            figures = [(zone.confidence_percent, zone.uncertainty_dm / 10) for zone in zones[name]]
            confidence, uncertainty = np.average(figures, 0, sizes) if sizes else (0, 0)
            row += [
                f"{len(sizes):,}",
                f"{confidence:.0f}%" * bool(sizes),
                f"{uncertainty:.1f} m" * bool(sizes),
            ]
        header = "Ground", "Hectares", "Share", "Zones", "Confidence", "Position"
        parts = [table(header, (row + [""] * (len(header) - len(row)) for row in rows))]
        for field in finished.fields if len(finished.fields) > 1 else ():
            rows = [row for row in self._rows(field) if row[2] != "0.0%"]
            parts.append(f'<div class="field"><h3>{text(field.name)}</h3>{table(header[:3], rows)}</div>')
        lead = (
            f"{'Inside the boundary' if finished.fields else 'Of the whole map'}, measured level on the "
            "WGS 84 ellipsoid. Confidence is how firmly the pictures agreed on a class, not whether "
            "they were right. Position is how far out a border may lie."
        )
        return section("Areas", lead, parts[0], f'<div class="fields">{"".join(parts[1:])}</div>')

    def familiarity(self, unfamiliar: float | None) -> str:
        """`unfamiliar` is the share of the pictures that fitted no class; None if the model cannot tell."""
        areas, colours = self.finished.areas, np.array([(0, 0, 0, 0), (*_UNFAMILIAR, 200)], np.uint8)
        lead = "This model cannot tell unfamiliar ground, and gives most of it a class."
        if unfamiliar is not None:
            lead = (
                f"{text(percent(unfamiliar))} of what the pictures show is unlike anything that the model "
                "learned. Such ground has a class only if another picture of it was familiar, or best "
                "guesses were asked for."
            )
        lead += (
            f" On the map, {hectares(areas.unrecognised)} ha is unrecognised, and counts towards no class."
        )
        marked = self.plan.picture((self.cells == UNRECOGNISED).view(np.uint8), colours)
        picture = self.plan.drawn("Unrecognised ground", self.faded, marked)
        shown = figure(picture, legend([tag("unrecognised", _UNFAMILIAR)])) if areas.unrecognised else ""
        return section("How familiar the ground was", lead, shown)

    def _tags_of(self, areas: Areas) -> list[str]:
        return [*self._tags, *(self._other_tags[name] for name, _ in list(areas.rows())[len(self._tags) :])]

    def _rows(self, areas: Areas) -> list[list[str]]:
        named = zip(self._tags_of(areas), (area for _, area in areas.rows()), strict=True)
        return [
            [name, hectares(area), f"{area / (areas.total or 1):.1%}"]
            for name, area in (*named, ("<b>Total</b>", areas.total))
        ]
