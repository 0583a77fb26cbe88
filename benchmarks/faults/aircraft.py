"""What `overfly run` runs, with a synthetic camera: python -m benchmarks.faults.aircraft CONFIG CAMERA"""

import json
import math
import signal
import sys
import threading
import time
from array import array
from dataclasses import replace
from functools import partial
from pathlib import Path

from benchmarks.faults import power

from overfly.cli.main import build
from overfly.onboard.daemon import process

LATE_KERNEL = "No warm-up reached the kernel"
GPS_ERROR, GPS_PERIOD = 2.0, 40.0  # metres along the track, and seconds
LAND = signal.SIGUSR1  # the frames stop, so the map is solved as a whole and then stays as it is
latencies, landed = array("f"), threading.Event()


def camera():
    import cv2

    from overfly.onboard.daemon.status import Meter
    from overfly.shared.kernels.jit.cache import KernelCache
    from overfly.station.bench.synthetic_camera import SyntheticCamera

    def add(meter, result, captured, published, add=Meter.add):
        latencies.append(published - captured)
        add(meter, result, captured, published)

    def load(cache, signature, context, load=KernelCache.load_overload):
        if latencies and not threading.current_thread().name.startswith("upload"):
            print(LATE_KERNEL, cache._function.__name__, signature, file=sys.stderr, flush=True)
        return load(cache, signature, context)

    class Wandering(SyntheticCamera):
        """The picture is not quite where the pose says, so that alignment has something to put right."""

        def _frames(self):
            for frame in super()._frames():
                while landed.is_set():
                    time.sleep(1)
                yield frame

        def frame_at(self, exposure, index):
            ahead = GPS_ERROR * math.sin(math.tau * exposure / GPS_PERIOD) / options["speed"]
            return replace(
                super().frame_at(exposure, index), pixels=super().frame_at(exposure + ahead, index).pixels
            )

    Meter.add = add  # a status has only the last few seconds' median and worst
    KernelCache.load_overload = load  # after an installation, it would be compiled in flight
    options = json.loads(sys.argv[2])
    return Wandering(cv2.imread(options.pop("picture")), **options)


if __name__ == "__main__":
    signal.signal(LAND, lambda *_: landed.set())
    power.note_syncs(Path(sys.argv[1]).with_suffix(".synced"))
    process.serve = partial(process.serve, source=camera)
    # By way of the command, so that its own libraries count towards the memory.
    build()(["run", "--config", sys.argv[1]], standalone_mode=False)
    Path(sys.argv[1]).with_suffix(".latencies").write_bytes(latencies)
