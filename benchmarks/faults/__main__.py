"""Kill the daemon, cut its power and its link, teach it, feed it rubbish and leave it running.

Everything stays on loopback.
"""

import argparse
import json
import os
import sys
import tempfile
from pathlib import Path

os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")

from benchmarks.faults import cuts, inputs, kills, radio, soak
from benchmarks.faults.rig import Rig

PARTS = {
    "kills": lambda rig, options: kills.run(rig, options.kills, timed=not options.untimed),
    "cuts": lambda rig, options: cuts.run(rig, options.cuts),
    "radio": lambda rig, options: radio.run(rig, options.radio, options.speed, timed=not options.untimed),
    "inputs": lambda rig, options: inputs.run(rig, options.inputs),
    "soak": lambda rig, options: soak.paced(rig, options.minutes, options.pushes, timed=not options.untimed),
    "memory": lambda rig, options: soak.flat_out(rig, options.frames, options.pushes),
}


def main() -> int:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.faults", description=__doc__)
    parser.add_argument("parts", nargs="*", metavar="PART", help=f"{', '.join(PARTS)}; default: all")
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--kills", type=int, default=100)
    parser.add_argument("--cuts", type=int, default=50)
    parser.add_argument("--radio", type=float, default=300, help="seconds of flight, 30 of them unheard")
    parser.add_argument(
        "--speed", type=float, default=5, help="of that flight, which sets how fast zones come"
    )
    parser.add_argument("--inputs", type=int, default=10_000)
    parser.add_argument("--minutes", type=float, default=30, help="of the soak")
    parser.add_argument(
        "--pushes", type=int, default=3, choices=range(4), help="in the soak and the memory run"
    )
    parser.add_argument("--frames", type=int, default=100_000, help="of the memory run")
    parser.add_argument(
        "--untimed",
        action="store_true",
        help="for a busy machine: judge neither latency nor how soon the card is written",
    )
    parser.add_argument("--model", type=Path, help="default: a small model of four flat colours")
    parser.add_argument("--photo", type=Path, help="the ground to fly over; default: blobs of those colours")
    options = parser.parse_args()
    if unknown := set(options.parts) - set(PARTS):
        parser.error(f"no such part: {', '.join(unknown)}")
    failed = False
    for name in options.parts or PARTS:
        with tempfile.TemporaryDirectory(prefix="overfly-faults-") as folder:
            os.environ["XDG_CONFIG_HOME"] = folder  # the user's own keys are left alone
            report = PARTS[name](Rig(Path(folder), options.seed, options.model, options.photo), options)
        print(json.dumps({"part": name, "passed": not report["failures"], **report}), flush=True)
        failed |= bool(report["failures"])
    return int(failed)


if __name__ == "__main__":
    sys.exit(main())
