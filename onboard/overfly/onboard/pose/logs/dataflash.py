"""ArduPilot's own log, through pymavlink."""

import io
import math
import os
from collections.abc import Iterator
from contextlib import redirect_stderr, redirect_stdout
from pathlib import Path
from typing import Any

from pymavlink.DFReader import DFReader_binary

from overfly.onboard.pose.gimbal import GimbalReports
from overfly.onboard.pose.logs.flight_log import FlightLog, JoinedTrack, LogError, lacking
from overfly.onboard.pose.track import PoseTrack
from overfly.shared.geo.pose import Attitude

_FORMAT_RECORD = b"\xa3\x95\x80"  # every log opens with these
_GPS_EPOCH, _WEEK = 315_964_800, 604_800
_LEAPS = (1_483_228_800, 1_435_708_800, 1_341_100_800)  # GPS time has led UTC by 18, 17 and 16 s since these


def read_dataflash(path: Path) -> FlightLog:
    """The poses in an ArduPilot .bin file. Raises LogError if it is not one."""
    with path.open("rb") as file:
        if _FORMAT_RECORD not in file.read(4096):
            raise LogError(f"{path} is not an ArduPilot log; expected a .bin from the autopilot's card.")
    track, raw_positions = PoseTrack(), []
    fixes: dict[int, bool] = {}
    gimbal = GimbalReports(track)
    triggers: dict[str, list[float]] = {"CAM": [], "TRIG": []}
    first = booted_utc = attitude = None
    has_height = False
    notes: list[str] = []
    for name, time, row in _rows(path, notes):
        first = time if first is None else min(first, time)
        if name == "ATT":
            track.add_attitude(time, attitude := Attitude(row["Yaw"], row["Pitch"], row["Roll"]))
        elif name in triggers and not row.get("I"):
            triggers[name].append(time)
        elif name == "GPS":
            fixes[row.get("I", 0)] = fixed = row["Status"] >= 3
            if fixed and not row.get("I"):
                raw_positions.append((time, row["Lat"], row["Lng"], row.get("RelAlt", row.get("RAlt"))))
            if fixed and (week := row.get("GWk", row.get("Week"))):
                gps = _GPS_EPOCH + week * _WEEK + row.get("GMS", row.get("TimeMS", 0)) / 1e3
                booted_utc = gps - 15 - sum(gps >= leap for leap in _LEAPS) - time
        elif name == "POS" and (not fixes or any(fixes.values())):
            height = row.get("RelHomeAlt", row.get("RelAlt"))
            track.add_position(time, row["Lat"], row["Lng"], height)
            has_height |= height is not None
        elif name == "MNT" and not row.get("I") and attitude and math.isfinite(row["Pitch"] + row["Roll"]):
            heading = row["YawE"] if math.isfinite(row["YawE"]) else attitude.yaw + row["YawB"]
            gimbal.add_angles(time, Attitude(heading, row["Pitch"], row["Roll"]), attitude)
    if not len(track):  # older firmware logs no fused position
        for position in raw_positions:
            track.add_position(*position)
            has_height |= position[3] is not None
    if first is None and notes:
        raise LogError(f"{path} is damaged; expected an ArduPilot log. Copy it again from the autopilot.")
    first = first or 0.0
    lacks = lacking(position=len(track), height=has_height, heading=attitude, camera_angle=gimbal.heard)
    start_utc = booted_utc and booted_utc + first
    # With a feedback wire TRIG is the command and CAM the exposure. Without one there is only CAM.
    fired = tuple(time - first for time in triggers["CAM"] or triggers["TRIG"])
    return FlightLog(
        path, JoinedTrack([(track, -first)]), lacks, start_utc, notes=tuple(notes), triggers=fired
    )


_NEEDED = {
    "ATT": {"Yaw", "Pitch", "Roll"},
    "GPS": {"Status", "Lat", "Lng"},
    "POS": {"Lat", "Lng"},
    "MNT": {"Pitch", "Roll", "YawE", "YawB"},
    "CAM": {"Lat"},
    "TRIG": {"Lat"},
}


def _rows(path: Path, notes: list[str]) -> Iterator[tuple[str, float, dict[str, Any]]]:
    """Each message we use, with the seconds since boot."""
    # The compiled indexer writes a line to the terminal for every damaged byte; this one can be hushed.
    os.environ.setdefault("PYMAVLINK_FAST_INDEX", "0")
    complaints = io.StringIO()
    try:
        with redirect_stdout(complaints), redirect_stderr(complaints), DFReader_binary(str(path)) as log:
            while message := log.recv_match(type=set(_NEEDED)):
                name, row = message.get_type(), message.to_dict()
                # In old GPS messages TimeMS is the time of week, and T the time since boot.
                milliseconds = row.get("T" if name == "GPS" else "TimeMS", math.nan)
                time = row["TimeUS"] / 1e6 if "TimeUS" in row else milliseconds / 1e3
                if math.isfinite(time) and _NEEDED[name] <= row.keys():
                    yield name, time, row
    except Exception:  # it raises many kinds on a damaged file
        notes.append(f"{path.name} is damaged; it was read up to the damage.")
    else:
        if complaints.tell():
            notes.append(f"{path.name} is damaged in places, which were passed over.")
