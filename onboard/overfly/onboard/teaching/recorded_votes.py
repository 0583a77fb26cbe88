"""How frames voted on the map, written to the recording and read back beside their pictures."""

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple, TypeVar

import msgspec
import numpy as np

from overfly.onboard.pipeline.geometry.optics import optics_of
from overfly.onboard.pipeline.geometry.view import POSITION_ERROR, View
from overfly.onboard.pipeline.mapping import Vote
from overfly.onboard.recorder import layout
from overfly.onboard.recorder.channels import CAMERA, SOLVED, FixedFrame, Image, Solved, SolvedFrame
from overfly.onboard.recorder.scan import SegmentReader
from overfly.shared.geo.terrain import FLAT, Terrain
from overfly.shared.messages import MALFORMED

T = TypeVar("T")
_MOST_NODES = 32  # of the ground, across a footprint


class RecordedImage(NamedTuple):
    """A picture on the card, with the recording's best entry for its frame, if it has one."""

    time: float  # of its record
    image: Image
    solved: SolvedFrame | None
    segments: tuple[int, int]  # how many have been read, and how many there are


def fixed_frame(index: int, vote: Vote) -> FixedFrame:
    """A vote as it is recorded."""
    view = vote.view
    ground = _beneath(view)
    nodes = ground.west, ground.south, ground.east_step, ground.north_step
    errors = round(view.tilt_error, 5), round(view.heading_error, 5)
    heights = ground.heights.astype(float).round(2).tolist()
    return FixedFrame(index, view.pose(), view.optics.lens, vote.frames, vote.weight, errors, nodes, heights)


def vote_of(solved: SolvedFrame, size: tuple[int, int], orientation: int) -> Vote:
    """The vote of a recorded frame of this size. One that was never fixed is over level ground."""
    pose, optics = solved.pose, optics_of(solved.lens, size, orientation)
    camera = pose.latitude, pose.longitude, pose.height or 0.0, pose.camera(), optics
    view = View(*camera, POSITION_ERROR if pose.accuracy is None else pose.accuracy, 0.0, 0.0)
    if not isinstance(solved, FixedFrame):
        return Vote(view)
    heights = np.array(solved.heights, np.float32)
    terrain = Terrain(*solved.nodes, heights) if heights.size > 1 else FLAT
    view = replace(view, tilt_error=solved.errors[0], heading_error=solved.errors[1], terrain=terrain)
    return Vote(view, solved.frames, solved.weight)


def recorded_images(flight: Path) -> Iterator[RecordedImage]:
    """A flight's pictures, from the newest segment to the oldest.

    A frame is solved after it is recorded, so in this order only the next few minutes' entries are held.
    """
    entries: dict[int, tuple[type[SolvedFrame], bytes]] = {}  # packed, to spare memory
    segments = layout.segments(flight)[::-1]
    for number, path in enumerate(segments):
        own: dict[int, tuple[type[SolvedFrame], bytes]] = {}
        for _, solved in _decoded(path, SOLVED, Solved):
            own |= {
                each.index: (type(each), msgspec.msgpack.encode(each))
                for each in (*solved.frames, *solved.fixed)
            }
        entries, first = own | entries, None
        for time, image in _decoded(path, CAMERA, Image):
            first = image.capture.index if first is None else first
            entry = entries.get(image.capture.index)
            frame = msgspec.msgpack.decode(entry[1], type=entry[0]) if entry else None
            yield RecordedImage(time, image, frame, (number, len(segments)))
        # A restarted daemon counts its frames from 0 again, in a new segment: this drops all its entries.
        entries = {index: entry for index, entry in entries.items() if first is None or index < first}


def image_at(flight: Path, time: float) -> Image | None:
    """The picture whose record has this time, unless the card did not take it."""
    for path in reversed(layout.segments(flight)):
        if (span := SegmentReader(path).span()) and span[0] <= time:
            return next((image for _, image in _decoded(path, CAMERA, Image, time)), None)
    return None


def _decoded(path: Path, topic: str, kind: type[T], time: float | None = None) -> Iterator[tuple[float, T]]:
    for record in SegmentReader(path).records():
        if record.topic == topic and time in (None, record.time):
            with suppress(*MALFORMED):
                yield record.time, msgspec.json.decode(record.data, type=kind)


def _beneath(view: View) -> Terrain:
    """The part of its terrain that a view needs: an elevation model covers the whole site."""
    terrain, border = view.terrain, view.border()
    if terrain is FLAT or border is None:
        return FLAT
    nodes = np.array(terrain.to_nodes(*np.vstack([view.to_degrees(border), view.place]).T))
    last = np.array(terrain.heights.shape[::-1]) - 1
    west, south = np.clip(np.floor(nodes.min(axis=1)) - 1, 0, last).astype(int).tolist()
    east, north = np.clip(np.ceil(nodes.max(axis=1)) + 1, 0, last).astype(int).tolist()
    step = 1 + max(east - west, north - south) // _MOST_NODES
    return Terrain(
        terrain.west + west * terrain.east_step,
        terrain.south + south * terrain.north_step,
        terrain.east_step * step,
        terrain.north_step * step,
        terrain.heights[south : north + step : step, west : east + step : step],
    )
