"""Times rivals turn by turn, so that a change in the machine's load or clock falls on all alike."""

import platform
import statistics
import time
from collections.abc import Callable, Iterable, Mapping
from pathlib import Path

import cv2
import numpy as np

from overfly.shared.imaging.images import read_image

FULL_HD = (1920, 1080)
_WARM_UP = 2


def frame_of(data: Path) -> np.ndarray:
    """The 1080p photo on which everything is timed. It shows all five Brighton classes."""
    return cv2.resize(read_image(data / "brighton/DJI_0031.JPG"), FULL_HD, interpolation=cv2.INTER_AREA)


def timed(work: Callable[[], object], clock: Callable[[], float] = time.thread_time) -> Callable[[], float]:
    def measure() -> float:
        start = clock()
        work()
        return clock() - start

    return measure


def interleave(cases: Mapping[str, Callable[[], float]], rounds: int) -> dict[str, float]:
    """Each case returns the seconds it took. The result is each one's median, in milliseconds."""
    times = [{name: case() for name, case in cases.items()} for _ in range(_WARM_UP + rounds)]
    return {name: 1000 * statistics.median(turn[name] for turn in times[_WARM_UP:]) for name in cases}


def machine() -> str:
    info = Path("/proc/cpuinfo")
    lines = info.read_text().splitlines() if info.exists() else []
    names = [line.partition(":")[2].strip() for line in lines if line.lower().startswith("model name")]
    return f"{names[0] if names else platform.processor()} ({platform.machine()})"


def table(header: Iterable[str], rows: Iterable[Iterable[object]]) -> str:
    """Markdown."""
    header = list(header)
    lines = [header, ["---"] * len(header), *rows]
    return "".join(f"| {' | '.join(map(str, line))} |\n" for line in lines)


def verdict(met: bool) -> str:
    return "met" if met else "**missed**"
