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

from overfly.onboard.pose.logs.axis_order import Dialect, GpsPair, Place, latitude_first
from overfly.onboard.pose.logs.flight_log import FlightLog, JoinedTrack, LogError, lacking
from overfly.onboard.pose.logs.subtitle_track import track_cues
from overfly.onboard.pose.track import MAX_AGE, PoseTrack
from overfly.shared.geo.lens import Lens
from overfly.shared.geo.pose import Attitude

MAX_BYTES = 256 * 2**20
_CEILING = 500.0  # metres above take-off that DJI's firmware allowed the aircraft that write `altitude`
_GROUND = 2.0  # metres by which a barometer may miss zero
_WIDE = 30.0  # mm; a `focal_len` up to this is a bare lens's, with no digital zoom counted in it

# What must follow a number: without it, the file may end, or use a decimal comma, in its middle.
_NUMBER = r"([-+]?\d{1,9}(?:\.\d{1,20})?)(?=[^\d.,]|,\D)"
_DEGREES = r"\s*([-+]?\d{1,3}\.(\d{1,20}))\s*"
_TIMECODE = re.compile(r"(?<!\d)(\d{1,3}):(\d\d?):(\d\d?)(?:[,.](\d{1,3}))?[ \t]*-->")
_DATE = re.compile(r"(\d{4})[-./](\d\d?)[-./](\d\d?) +(\d\d?):(\d\d):(\d\d)(?:[,.](\d{1,3}))?")
_FIELD = re.compile(rf"\b([a-z_]{{1,20}})\s*:\s*{_NUMBER}")
_GPS = re.compile(rf"\b(?:gps|rtk)\s*\({_DEGREES},{_DEGREES}(?:,\s*([-+\d.]{{1,12}})\s*(m)?)?\s*\)")
_HOME = re.compile(rf"\bhome\s*\({_DEGREES},{_DEGREES}[,)]")
_DISTANCE = re.compile(rf"(?<![\w.])d\s*(?:[:=]\s*)?{_NUMBER}\s*m\b")
_APERTURE = re.compile(r"\bf/\d")
_HEIGHT = re.compile(rf"(?<![\w.])(?:barometer|hb|h)\s*(?:[:=(]\s*)?{_NUMBER}\s*(f(?:ee)?t)?")
_ANGLES = re.compile(
    r"\b([fg])\.pry\s*\(" + ",".join([r"\s*([-+]?\d{1,3}(?:\.\d+)?)[^\d,()]{0,4}"] * 3) + r"\)"
)
_ZOOM = re.compile(rf"\bdzoom(?:_ratio)?\s*(?::\s*)?{_NUMBER}")


class _Cue(NamedTuple):
    time: float
    pair: GpsPair | None  # `GPS(…)` rather than `[latitude: …]`
    position: Place | None
    accuracy: float | None
    height: float | None
    altitude: float | None  # above take-off on some aircraft, above the sea on others
    attitude: Attitude | None
    gimbal: Attitude | None
    focal_length: float | None  # 35 mm equivalent
    zoom: float  # digital


def read_subtitles(path: Path, near: Place | None = None) -> FlightLog:
    """Read an .srt file, or a video's subtitle track. `near` is where the video says that it was taken."""
    texts = _split(_text_of(path)) if path.suffix.lower() == ".srt" else track_cues(path)
    cues = sorted((_read_cue(time, text.lower()) for time, text in texts), key=lambda cue: cue.time)
    if not cues:
        raise LogError(f"{path} holds no subtitles; expected those that a DJI aircraft writes.")
    for dialect in {cue.pair.dialect for cue in cues if cue.pair}:
        pairs = {k: cue.pair for k, cue in enumerate(cues) if cue.pair and cue.pair.dialect == dialect}
        as_written = latitude_first(list(pairs.values()), near, path)
        for k, pair in pairs.items():
            cues[k] = cues[k]._replace(position=pair.numbers if as_written else pair.numbers[::-1])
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


def _text_of(path: Path) -> str:
    if path.stat().st_size > MAX_BYTES:
        raise LogError(f"{path} is over {MAX_BYTES >> 20} MB; expected the subtitles of one video.")
    data = path.read_bytes()
    return data.decode(json.detect_encoding(data), errors="replace")


def _log(path: Path, cues: list[_Cue]) -> FlightLog:
    notes = []
    lens = None
    settings = {(cue.focal_length, cue.zoom) for cue in cues if cue.focal_length or cue.zoom > 1}
    focal_length, zoom = next(iter(settings), (None, 1.0))
    if len(settings) > 1 or (zoom > 1 and not (focal_length and focal_length <= _WIDE)):
        notes.append(f"{path.name} shows that the camera was zoomed, so its field of view is not known.")
    elif focal_length:
        lens = Lens.of_equivalent(min(focal_length * zoom, 2000), (16, 9))
    placed = [cue for cue in cues if cue.position]
    # A file joined from two aircraft's clips must not carry one's angles into the other's.
    track = JoinedTrack([(_track(list(clip)), 0.0) for _, clip in groupby(placed, lambda cue: not cue.pair)])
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
    pair, position, decimals = None, None, 9
    longitude = fields.get("longitude") or fields.get("longtitude")
    if gps := _GPS.search(text):
        pair, decimals = _pair(gps, text), max(len(gps[2]), len(gps[4]))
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
    ratio = float(zoom[1]) if (zoom := _ZOOM.search(text)) else 1.0
    return _Cue(
        time,
        pair=pair,
        position=position,
        accuracy=111_000 * 0.1**decimals / 2
        if decimals == 4
        else None,  # rounded more coarsely than GPS errs
        height=height,
        altitude=numbers.get("altitude"),
        attitude=angles.get("f") or _labelled_angles(numbers, "drone"),
        gimbal=angles.get("g") or _labelled_angles(numbers, "gb"),
        focal_length=focal_length if focal_length and 8 <= focal_length <= 2000 else None,
        zoom=max(1.0, ratio / 10_000 if ratio >= 10_000 else ratio),
    )


def _pair(gps: re.Match[str], text: str) -> GpsPair:
    dialect: Dialect | None = None
    if gps[6]:  # the Matrice 300 writes a unit after the third number
        dialect = "latitude first"
    elif (gps[5] or "").isdecimal() or _APERTURE.search(text):  # Phantoms and Mavics
        dialect = "longitude first"
    home, distance = _HOME.search(text), _DISTANCE.search(text)
    from_home = ((float(home[1]), float(home[3])), float(distance[1])) if home and distance else None
    return GpsPair((float(gps[1]), float(gps[3])), dialect, from_home)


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
