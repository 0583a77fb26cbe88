"""How the frame loop has done over the last few seconds. Time is passed in."""

import statistics
from collections import deque
from typing import Any, NamedTuple

import numpy as np

from overfly.onboard.pipeline.geometry.view import Unlocated
from overfly.onboard.pipeline.pipeline import Result
from overfly.shared.geo.pose import Pose
from overfly.shared.model.grid import UNKNOWN

WINDOW = 5.0  # seconds


class _FrameTiming(NamedTuple):
    published: float
    latency: float
    unknown_share: float


class Meter:
    def __init__(self) -> None:
        self.frames = 0
        self.failed = 0  # frames that the model could not take
        self.problem: str | None = None  # why, if the latest was one
        self.pose: Pose | None = None
        self.unlocated: Unlocated | None = None
        self.offered = 0  # frames that the source had captured, when the latest was taken
        self._samples: deque[_FrameTiming] = deque(maxlen=2000)

    def add(self, result: Result, captured: float, published: float) -> None:
        unknown = int(np.count_nonzero(result.grid.labels == UNKNOWN)) / result.grid.labels.size
        self.pose, self.unlocated, self.problem = result.pose, result.unlocated, None
        self._samples.append(_FrameTiming(published, published - captured, unknown))
        self.frames += 1

    def report(self, now: float) -> dict[str, Any]:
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
