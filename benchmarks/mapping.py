"""What locating and fusing cost, as ratios to classifying and decoding in the same run.

    python benchmarks/mapping.py MODEL FLIGHT [--minutes 120]

FLIGHT is a folder of geotagged photos, such as the Brighton Beach set, and MODEL was trained on it.
Times are CPU time. The long flight is synthetic: its tiles come from a formula, not from pictures.
"""

import argparse
import contextlib
import gc
import resource
import sys
import tempfile
import time
from dataclasses import replace
from multiprocessing import get_context
from pathlib import Path
from types import SimpleNamespace

import cv2
import msgspec
import numpy as np
from PIL import Image

from overfly.onboard.frame import Frame
from overfly.onboard.pipeline import pipeline
from overfly.onboard.pipeline.pipeline import Pipeline
from overfly.onboard.replay import replay
from overfly.onboard.sources import open_source
from overfly.shared.geo.earth import metres_per_degree
from overfly.shared.geo.lens import Lens
from overfly.shared.geo.pose import Attitude, Pose
from overfly.shared.imaging.images import find_images
from overfly.shared.model.grid import TileGrid
from overfly.shared.recognizer import Recognizer


@contextlib.contextmanager
def timed(owner, name):
    """Gives a list that gains the CPU time of each call."""
    original, times = getattr(owner, name), []

    def wrapper(*arguments, **options):
        start = time.thread_time()
        try:
            return original(*arguments, **options)
        finally:
            times.append(time.thread_time() - start)

    setattr(owner, name, wrapper)
    yield times
    setattr(owner, name, original)


def photo_costs(recognizer, flight):
    """Every photo shows new ground and ends in map changes, which is the dearest case."""
    with open_source(flight) as source:
        frames = [replace(frame, time=frame.index * 20.0) for frame in source]
    runs = []
    for _ in range(7):
        with (
            Pipeline(recognizer, check_heading=False) as flown,
            timed(Recognizer, "classify") as classify,
            timed(pipeline, "frame_zones") as zones,
        ):
            start = time.thread_time()
            for frame in frames:
                flown.process(frame)
            flown.flush()
            total = time.thread_time() - start
        parts = [sum(times) for times in (classify, zones)]
        runs.append([*parts, total - sum(parts)])
    classify, zones, fuse = np.median(runs, axis=0) / len(frames) * 1e3
    print(f"A {'×'.join(map(str, frames[0].pixels.shape[1::-1]))} photo: classify {classify:.2f} ms")
    print(f"  pixel zones        {zones:.2f} ms")
    print(f"  locate and fuse    {fuse:.2f} ms = {fuse / classify:.2f} × classify (target 2)")
    return classify


def replay_against_decoding(recognizer, flight):
    with tempfile.TemporaryDirectory() as folder:
        for path in find_images([flight], recursive=False):
            with Image.open(path) as photo:
                large = photo.resize(
                    (4000, round(4000 * photo.height / photo.width)), Image.Resampling.BICUBIC
                )
                large.save(
                    Path(folder, path.name), quality=95, exif=photo.info["exif"], xmp=photo.info["xmp"]
                )
        paths = sorted(Path(folder).iterdir())
        jobs = (
            lambda: [cv2.imread(str(path)) is None for path in paths],
            lambda: replay(Path(folder), recognizer),
        )
        times = [[], []]
        for _ in range(3):
            for job, taken in zip(jobs, times, strict=True):
                start = time.process_time()
                job()
                taken.append(time.process_time() - start)
    decode, whole = (min(taken) / len(paths) * 1e3 for taken in times)
    print(f"Photos enlarged to 4000 px: decode {decode:.1f} ms, replay {whole:.1f} ms, all threads counted")
    print(f"  replay = {whole / decode:.2f} × decoding (target 1.5)")


class Countryside:
    """Stands in for camera and recogniser: a road and a forest that never end, and fields with ponds."""

    CLASSES = "field", "forest", "road", "water", "soil"
    HEIGHT, SPEED, LENS = 40.0, 10.0, Lens(field_of_view=82)

    def __init__(self, line):
        self._line = line
        self.model = SimpleNamespace(
            classes=self.CLASSES, interest=self.CLASSES, tile=32, require_tiles=lambda: None
        )
        self._rng = np.random.default_rng(0)
        self._fields = self._rng.random((251, 257), np.float32)
        metres = 32 * self.HEIGHT / self.LENS.focal_length(1920)
        self._x, self._y = np.meshgrid((np.arange(60) - 29.5) * metres, (16.375 - np.arange(34)) * metres)
        self._pixels, self._memberships = np.zeros((1080, 1920), np.uint8), np.ones((34, 60, 5), np.float32)

    def frame(self, index, seconds):
        north = self._line - abs(self.SPEED * seconds % (2 * self._line) - self._line)
        x, y = self._x, self._y + north
        maps = np.float32(x / 14 + 100), np.float32(y / 14 % 251)
        field = cv2.remap(self._fields, *maps, cv2.INTER_LINEAR, borderMode=cv2.BORDER_WRAP)
        side = x - 8 * np.sin(y / 70)
        labels = np.select([abs(side) < 4, side < 0, field > 0.7, field < 0.25], [2, 1, 3, 4], 0).astype(
            np.uint8
        )
        wrong = self._rng.random(labels.shape) < 0.03
        labels[wrong] = self._rng.integers(0, 5, wrong.sum())
        self._labels = labels
        latitude = 47 + north / metres_per_degree(47 + north / 222_400)[1]
        pose = Pose(latitude=latitude, longitude=8.0, height=self.HEIGHT, attitude=Attitude(0.0))
        return Frame(self._pixels, seconds, index, lens=self.LENS, pose=pose)

    def scale_for(self, ground_resolution):
        return 1.0

    def classify(self, pixels, scale):
        return TileGrid(self._labels, self._memberships, 32, (1920, 1080))


def long_flight(minutes, rate, line, classify):
    print(f"{minutes} minutes on a line of {line / 1000:g} km, at 10 m/s and {rate} fps, 3% of tiles wrong")
    print("  minute   mean ms   99% ms   worst ms   × classify   B/s   zones   km²    RSS MB")
    land, frames = Countryside(line), minutes * 60 * rate
    with Pipeline(land, check_heading=False) as flown:
        flown.process(land.frame(0, 0.0))  # loads the kernels
        gc.freeze()  # as the daemon does
        for part in np.array_split(np.arange(frames, dtype=np.int32), 6):
            times, sent = np.empty(len(part)), 0
            for slot, index in enumerate(map(int, part)):
                frame = land.frame(index, index / rate)
                start = time.thread_time()
                changes = flown.process(frame).changes
                times[slot] = (time.thread_time() - start) * 1e3
                sent += len(msgspec.msgpack.encode(changes)) if changes else 0
            memory = int(Path("/proc/self/statm").read_text().split()[1]) * resource.getpagesize() / 1e6
            print(
                f"  {frame.time / 60:6.0f} {times.mean():9.2f} {np.percentile(times, 99):8.2f}"
                f" {times.max():10.2f}"
                f" {times.mean() / classify:12.2f} {sent * rate / len(part):5.0f} {len(flown.map.zones):7}"
                f" {flown.map.area_covered() / 1e6:5.2f} {memory:9.1f}"
            )
        start = time.thread_time()
        snapshot = flown.snapshot()
        taken = time.thread_time() - start
        print(f"  snapshot: {taken * 1e3:.2f} ms, {len(msgspec.msgpack.encode(snapshot)) / 1e6:.2f} MB")
        roads = [zone.area for zone in flown.map.zones.values() if zone.name == "road"]
        print(f"  the largest road zone holds {max(roads) / sum(roads):.1%} of all road")


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("model", type=Path)
    parser.add_argument("flight", type=Path)
    parser.add_argument("--minutes", type=int, default=120)
    parser.add_argument("--rate", type=int, default=10, help="frames a second of the long flight")
    arguments = parser.parse_args()
    cv2.setNumThreads(1)
    recognizer = Recognizer.load(arguments.model)
    classify = photo_costs(recognizer, arguments.flight)
    replay_against_decoding(recognizer, arguments.flight)
    for line in 3000, arguments.minutes * 60 * Countryside.SPEED:  # to and fro; then ever new ground
        # A fresh process, whose memory has not been stretched by what went before.
        job = arguments.minutes, arguments.rate, line, classify
        flight = get_context("spawn").Process(target=long_flight, args=job)
        sys.stdout.flush()
        flight.start()
        flight.join()
        if flight.exitcode:
            sys.exit(flight.exitcode)


if __name__ == "__main__":
    main()
