"""What the mosaic costs, what control points gain, and how truly change is measured.

    python -m benchmarks.deliverables DATA [--only PART ...] [--keep FOLDER]

Every option of Overfly's is at its default. Times are the CPU time of all threads.
"""

import argparse
import json
import os
import resource
import statistics
import subprocess
import tempfile
from dataclasses import replace
from pathlib import Path

import numpy as np
from benchmarks.alignment import AlignmentBenchmark, at_most, plain
from benchmarks.timing import machine, table
from tests.support.daemons import OVERFLY
from tests.support.references import metres_between
from tests.support.surveys import check_points, with_pond_doubled

from overfly.onboard.replay import ReplayOptions, replay
from overfly.shared.imaging.images import read_header
from overfly.station.change import compare
from overfly.station.export import export
from overfly.station.finished.cells import flight_cells
from overfly.station.finished.finish import finish
from overfly.station.simulator.photos import write_flight
from overfly.station.simulator.relief import hills
from overfly.station.simulator.scenery import synthetic_ground
from overfly.station.simulator.settings import Settings
from overfly.station.simulator.survey import Survey

PARTS = ("mosaic", "memory", "control", "real_control", "change", "real_change")
USUAL = Settings(height=100, rate=0.5, overlap=0.6, gps_bias=5, gps_noise=1.5, attitude_error=2)
SEEDS, RELIEF, ROUNDS, POINTS = (11, 12, 13), 10, 3, 5


def ground_of(seed):
    ground = synthetic_ground(seed)
    return replace(ground, relief=hills(seed, ground.extent, RELIEF))


def rms(values):
    return float(np.sqrt(np.mean(np.square(values))))


class DeliverablesBenchmark(AlignmentBenchmark):
    def mosaic(self):
        command = [*OVERFLY, "replay", self.sites["seneca"].folder, "--model", self.model("seneca")]
        times = [[], []]
        for _ in range(1 + ROUNDS):  # the first compiles
            for taken, more in zip(times, ([], ["--mosaic", self.kept / "seneca.tif"]), strict=True):
                start = sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])
                subprocess.run([*command, *more], check=True, capture_output=True)
                taken.append(sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2]) - start)
        alone, both = (statistics.median(taken[1:]) for taken in times)
        yield plain("seneca: `overfly replay`", f"{alone:.1f} s")
        yield plain("seneca: what its mosaic at 10 cm adds", f"{both - alone:.1f} s")
        yield at_most("seneca: the mosaic over the replay", both / alone - 1, 1)

    def memory(self):
        """Of the whole command, as the mosaic grows."""
        command = [*OVERFLY, "replay", self.sites["seneca"].folder, "--model", self.model("seneca")]
        for resolution in 0.1, 0.025:
            more = "--mosaic", self.scratch / "large.tif", "--mosaic-resolution", str(resolution), "--json"
            with subprocess.Popen([*command, *more], stdout=subprocess.PIPE) as process:
                size = json.load(process.stdout)["mosaic"]
                peak = os.wait4(process.pid, 0)[2].ru_maxrss >> 10
            yield plain(
                f"seneca: peak with {size['width'] * size['height'] / 1e6:.0f} megapixels", f"{peak} MiB"
            )

    def control(self):
        recognizer = self.recognizer("synthetic", USUAL)
        for seed in SEEDS:
            survey = Survey(ground_of(seed), replace(USUAL, seed=seed, control_points=POINTS))
            folder = write_flight(survey, self.scratch / f"control-{seed}")
            before, _ = check_points(survey, replay(folder, recognizer), 100)
            summary = replay(folder, recognizer, ReplayOptions(gcp=folder / "gcp_list.txt"))
            after, stated = check_points(survey, summary, 100)
            yield plain(f"simulated {seed}: 100 check points without control, RMS", f"{rms(before):.2f} m")
            yield at_most(f"simulated {seed}: with control, RMS", rms(after), 0.3, " m")
            yield at_most(f"simulated {seed}: the worst", after.max(), 0.3, " m")
            yield plain(f"simulated {seed}: as reported, left out in turn", f"{summary.control.error:.2f} m")
            yield plain(
                f"simulated {seed}: within the frames' stated error", f"{(after <= stated).mean():.0%}"
            )

    def real_control(self):
        """COLMAP's points stand in for a survey: some spread ones are control, and the rest check."""
        for site, reference in self.sites.items():
            places, lines = np.array([point["at"] for point in reference.points]), ["EPSG:4326"]
            spread = (places - places.mean(axis=0)) / places.std(axis=0)
            aims = 1.2 * np.array(
                [(0, 0), (1, 1), (-1, -1), (1, -1), (-1, 1), (1, 0), (-1, 0), (0, 1), (0, -1)]
            )
            chosen = {int(np.hypot(*(spread - aim).T).argmin()) for aim in aims}
            for point in (reference.points[index] for index in sorted(chosen)):
                for name, share in point["seen"].items():
                    x, y = np.multiply(share, read_header(reference.folder / name).size) - 0.5
                    lines.append("{} {} NaN ".format(*point["at"]) + f"{x} {y} {name}")
            (path := self.kept / f"{site}-gcp.txt").write_text("\n".join(lines))
            for how, gcp in ("without control", None), (f"with {len(chosen)} points", path):
                summary = replay(reference.folder, self.recognizer(site), ReplayOptions(gcp=gcp))
                errors = [
                    metres_between(np.mean(placed, axis=0), places[index])
                    for index, seen in enumerate(reference.located(summary.locate))
                    if index not in chosen and (placed := list(filter(None, seen)))
                ]
                yield plain(f"{site}: from COLMAP {how}, median", f"{np.median(errors):.2f} m")
            blunders = len(summary.control.points) - len(summary.control.used)
            yield plain(f"{site}: as reported", f"{summary.control.error:.2f} m; {blunders} left out")

    def change(self):
        recognizer = self.recognizer("synthetic", USUAL)
        for seed in SEEDS:
            ground = ground_of(seed)
            flooded, pond = with_pond_doubled(ground)
            later = replace(USUAL, height=90, tilt=4, light=0.3, seed=seed + 100)
            surveys = Survey(ground, replace(USUAL, seed=seed)), Survey(ground, later), Survey(flooded, later)
            first, same, wetter = (
                self.mapped(write_flight(survey, self.scratch / f"change-{seed}-{number}"), recognizer)
                for number, survey in enumerate(surveys)
            )
            found = compare(first, same)
            yield plain(f"simulated {seed}: the shift removed", f"{np.hypot(*found.shift):.1f} m")
            yield at_most(
                f"simulated {seed}: change over unchanged ground",
                100 * found.changed / found.compared,
                2,
                "%",
            )
            yield plain(
                f"simulated {seed}: with strips too", f"{(found.changed + found.slight) / found.compared:.1%}"
            )
            export((found := compare(first, wetter)).map, self.kept / f"pond-{seed}.png")
            gained = sum(each.area for each in found.transitions if each.after == "water")
            yield plain(
                f"simulated {seed}: a pond of {pond:,.0f} m² that doubled gained", f"{gained:,.0f} m²"
            )
            yield at_most(f"simulated {seed}: its error", 100 * abs(gained / pond - 1), 10, "%")

    def real_change(self):
        """The odd and the even photos of one flight, solved and mapped apart."""
        for site in "seneca", "caliterra":
            photos, maps = sorted(self.sites[site].folder.glob("*.[jJ][pP][gG]")), []
            for half in 0, 1:
                (folder := self.scratch / f"{site}-{half}").mkdir()
                for photo in photos[half::2]:
                    (folder / photo.name).symlink_to(photo)
                maps.append(self.mapped(folder, self.recognizer(site)))
            export((found := compare(*maps)).map, self.kept / f"{site}-halves.png")
            yield plain(f"{site}: the shift between its halves", f"{np.hypot(*found.shift):.1f} m")
            yield plain(f"{site}: change between them", f"{found.changed / found.compared:.1%}")

    def mapped(self, folder, recognizer):
        export(
            finish(flight_cells(replay(folder, recognizer).map)), path := self.kept / f"{folder.name}.gpkg"
        )
        return path


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("data", type=Path)
    parser.add_argument("--only", nargs="+", choices=PARTS, default=PARTS)
    parser.add_argument("--keep", type=Path, help="a folder for the mosaic, the maps and the models")
    options = parser.parse_args()
    print(f"{machine()}\n")
    with tempfile.TemporaryDirectory() as scratch:
        benchmark = DeliverablesBenchmark(options, Path(scratch))
        for part in options.only:
            print(table((part, "", "Aim", ""), getattr(benchmark, part)()), flush=True)


if __name__ == "__main__":
    main()
