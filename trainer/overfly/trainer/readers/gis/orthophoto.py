"""Polygons drawn in a GIS over a GeoTIFF. Each window of the raster that they touch becomes an image."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from itertools import product
from pathlib import Path
from typing import Any

import numpy as np
import pyproj
import shapely
from rasterio.windows import Window

from overfly.shared.errors import DataError
from overfly.shared.pixels import Bytes
from overfly.shared.text import listed
from overfly.trainer.data.dataset import UNLABELLED, Dataset, Example
from overfly.trainer.data.names import fold
from overfly.trainer.readers.gis.layers import LabelLayer, read_layers
from overfly.trainer.readers.gis.raster import Raster
from overfly.trainer.readers.jobs import Job, check_classes, note, read_from
from overfly.trainer.readers.photos import count_areas
from overfly.trainer.readers.shapes import FARTHEST, blank, fill

WINDOW = 1024  # px, at most


def plan(files: Sequence[Path], tiffs: Sequence[Path], named: bool) -> list[Job]:
    """The jobs that read the windows of `tiffs` which the polygons in `files` touch.

    `named` says that the user named those files, rather than their folder.
    """
    jobs: list[Job] = []
    layers = read_layers(files, named, jobs)
    jobs.append(read_from(*(layer.source for layer in layers)))
    rasters = [Raster.open(tiff) for tiff in tiffs]
    usable = [raster for raster in rasters if raster.crs and raster.bits]
    unfit = listed([str(raster.path) for raster in rasters if not (raster.crs and raster.bits)])
    if not usable:
        raise DataError(
            f"{files[0]} needs a GeoTIFF with a CRS and pixels of 8 or 16 unsigned bits, which {unfit} "
            "is not. In QGIS, export the orthophoto as a rendered image."
        )
    if unfit:
        jobs.append(note(f"Left out, for want of a CRS or of 8 or 16 bits a pixel: {unfit}."))
    placed: dict[int, list[tuple[str, Any]]] = defaultdict(list)
    for layer in layers:
        # A layer with a raster's name belongs to it alone: another may show the same ground in flood.
        own = [k for k, raster in enumerate(usable) if fold(raster.path.stem) == fold(layer.name)]
        found = {k: _in_pixels(layer, usable[k]) for k in own or range(len(usable))}
        if not any(found.values()):
            raise DataError(
                f"No polygon of {layer.source} lies on {listed([str(usable[k].path) for k in found])}. They "
                f"were read as {(layer.crs or usable[0].crs).name}, east before north. "  # type: ignore[union-attr]
                "Check in QGIS that the layers line up, and export the polygons again."
            )
        for k, polygons in found.items():
            placed[k] += polygons
    for k, polygons in sorted(placed.items()):
        if polygons:
            jobs += _windows(usable[k], polygons)
    return jobs


def _in_pixels(layer: LabelLayer, raster: Raster) -> list[tuple[str, Any]]:
    """The layer's polygons that touch the raster."""
    try:
        move = pyproj.Transformer.from_crs(layer.crs or raster.crs, raster.crs, always_xy=True).transform
    except pyproj.exceptions.ProjError as error:
        raise DataError(
            f"{layer.source} cannot be brought to the CRS of {raster.path}. Export both in one CRS."
        ) from error

    def to_pixels(points: np.ndarray) -> np.ndarray:
        # A point outside the CRS's domain becomes infinite; put it far away instead.
        return raster.to_pixels(np.nan_to_num(np.column_stack(move(*points.T)), posinf=1e12, neginf=1e12))

    moved = shapely.transform(layer.polygons, to_pixels)
    frame = shapely.box(0, 0, *raster.size)
    return [
        (name, polygon)
        for name, polygon in zip(layer.names, moved, strict=True)
        if max(map(abs, polygon.bounds)) < FARTHEST and polygon.intersects(frame)
    ]


def window_edges(side: int) -> np.ndarray:
    """Where a side of so many pixels is cut: into equal windows, so that none at the edge is a sliver."""
    return np.linspace(0, side, -(-side // WINDOW) + 1).round().astype(int)


def _windows(raster: Raster, polygons: Sequence[tuple[str, Any]]) -> list[Job]:
    raster.check_range()
    classes = list(dict.fromkeys(name for name, _ in polygons))
    check_classes(classes, raster.path)
    xs, ys = map(window_edges, raster.size)
    touching = defaultdict(list)
    for name, polygon in polygons:
        rings = [shapely.get_coordinates(ring) for ring in shapely.get_rings(polygon)]
        left, top, right, bottom = polygon.bounds
        columns = np.flatnonzero((xs[1:] > left) & (xs[:-1] < right)).tolist()
        rows = np.flatnonzero((ys[1:] > top) & (ys[:-1] < bottom)).tolist()
        for row, column in product(rows, columns):
            if polygon.intersects(shapely.box(xs[column], ys[row], xs[column + 1], ys[row + 1])):
                touching[row, column].append((classes.index(name), rings))
    resolution = raster.ground_resolution

    def cut(row: int, column: int) -> tuple[Window, Example]:
        left, top = int(xs[column]), int(ys[row])
        size = int(xs[column + 1]) - left, int(ys[row + 1]) - top
        window, name = Window(left, top, *size), f"{raster.path} at {left},{top}"
        read_image, footprint = partial(raster.read, window), raster.footprint(window)
        return window, Example(name, size, np.zeros(0, np.int64), read_image, None, resolution, footprint)

    def read(row: int, column: int) -> Dataset:
        window, plain = cut(row, column)
        corner = window.col_off, window.row_off

        def draw() -> Bytes:
            mask = blank(plain.size)
            for label, rings in touching[row, column]:  # a later feature covers an earlier one, as in QGIS
                # Rounding keeps the last digits of a reprojection from moving an edge across a pixel.
                fill(mask, [(ring - corner).round(3) for ring in rings], label)
            if raster.has_gaps:
                mask[raster.gaps(window)] = UNLABELLED
            return mask

        example = replace(plain, areas=count_areas(draw(), len(classes)), read_mask=draw)
        return Dataset(tuple(classes), (example,))

    def rest() -> Dataset:
        places = product(range(len(ys) - 1), range(len(xs) - 1))
        return Dataset((), (), unlabelled=tuple(cut(*place)[1] for place in places if place not in touching))

    return [*(partial(read, *place) for place in sorted(touching)), rest]
