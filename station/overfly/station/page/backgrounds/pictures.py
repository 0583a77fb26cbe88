"""The pictures that a live or recorded flight has for its mosaic, and where each lies."""

from collections.abc import Callable, Container, Iterator
from contextlib import suppress
from typing import NamedTuple

import numpy as np

from overfly.onboard.frame import Frame
from overfly.onboard.pipeline.geometry.exposure import exposure_of
from overfly.onboard.pipeline.geometry.view import Camera
from overfly.onboard.recorder import Recording
from overfly.onboard.recorder.channels import CAMERA, SOLVED, Image, Solved, SolvedFrame
from overfly.shared.errors import FrameError
from overfly.shared.imaging.images import read_header
from overfly.shared.messages import Preview, Zones
from overfly.station.mosaic.placed import PlacedPicture
from overfly.station.page.overview import decode

_UNSOLVED = 2.0  # metres by which a frame's first footprint may be out


class FlightPictures(NamedTuple):
    """By number: where each picture lies, and a way to get the JPEGs of some of them."""

    placed: dict[int, PlacedPicture]
    jpegs: Callable[[Container[int]], Iterator[tuple[int, bytes]]]


def of_previews(previews: dict[int, Preview]) -> FlightPictures:
    """The previews of a live flight, placed by their footprints."""
    placed = {n: PlacedPicture.of_footprint(each.footprint or ()) for n, each in previews.items()}
    return FlightPictures(
        {number: each for number, each in placed.items() if each},
        lambda wanted: ((number, each.jpeg) for number, each in previews.items() if number in wanted),
    )


def of_recording(recording: Recording, stopped: Callable[[], bool]) -> FlightPictures:
    """The aircraft's frames, as last solved; or the previews that a station saved."""
    placed: dict[int, PlacedPicture | None] = {}
    frames: dict[int, tuple[int, tuple[int, int], int]] = {}  # by index: number, size and orientation
    solved: dict[int, tuple[SolvedFrame, tuple[int, int], int]] = {}
    number, zones = -1, None
    for record in recording.records({"zones", "preview", CAMERA, SOLVED}):
        if stopped():
            break
        if record.topic == "zones":  # many, and needed only where a frame was recorded too
            zones = record
            continue
        number += record.topic != SOLVED
        match item := decode(record):
            case Preview():
                placed[number] = PlacedPicture.of_footprint(item.footprint or ())
            case Image():
                with suppress(FrameError):
                    frames[item.capture.index] = (
                        number,
                        read_header(item.data, "frame").size,
                        item.capture.orientation,
                    )
                if isinstance(seen := zones and decode(zones), Zones) and seen.frame == item.capture.index:
                    found = PlacedPicture.of_footprint(seen.footprint or ())
                    placed[number] = found and found._replace(error=_UNSOLVED)
            case Solved():
                solved |= {
                    frames[f.index][0]: (f, *frames[f.index][1:]) for f in item.frames if f.index in frames
                }
    placed |= {number: _as_solved(*each) for number, each in solved.items()}

    def jpegs(wanted: Container[int]) -> Iterator[tuple[int, bytes]]:
        for number, record in enumerate(recording.records({"preview", CAMERA})):
            if number in wanted and isinstance(item := decode(record), Preview | Image):
                yield number, item.jpeg if isinstance(item, Preview) else item.data

    return FlightPictures({number: each for number, each in placed.items() if each}, jpegs)


def _as_solved(frame: SolvedFrame, size: tuple[int, int], orientation: int) -> PlacedPicture | None:
    blank = Frame(np.broadcast_to(np.uint8(0), (*size[::-1], 3)), 0.0, 0, orientation=orientation)
    exposure = exposure_of(blank, frame.pose, Camera(lens=frame.lens))
    found = exposure and PlacedPicture.of_view(exposure.view)
    return found._replace(error=0.0) if found else None
