"""Classifies an orthomosaic's windows, and gathers the map's cells."""

import os
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import rasterio
import shapely

from overfly.shared.geo.raster_file import RasterError
from overfly.shared.model.grid import SURE, UNKNOWN, TileGrid
from overfly.shared.model.model import Model
from overfly.shared.recognizer import Recognizer
from overfly.shared.verdict import unrecognised_advice
from overfly.station.finished.boundary import Boundary
from overfly.station.finished.cells import MapCells
from overfly.station.finished.raster import NO_ZONE, NOT_SEEN, UNRECOGNISED, ClassRaster, sheets_of
from overfly.station.orthomosaic.picture import Orthomosaic
from overfly.station.orthomosaic.tiling import Span, Tiling
from overfly.station.orthomosaic.windows import OrthoWindow, WindowReader

SLIVER = 3  # tiles, as on a flight's map
_CACHE = 64 << 20  # bytes of decoded blocks; GDAL would keep a twentieth of all memory


@dataclass(frozen=True, slots=True)
class MappedOrthomosaic:
    """An orthomosaic's cells, ready for `finish`, with notes for the user."""

    cells: MapCells
    size: tuple[int, int]  # in pixels
    resolution: float  # metres a pixel
    shortfall: str | None  # a sentence, when part of the file could not be read
    notes: list[str]
    unrecognised: float  # the share of its tiles that fit no class, guessed or not

    def facts(self) -> dict[str, Any]:
        """Its keys of `overfly replay --json`, in which it counts as one frame."""
        crs = self.cells.raster.grid.crs
        return {
            "frames": 1,
            "failed": 0,
            "partial": self.shortfall is not None,
            "located": 1,
            "unlocated": {},
            "headings_corrected": 0,
            "headings_supplied": 0,
            "unrecognised_share": round(self.unrecognised, 3),
            "orthomosaic": {"size": self.size, "resolution_m": self.resolution, "crs": crs.to_string()},
            "notes": [*self.notes, *filter(None, [self.shortfall])],
        }

    def lines(self, covered: float, areas: list[str]) -> list[str]:
        """The summary for a terminal, given the finished map's square metres and table of areas."""
        what = f"{self.size[0]:,} × {self.size[1]:,} px of {self.resolution:g} m"
        shortfall = [f"The result is partial. {self.shortfall}"] if self.shortfall else []
        return [
            f"Mapped an orthomosaic of {what}, covering {covered:,.0f} m².",
            *areas,
            f"{self.unrecognised:.0%} of it is unrecognised.",
            *self.notes,
            *shortfall,
        ]


def map_orthomosaic(
    path: Path,
    recognizer: Recognizer,
    *,
    scale: float | None = None,
    boundary: Boundary | None = None,
    best_guess: bool = False,
    progress: Callable[[str, int, int], None] = lambda task, done, total: None,
) -> MappedOrthomosaic:
    """Classify a GeoTIFF, COG or VRT on all cores, as if it were one picture. Raises OverflyError.

    `scale` enlarges it, in place of the scale that its resolution gives. Ground far from a `boundary` is not
    read. `progress` is given a task's name, the windows done and their total. With `best_guess`,
    unrecognised ground gets its likeliest class.
    """
    model, threads = recognizer.model, os.cpu_count() or 1
    recognizer = Recognizer(model, threads)
    with rasterio.Env(GDAL_CACHEMAX=_CACHE), Orthomosaic(path) as picture:
        pixels, tiling = picture.grid, Tiling.of(picture.grid, recognizer, scale)
        grid, box = tiling.cells(pixels), np.array([(0, 0), tiling.counts])
        if boundary:  # with room, so that a zone that it cuts is not taken for a sliver
            bounds = shapely.total_bounds(boundary.on(grid)).reshape(2, 2) // tiling.split
            box = (bounds + np.array([[-SLIVER], [SLIVER + 1]])).clip(*box).astype(int)
        across, down = (list(tiling.spans(axis, *box[:, axis].tolist())) for axis in (0, 1))
        values = np.full(np.multiply(tiling.counts[::-1], tiling.split), NOT_SEEN, np.uint8)
        certainty = np.zeros_like(values)
        counts = np.zeros(2, np.int64)  # of cells: unrecognised, and seen
        with ThreadPoolExecutor(threads, "orthomosaic") as pool:
            reader = WindowReader(picture, tiling, pool)
            for done, window in enumerate(w for columns in across for w in reader.down(columns, down)):
                progress("Mapping", done, len(across) * len(down))
                if window.seen.any():
                    tiles = recognizer.classify(window.bgr, scale=model.tile / tiling.side)
                    counts += _keep(window, tiles, model, tiling.split, best_guess, values, certainty)
    damage = next(iter(reader.damaged.values()), None)
    raster = ClassRaster.of(grid, values[: grid.rows, : grid.columns])
    if not len(raster.sheets):
        problem = f"Cannot read {path}: {damage}" if damage else f"{path} has no data there."
        raise RasterError(f"{problem} Give a sound orthomosaic of the site.")
    # One look from above, as a flight's map counts it. Its place is as true as the orthomosaic's own.
    votes, doubt = np.arange(256) / SURE, max(round(5 * tiling.split * max(grid.cell_size)), 1)
    sources = np.column_stack(np.broadcast_arrays(0, np.rint(100 * (votes + 0.5) / 2), 1, doubt))
    cells = MapCells(
        raster,
        model.interest,
        sheets_of(certainty, raster.corners),
        sources.astype(np.int64),
        least=SLIVER * tiling.split**2,
        size=(pixels.columns / tiling.cell[0], pixels.rows / tiling.cell[1]),
    )
    resolution = float(f"{np.sqrt(np.prod(pixels.cell_size)):.3g}")
    shortfall = damage and f"Part of {path} cannot be read, and counts as unseen: {damage}"
    notes = _notes(picture, model, scale)
    share = float(counts[0] / counts[1])
    notes += filter(None, [unrecognised_advice(share, best_guess)])
    return MappedOrthomosaic(cells, (pixels.columns, pixels.rows), resolution, shortfall, notes, share)


def _keep(
    window: OrthoWindow,
    tiles: TileGrid,
    model: Model,
    split: int,
    best_guess: bool,
    values: np.ndarray,
    certainty: np.ndarray,
) -> tuple[int, int]:
    """Write a window's cells, without its margins, into the map's. Counts the unrecognised and the seen."""
    table = np.full(256, NO_ZONE, np.uint8)
    table[[model.classes.index(name) for name in model.interest]] = range(len(model.interest))
    table[UNKNOWN] = UNRECOGNISED
    spans = window.rows, window.columns
    near = tuple(slice(max(s.first - 1, s.start) - s.start, min(s.last + 1, s.stop) - s.start) for s in spans)
    fine = model.split
    part, (height, width) = (
        tuple(slice(s.start * fine, s.stop * fine) for s in near),
        (s.stop - s.start for s in near),
    )
    memberships = np.ascontiguousarray(tiles.memberships[part])
    mask = TileGrid(tiles.labels[part], memberships, split / fine, (width * split, height * split)).mask(
        best_guess
    )

    def kept(origins: list[int], unit: int = split) -> tuple[slice, ...]:
        return tuple(_between(span, origin, unit) for span, origin in zip(spans, origins, strict=True))

    starts = [span.start for span in spans]
    found = table[mask[kept([start + s.start for start, s in zip(starts, near, strict=True)])]]
    values[kept([0, 0])] = np.where(window.seen[kept(starts)], found, NOT_SEEN)
    # Fine tiles are as certain, and as unknown, as their tile.
    sure, held = (each[::fine, ::fine][kept(starts, 1)] for each in (tiles.certainty, tiles.memberships))
    certainty[kept([0, 0])], strange = (
        each.repeat(split, axis=0).repeat(split, axis=1) for each in (sure, held.max(axis=2) <= 0)
    )
    seen = window.seen[kept(starts)]
    return int((strange & seen).sum()), int(seen.sum())


def _between(span: Span, origin: int, unit: int) -> slice:
    return slice((span.first - origin) * unit, (span.last - origin) * unit)


def _notes(picture: Orthomosaic, model: Model, scale: float | None) -> list[str]:
    notes = []
    if not (scale or model.ground_resolution):
        notes.append(
            "The model knows no ground resolution, so the pixels were taken as they are; see --scale."
        )
    if picture.margin is not None:
        colour = "white" if picture.margin else "black"
        notes.append(
            f"It declares no gaps but has a pure {colour} corner, so pure {colour} counts as unseen."
        )
    if picture.grey:
        notes.append("It has one band, which was read as grey.")
    return notes
