"""Names on the card. They count upwards, since a Pi's wall clock can repeat itself or jump."""

import re
from pathlib import Path

VERSION = 1
METADATA = "overfly"  # the MCAP metadata record that holds the version
ENDING = "overfly.end"  # and the one with which a segment is closed
MAX_RECORD = 64 * 2**20  # bytes, packed or unpacked

_FLIGHT = re.compile(r"flight-(\d+)")
_SEGMENT = re.compile(r"segment-(\d+)\.mcap", re.IGNORECASE)


def flights(root: Path) -> list[Path]:
    """The flights' folders in `root`, oldest first."""
    return [path for _, path in _numbered(root, _FLIGHT) if path.is_dir()]


def segments(flight: Path) -> list[Path]:
    """The segment files in a flight's folder, oldest first."""
    return [path for _, path in _numbered(flight, _SEGMENT)]


def missing_segments(flight: Path) -> int:
    """How many segments before the flight's last one are not there."""
    numbers = {number for number, _ in _numbered(flight, _SEGMENT)} - {0}
    return max(numbers, default=0) - len(numbers)


def next_flight(root: Path, deleted: Path | None = None) -> Path:
    """The path for a new flight's folder in `root`."""
    after = int(deleted.name.partition("-")[2]) if deleted else 0  # its number is not used again
    return root / f"flight-{max(_next_number(root, _FLIGHT), after + 1):04}"


def next_segment(flight: Path) -> Path:
    """The path for a new segment in a flight's folder."""
    return flight / f"segment-{_next_number(flight, _SEGMENT):04}.mcap"


def is_recording(path: Path) -> bool:
    """A segment, a flight's folder, or the folder of all flights."""
    if not path.is_dir():
        return path.suffix.lower() == ".mcap"
    return bool(segments(path) or any(map(segments, flights(path))))


def _next_number(folder: Path, pattern: re.Pattern[str]) -> int:
    return 1 + max((number for number, _ in _numbered(folder, pattern)), default=0)


def _numbered(folder: Path, pattern: re.Pattern[str]) -> list[tuple[int, Path]]:
    paths = folder.iterdir() if folder.is_dir() else ()
    return sorted((int(match[1]), path) for path in paths if (match := pattern.fullmatch(path.name)))
