"""The pictures of a flight: its photos, stills of its video or recording, or windows of its orthophoto."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from functools import partial
from itertools import pairwise, product
from pathlib import Path
from typing import TYPE_CHECKING

from overfly.onboard.sources import Source, open_flight
from overfly.onboard.sources.photos import PhotoFolder
from overfly.onboard.sources.recorded import RecordedFrames
from overfly.shared.errors import DataError
from overfly.station.label.pictures import Picture
from overfly.station.orthomosaic import is_orthomosaic
from overfly.station.suggest.stills import INTERVAL, names_of, sampled
from overfly.trainer.data.names import fold
from overfly.trainer.fit import silent
from overfly.trainer.readers.layouts import MASK_FOLDERS

if TYPE_CHECKING:
    from overfly.trainer.readers.gis.raster import Raster

MOST_STILLS = 300
_WINDOWS_TO_LEARN_FROM = 40


@dataclass(frozen=True, slots=True)
class Supply:
    """What a flight offers for labelling."""

    pictures: Iterable[Picture]  # a list, unless they have yet to be decoded
    unlabelled: Path  # a folder of pictures for the teacher
    photos: Path | None = None  # the folder beside whose photos labels can lie
    orthophoto: Path | None = None
    notes: list[str] = field(default_factory=list)


def supply_of(flight: Path, spool: Path) -> Supply:
    """Open a flight, or raise OverflyError. Pictures that are not files are written to the folder `spool`."""
    if raster := _orthophoto(flight):
        return _windows(raster, spool)
    source = open_flight(flight, lambda _: 1.0)
    if not isinstance(source, PhotoFolder):
        return Supply(_stills(source, flight, spool), spool)
    if not flight.is_dir():
        raise DataError(f"{flight} is one photo, and no orthophoto. Give the folder that holds it.")
    folder = flight.absolute()
    if len(source.files) == 1 and (raster := _orthophoto(*source.files)):
        return _windows(raster, spool)
    pictures = [
        Picture.of_file(
            path, path.absolute().relative_to(folder).as_posix(), meta.ground_resolution, meta.pose
        )
        for path, meta in source.files.items()
        if path.parent.absolute() == folder or fold(path.parent.name) not in MASK_FOLDERS
    ]
    notes = [*source.notes, *filter(None, [source.shortfall()])]
    return Supply(pictures, folder, folder.resolve(), notes=notes)


def _stills(source: Source, flight: Path, spool: Path) -> Iterator[Picture]:
    seconds = source.duration or 0.0
    if isinstance(source, RecordedFrames):
        seconds = source.recording.end - source.recording.start
    with source:
        for frame in sampled(source, None, silent, max(INTERVAL, seconds / MOST_STILLS)):
            name, file_name = names_of(frame, source, flight)
            yield Picture.of_frame(frame, f"{flight.resolve()} {name}", name, spool / file_name)
    if shortfall := source.shortfall():
        raise DataError(shortfall)


def _orthophoto(path: Path) -> "Raster | None":
    if not (is_orthomosaic(path) and path.is_file()):
        return None
    from overfly.trainer.readers.gis.raster import Raster  # GDAL is slow to load

    raster = Raster.open(path.parent.resolve() / path.name)
    return raster if raster.crs else None


def _windows(raster: "Raster", spool: Path) -> Supply:
    from overfly.station.orthomosaic.picture import Orthomosaic
    from overfly.trainer.readers.gis.orthophoto import window_edges

    Orthomosaic(raster.path).close()  # refuses now what could not be mapped later
    columns, rows = (enumerate(pairwise(window_edges(side).tolist()), 1) for side in raster.size)
    resolution = raster.ground_resolution
    pictures = [
        Picture(
            f"{raster.path} at {left},{top}",  # as the reader of GeoJSON names it
            f"row {row}, column {column}",
            f"{raster.path.stem.lstrip('.')[:60]}-{left}-{top}.tif",
            partial(_cut, raster, left, top, right - left, bottom - top),
            resolution,
        )
        for (row, (top, bottom)), (column, (left, right)) in product(rows, columns)
    ]
    for picture in pictures[:: -(-len(pictures) // _WINDOWS_TO_LEARN_FROM)]:
        (spool / picture.file_name).write_bytes(picture.read())
    return Supply(pictures, spool, orthophoto=raster.path)


def _cut(raster: "Raster", left: int, top: int, width: int, height: int) -> bytes:
    """A window as a GeoTIFF of its own, so that it keeps its scale. It is black where there are no data."""
    from rasterio import MemoryFile
    from rasterio.windows import Window, transform

    window = Window(left, top, width, height)
    bgr = raster.read(window)
    if raster.has_gaps:
        bgr[raster.gaps(window)] = 0
    place = {"crs": raster.crs, "transform": transform(window, raster.transform)}
    with MemoryFile() as memory:
        with memory.open("GTiff", width, height, 3, dtype="uint8", photometric="RGB", **place) as file:
            file.write(bgr.transpose(2, 0, 1)[::-1])
        return bytes(memory.read())
