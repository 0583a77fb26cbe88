"""CPU time and peak memory of the real commands, from small inputs to large, start-up included.

DATA holds eurosat/, dubai/ and brighton/. Larger sets are made from their training images by enlarging,
repeating and swapping colours, so nothing here says anything about accuracy. Linux only.
"""

import argparse
import itertools
import json
import os
import shutil
import subprocess
import sys
import tempfile
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

import cv2
import numpy as np
from benchmarks.timing import machine, table

from overfly.shared import blob
from overfly.shared.images import find_images
from overfly.trainer.readers import read_datasets

SIZES = {"VGA": (640, 480), "1080p": (1920, 1080), "20 MP": (5472, 3648)}
PARTS = ("start", "classify", "sizes", "classes", "volume", "daemon")
OVERFLY = [sys.executable, "-c", "from overfly.cli.main import main; main()"]
_DECODE = [sys.executable, "-c", "import cv2, sys\nfor name in sys.argv[1:]: cv2.imread(name).shape"]
# A child's peak memory starts at its parent's, so each command gets a parent that is nearly empty.
_PARENT = """import os, sys, time
start = time.perf_counter()
_, status, used = os.wait4(os.posix_spawn(sys.argv[1], sys.argv[1:], os.environ), 0)
print("\\n", used.ru_utime + used.ru_stime, time.perf_counter() - start, used.ru_maxrss / 1024)
sys.exit(status != 0)"""


class Cost(NamedTuple):
    cpu: float
    wall: float
    peak: float  # MiB
    output: str


def cost_of(command: Sequence[object]) -> Cost:
    done = subprocess.run(
        [sys.executable, "-S", "-c", _PARENT, *map(str, command)], capture_output=True, text=True
    )
    if done.returncode:
        sys.exit(f"{' '.join(map(str, command[3:12]))} failed:\n{done.stderr}")
    output, _, figures = done.stdout.rstrip().rpartition("\n")
    return Cost(*map(float, figures.split()), output)


class Survey:
    def __init__(self, data: Path, model: Path | None, scratch: Path, quick: bool) -> None:
        self.data, self.scratch, self.quick = data, scratch, quick
        self.frames = dict(itertools.islice(SIZES.items(), 1 if quick else None))
        self.chips = find_images([data / "eurosat/train"])
        self.model = model or scratch / "brighton.ofm"
        if not model:
            cost_of([*OVERFLY, "train", data / "brighton", "-o", self.model])
        self.models: dict[str, Path] = {}  # by number of classes, for the daemon
        # Neither bytecode nor kernels are to be compiled on the clock.
        cost_of(
            [sys.executable, "-c", "import overfly.trainer.training, overfly.station.bench, rich.progress"]
        )
        cost_of([*OVERFLY, "classify", self.model, self.chips[0], "--masks", scratch / "warm"])
        cost_of([*OVERFLY, "bench", "--model", self.model, "--size", "320x240", "--seconds", 0.3])

    def report(
        self, title: str, *arguments: object, files: Sequence[Path] = (), note=lambda output: ""
    ) -> None:
        """The peer is a Python process that only decodes the same `files` with OpenCV."""
        ours = cost_of([*OVERFLY, *arguments])
        ratio = f"{ours.cpu / cost_of([*_DECODE, *files]).cpu:.1f}×" if files else ""
        cells = (title, f"{ours.cpu:.2f}", f"{ours.wall:.2f}", f"{ours.peak:.0f}", ratio, note(ours.output))
        print(f"| {' | '.join(cells)} |", flush=True)

    def start(self) -> None:
        self.report("--help", "--help")
        self.report("info", "info", self.model)
        self.report("classify one 64 px chip", "classify", self.model, self.chips[0], files=self.chips[:1])

    def classify(self) -> None:
        chips = self.chips[::3][: 50 if self.quick else 5000]
        batches = {f"{len(chips):,} chips of 64 px": chips}
        for name in self.frames:
            photos = self._photos(name)
            self.report(f"classify one {name} photo", "classify", self.model, photos[0], files=photos[:1])
            batches[f"{len(photos)} {name} photos"] = photos
        for (name, files), option in itertools.product(batches.items(), ("", "--masks", "--overlays")):
            output = [option, tempfile.mkdtemp(dir=self.scratch)] if option else []
            self.report(f"classify {name} {option}", "classify", self.model, *files, *output, files=files)

    def sizes(self) -> None:
        dataset = read_datasets([self.data / "brighton"])
        for name, size in self.frames.items():
            folder = self._folder(f"labelled {name}", "images", "masks")
            colours = np.full((256, 3), 255, np.uint8)
            colours[: len(dataset.classes)] = 20 * np.arange(1, len(dataset.classes) + 1)[:, None]
            legend = [f"{c}:{g},{g},{g}::" for c, g in zip(dataset.classes, colours[:, 0], strict=False)]
            (folder / "labelmap.txt").write_text("\n".join([*legend, "unlabeled:255,255,255::"]))
            for i, example in enumerate(dataset.examples):
                mask = cv2.resize(colours[example.read_mask()], size, interpolation=cv2.INTER_NEAREST)
                cv2.imwrite(str(folder / f"images/{i}.jpg"), cv2.resize(example.read_image(), size))
                cv2.imwrite(str(folder / f"masks/{i}.png"), mask)
            self._learn(f"{len(dataset.examples)} {name} photos with masks", folder)

    def classes(self) -> None:
        """The same number of chips each time. Past EuroSAT's ten, a class is one of them in other colours."""
        kinds = [list(chips) for _, chips in itertools.groupby(self.chips, lambda path: path.parent)]
        total = 60 if self.quick else 1800
        for count in (2,) if self.quick else (2, 10, 30):
            folder = self._folder(f"{count} classes", *map(str, range(count)))
            for label in range(count):
                for chip in kinds[label % len(kinds)][: total // count]:
                    swapped = np.roll(cv2.imread(str(chip)), label // len(kinds), axis=2)
                    cv2.imwrite(str(folder / str(label) / chip.name), swapped)
            self.models[f"{count} classes"] = self._learn(f"{total:,} chips in {count} classes", folder)

    def volume(self) -> None:
        source = self.data / "dubai"
        every = find_images([source / "images"])
        training = [path for path in every if not path.stem.endswith(("part2", "part8"))]
        for count in (8,) if self.quick else (len(every), 10 * len(every)):
            folder = self._folder(f"{count} images", "images", "masks")
            shutil.copyfile(source / "labelmap.txt", folder / "labelmap.txt")
            for i, image in zip(range(count), itertools.cycle(training)):
                shutil.copyfile(image, folder / f"images/{i}{image.suffix}")
                shutil.copyfile(source / f"masks/{image.stem}.png", folder / f"masks/{i}.png")
            self._learn(f"{count} Dubai images", folder)

    def daemon(self) -> None:
        """`run` reads JPEGs; `bench` is the same daemon on a camera's planes, with a subscriber inside."""
        for name in self.frames:
            photos = self._photos(name)
            run = [
                "run",
                "--model",
                self.model,
                "--source",
                photos[0].parent,
                "--publish",
                "tcp://127.0.0.1:0",
            ]
            self.report(
                f"run, {len(photos)} {name} photos", *run, "--recordings", self._folder(f"flight {name}")
            )
        flights = [(name, self.model, size) for name, size in self.frames.items()]
        flights += [(f"1080p, {name}", model, SIZES["1080p"]) for name, model in self.models.items()]
        form = (
            "classify {classify_ms} ms, published in {latency_ms} ms, {highest_frame_rate} frames/s flat out"
        )
        for name, model, (width, height) in flights:
            bench = ["bench", "--model", model, "--size", f"{width}x{height}", "--seconds", 2, "--json"]
            self.report(f"bench, {name}", *bench, note=lambda output: form.format(**json.loads(output)))

    def _learn(self, title: str, folder: Path) -> Path:
        model, files = folder.with_suffix(".ofm"), find_images([folder])
        self.report(
            f"train, {title}",
            "train",
            folder,
            "-o",
            model,
            note=lambda _: f"{blob.load(model).tile} px tiles",
        )
        self.report(f"evaluate, {title}", "evaluate", model, folder, files=files)
        return model

    def _photos(self, name: str) -> list[Path]:
        """Without their metadata, so that none is reduced to the model's scale."""
        folder = self._folder(f"photos {name}")
        for photo in find_images([self.data / "brighton"])[:6]:
            if not (folder / photo.name).exists():
                cv2.imwrite(str(folder / photo.name), cv2.resize(cv2.imread(str(photo)), SIZES[name]))
        return find_images([folder])

    def _folder(self, name: str, *inner: str) -> Path:
        for part in ("", *inner):
            (self.scratch / name / part).mkdir(exist_ok=True)
        return self.scratch / name


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.wide", description=__doc__)
    parser.add_argument("data", type=Path, metavar="DATA")
    parser.add_argument("parts", nargs="*", metavar="PART", help=f"{', '.join(PARTS)}; default: all")
    parser.add_argument("--model", type=Path, help="to classify and fly with; default: train one on Brighton")
    parser.add_argument("--quick", action="store_true", help="only the smallest inputs")
    options = parser.parse_args()
    if strangers := set(options.parts) - set(PARTS):
        parser.error(f"no such part: {', '.join(strangers)}")
    print(f"{machine()}, {os.cpu_count()} cores.\n")
    print(table(["", "CPU s", "Wall s", "Peak MiB", "CPU against only decoding", ""], []), end="", flush=True)
    with tempfile.TemporaryDirectory(prefix="overfly-wide-") as scratch:
        # As after `pip install`, imports have bytecode. Without it each command takes a second longer.
        os.environ.pop("PYTHONDONTWRITEBYTECODE", None)
        os.environ.setdefault("PYTHONPYCACHEPREFIX", str(Path(scratch, "bytecode")))
        survey = Survey(options.data, options.model, Path(scratch), options.quick)
        for part in options.parts or PARTS:
            getattr(survey, part)()


if __name__ == "__main__":
    main()
