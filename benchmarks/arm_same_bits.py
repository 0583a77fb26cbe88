"""Does a model give the same tiles on arm64, under qemu-user, as on this machine?

    python -m benchmarks.arm_same_bits MODEL PHOTOS

Each side reads the photos itself, and classifies each as BGR, at another scale and as YUV420. Labels,
memberships and certainty must be equal to the bit. The exit status is 1 if any differ.
"""

import argparse
import hashlib
import json
import os
import subprocess
import sys
from pathlib import Path

import numpy as np

from overfly.shared.imaging.images import find_images, read_image
from overfly.shared.model.cells import Cells
from overfly.shared.pixels import Yuv420
from overfly.shared.recognizer import Recognizer

ARM_PYTHON = Path(__file__).resolve().parents[1] / "deploy/qemu/python.sh"
CPUS = ("cortex-a53", "cortex-a72", "cortex-a76")
SCALES = (0.37, 0.8, 1.25)  # halved and then resampled, reduced, enlarged


def digest(*arrays: np.ndarray) -> str:
    return hashlib.sha256(b"".join(array.tobytes() for array in arrays)).hexdigest()[:16]


def digests(recognizer: Recognizer, name: str, bgr: np.ndarray, turn: int) -> dict[str, str]:
    """Successive turns take the scales, ranges and matrices in rotation."""
    # Any planes will do, so long as no library's colour conversion comes between the two machines.
    y, u, v = map(np.ascontiguousarray, (bgr[..., 1], bgr[::2, ::2, 0], bgr[::2, ::2, 2]))
    yuv = Yuv420(y, u // 4 + 96, v // 4 + 96, turn % 2 == 0, "bt601" if turn % 4 < 2 else "bt709")
    scale = SCALES[turn % len(SCALES)]
    height, width = bgr.shape[:2]
    grids = {
        "BGR": recognizer.classify(bgr),
        f"BGR × {scale}": recognizer.classify(bgr[: height // 2, : width // 2], scale=scale),
        "YUV420": recognizer.classify(yuv),
    }
    cells = Cells(bgr)  # a feature that is off by one rounding would seldom change a bit, so look at them too
    features = cells.features(0, cells.rows)[..., : cells.columns]
    found = {f"{name}: pixels": digest(bgr), f"{name}: features": digest(features)}
    for form, grid in grids.items():
        found[f"{name}: {form}: labels"] = digest(grid.labels)
        found[f"{name}: {form}: memberships"] = digest(grid.memberships)
        found[f"{name}: {form}: certainty"] = digest(grid.certainty)
    return found


def survey(model: Path, photos: Path) -> dict[str, str]:
    recognizer = Recognizer.load(model)
    found: dict[str, str] = {}
    for turn, path in enumerate(find_images([photos], False)):
        found |= digests(recognizer, path.name, read_image(path), turn)
    return found


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("model", type=Path)
    parser.add_argument("photos", type=Path)
    parser.add_argument("--cpu", action="append", help=f"default: {', '.join(CPUS)}")
    parser.add_argument("--tuned", action="store_true", help="compile for each CPU, not for generic ARMv8.0")
    parser.add_argument("--guest", action="store_true", help=argparse.SUPPRESS)
    options = parser.parse_args()
    here = survey(options.model, options.photos)
    if options.guest:
        print(json.dumps(here))
        return
    failed = not here
    for cpu in options.cpu or CPUS:
        command = [ARM_PYTHON, "-m", "benchmarks.arm_same_bits", options.model, options.photos, "--guest"]
        settings = {"QEMU_CPU": cpu, "NUMBA_CPU_NAME": cpu if options.tuned else "generic"}
        there = json.loads(subprocess.check_output(command, env=os.environ | settings))
        different = [case for case in here if here[case] != there.get(case)]
        print(json.dumps({"cpu": cpu, "compared": len(here), "different": different}), flush=True)
        failed |= bool(different)
    sys.exit(int(failed))


if __name__ == "__main__":
    main()
