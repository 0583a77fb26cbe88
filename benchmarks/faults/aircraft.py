"""What `overfly run` runs, with a synthetic camera: python -m benchmarks.faults.aircraft CONFIG CAMERA"""

import json
import sys
from pathlib import Path

from overfly.cli.logs import log_to_stderr
from overfly.cli.main import build
from overfly.onboard.process import serve


def camera():
    import cv2

    from overfly.station.strip import StripCamera

    options = json.loads(sys.argv[2])
    return StripCamera(cv2.imread(options.pop("picture")), **options)


if __name__ == "__main__":
    build()  # so that the command line's own libraries count towards the memory
    log_to_stderr()
    serve(Path(sys.argv[1]), {}, camera)
