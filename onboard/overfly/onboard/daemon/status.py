"""Gathers the health of every part into the fields of a Status."""

import time
from typing import Any

from overfly.onboard.daemon import vitals
from overfly.onboard.daemon.meter import Meter
from overfly.onboard.pipeline.geometry.view import Unlocated
from overfly.onboard.pose.autopilot import Autopilot
from overfly.onboard.recorder import Recorder
from overfly.onboard.sources import Source

REMEDIES = {
    Unlocated.LENS: "Zones are unlocated: the lens is unknown. Set field_of_view under [view].",
    Unlocated.HEIGHT: "Zones are unlocated: the height is unknown. Set height under [view].",
}


def gather(
    meter: Meter, source: Source, recorder: Recorder, autopilot: Autopilot | None, problems: list[str | None]
) -> dict[str, Any]:
    now = time.monotonic()
    camera, card, pilot = source.health(), recorder.health(), autopilot.health() if autopilot else None
    degrees, throttled = vitals.temperature(), vitals.throttling()
    failed = camera.failed + meter.failed
    problems = [
        *problems,
        meter.problem,
        camera.problem,
        pilot.problem if pilot else None,
        REMEDIES.get(meter.unlocated) if meter.unlocated else None,
        card.problem,
        vitals.board_problem(degrees, throttled),
    ]
    return meter.report(now) | {
        "state": "stalled" if camera.state == "stalled" else "running" if meter.frames else "starting",
        "utc": round((autopilot and autopilot.utc_at(now)) or time.time(), 2),
        "problems": [problem for problem in problems if problem],
        "frames": meter.frames,
        "dropped": max(
            0, meter.offered - meter.frames - meter.failed - (0 if source.live else camera.failed)
        ),
        "failed": failed,
        "stalls": camera.stalls,
        "pose": autopilot.at(now - 0.1) if autopilot else meter.pose,
        "pose_age": round(pilot.pose_age, 2) if pilot and pilot.pose_age is not None else None,
        "unlocated": meter.unlocated,
        "recorder": card.state,
        "disk_free_mb": None if card.state == "off" else card.free_mb,
        "temperature": degrees,
        "throttled": throttled,
        "memory_mb": vitals.memory_mb(),
    }
