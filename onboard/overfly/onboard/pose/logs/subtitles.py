"""The telemetry that DJI aircraft write as a video's subtitles, in its many dialects."""

import json
import re
import statistics
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from datetime import UTC, datetime
from itertools import groupby, pairwise
from pathlib import Path
from typing import NamedTuple

from overfly.onboard.pose.logs.flight_log import FlightLog, JoinedTrack, LogError, lacking
from overfly.onboard.pose.track import MAX_AGE, PoseTrack
from overfly.shared.geo.lens import Lens
from overfly.shared.geo.pose import Attitude

MAX_BYTES = 256 * 2**20
_CEILING = 500.0  # metres above take-off that DJI's firmware allowed the aircraft that write `altitude`
_GROUND = 2.0  # metres by which a barometer may miss zero

# What must follow a number: without it, the file may end, or use a decimal comma, in its middle.
_NUMBER = r"([-+]?\d{1,9}(?:\.\d{1,20})?)(?=[^\d.,]|,\D)"
_DEGREES = r"\s*([-+]?\d{1,3}\.(\d{1,20}))\s*"
_TIMECODE = re.compile(r"(?<!\d)(\d{1,3}):(\d\d?):(\d\d?)(?:[,.](\d{1,3}))?[ \t]*-->")
_DATE = re.compile(r"(\d{4})[-./](\d\d?)[-./](\d\d?) +(\d\d?):(\d\d):(\d\d)(?:[,.](\d{1,3}))?")
_FIELD = re.compile(rf"\b([a-z_]{{1,20}})\s*:\s*{_NUMBER}")
_GPS = re.compile(rf"\b(?:gps|rtk)\s*\({_DEGREES},{_DEGREES}(?:,\s*[-+\d.]{{1,12}}\s*(m)?)?\s*\)")
_HEIGHT = re.compile(rf"(?<![\w.])(?:barometer|hb|h)\s*(?:[:=(]\s*)?{_NUMBER}\s*(f(?:ee)?t)?")
_ANGLES = re.compile(
    r"\b([fg])\.pry\s*\(" + ",".join([r"\s*([-+]?\d{1,3}(?:\.\d+)?)[^\d,()]{0,4}"] * 3) + r"\)"
)
_ZOOM = re.compile(rf"\bdzoom(_ratio)?\s*(?::\s*)?{_NUMBER}")


class _Cue(NamedTuple):
    time: float
    labelled: bool  # `[latitude: …]` rather than `GPS(…)`
    position: tuple[float, float] | None
    accuracy: float | None
    height: float | None
    altitude: float | None  # above take-off on some aircraft, above the sea on others
    attitude: Attitude | None
    gimbal: Attitude | None
    focal_length: float | None  # 35 mm equivalent
    zoomed: bool


def read_subtitles(path: Path) -> FlightLog:
    """The poses and the lens in a DJI .srt file. Raises LogError if it cannot be used."""
    if path.stat().st_size > MAX_BYTES:
        raise LogError(f"{path} is over {MAX_BYTES >> 20} MB; expected the subtitles of one video.")
    data = path.read_bytes()
    text = data.decode(json.detect_encoding(data), errors="replace").lower()
    cues = sorted((_read_cue(*cue) for cue in _split(text)), key=lambda cue: cue.time)
    if not cues:
        raise LogError(f"{path} holds no subtitles; expected the SRT file that a DJI aircraft writes.")
    altitudes = [cue.altitude for cue in cues if cue.altitude is not None and cue.height is None]
    log = _log(path, cues)
    if not altitudes:
        return log
    if max(altitudes) > _CEILING:
        note = f"{path.name} states only an altitude above the sea, {max(altitudes):.0f} m at most."
        return replace(log, notes=(*log.notes, note))
    raised = _log(path, [cue._replace(height=cue.altitude) if cue.height is None else cue for cue in cues])
    # One that touches zero counts from take-off, or took off at the level of the sea.
    return raised if abs(min(altitudes)) <= _GROUND else replace(log, by_altitude=raised)


def _log(path: Path, cues: list[_Cue]) -> FlightLog:
    notes = []
    lens = None
    focal_lengths = {cue.focal_length for cue in cues if cue.focal_length}
    if len(focal_lengths) > 1 or any(cue.zoomed for cue in cues):
        notes.append(f"{path.name} shows that the camera was zoomed, so its field of view is not known.")
    elif focal_lengths:
        lens = Lens.of_equivalent(focal_lengths.pop(), (16, 9))
    placed = [cue for cue in cues if cue.position]
    # A file joined from two aircraft's clips must not carry one's angles into the other's.
    track = JoinedTrack([(_track(list(clip)), 0.0) for _, clip in groupby(placed, lambda cue: cue.labelled)])
    lacks = lacking(
        position=track.span,
        height=any(cue.height is not None for cue in placed),
        heading=any(cue.attitude or cue.gimbal for cue in placed),
        camera_angle=any(cue.gimbal for cue in placed),
        lens=lens,
    )
    return FlightLog(path, track, lacks, lens=lens, notes=tuple(notes), is_subtitles=True)


def _split(text: str) -> Iterator[tuple[float, str]]:
    """Each cue's time and text. One dialect has no timecodes, only the date and time."""
    marks = list(_TIMECODE.finditer(text))
    timed, start = bool(marks), None
    marks = marks or list(_DATE.finditer(text))
    for mark, end in zip(marks, [*(mark.start() for mark in marks[1:]), len(text)], strict=False):
        *whole, fraction = mark.groups()
        with suppress(ValueError):  # no such date
            if timed:
                time = float(int(whole[0]) * 3600 + int(whole[1]) * 60 + int(whole[2]))
            else:
                time = datetime(*map(int, whole), tzinfo=UTC).timestamp()  # type: ignore[misc, arg-type]
            time += float(f"0.{fraction or 0}")
            if start is None:
                start = 0.0 if timed else time
            yield time - start, text[mark.end() : end]


def _read_cue(time: float, text: str) -> _Cue:
    fields = dict(_FIELD.findall(text))
    numbers = {name: float(value) for name, value in fields.items()}
    position, decimals = None, 9
    longitude = fields.get("longitude") or fields.get("longtitude")
    if gps := _GPS.search(text):
        first, second, decimals = float(gps[1]), float(gps[3]), max(len(gps[2]), len(gps[4]))
        # Longitude comes first, except on the Matrice 300, which writes a unit after the third number.
        latitude_first = abs(second) > 90 or (gps[5] is not None and abs(first) <= 90)
        position = (first, second) if latitude_first else (second, first)
    elif longitude and "latitude" in fields:
        position = numbers["latitude"], float(longitude)
        decimals = max(len(value.partition(".")[2]) for value in (fields["latitude"], longitude))
    height = numbers.get("rel_alt")
    if height is None and (stated := _HEIGHT.search(text)):
        height = float(stated[1]) * (0.3048 if stated[2] else 1.0)
    angles = {who: Attitude(float(y), float(p), float(r)) for who, p, r, y in _ANGLES.findall(text)}
    focal_length = numbers.get("focal_len")
    if focal_length and focal_length >= 100 and "." not in fields["focal_len"]:
        focal_length /= 10
    zoom = _ZOOM.search(text)
    return _Cue(
        time,
        labelled=gps is None,
        position=position,
        accuracy=111_000 * 0.1**decimals / 2
        if decimals == 4
        else None,  # rounded more coarsely than GPS errs
        height=height,
        altitude=numbers.get("altitude"),
        attitude=angles.get("f") or _labelled_angles(numbers, "drone"),
        gimbal=angles.get("g") or _labelled_angles(numbers, "gb"),
        focal_length=focal_length if focal_length and 8 <= focal_length <= 2000 else None,
        zoomed=zoom is not None and float(zoom[2]) > (10_000 if zoom[1] else 1),
    )


def _labelled_angles(numbers: dict[str, float], prefix: str) -> Attitude | None:
    if f"{prefix}_yaw" not in numbers or f"{prefix}_pitch" not in numbers:
        return None
    return Attitude(numbers[f"{prefix}_yaw"], numbers[f"{prefix}_pitch"], numbers.get(f"{prefix}_roll", 0.0))


def _track(cues: list[_Cue]) -> PoseTrack:
    # The last cue stands for as long as any other.
    interval = statistics.median([b.time - a.time for a, b in pairwise(cues)] or [0.0])
    track = PoseTrack(max_age=min(max(interval, MAX_AGE), 1.1))
    for cue in cues:
        assert cue.position
        track.add_position(cue.time, *cue.position, cue.height, cue.accuracy)
        if cue.attitude:
            track.add_attitude(cue.time, cue.attitude)
        if cue.gimbal:
            track.add_gimbal(cue.time, cue.gimbal)
    return track
