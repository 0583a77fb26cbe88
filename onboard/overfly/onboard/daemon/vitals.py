"""What Linux says of the board. Each reading is None where it says nothing."""

import os
from pathlib import Path

HOT = 80.0  # °C, at which a Raspberry Pi starts to slow down
# The firmware's bits for what holds now; 16 places up, for what has happened since boot.
_THROTTLING = ("under-voltage", "frequency capped", "throttled", "soft temperature limit")
_SYS = Path("/sys")


def temperature(root: Path = _SYS) -> float | None:
    millidegrees = _number(root / "class/thermal/thermal_zone0/temp")
    return None if millidegrees is None else round(millidegrees / 1000, 1)


def throttling(root: Path = _SYS) -> list[str] | None:
    for path in root.glob("devices/platform/soc*/*firmware/get_throttled"):
        if (bits := _number(path, 16)) is not None:
            return [name for bit, name in enumerate(_THROTTLING) if bits >> bit & 1]
    for path in root.glob("class/hwmon/hwmon*/in0_lcrit_alarm"):  # all that mainline kernels offer
        if (alarm := _number(path)) is not None:
            return [_THROTTLING[0]] * alarm
    return None


def memory_mb(process: int | str = "self") -> float | None:
    """Resident, in MiB."""
    try:
        pages = int(Path(f"/proc/{process}/statm").read_text().split()[1])
    except OSError:
        return None
    return round(pages * os.sysconf("SC_PAGE_SIZE") / 2**20, 1)


def board_problem(degrees: float | None, throttled: list[str] | None) -> str | None:
    if _THROTTLING[0] in (throttled or ()):
        return "The board's supply voltage is low. Use a stronger regulator and short, thick wires."
    if throttled or (degrees or 0) >= HOT:
        return "The board is hot and slows itself down. Give it a heat sink and some airflow."
    return None


def _number(path: Path, base: int = 10) -> int | None:
    try:
        return int(path.read_text(), base)
    except (OSError, ValueError):
        return None
