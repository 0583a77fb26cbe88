"""PX4's log, through pyulog."""

import io
from collections.abc import Iterator
from contextlib import redirect_stdout
from pathlib import Path
from typing import TypeAlias

import numpy as np
from pyulog import ULog

from overfly.onboard.pose.gimbal import GimbalReports
from overfly.onboard.pose.logs.flight_log import FlightLog, JoinedTrack, LogError, lacking
from overfly.onboard.pose.quaternion import attitude_of
from overfly.onboard.pose.track import PoseTrack
from overfly.shared.geo.pose import Attitude

Table: TypeAlias = dict[str, np.ndarray]

_POSITION, _ATTITUDE, _HOME = "vehicle_global_position", "vehicle_attitude", "home_position"
_GIMBAL, _CAPTURE, _TRIGGER = "gimbal_device_attitude_status", "camera_capture", "camera_trigger"
# The receiver's topics, each with its field of UTC. PX4 has renamed them.
_UTC = {
    "vehicle_gps_position": "time_utc_usec",
    "vehicle_gnss": "receiver.time_utc_usec",
    "sensor_gps": "time_utc_usec",
    "sensor_gnss": "time_utc_usec",
}
_APART = (
    20.0  # degrees of pitch by which a capture's attitude, if it is a gimbal's, differs from the aircraft's
)


def read_ulog(path: Path) -> FlightLog:
    """The poses in a PX4 .ulg file. Raises LogError if it cannot be used."""
    try:
        with redirect_stdout(io.StringIO()):  # pyulog prints what it makes of damage
            log = ULog(str(path), [_POSITION, _ATTITUDE, _HOME, _GIMBAL, _CAPTURE, _TRIGGER, *_UTC])
        tables = {data.name: data.data for data in log.data_list if data.multi_id == 0}
        return _interpret(path, tables, log)
    except OSError:
        raise
    except Exception as error:  # it raises many kinds on a damaged file
        raise LogError(
            f"{path} is damaged or is not a PX4 log; expected a .ulg from the autopilot."
        ) from error


def _interpret(path: Path, tables: dict[str, Table], log: ULog) -> FlightLog:
    track, start = PoseTrack(), log.start_timestamp / 1e6
    has_height = has_gimbal = False
    if position := tables.get(_POSITION):
        heights = position["alt"] - _home_altitude(tables.get(_HOME), _times(position))
        has_height = bool(np.isfinite(heights).any())
        rows = np.column_stack([_times(position), position["lat"], position["lon"], heights, position["eph"]])
        for row in rows[position.get("lat_lon_valid", np.ones(len(rows))) > 0].tolist():
            track.add_position(*row)
    if attitude := tables.get(_ATTITUDE):
        times, angles = _times(attitude), [attitude_of(*q) for q in _quaternions(attitude)]
        for time, angle in zip(times.tolist(), angles, strict=True):
            track.add_attitude(time, angle)
        has_gimbal = _add_gimbal(track, tables, times, angles)
    fired = tables.get(_CAPTURE) or tables.get(_TRIGGER)
    return FlightLog(
        path,
        JoinedTrack([(track, -start)]),
        lacking(position=len(track), height=has_height, heading=attitude, camera_angle=has_gimbal),
        _start_utc(tables, start),
        notes=(f"{path.name} is damaged in places, which were passed over.",) if log.file_corruption else (),
        triggers=tuple((_times(fired) - start).tolist()) if fired else (),
        unlogged_gimbal=not has_gimbal and log.initial_parameters.get("MNT_MODE_IN", -1) >= 0,
    )


def _add_gimbal(
    track: PoseTrack, tables: dict[str, Table], times: np.ndarray, angles: list[Attitude]
) -> bool:
    """Whether its angles are logged. No logging profile has its own topic, but a capture may state them."""

    def rows(table: Table) -> Iterator[tuple[float, list[float], Attitude]]:
        for time, q in zip(_times(table).tolist(), _quaternions(table), strict=True):
            yield time, q, angles[min(int(times.searchsorted(time)), len(angles) - 1)]

    if status := tables.get(_GIMBAL):
        reports = GimbalReports(track)
        for (time, q, aircraft), flags in zip(rows(status), status["device_flags"].tolist(), strict=True):
            reports.add_status(time, q, flags, aircraft)
        return reports.heard
    captures = rows(tables[_CAPTURE]) if _CAPTURE in tables else ()
    stated = [(time, attitude_of(*q), aircraft) for time, q, aircraft in captures if any(q)]
    if 2 * sum(abs(camera.pitch - aircraft.pitch) > _APART for _, camera, aircraft in stated) <= len(stated):
        return False
    for time, camera, _ in stated:
        track.add_gimbal(time, camera)
    return True


def _start_utc(tables: dict[str, Table], start: float) -> float | None:
    for topic, field in _UTC.items():
        if field in (gps := tables.get(topic, {})) and (dated := gps[field] > 0).any():
            return start + float(np.median((gps[field] / 1e6 - gps["timestamp"] / 1e6)[dated]))
    return None


def _times(table: Table) -> np.ndarray:
    """When each value was measured, where that is logged beside when it was published."""
    sampled = table.get("timestamp_sample", table["timestamp"])
    return np.where(sampled > 0, sampled, table["timestamp"]) / 1e6


def _quaternions(table: Table) -> list[list[float]]:
    return np.column_stack([table[f"q[{index}]"] for index in range(4)]).tolist()


def _home_altitude(home: Table | None, times: np.ndarray) -> np.ndarray:
    """That of the home position in force at each time; NaN without one."""
    if not home or not (valid := home.get("valid_alt", np.ones(len(home["alt"]))) > 0).any():
        return np.full(len(times), np.nan)
    return home["alt"][valid][np.maximum(_times(home)[valid].searchsorted(times, "right") - 1, 0)]
