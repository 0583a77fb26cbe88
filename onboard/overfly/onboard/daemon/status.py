"""The daemon's health: how the frame loop is doing, what Linux says of the board, and the status of both."""

import statistics
import time
from collections import deque
from pathlib import Path
from typing import NamedTuple, TypedDict

from overfly.onboard.daemon.process import memory_mb
from overfly.onboard.pipeline.alignment.findings import SETTINGS
from overfly.onboard.pipeline.geometry.view import Unlocated
from overfly.onboard.pipeline.pipeline import Pipeline, Result
from overfly.onboard.pose.autopilot import Autopilot
from overfly.onboard.recorder import Recorder
from overfly.onboard.sources import Source
from overfly.shared.geo.pose import Pose
from overfly.shared.messages import UNSENT, Status
from overfly.shared.model.grid import UNKNOWN
from overfly.shared.verdict import unrecognised_advice

WINDOW = 5.0  # seconds
HOT = 80.0  # °C, at which a Raspberry Pi starts to slow down
# The firmware's bits for what holds now; 16 places up, for what has happened since boot.
_THROTTLING = ("under-voltage", "frequency capped", "throttled", "soft temperature limit")
_SYS = Path("/sys")
REMEDIES = {
    Unlocated.LENS: "Zones are unlocated until the pictures show the lens. Set field_of_view under [view].",
    Unlocated.HEIGHT: "Zones are unlocated until the pictures show the height. Set height under [view].",
}


class Rates(TypedDict, total=False):
    """The fields of a Status that cover the last few seconds."""

    frame_rate: float
    latency_ms: float
    worst_latency_ms: float
    unknown_share: float


class _FrameTiming(NamedTuple):
    published: float
    latency: float
    unknown_share: float


class Meter:
    """Counts the frame loop's frames, and times the latest ones. Time is passed in."""

    def __init__(self, best_guess: bool) -> None:
        self._best_guess = best_guess
        self.frames = 0
        self.failed = 0  # frames that the model could not take
        self.problem: str | None = None  # why, if the latest was one
        self.pose: Pose | None = None
        self.unlocated: Unlocated | None = None
        self.offered = 0  # frames that the source had captured, when the latest was taken
        self._samples: deque[_FrameTiming] = deque(maxlen=2000)

    def add(self, result: Result, captured: float, published: float) -> None:
        """Count a frame, given when it was captured and when its zones had been sent."""
        self.pose, self.unlocated, self.problem = result.pose, result.unlocated, None
        grid = result.grid  # unless they are guesses, its labels tell the share far sooner
        share = (
            grid.unrecognised if self._best_guess else grid.labels.tobytes().count(UNKNOWN) / grid.labels.size
        )
        self._samples.append(_FrameTiming(published, published - captured, share))
        self.frames += 1

    def report(self, now: float) -> Rates:
        """The rates over the WINDOW seconds before `now`; empty if they held no frame."""
        recent = [sample for sample in self._samples.copy() if sample.published > now - WINDOW]
        if not recent:
            return {}
        latencies = [1000 * sample.latency for sample in recent]
        span = recent[-1].published - recent[0].published
        # The wait for the next frame counts once it is overdue, so that a stall shows at once.
        span = max(span, (now - recent[0].published) * (len(recent) - 1) / len(recent))
        return {
            "frame_rate": round((len(recent) - 1) / span, 1) if span else 0.0,
            "latency_ms": round(statistics.median(latencies), 2),
            "worst_latency_ms": round(max(latencies), 2),
            "unknown_share": round(statistics.fmean(sample.unknown_share for sample in recent), 3),
        }


def gather(
    meter: Meter,
    pipeline: Pipeline,
    source: Source,
    recorder: Recorder,
    autopilot: Autopilot | None,
    problems: list[str | None],
    remapping: float | None,
) -> Status:
    """Every part's health as a status for the publisher to send. `problems` are the other parts'."""
    now, alignment = time.monotonic(), pipeline.alignment
    camera, card, pilot = source.health(), recorder.health(), autopilot.health() if autopilot else None
    degrees, throttled = temperature(), throttling()
    rates, judged = meter.report(now), pipeline.recognizer and meter.unlocated is not Unlocated.LOW
    problems = [
        *problems,
        meter.problem,
        camera.problem,
        pilot.problem if pilot else None,
        REMEDIES.get(meter.unlocated) if meter.unlocated else None,
        *(note for fault, note in alignment.notes.items() if fault in SETTINGS),
        unrecognised_advice(rates.get("unknown_share"), pipeline.best_guess) if judged else None,
        card.problem,
        board_problem(degrees, throttled),
    ]
    return Status(
        **UNSENT,
        **rates,
        state="stalled" if camera.state == "stalled" else "running" if meter.frames else "starting",
        utc=round((autopilot and autopilot.utc_at(now)) or time.time(), 2),
        problems=[problem for problem in problems if problem],
        frames=meter.frames,
        dropped=max(0, meter.offered - meter.frames - meter.failed - (0 if source.live else camera.failed)),
        failed=camera.failed + meter.failed,
        stalls=camera.stalls,
        pose=autopilot.at(now - 0.1) if autopilot else meter.pose,
        pose_age=round(pilot.pose_age, 2) if pilot and pilot.pose_age is not None else None,
        unlocated=meter.unlocated,
        aligned=alignment.aligned,
        gap_m=alignment.gap and round(alignment.gap, 2),
        remapping=remapping,
        recorder=card.state,
        disk_free_mb=None if card.state == "off" else card.free_mb,
        temperature=degrees,
        throttled=throttled,
        memory_mb=memory_mb(),
    )


def temperature(root: Path = _SYS) -> float | None:
    """The processor's temperature in °C, or None if Linux does not say."""
    millidegrees = _number(root / "class/thermal/thermal_zone0/temp")
    return None if millidegrees is None else round(millidegrees / 1000, 1)


def throttling(root: Path = _SYS) -> list[str] | None:
    """Why the firmware is slowing the board now, such as "under-voltage"; None if it does not say."""
    for path in root.glob("devices/platform/soc*/*firmware/get_throttled"):
        if (bits := _number(path, 16)) is not None:
            return [name for bit, name in enumerate(_THROTTLING) if bits >> bit & 1]
    for path in root.glob("class/hwmon/hwmon*/in0_lcrit_alarm"):  # all that mainline kernels offer
        if (alarm := _number(path)) is not None:
            return [_THROTTLING[0]] * alarm
    return None


def board_problem(degrees: float | None, throttled: list[str] | None) -> str | None:
    """A sentence with a remedy if those readings show a fault, and otherwise None."""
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
