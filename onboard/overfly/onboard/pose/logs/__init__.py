"""Recorded telemetry as a track of poses. Nothing is guessed: `FlightLog.lacks` says what is missing."""

from pathlib import Path

from overfly.onboard.pose.logs.flight_log import FlightLog, LogError
from overfly.onboard.pose.logs.subtitles import read_subtitles
from overfly.onboard.pose.logs.tlog import read_tlog

__all__ = ["FlightLog", "LogError", "read_log", "sidecar"]

_EXPECTED = "a DJI .srt, a MAVLink .tlog, an ArduPilot .bin or a PX4 .ulg"


def read_log(path: Path, system: int | None = None) -> FlightLog:
    """`system` picks one aircraft from a .tlog that holds several."""
    if not path.is_file() or not path.stat().st_size:
        raise LogError(f"{path} is {'empty' if path.is_file() else 'not a file'}; expected {_EXPECTED}.")
    match path.suffix.lower():
        case ".srt":
            return read_subtitles(path)
        case ".tlog":
            return read_tlog(path, system)
        case ".bin":
            from overfly.onboard.pose.logs.dataflash import read_dataflash

            return read_dataflash(path)
        case ".ulg":
            from overfly.onboard.pose.logs.ulog import read_ulog

            return read_ulog(path)
    raise LogError(f"{path} is not a known kind of log; expected {_EXPECTED}.")


def sidecar(video: Path) -> Path | None:
    """The subtitles of the same name beside a video, in any letter case."""
    wanted = f"{video.stem}.srt".casefold()
    found = [path for path in sorted(video.parent.iterdir()) if path.name.casefold() == wanted]
    return max(found, key=lambda path: path.stem == video.stem, default=None)
