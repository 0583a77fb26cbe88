"""How sharp the map is once frames are aligned, and what aligning costs.

    python -m benchmarks.alignment DATA [--only PART ...] [--keep FOLDER]

Every option of Overfly's is at its default, and each site's model is trained on its own labelled photos.
Times are the CPU time of all threads. The parts `hills` and `flight` are simulated.
"""

import argparse
import json
import re
import subprocess
import sys
import tempfile
import time
from dataclasses import replace
from datetime import datetime, timedelta
from functools import partial
from mmap import PAGESIZE
from pathlib import Path
from unittest.mock import patch

import cv2
import numpy as np
from benchmarks.timing import FULL_HD, machine, table, timed, verdict
from PIL import Image
from PIL.ExifTags import GPS, IFD, Base
from tests.support.daemons import OVERFLY
from tests.support.references import FOLDERS, Reference, map_through_daemon

from overfly.onboard.config import Config
from overfly.onboard.daemon.assembly import pipeline_of
from overfly.onboard.frame import Frame
from overfly.onboard.pipeline.warmup import warm_up
from overfly.onboard.replay import ReplayOptions, replay
from overfly.shared.geo.lens import Lens
from overfly.shared.pixels import Yuv420
from overfly.shared.recognizer import Recognizer
from overfly.station.export import export
from overfly.station.simulator.photos import write_flight
from overfly.station.simulator.relief import hills
from overfly.station.simulator.scenery import synthetic_ground
from overfly.station.simulator.scoring import score_map
from overfly.station.simulator.settings import Settings
from overfly.station.simulator.survey import Survey

PARTS = ("maps", "daemon", "hills", "colmap", "growth", "flight")
RECALL = {"seneca": 0.85, "caliterra": 0.93}
ONE_ROAD = 0.8  # each of Seneca's two roads holds under half of its labelled road
RELIEF = 30
ROUGH = Settings(height=100, gps_noise=3, attitude_error=5, rate=1)
# The ground crosses the frame in 4.5 s and lanes overlap by 70%, as in a usual survey.
VIDEO = replace(ROUGH, height=143, speed=30, overlap=0.7, size=FULL_HD, rate=30)
COPIES, APART, LATER = 10, 0.01, timedelta(hours=1)  # of Seneca; degrees of longitude, or 840 m
SLACK = 1.2  # by which a cost may exceed proportion


def at_most(name, value, aim, unit=""):
    return name, f"{value:.3g}{unit}", f"≤ {aim:g}{unit}", verdict(value <= aim)


def at_least(name, value, aim):
    return name, f"{value:.3g}", f"≥ {aim:g}", verdict(value >= aim)


def plain(name, value):
    return name, value, "", ""


class AlignmentBenchmark:
    """Each part yields rows of figure, value, aim and verdict."""

    def __init__(self, options, scratch):
        self.options, self.scratch, self.kept = options, scratch, options.keep or scratch
        self.kept.mkdir(parents=True, exist_ok=True)
        self.sites = {site: Reference(options.data.resolve(), site) for site in FOLDERS}

    def maps(self):
        for site, reference in self.sites.items():
            summary = replay(reference.folder, self.recognizer(site))
            self.draw(summary.map, site)
            if site in RECALL:
                recall, shift = reference.recall(summary.map)
                yield at_least(f"{site}: mean recall", recall, RECALL[site])
            if site == "seneca":
                road = reference.road_in_one_zone(summary.map, shift)
                yield at_least(f"{site}: labelled road in one zone", road, ONE_ROAD)
            yield at_most(f"{site}: median gap", reference.gap(summary.locate), 0.3, " m")
            yield at_least(f"{site}: photos aligned", summary.aligned / summary.frames, 0.95)
            within, stated = reference.uncertainty(summary.locate, summary.map)
            yield at_least(f"{site}: points within the stated uncertainty", within, 0.9)
            yield at_most(f"{site}: median stated uncertainty", stated, 5, " m")

    def daemon(self):
        seneca = self.sites["seneca"]
        flown = map_through_daemon(seneca.folder, self.model("seneca").resolve(), self.scratch)
        self.draw(flown, "seneca-daemon")
        yield at_least("seneca: mean recall through the daemon", seneca.recall(flown)[0], 0.78)

    def hills(self):
        recognizer = self.recognizer("synthetic", ROUGH)
        for seed in range(3):
            survey = Survey(hilly_ground(seed), replace(ROUGH, seed=seed))
            photos = write_flight(survey, self.scratch / f"hills-{seed}")
            summary = replay(photos, recognizer)
            self.draw(summary.map, f"hills-{seed}")
            edges = score_map(summary.map, survey.ground, recognizer.model.interest).edges
            yield plain(f"hills {seed}: zone edges from the truth, median", f"{edges.median_m:.2f} m")
            yield at_most(f"hills {seed}: the same, 95th percentile", edges.p95_m, 2, " m")
            guessed = replay(photos, recognizer, ReplayOptions(best_guess=True)).map
            edges = score_map(guessed, survey.ground, recognizer.model.interest).edges
            yield plain(f"hills {seed}: the same with --best-guess", f"{edges.p95_m:.2f} m")

    def colmap(self):
        site = self.options.colmap_site
        photos = self.sites[site].folder
        command = [self.options.colmap_python, Path(__file__).with_name("colmap.py"), photos]
        peer = json.loads(subprocess.run(command, check=True, stdout=subprocess.PIPE).stdout)
        [ours] = self.replay_seconds(site, photos)
        yield plain(f"{site}: replay", f"{ours:.2f} s")
        yield plain(f"{site}: pycolmap, which aligns {peer['aligned']} photos", f"{peer['seconds']:.1f} s")
        yield at_least(f"{site}: pycolmap over replay", peer["seconds"] / ours, 40)

    def growth(self):
        seneca, many = self.sites["seneca"].folder, self.scratch / "many"
        many.mkdir()
        for photo in seneca.glob("*.jpg"):
            for copy in range(COPIES):
                (many / f"{copy}_{photo.name}").write_bytes(moved(photo, copy))
        once, often = self.replay_seconds("seneca", seneca, many)
        yield plain(f"seneca: replay, once and {COPIES} times side by side", f"{once:.2f} s, {often:.1f} s")
        yield at_most("the second over the first", often / once, COPIES * SLACK)

    def flight(self):
        survey = Survey(hilly_ground(0, area=(1000, 1000)), VIDEO)
        seconds = min(survey.duration, 60 * self.options.minutes)
        costs = frame_costs(survey, self.recognizer("synthetic-video", VIDEO), seconds)
        thirds = [part.mean(axis=0) for part in np.array_split(costs, 3)]
        for name, (classifying, rest, megabytes) in zip(("first", "second", "last"), thirds, strict=True):
            value = f"{1000 * classifying:.2f} ms, {1000 * rest:.2f} ms, {megabytes:.0f} MB"
            yield plain(f"{name} third of {seconds:.0f} s: classifying, all the rest, memory", value)
        yield at_most("all the rest over classifying", costs[:, 1].sum() / costs[:, 0].sum(), 1)
        yield at_most("all the rest, last third over first", thirds[2][1] / thirds[0][1], SLACK)

    def replay_seconds(self, site, *flights):
        """With the kernels already loaded, as pycolmap's library is."""
        recognizer = self.recognizer(site)
        replay(self.sites[site].folder, recognizer)
        return [timed(partial(replay, photos, recognizer), time.process_time)() for photos in flights]

    def model(self, name, camera=None):
        """A site's model, or one for a simulated `camera`, trained on a landscape that is not scored."""
        if not (path := self.kept / f"{name}.ofm").exists():
            labelled = self.scratch / name if camera else self.sites[name].folder
            if camera:
                slow = replace(camera, speed=10, rate=0.1, overlap=0.3)
                write_flight(Survey(synthetic_ground(100), slow), labelled, labelled=True)
            subprocess.run([*OVERFLY, "train", labelled, "-o", path], check=True, stdout=sys.stderr)
        return path

    def recognizer(self, name, camera=None):
        return Recognizer.load(self.model(name, camera))

    def draw(self, zone_map, name):
        if self.options.keep:
            export(zone_map, self.kept / f"{name}.png")


def hilly_ground(seed, **options):
    ground = synthetic_ground(seed, **options)
    return replace(ground, relief=hills(seed, ground.extent, RELIEF))


def moved(photo, copy):
    """A senseFly photo's bytes, as if it was taken further west and later. Its pixels are untouched."""

    def later(text):
        return f"{datetime.strptime(text, '%Y:%m:%d %H:%M:%S') + copy * LATER:%Y:%m:%d %H:%M:%S}"

    def segment(body):
        return (len(body) + 2).to_bytes(2) + body

    with Image.open(photo) as image:
        stored, exif, xmp = image.info["exif"], image.getexif(), image.info["xmp"]
        tags, gps = exif.get_ifd(IFD.Exif), exif.get_ifd(IFD.GPSInfo)
    tags[Base.DateTimeOriginal] = later(tags[Base.DateTimeOriginal])
    degrees, minutes, seconds = map(float, gps[GPS.GPSLongitude])
    minutes, seconds = divmod(60 * minutes + seconds + 3600 * APART * copy, 60)
    gps[GPS.GPSLongitude] = degrees, minutes, round(seconds, 5)
    utc = re.search(rb"UTCTime\W+([-\dT:]{19})", xmp)[1]
    data = photo.read_bytes().replace(segment(stored), segment(exif.tobytes()))
    return data.replace(utc, (datetime.fromisoformat(utc.decode()) + copy * LATER).isoformat().encode())


def frame_costs(survey, recognizer, seconds):
    """For each frame: the seconds of classifying, those of everything else, and the megabytes resident.

    Frames come in real time, since the alignment's thread would otherwise skip work to keep up.
    """
    settings, classify, classifying = survey.settings, recognizer.classify, []

    def timed_classify(*arguments, **options):
        start = time.thread_time()
        grid = classify(*arguments, **options)
        classifying.append(time.thread_time() - start)
        return grid

    lens, rows = Lens(field_of_view=settings.field_of_view), []
    with pipeline_of(Config(), recognizer, None) as pipeline:
        warm_up(recognizer)
        with patch.object(recognizer, "classify", timed_classify):
            began, spent = time.monotonic(), time.process_time()
            for index in range(round(seconds * settings.rate)):
                moment, start = index / settings.rate, time.thread_time()
                y, v, u = cv2.split(cv2.cvtColor(survey.photo(moment), cv2.COLOR_BGR2YCrCb))
                pixels = Yuv420(y, u[::2, ::2].copy(), v[::2, ::2].copy())
                frame = Frame(pixels, moment, index, lens=lens, pose=survey.pose(moment))
                resident = int(Path("/proc/self/statm").read_text().split()[1]) * PAGESIZE / 1e6
                time.sleep(max(0, began + moment - time.monotonic()))
                spent += time.thread_time() - start  # the simulator's
                pipeline.process(frame)
                before, spent = spent, time.process_time()
                rows.append((classifying[-1], spent - before - classifying[-1], resident))
    return np.array(rows)


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("data", type=Path)
    parser.add_argument("--only", nargs="+", choices=PARTS, default=PARTS)
    parser.add_argument("--keep", type=Path, help="a folder for pictures of the maps, and for the models")
    parser.add_argument("--colmap-python", default=sys.executable, help="a Python that has pycolmap")
    parser.add_argument("--colmap-site", choices=FOLDERS, default="seneca")
    parser.add_argument("--minutes", type=float, default=10, help="of the flight at 30 frames a second")
    options = parser.parse_args()
    cv2.setNumThreads(1)  # as the daemon does
    print(f"{machine()}\n")
    with tempfile.TemporaryDirectory() as scratch:
        benchmark = AlignmentBenchmark(options, Path(scratch))
        for part in options.only:
            print(table((part, "", "Aim", ""), getattr(benchmark, part)()), flush=True)


if __name__ == "__main__":
    main()
