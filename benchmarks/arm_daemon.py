"""arm64 guest instructions a frame for the whole daemon: the flight of `overfly bench`, on every thread.

    python -m benchmarks.arm_daemon MODEL PHOTO [--cnn MILLIONS] [--seconds 10]

The guest's clocks and timed waits are slowed until the emulator keeps up with 30 frames a second, so that
recording, keyframes and the status take their true share. Linux's own instructions are not counted. The
link is encrypted, as a paired one is, since the emulator does not say who connects.

It needs what `benchmarks.arm_instructions` needs, which also gives the CNN's count. The exit status is 1
if the CNN needs under 20 times as many.
"""

import argparse
import json
import sys
import threading
import time
from collections.abc import Callable
from typing import Any

import cv2
import zmq
from benchmarks.arm_instructions import TARGET, landmarks, mark, measure, parser_for
from benchmarks.timing import FULL_HD

from overfly.onboard.config import Config
from overfly.onboard.daemon import process
from overfly.onboard.daemon.warmup import ready_recognizer
from overfly.shared.imaging.images import read_image
from overfly.shared.model import model_file
from overfly.station.bench.measure import camera_over, fly

RATE = 30
_HEADROOM = 3  # classifications that fit in a frame's period
_MOST_DROPPED = 0.03  # each frame that is dropped leaves its share of the periodic work to the others
_LIBRARIES = "simplejpeg", "cv2", "openblas", "numpy", "msgspec", "zstandard", "zmq", "libz", "bin/python"
_WARM = (
    "import sys; from overfly.onboard.daemon.warmup import _run_kernels as run; "
    "from overfly.shared import Recognizer as R; run(R.load(sys.argv[1]))"
)


def slow_time(factor: float) -> None:
    """From now on the daemon's clocks run, and its timed waits end, so many times more slowly."""
    clock, sleep, start = time.monotonic, time.sleep, time.monotonic()
    time.monotonic = threading._time = lambda: start + (clock() - start) / factor
    time.monotonic_ns = lambda: round(time.monotonic() * 1e9)
    time.sleep = lambda seconds: sleep(seconds * factor)
    sys.setswitchinterval(sys.getswitchinterval() * factor)

    def slowed(wait: Callable[..., Any]) -> Callable[..., Any]:
        return lambda self, timeout=None: wait(self, timeout and timeout * factor)

    for owner, name in (threading.Condition, "wait"), (threading.Thread, "join"), (zmq.Poller, "poll"):
        setattr(owner, name, slowed(getattr(owner, name)))


def guest(options: argparse.Namespace) -> None:
    process.set_up()
    model = model_file.load(options.model)
    recognizer = ready_recognizer(model, 1)
    picture = cv2.resize(read_image(options.photo), FULL_HD, interpolation=cv2.INTER_AREA)
    pixels = camera_over(picture, model, None).frame_at(0.0, 0).pixels
    for _ in range(2):  # the first is also translated
        start = time.monotonic()
        recognizer.classify(pixels)
    slow_time(options.slowdown or _HEADROOM * RATE * (time.monotonic() - start))
    reports = [False, True]

    def spent() -> float:
        mark(reports.pop(0))
        return 0.0

    config = Config(model=str(options.model))
    frames = fly(config, camera_over(picture, model, RATE), options.seconds, spent)["frames"]
    print(json.dumps({"cases": [frames], "landmarks": landmarks(_LIBRARIES)}))


def main() -> None:
    parser = parser_for(__doc__)
    parser.add_argument("--cnn", type=float, help="the CNN's instructions a frame, in millions")
    parser.add_argument("--seconds", type=float, default=10, help="of flight")
    parser.add_argument("--slowdown", type=float, help="of the clocks; default: by the emulator's speed")
    options = parser.parse_args()
    if options.guest:
        guest(options)
        return
    ((frames, owners),) = measure(options, "benchmarks.arm_daemon", _WARM).items()
    counts = {owner: sum(block.total for block in blocks) / frames / 1e6 for owner, blocks in owners.items()}
    total, due = sum(counts.values()), round(RATE * options.seconds)
    ratio = f"  {options.cnn / total:.1f} times fewer" if options.cnn else ""
    print(f"{f'The daemon, {frames} frames of {due}':<40}{total:9.2f} M a frame{ratio}")
    for owner in sorted(counts, key=counts.get, reverse=True):
        if counts[owner] >= 0.05:
            print(f"  {owner:<38}{counts[owner]:9.2f} M")
    if frames < (1 - _MOST_DROPPED) * due:
        print("The emulator fell behind, so the count is too high. Give a larger --slowdown.")
    sys.exit(bool(options.cnn and options.cnn / total < TARGET))


if __name__ == "__main__":
    main()
