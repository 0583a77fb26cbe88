"""Asks the pictures whether a log's bare altitude is the height above the ground.

From the right height, the ground moves through the pictures as far as the positions say the aircraft flew.
"""

import math
from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import replace
from itertools import islice, pairwise

from overfly.onboard.frame import Frame
from overfly.onboard.pipeline.alignment.motion import Landmarks, landmarks, thumbnail, travel_between
from overfly.onboard.pipeline.geometry.view import Camera, View, view_of
from overfly.onboard.pose.logs import FlightLog
from overfly.onboard.sources import SourceError, open_source

# Metres between pictures. Not a share of the footprint, which is what is in doubt: they must overlap.
_TRAVEL = 5.0
_ENOUGH, _MOST_TRIED = 9, 200  # comparisons
_TOLERANCE = 1.25  # treetops and slopes account for so much


def settle_altitude(log: FlightLog, flight: str, camera: Camera, shift: float = 0.0) -> FlightLog:
    """The log with its altitude as the height if the start of `flight` bears that out, and a note."""
    if log.by_altitude is None or camera.height is not None:
        return log
    measured: list[tuple[float, float]] = []
    with suppress(SourceError), open_source(flight) as source:  # the reading proper reports damage
        pictures = islice(_pictures(source, log, log.by_altitude, camera, shift), _MOST_TRIED)
        measured += islice(_heights(pictures), _ENOUGH)
    subject = f"The `altitude` in {log.path.name}"
    if not measured:
        doubt = f"{subject} may count from the sea, and the pictures cannot tell, so it is not used."
        return replace(log, notes=(*log.notes, doubt))
    stated, seen = sorted(measured, key=lambda pair: pair[0] / pair[1])[len(measured) // 2]
    if 1 / _TOLERANCE <= stated / seen <= _TOLERANCE:
        note = f"{subject} is taken as the height above the ground, since the pictures agree."
        return replace(log.by_altitude, notes=(*log.notes, note))
    note = f"{subject} is not used: where it says {stated:.0f} m, the pictures show about {seen:.0f} m."
    return replace(log, notes=(*log.notes, note))


def _pictures(
    frames: Iterable[Frame], log: FlightLog, supposed: FlightLog, camera: Camera, shift: float
) -> Iterator[Landmarks]:
    """A few metres apart, where the altitude is all that the log states."""
    last = None
    for frame in frames:
        if not (camera.lens or frame.lens or log.lens):
            return
        stated, pose = log.track.at(frame.time + shift), supposed.track.at(frame.time + shift)
        if pose is None or stated is None or stated.height is not None:
            continue
        view = view_of(replace(frame, lens=log.lens_of(frame)), camera.complete(pose), camera)
        if isinstance(view, View) and (last is None or math.hypot(*last.offset_of(view)) >= _TRAVEL):
            last = view
            yield landmarks(*thumbnail(frame.pixels), view)


def _heights(pictures: Iterable[Landmarks]) -> Iterator[tuple[float, float]]:
    """As stated, and as seen."""
    for first, second in pairwise(pictures):
        if travel := travel_between(first, second):
            stated = (first.view.height + second.view.height) / 2
            yield stated, stated * math.hypot(*first.view.offset_of(second.view)) / travel
