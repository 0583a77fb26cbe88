"""A map that is ready to hand over."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import pyproj
import shapely

from overfly.shared.geo.zones import GroundZone, UnlocatedZones
from overfly.shared.imaging.overlay import Rgb
from overfly.shared.outlines import cut_at_antimeridian
from overfly.station.finished.areas import HECTARE, Areas
from overfly.station.finished.boundary import valid
from overfly.station.finished.grid import DEGREES
from overfly.station.finished.raster import ClassRaster

_NOTABLE = 0.05  # of a class's area, gained or lost by joining slivers


@dataclass(frozen=True, eq=False, kw_only=True)
class FinishedMap:
    """A class raster, the zones that outline it, and their areas, all within any boundary.

    Shapes are shapely polygons or multipolygons in the raster's cell coordinates; see `placed`.
    """

    raster: ClassRaster
    classes: tuple[str, ...]
    colours: list[Rgb]  # of the classes
    zones: list[GroundZone]  # in order of id
    shapes: np.ndarray  # one for each zone
    unrecognised: np.ndarray  # of shapes
    coverage: shapely.Geometry  # the ground seen
    gaps: shapely.Geometry  # the ground not seen: in the boundary, or else surrounded by the coverage
    boundary: np.ndarray  # a shape for each of `fields`
    areas: Areas
    fields: list[Areas]  # empty without a boundary
    joined: dict[str, float]  # by class, the share of its area that it gained from slivers; below 0, lost
    crs: pyproj.CRS | None  # the one that was asked for
    title: str
    unlocated: Sequence[UnlocatedZones]
    backdrop: Path | None = None  # a georeferenced picture, which a PNG shows under the classes

    def placed(self, shapes: Any, crs: pyproj.CRS = DEGREES) -> np.ndarray:
        """The given shapes of this map in a coordinate system, rounded to a useful precision.

        Outer rings run counter-clockwise, and those in degrees are cut at the antimeridian.
        """
        grid = self.raster.grid
        decimals = 3 - int(np.floor(np.log10(np.hypot(*grid.steps(crs)).min())))
        shapes = shapely.transform(np.array(shapes, object), lambda xy: grid.to_crs(xy, crs).round(decimals))
        shapes = valid(shapes) if self.fields else shapes  # a cut can leave corners that rounding joins
        if crs.is_geographic:
            for index in np.flatnonzero((np.abs(shapely.bounds(shapes)) > 180).any(axis=1)):
                shapes[index] = cut_at_antimeridian(shapes[index])
        return shapely.orient_polygons(shapes)

    def facts(self) -> dict[str, Any]:
        """Its keys of `overfly replay --json`."""
        facts, zones = self.areas.facts(), Counter(zone.name for zone in self.zones)
        for name, figures in facts["classes"].items():
            facts["classes"][name] = {"zones": zones[name], **figures, "joined": round(self.joined[name], 4)}
        fields = [{"name": field.name, **field.facts()} for field in self.fields]
        return {"covered_m2": round(self.areas.seen), **facts, "fields": fields}

    def area_rows(self) -> list[dict[str, Any]]:
        """A row for each kind of ground in each field, or else in the whole map."""
        return [
            {"field": areas.name, "class": name, **areas.figures(area)}
            for areas in self.fields or [self.areas]
            for name, area in areas.rows()
            if areas.total
        ]

    def lines(self) -> list[str]:
        """The areas as tables for people."""
        zones = Counter(zone.name for zone in self.zones)
        counts = [f"{zones[name]:6,} zone{'s' * (zones[name] != 1)}" for name in self.classes]
        lines = _table(self.areas, counts) if self.areas.total else []
        if self.fields:
            lines.insert(0, f"Inside the boundary, {self.areas.total / HECTARE:,.3f} ha:")
        for field in self.fields if len(self.fields) > 1 else ():
            lines += [f"{field.name}, {field.total / HECTARE:,.3f} ha:", *_table(field, [])]
        return lines

    def notes(self) -> list[str]:
        """What a user should know before trusting the areas and positions."""
        notes = []
        if changed := [f"{name} {by:+.0%}" for name, by in self.joined.items() if abs(by) >= _NOTABLE]:
            notes.append(
                f"Joining slivers changed areas: {', '.join(changed)}. A lower --min-area keeps more."
            )
        if self.crs and (use := self.crs.area_of_use) and not self.coverage.is_empty:
            longitude, latitude = self.raster.grid.centre
            within = (longitude - use.west + 3) % 360 <= ((use.east - use.west) % 360 or 360) + 6
            if not (within and use.south - 3 <= latitude <= use.north + 3):
                notes.append(f"{self.crs.name} is not meant for this part of the world. Check --crs.")
        return notes


def _table(areas: Areas, counts: list[str]) -> list[str]:
    rows = list(areas.rows())
    width = max(len(name) for name, _ in rows)
    return [
        f"  {name:{width}} {area / HECTARE:10,.3f} ha {area / (areas.total or 1):6.1%} {count}".rstrip()
        for (name, area), count in zip(rows, counts + [""] * len(rows), strict=False)
    ]
