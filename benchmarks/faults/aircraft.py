"""What `overfly run` runs, with a synthetic camera: python -m benchmarks.faults.aircraft CONFIG CAMERA"""

import json
import sys
from array import array
from pathlib import Path

from overfly.cli.logs import log_to_stderr
from overfly.cli.main import build
from overfly.onboard.daemon.process import serve

latencies = array("f")


def camera():
    import cv2

    from overfly.onboard.daemon.status import Meter
    from overfly.station.bench.synthetic_camera import SyntheticCamera

    def add(meter, result, captured, published, add=Meter.add):
        latencies.append(published - captured)
        add(meter, result, captured, published)

    Meter.add = add  # a status has only the last few seconds' median and worst
    options = json.loads(sys.argv[2])
    return SyntheticCamera(cv2.imread(options.pop("picture")), **options)


if __name__ == "__main__":
    build()  # so that the command line's own libraries count towards the memory
    log_to_stderr()
    serve(Path(sys.argv[1]), {}, camera)
    Path(sys.argv[1]).with_suffix(".latencies").write_bytes(latencies)
