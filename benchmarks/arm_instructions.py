"""arm64 guest instructions for one 1080p frame: Recognizer.classify, and a CNN in onnxruntime.

    python -m benchmarks.arm_instructions MODEL PHOTO [--cnn FILE.onnx] [--listing FILE]

Instructions are not time: nothing here says how fast a Pi is. It needs cc and a QEMU with plugins, which
Debian's lacks: `micromamba create -p qemu -c conda-forge qemu-execve-aarch64`, then --qemu qemu/bin/….
The exit status is 1 if a hot kernel is not mostly NEON, or if the CNN needs under 20 times as many (45 for a
camera's frame). `--cpu cortex-a76` is a Pi 5, and the default a Pi 4.
"""

import argparse
import bisect
import contextlib
import json
import os
import re
import subprocess
import sys
import tempfile
from collections import defaultdict
from collections.abc import Callable
from pathlib import Path
from typing import Any, NamedTuple

import cv2
import numpy as np
from benchmarks.arm_same_bits import ARM_PYTHON
from numba.core.dispatcher import Dispatcher

from overfly.shared.imaging.images import read_image
from overfly.shared.pixels import Yuv420
from overfly.shared.recognizer import Recognizer

CAMERA = "YUV420, as from picamera2"
TARGET, CAMERA_TARGET = 20, 45
WIDTH, HEIGHT = 1920, 1080
_MARK = 0x0F1E  # as in arm_counter.c
_NEON = re.compile(r"\bv\d+\.|\bq\d+\b")
_HOT = 0.05  # a kernel with this share of a frame must be vector code


class Block(NamedTuple):
    runs: int
    address: int
    instructions: list[str]

    @property
    def total(self) -> int:
        return self.runs * len(self.instructions)

    @property
    def neon(self) -> int:
        return self.runs * sum(bool(_NEON.search(text)) for text in self.instructions)


def mark(report: bool) -> None:
    """In the guest: count from zero, after reporting what has run since the last mark if asked to."""
    with contextlib.suppress(OSError):  # no such file: the call is only a sign to the plugin
        os.lseek(_MARK, report, os.SEEK_SET)


def _count(work: Callable[[], Any]) -> None:
    work()  # compiles, plans and allocates
    mark(report=False)
    work()
    mark(report=True)


def landmarks(libraries: tuple[str, ...] = ("onnxruntime",)) -> list[tuple[int, str]]:
    """Where each kernel and each library starts. A kernel's code includes the kernels that it calls."""
    marks = []
    for line in Path("/proc/self/maps").read_text().splitlines():
        span, _, _, _, _, *file = line.split(maxsplit=5)
        if file and file[0].startswith("/"):
            name = next((name for name in libraries if name in file[0]), "the rest")
            marks.append((int(span.split("-")[0], 16), name))
    for name, module in list(sys.modules.items()):
        for kernel in vars(module).values() if name.startswith("overfly.") else ():
            for code in kernel.overloads.values() if isinstance(kernel, Dispatcher) else ():
                source = f"{kernel.py_func.__module__.rpartition('.')[2]}.{kernel.py_func.__name__}"
                start = code.library.get_pointer_to_function(code.fndesc.llvm_func_name)
                marks.append((start & -4096, f"kernel {source}"))
    return sorted(marks)


def guest(options: argparse.Namespace) -> None:
    recognizer = Recognizer.load(options.model)
    bgr = cv2.resize(read_image(options.photo), (WIDTH, HEIGHT))
    planes = cv2.cvtColor(bgr, cv2.COLOR_BGR2YUV_I420)
    u, v = planes[HEIGHT:].reshape(2, HEIGHT // 2, WIDTH // 2)
    cases: dict[str, Callable[[], Any]] = {
        "BGR": lambda: recognizer.classify(bgr),
        "BGR at scale 0.7": lambda: recognizer.classify(bgr, scale=0.7),
        CAMERA: lambda: recognizer.classify(Yuv420(planes[:HEIGHT], u, v)),
        "YUV420, BT.709 video": lambda: recognizer.classify(Yuv420(planes[:HEIGHT], u, v, False, "bt709")),
    }
    if options.cnn:
        import onnxruntime

        settings = onnxruntime.SessionOptions()
        settings.intra_op_num_threads = settings.inter_op_num_threads = 1
        session = onnxruntime.InferenceSession(options.cnn, settings)
        # The CNN is not charged for preparing its input.
        tensor = np.ascontiguousarray(bgr[None, ..., ::-1].transpose(0, 3, 1, 2), np.float32) / 255
        cases["CNN"] = lambda: session.run(None, {session.get_inputs()[0].name: tensor})
    for work in cases.values():
        _count(work)
    print(json.dumps({"cases": list(cases), "landmarks": landmarks()}))


def measure(options: argparse.Namespace, module: str, warm: str) -> dict[str, dict[str, list[Block]]]:
    """The blocks that ran in `module`'s guest, by case and by the kernel that they belong to.

    `warm` is Python that is given the model's path and compiles the kernels: the plugin would slow that.
    """
    command = [ARM_PYTHON, "-m", module, *sys.argv[1:], "--guest"]
    settings = {"QEMU_CPU": options.cpu, "OVERFLY_EXTRA": "onnxruntime", "OPENCV_FOR_THREADS_NUM": "1"}
    with tempfile.TemporaryDirectory() as folder:
        plugin, tables = Path(folder, "counter.so"), Path(folder, "tables")
        source = Path(__file__).with_name("arm_counter.c")
        subprocess.run(["cc", "-O2", "-shared", "-fPIC", source, "-o", plugin], check=True)
        subprocess.run([ARM_PYTHON, "-c", warm, options.model], env=os.environ | settings, check=True)
        settings["OVERFLY_QEMU"] = f"{options.qemu} -plugin {plugin},tables={tables}"
        found = json.loads(subprocess.check_output(command, env=os.environ | settings))
        texts = tables.read_text().strip().split("\n\n")
    starts, names = zip(*found["landmarks"], strict=True)
    cases: dict[str, dict[str, list[Block]]] = {}
    for case, text in zip(found["cases"], texts, strict=True):
        cases[case] = defaultdict(list)
        for line in text.splitlines():
            runs, address, *instructions = line.split("\t")
            owner = names[bisect.bisect(starts, int(address)) - 1]
            cases[case][owner].append(Block(int(runs), int(address), instructions))
    if options.listing:
        options.listing.write_text(listing(cases))
    return cases


def listing(cases: dict[str, dict[str, list[Block]]]) -> str:
    lines = []
    for case, owners in cases.items():
        blocks = [(block, owner) for owner, owned in owners.items() for block in owned]
        for block, owner in sorted(blocks, key=lambda pair: -pair[0].total)[:40]:
            lines += [f"# {case}: {owner}: {block.runs} runs × {len(block.instructions)} = {block.total}"]
            lines += [*block.instructions, ""]
    return "\n".join(lines)


def report(cases: dict[str, dict[str, list[Block]]]) -> bool:
    totals = {
        case: sum(b.total for owned in owners.values() for b in owned) for case, owners in cases.items()
    }
    passed = True
    for case, owners in cases.items():
        ratio = totals["CNN"] / totals[case] if "CNN" in totals and case != "CNN" else None
        print(f"{case:<34}{totals[case] / 1e6:9.2f} M" + (f"  {ratio:.1f} times fewer" if ratio else ""))
        passed &= ratio is None or ratio >= (CAMERA_TARGET if case == CAMERA else TARGET)
        for owner, blocks in sorted(owners.items()):
            total, neon = sum(block.total for block in blocks), sum(block.neon for block in blocks)
            print(f"  {owner:<32}{total / 1e6:9.2f} M  {neon / total:4.0%} NEON")
            passed &= not owner.startswith("kernel") or total < _HOT * totals[case] or 2 * neon > total
    return passed


def parser_for(description: str) -> argparse.ArgumentParser:
    """With the arguments that every count takes."""
    parser = argparse.ArgumentParser(description=description, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("model", type=Path)
    parser.add_argument("photo", type=Path)
    parser.add_argument("--cpu", default="cortex-a72")
    parser.add_argument("--qemu", default="qemu-execve-aarch64")
    parser.add_argument("--listing", type=Path, help="write the assembly of the hottest blocks here")
    parser.add_argument("--guest", action="store_true", help=argparse.SUPPRESS)
    return parser


def main() -> None:
    parser = parser_for(__doc__)
    parser.add_argument("--cnn", help="an ONNX file that takes a whole 1080p frame")
    options = parser.parse_args()
    if options.guest:
        guest(options)
        return
    warm = "import sys, numpy; from overfly.shared import Recognizer as R; "
    warm += "R.load(sys.argv[1]).classify(numpy.zeros((64, 64, 3), 'u1'), scale=2)"
    cases = measure(options, "benchmarks.arm_instructions", warm)
    sys.exit(0 if report(cases) else 1)


if __name__ == "__main__":
    main()
