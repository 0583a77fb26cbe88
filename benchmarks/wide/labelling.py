"""The labelling page's server, with a stand-in for the browser. `benchmarks.labelling` uses a real one."""

import json
import shutil
import time
from urllib.request import Request, urlopen

import numpy as np
from benchmarks.labelling import CLASSES, prepare, scribble
from benchmarks.wide.survey import SIZES, Survey

from overfly.station.web.guard import TOKEN_HEADER


def label(survey: Survey) -> None:
    """Photos, and strokes on the first; each other one has 20."""
    for name, photos, strokes in (("VGA", 2, 0), ("20 MP", 50, 1000))[: 1 if survey.quick else None]:
        folder = survey.folder(f"labels {name}")
        prepare(folder, survey.photos(name)[0].read_bytes(), SIZES[name], photos, strokes)
        _paint(survey, f"label, {photos} labelled {name} photos", folder, SIZES[name])
        shutil.rmtree(folder)


def _paint(survey: Survey, title: str, folder: object, size: tuple[int, int]) -> None:
    started, notes = time.perf_counter(), []

    def visit(url: str) -> None:
        def get(path: str) -> bytes:
            return urlopen(url + path).read()

        key = next(each["key"] for each in json.loads(get("state"))["pictures"] if each["name"] == "0.jpg")
        for part in ("photo", "labels", "guess"):
            get(f"pictures/{key}/{part}")
        notes.append(f"first guess after {time.perf_counter() - started:.1f} s")
        while json.loads(get("state"))["looking"]:
            time.sleep(0.2)
        notes.append(f"all ranked after {time.perf_counter() - started:.1f} s")
        rng, waits, token = np.random.default_rng(1), [], {TOKEN_HEADER: get("shared/token").decode()}
        for number in range(8):
            stroke = {
                "id": str(number),
                "label": CLASSES[number],
                "points": scribble(rng, size),
                "radius": 20,
            }
            drawn = time.perf_counter()
            urlopen(Request(f"{url}pictures/{key}/labels", json.dumps({"draw": stroke}).encode(), token))
            get(f"pictures/{key}/guess")
            waits.append(time.perf_counter() - drawn)
            get(f"pictures/{key}/labels")
        notes.append(f"a stroke's guess after {np.median(waits):.2f} s")

    survey.report(
        title,
        *("label", folder, "-o", survey.scratch / "labelled.ofm", "--port", 0, "--no-open"),
        meanwhile=lambda process: visit(process.stdout.readline().strip()),
        note=lambda _: ", ".join(notes),
    )
