"""Overfly against MobileNetV3-small in onnxruntime, turn by turn on one 1080p photo.

Rows for one thread and for the whole daemon are CPU time. Those for two threads and from frame in to zones
out are wall-clock time, so a busy machine counts against Overfly alone.
The exit status is 1 if a target is missed.
"""

import argparse
import os
import queue
import sys
import tempfile
import threading
import time
from collections.abc import Callable, Generator, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from functools import partial
from pathlib import Path

os.environ.update(OPENBLAS_NUM_THREADS="1", OMP_NUM_THREADS="1")

import cv2
import numpy as np
from benchmarks.timing import frame_of, interleave, machine, table, timed, verdict

from overfly.onboard.config import Config
from overfly.onboard.daemon.daemon import Daemon
from overfly.onboard.frame import Frame
from overfly.onboard.link.options import LinkOptions
from overfly.onboard.recorder.options import RecorderOptions
from overfly.shared.errors import OverflyError
from overfly.shared.messages import Zones
from overfly.shared.model import model_file
from overfly.shared.pixels import Yuv420
from overfly.shared.recognizer import Recognizer
from overfly.station import Subscriber
from overfly.station.bench.measure import camera_over, fly
from overfly.station.bench.synthetic_camera import SyntheticCamera
from overfly.trainer.readers import read_datasets
from overfly.trainer.training import train

TILE = 32
PUBLISHED, RECEIVED = "Frame in to zones published", "Frame in to zones decoded by a subscriber"
WHOLE = "The whole daemon at 30 frames a second, as in `overfly bench`"
TARGETS = {"classify, BGR": 32, "classify, YUV420": 32, PUBLISHED: 12, WHOLE: 20}
_PATIENCE = 300  # seconds; the daemon may have kernels to compile
_FLOWN = 0.4  # seconds of the whole daemon's flight for each round
_SETTLE = 0.03  # seconds for the map and the recorder to finish, before the next rival's turn


class _TriggeredCamera(SyntheticCamera):
    """One frame for each release of `trigger`."""

    def __init__(self, picture: np.ndarray, resolution: float) -> None:
        super().__init__(picture, resolution, None, speed=10.0)
        self.trigger = threading.Semaphore(0)

    def _frames(self) -> Generator[Frame, None, None]:
        self.state = "running"
        while not self._stopping.is_set():
            if self.trigger.acquire(timeout=0.5):
                yield self.frame_at(time.monotonic(), self.read)


@contextmanager
def daemon_cases(model: Path, photo: np.ndarray, folder: Path) -> Iterator[dict[str, Callable[[], float]]]:
    """The real daemon with its defaults, locating, mapping and recording, and a subscriber on loopback."""
    camera = _TriggeredCamera(photo, model_file.load(model).ground_resolution or 0.04)
    link, recorder = LinkOptions(publish="tcp://127.0.0.1:0"), RecorderOptions(folder=str(folder))
    daemon = Daemon(Config(model=str(model), link=link, recorder=recorder), camera)
    started, over, published, received = threading.Event(), threading.Event(), queue.SimpleQueue(), []

    def add(result: object, captured: float, sent: float, add: Callable = daemon.meter.add) -> None:
        published.put(sent - captured)  # the daemon calls this as soon as a frame's zones have gone
        add(result, captured, sent)

    daemon.meter.add = add

    def one_frame(wait: float = 10) -> float:
        camera.trigger.release()
        latency = published.get(timeout=_PATIENCE)
        while (message := subscriber.receive(wait)) and not isinstance(message, Zones):
            pass
        if not message:
            raise TimeoutError("The subscriber got no zones.")
        received.append(time.monotonic() - message.time)
        time.sleep(_SETTLE)
        return latency

    with ThreadPoolExecutor(1) as pool:
        flight = pool.submit(daemon.run, over.is_set, started.set)
        try:
            while not started.wait(0.1):
                if flight.done():
                    flight.result()
            with Subscriber(daemon.publisher.address) as subscriber:
                for _ in range(5):  # the first frames may go out before it has subscribed
                    with suppress(TimeoutError):
                        one_frame(wait=1)
                yield {PUBLISHED: one_frame, RECEIVED: received.pop}
        finally:
            over.set()
    flight.result()


def classify_cases(model: Path, others: list[Path], photo: np.ndarray) -> dict[str, Callable[[], float]]:
    y, v, u = cv2.split(cv2.cvtColor(photo, cv2.COLOR_BGR2YCrCb))
    planes = Yuv420(y, *(cv2.resize(plane, None, fx=0.5, fy=0.5) for plane in (u, v)))
    one, two = Recognizer.load(model).classify, Recognizer.load(model, threads=2).classify
    cases = {}
    for form, frame in (("BGR", photo), ("YUV420", planes)):
        cases[f"classify, {form}"] = partial(one, frame)
        cases[f"classify, {form}, two threads"] = partial(two, frame)
        cases |= {f"classify, {form}, scale {s}": partial(one, frame, scale=s) for s in (0.5, 0.7, 1.4)}
    for path in others:
        other = Recognizer.load(path)
        cases[f"classify, BGR, {path.name} ({other.model.tile} px)"] = partial(other.classify, photo)
    return {
        name: timed(work, time.perf_counter if work.func == two else time.thread_time)
        for name, work in cases.items()
    }


def cnn_cases(photo: np.ndarray, folder: Path) -> dict[str, Callable[[], float]]:
    from benchmarks.peers.cnn import export
    from benchmarks.peers.runtime import Runtime, in_int8

    path = export(folder / "cnn.onnx", any_size=True)
    forms = {"float": path, "int8": in_int8(path, photo)}
    return {
        f"MobileNetV3-small, {name}": timed(partial(Runtime(form), photo)) for name, form in forms.items()
    }


def main() -> int:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.speed", description=__doc__)
    parser.add_argument("data", type=Path, metavar="DATA", help="a folder that holds brighton/")
    parser.add_argument("others", type=Path, nargs="*", metavar="MODEL", help="further models to time")
    parser.add_argument("--model", type=Path, help=f"with {TILE} px tiles; default: train one on Brighton")
    parser.add_argument("--rounds", type=int, default=50)
    options = parser.parse_args()
    cv2.setNumThreads(1)
    sys.setswitchinterval(0.0005)  # as `overfly run` does
    photo = frame_of(options.data)
    with tempfile.TemporaryDirectory(prefix="overfly-speed-") as scratch:
        folder, model = Path(scratch), options.model or Path(scratch, "brighton.ofm")
        if not options.model:
            model_file.save(
                train(read_datasets([options.data / "brighton"]), tile=TILE, teacher=False).model, model
            )
        elif model_file.load(model).tile != TILE:
            parser.error(f"the targets are for {TILE} px tiles: give {model} as a further model")
        cnn, ours = cnn_cases(photo, folder), classify_cases(model, options.others, photo)
        with daemon_cases(model, photo, folder / "recordings") as flown:
            times = interleave(cnn | ours | flown, options.rounds)
        camera = camera_over(photo, model_file.load(model), 30)
        times[WHOLE] = fly(Config(model=str(model)), camera, options.rounds * _FLOWN)["cpu_ms"]
    reference = min(times[name] for name in cnn)
    met = {name: reference / times[name] >= least for name, least in TARGETS.items()}
    rows = (
        [
            name,
            f"{ms:.2f}",
            f"{reference / ms:.1f}×",
            f"≥ {TARGETS[name]}×: {verdict(met[name])}" if name in met else "",
        ]
        for name, ms in times.items()
    )
    print(f"{machine()}, medians of {options.rounds} turns.\n")
    print(table(["", "ms", "Speed against the faster CNN", "Target"], rows))
    return int(not all(met.values()))


if __name__ == "__main__":
    try:
        sys.exit(main())
    except OverflyError as error:
        sys.exit(str(error))
