"""Measures this board by running the real daemon, with its map, its recorder and one subscriber."""

import gc
import platform
import statistics
import tempfile
import time
from collections.abc import Callable
from contextlib import ExitStack
from typing import Any

import cv2
from msgspec.structs import replace

from overfly.onboard.config import Config, ViewOptions
from overfly.onboard.daemon import status
from overfly.onboard.daemon.daemon import Daemon
from overfly.onboard.daemon.model_store import ModelStore
from overfly.onboard.daemon.preflight import first_frame
from overfly.onboard.daemon.process import free_start_up, memory_mb
from overfly.onboard.daemon.warmup import ready_recognizer
from overfly.onboard.link.options import LinkOptions
from overfly.onboard.pose.autopilot import AutopilotOptions
from overfly.onboard.sources import open_source
from overfly.shared.model.model import Model
from overfly.shared.pixels import Bytes, to_bgr
from overfly.station import Subscriber
from overfly.station.bench.synthetic_camera import SyntheticCamera
from overfly.station.simulator.landscape import render

_CAMERA_WAIT = 15.0
_CROSSING = 4.0  # seconds for the ground to cross the frame, as in a typical survey


def measure(config: Config, seconds: float) -> dict[str, Any]:
    """Run the configured model and daemon for about `seconds`, and return the figures of `overfly bench`."""
    model = ModelStore(config.required("model")).load()
    recognizer = ready_recognizer(model, config.threads)
    cv2.setNumThreads(config.threads)
    picture = _picture(config)
    times, deadline = [], time.monotonic() + seconds / 3
    for frame in camera_over(picture, model, None):
        start = time.perf_counter()
        recognizer.classify(frame.pixels)
        times.append(time.perf_counter() - start)
        if time.monotonic() > deadline:
            break
    paced = fly(config, camera_over(picture, model, config.camera.frame_rate), seconds / 3)
    flat_out = fly(config, camera_over(picture, model, None), seconds / 3)
    return {
        "machine": platform.machine(),
        "picture": "from the source" if config.source else "synthetic",
        "size": list(picture.shape[1::-1]),
        "threads": config.threads,
        "classify_ms": round(1000 * statistics.median(times), 2),
        "camera_rate": config.camera.frame_rate,
        **paced,
        "highest_frame_rate": flat_out.get("frame_rate"),
        "temperature": status.temperature(),
        "throttled": status.throttling(),
        "resident_mb": memory_mb(),
        "heap_mb": memory_mb("RssAnon"),
    }


def _picture(config: Config) -> Bytes:
    """The source's first frame, or else a synthetic landscape, at the size set for the camera."""
    size = [side // 2 * 2 for side in config.camera.size]
    if not config.source:
        return cv2.resize(render(0, 960, 540).image, size)
    with open_source(config.source, config.camera) as source:
        frame, _ = first_frame(source, _CAMERA_WAIT)
    return cv2.resize(to_bgr(frame.pixels), size, interpolation=cv2.INTER_AREA)


def camera_over(picture: Bytes, model: Model, rate: float | None) -> SyntheticCamera:
    """A camera that surveys `picture` at the model's ground resolution, at `rate` or else flat out."""
    resolution = min(model.ground_resolution or 0.05, 200 / picture.shape[1])
    return SyntheticCamera(picture, resolution, rate, picture.shape[0] * resolution / _CROSSING)


def fly(
    config: Config, camera: SyntheticCamera, seconds: float, spent: Callable[[], float] = time.process_time
) -> dict[str, Any]:
    """Run the daemon and a subscriber for `seconds`, and return their rates and what they cost.

    `spent` gives the processor's seconds so far. It is called as the first frame is due, and at the end.
    """
    report: dict[str, Any] = {}
    began: list[float] = []

    def started() -> None:
        free_start_up()  # as `overfly run` does
        stack.callback(gc.unfreeze)
        stack.enter_context(Subscriber(daemon.publisher.address))
        began.extend((time.monotonic(), spent()))

    def stopping() -> bool:
        frames = daemon.meter.frames  # read first, so that the report covers them
        now, (start, before) = time.monotonic(), began
        if now <= start + seconds or frames <= 2:
            return False
        cpu = spent() - before
        costs = {"cores_used": round(cpu / (now - start), 2), "cpu_ms": round(1000 * cpu / frames, 2)}
        report.update(daemon.meter.report(now), **costs, frames=frames)
        return True

    with tempfile.TemporaryDirectory(prefix="overfly-bench-") as folder, ExitStack() as stack:
        isolated = replace(
            config,
            view=ViewOptions(scale=1.0),
            autopilot=AutopilotOptions(),
            recorder=replace(config.recorder, folder=folder),
            link=LinkOptions(publish="tcp://127.0.0.1:0", uploads=False),
        )
        daemon = Daemon(isolated, camera)
        daemon.run(stopping, started)
    return report
