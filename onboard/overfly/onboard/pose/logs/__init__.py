"""Recorded telemetry as a track of poses. Nothing is guessed: `FlightLog.lacks` says what is missing."""

from pathlib import Path

from overfly.onboard.pose.logs.axis_order import Place
from overfly.onboard.pose.logs.flight_log import FlightLog, LogError
from overfly.onboard.pose.logs.subtitle_track import track_cues
from overfly.onboard.pose.logs.subtitles import read_subtitles
from overfly.onboard.pose.logs.tlog import read_tlog

__all__ = ["FlightLog", "LogError", "read_log", "sidecar"]

_EXPECTED = "a DJI .srt, a MAVLink .tlog, an ArduPilot .bin or a PX4 .ulg"


def read_log(path: Path, system: int | None = None, near: Place | None = None) -> FlightLog:
    """Read a log, or a video's subtitle track.

    `system` picks one aircraft from a .tlog that holds several. `near` is as for `read_subtitles`.
    """
    if not path.is_file() or not path.stat().st_size:
        raise LogError(f"{path} is {'empty' if path.is_file() else 'not a file'}; expected {_EXPECTED}.")
    match path.suffix.lower():
        case ".srt":
            return read_subtitles(path, near)
        case ".tlog":
            return read_tlog(path, system)
        case ".bin":
            from overfly.onboard.pose.logs.dataflash import read_dataflash

            return read_dataflash(path)
        case ".ulg":
            from overfly.onboard.pose.logs.ulog import read_ulog

            return read_ulog(path)
    if _has_track(path):
        return read_subtitles(path, near)
    raise LogError(f"{path} is not a known kind of log; expected {_EXPECTED}.")


def sidecar(video: Path) -> Path | None:
    """The subtitles of the same name beside a video, in any letter case; else the video, if it has some."""
    wanted = f"{video.stem}.srt".casefold()
    found = [path for path in sorted(video.parent.iterdir()) if path.name.casefold() == wanted]
    return max(found, key=lambda path: path.stem == video.stem, default=None) or (
        video if _has_track(video) else None
    )


def _has_track(video: Path) -> bool:
    return any(track_cues(video))
