"""A large orthomosaic, against only reading it and against a random forest on its pixels.

    python -m benchmarks.orthomosaic DATA --keep FOLDER

The GeoTIFF is a collage of real test images, repeated until it is full. Both methods learn from other images.
"""

import argparse
import json
import os
import shutil
import statistics
import subprocess
import sys
import time
from collections.abc import Iterator
from itertools import cycle
from pathlib import Path
from typing import NamedTuple

import numpy as np
import rasterio
from benchmarks.peers.sets import UNCHANGED, dubai
from benchmarks.timing import machine, table, verdict
from rasterio.windows import Window
from sklearn.ensemble import RandomForestClassifier

from overfly.shared.model import model_file
from overfly.trainer.data.dataset import UNLABELLED, Dataset
from overfly.trainer.readers import read_datasets
from overfly.trainer.training import train

LABELS = Path(__file__).parents[1] / "docs/seneca"
SCORED = 4096  # px: the top left square, in which accuracy is measured
SAMPLES, TIMED = 50_000, 400_000  # pixels that the forest learns from, and that it is timed and scored on
READ = "import rasterio; rasterio.open(sys.argv[1]).read()"
# The kernel's own count for a child would start from its parent's size.
PEAK = "import atexit, sys; atexit.register(lambda: print(open('/proc/self/status').read(), file=sys.stderr))"


class Cost(NamedTuple):
    """Of a process from its start to its end."""

    seconds: float
    cpu: float
    megabytes: float
    output: str


def seneca(data: Path, folder: Path) -> tuple[Dataset, Dataset]:
    test = folder / "seneca-test"
    test.mkdir(exist_ok=True)
    for labels in (LABELS / "test").glob("*.json"):
        shutil.copyfile(labels, test / labels.name)
        for photo in (data / "flights/seneca").glob(f"{labels.stem}.[jJ][pP]*"):
            shutil.copyfile(photo, test / photo.name)
    return read_datasets([data / "flights/seneca"]), read_datasets([test])


def collage(test: Dataset, classes: tuple[str, ...], size: int) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    """Rows of images side by side, as RGB and labels, each cut to the row's lowest."""
    table = np.full(256, UNLABELLED, np.uint8)
    table[: len(test.classes)] = [classes.index(name) for name in test.classes]
    images = cycle([(e.read_image()[..., ::-1], table[e.read_mask()]) for e in test.examples if e.read_mask])
    while True:
        row = []
        while sum(mask.shape[1] for _, mask in row) < size:
            row.append(next(images))
        height = min(len(mask) for _, mask in row)
        yield tuple(np.hstack([pair[i][:height] for pair in row])[:, :size] for i in (0, 1))


def write(path: Path, rows: Iterator[tuple[np.ndarray, np.ndarray]], size: int, resolution: float) -> None:
    """The GeoTIFF, and beside it the labels of its top left square."""
    truth, top = np.empty((size, min(SCORED, size)), np.uint8), 0
    with rasterio.open(
        path, "w", driver="GTiff", width=size, height=size, count=3, dtype="uint8", crs="EPSG:32617",
        transform=rasterio.Affine(resolution, 0, 500_000, 0, -resolution, 4_545_000), tiled=True,
        compress="deflate", num_threads="all_cpus",
    ) as file:  # fmt: skip
        while top < size:
            rgb, labels = (part[: size - top] for part in next(rows))
            file.write(rgb.transpose(2, 0, 1), window=Window(0, top, size, len(rgb)))
            truth[top : top + len(rgb)], top = labels[:, :SCORED], top + len(rgb)
    np.save(path.with_suffix(".npy"), truth[:SCORED])


def run(code: str, *arguments: object) -> Cost:
    start, before = time.perf_counter(), os.times()
    command = [sys.executable, "-c", f"{PEAK}; {code}", *map(str, arguments)]
    done = subprocess.run(command, capture_output=True, text=True, check=True)
    seconds, cpu = time.perf_counter() - start, sum(os.times()[2:4]) - sum(before[2:4])
    return Cost(seconds, cpu, int(done.stderr.split("VmHWM:")[1].split()[0]) * 1024 / 1e6, done.stdout)


def scores(truth: np.ndarray, found: np.ndarray) -> list[str]:
    """Accuracy and mean IoU; unrecognised ground counts as wrong."""
    ious = [
        ((truth == c) & (found == c)).sum() / ((truth == c) | (found == c)).sum() for c in np.unique(truth)
    ]
    return [f"{np.mean(truth == found):.3f}", f"{np.mean(ious):.3f}"]


def forest(training: Dataset, pixels: np.ndarray) -> tuple[np.ndarray, float, float]:
    """Its classes for RGB pixels, with the seconds and the CPU seconds that they took on all cores."""
    rng, rows, labels = np.random.default_rng(0), [], []
    share = SAMPLES / sum(example.areas.sum() for example in training.examples)
    for example in training.examples:
        assert example.read_mask
        mask = example.read_mask()
        taken = (mask != UNLABELLED) & (rng.random(mask.shape) < share)
        rows.append(example.read_image()[taken][:, ::-1])
        labels.append(mask[taken])
    trees = RandomForestClassifier(n_jobs=-1, random_state=0).fit(np.vstack(rows), np.concatenate(labels))
    start, cpu = time.perf_counter(), time.process_time()
    return trees.predict(pixels), time.perf_counter() - start, time.process_time() - cpu


def measure(name: str, training: Dataset, test: Dataset, folder: Path, size: int, rounds: int) -> None:
    model_path, path = folder / f"{name}.ofm", folder / f"{name}-{size}.tif"
    if not model_path.exists():
        model_file.save(train(training, teacher=False).model, model_path)
    model = model_file.load(model_path)
    if not path.with_suffix(".npy").exists():
        write(path, collage(test, training.classes, size), size, model.ground_resolution or 1.0)
    zones, classes = folder / "zones.gpkg", folder / "zones.tif"
    replay = ["from overfly.cli.main import main; main()", "replay", path, "--model", model_path]
    replay += ["--json", "--export", zones, "--export", classes]
    turns = [(run(READ, path), run(*replay)) for _ in range(rounds + 1)][1:]  # the first fills caches
    read, ours = (
        Cost(*map(statistics.median_low, zip(*costs, strict=True))) for costs in zip(*turns, strict=True)
    )

    truth = np.load(path.with_suffix(".npy"))
    labelled = np.flatnonzero(truth != UNLABELLED)
    rows, columns = np.divmod(np.sort(np.random.default_rng(0).choice(labelled, TIMED)), truth.shape[1])
    with rasterio.open(path) as picture, rasterio.open(classes) as result:
        pixels = picture.read(window=Window(0, 0, *truth.shape[::-1]))[:, rows, columns].T
        cell = round(result.res[0] / picture.res[0])
        found = result.read(1)[rows // cell, columns // cell]
    guessed, *timed = forest(training, pixels)
    seconds, cpu = np.multiply(timed, size**2 / TIMED)
    count = sum(figures["zones"] for figures in json.loads(ours.output)["classes"].values())
    print(f"\n{name}: {path.stat().st_size / 1e6:.0f} MB, {model.kind.unit(model.tile)}, {count:,} zones\n")
    lines = [
        ["rasterio, reading only", *(f"{figure:.1f}" for figure in read[:3]), "", ""],
        ["Overfly", *(f"{figure:.1f}" for figure in ours[:3]), *scores(truth[rows, columns], found)],
        [
            "Random forest, extrapolated",
            f"{seconds:.0f}",
            f"{cpu:.0f}",
            "",
            *scores(truth[rows, columns], guessed),
        ],
    ]
    print(table(["", "Seconds", "CPU seconds", "Peak MB", "Accuracy", "mIoU"], lines))
    print(f"{ours.seconds / read.seconds:.2f} times the read: {verdict(ours.seconds <= 1.5 * read.seconds)}")
    print(f"Under 1 GB: {verdict(ours.megabytes < 1000)}")
    print(
        f"{seconds / ours.seconds:.0f} times as fast as the forest: {verdict(seconds >= 20 * ours.seconds)}"
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument(
        "--keep", type=Path, required=True, help="for the GeoTIFFs and models, which are reused"
    )
    parser.add_argument("--only", nargs="+", choices=["seneca", "dubai"], default=["seneca", "dubai"])
    parser.add_argument("--size", type=int, default=20_000)
    parser.add_argument("--rounds", type=int, default=3)
    options = parser.parse_args()
    options.keep.mkdir(parents=True, exist_ok=True)
    print(machine())
    for name in options.only:
        if name == "seneca":
            training, test = seneca(options.data, options.keep)
        else:
            split = dubai(options.data)
            training, test = split.trainings[0], split.tests[UNCHANGED]
        measure(name, training, test, options.keep, options.size, options.rounds)


if __name__ == "__main__":
    main()
