"""PX4's log, through pyulog."""

import io
from contextlib import redirect_stdout
from pathlib import Path
from typing import TypeAlias

import numpy as np
from pyulog import ULog

from overfly.onboard.pose.autopilot.vehicle import gimbal_against_earth
from overfly.onboard.pose.logs.flight_log import FlightLog, JoinedTrack, LogError, lacking
from overfly.onboard.pose.quaternion import attitude_of
from overfly.onboard.pose.track import PoseTrack

Table: TypeAlias = dict[str, np.ndarray]

_POSITION, _ATTITUDE, _HOME = "vehicle_global_position", "vehicle_attitude", "home_position"
_GPS, _GIMBAL = "vehicle_gps_position", "gimbal_device_attitude_status"


def read_ulog(path: Path) -> FlightLog:
    """The poses in a PX4 .ulg file. Raises LogError if it cannot be used."""
    try:
        with redirect_stdout(io.StringIO()):  # pyulog prints what it makes of damage
            log = ULog(str(path), [_POSITION, _ATTITUDE, _HOME, _GPS, _GIMBAL])
        tables = {data.name: data.data for data in log.data_list if data.multi_id == 0}
        return _interpret(path, tables, log.start_timestamp / 1e6, log.file_corruption)
    except OSError:
        raise
    except Exception as error:  # it raises many kinds on a damaged file
        raise LogError(
            f"{path} is damaged or is not a PX4 log; expected a .ulg from the autopilot."
        ) from error


def _interpret(path: Path, tables: dict[str, Table], start: float, damaged: bool) -> FlightLog:
    track = PoseTrack()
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
        if gimbal := tables.get(_GIMBAL):
            for time, q, flags in zip(
                _times(gimbal), _quaternions(gimbal), gimbal["device_flags"], strict=True
            ):
                heading = angles[min(int(times.searchsorted(time)), len(angles) - 1)].yaw or 0.0
                if camera := gimbal_against_earth(q, int(flags), heading):
                    track.add_gimbal(float(time), camera)
                    has_gimbal = True
    start_utc = None
    if (gps := tables.get(_GPS)) and (dated := gps["time_utc_usec"] > 0).any():
        start_utc = start + float(np.median((gps["time_utc_usec"] / 1e6 - gps["timestamp"] / 1e6)[dated]))
    lacks = lacking(position=len(track), height=has_height, heading=attitude, camera_angle=has_gimbal)
    notes = (f"{path.name} is damaged in places, which were passed over.",) if damaged else ()
    return FlightLog(path, JoinedTrack([(track, -start)]), lacks, start_utc, notes=notes)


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
