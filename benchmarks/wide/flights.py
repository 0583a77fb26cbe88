"""The verbs that fly, replay and watch."""

import asyncio
import json
import shutil
import subprocess
import time
from functools import cache
from pathlib import Path

import aiohttp
import cv2
from benchmarks.recording import record
from benchmarks.wide.cost import OVERFLY, cost_of
from benchmarks.wide.survey import SIZES, Survey

from overfly.shared.imaging.images import find_images
from overfly.shared.recognizer import Recognizer
from overfly.station.ports import reserved_port

EXPORTS = "geojson", "kml", "csv", "tif", "png"


def daemon(survey: Survey) -> None:
    """`run` reads JPEGs; `bench` is the same daemon on a camera's planes, with a subscriber inside."""
    for name in survey.frames:
        photos = survey.photos(name)
        run = "--model", survey.model, "--source", photos[0].parent, "--publish", "tcp://127.0.0.1:0"
        survey.report(f"check, {name} photos", "check", *run)
        recordings = "--recordings", survey.folder(f"flight {name}")
        survey.report(f"run, {len(photos)} {name} photos", "run", *run, *recordings)
    for name, folder in _recordings(survey).items():
        config = survey.scratch / "support.toml"
        facts = {"model": survey.model, "source": photos[0].parent, "recorder.folder": folder}
        config.write_text("".join(f"{key} = {json.dumps(str(value))}\n" for key, value in facts.items()))
        survey.report(f"support, {name}", "support", survey.scratch / f"{name}.zip", "--config", config)
    flights = [(name, survey.model, size) for name, size in survey.frames.items()]
    flights += [(f"1080p, {name}", model, SIZES["1080p"]) for name, model in survey.models.items()]
    form = "classify {classify_ms} ms, published in {latency_ms} ms, {highest_frame_rate} frames/s flat out"
    for name, model, (width, height) in flights:
        bench = ["bench", "--model", model, "--size", f"{width}x{height}", "--seconds", 2, "--json"]
        survey.report(f"bench, {name}", *bench, note=lambda output: form.format(**json.loads(output)))


def replay(survey: Survey) -> None:
    photos = find_images([survey.data / "brighton"])
    one = survey.folder("one photo")
    shutil.copy(photos[0], one)
    flights = {"one photo": (one, photos[:1]), f"{len(photos)} photos": (photos[0].parent, photos)}
    flights |= {name: (folder, ()) for name, folder in _recordings(survey).items()}
    exports = [f"--export={survey.scratch / 'map'}.{suffix}" for suffix in EXPORTS]
    for name, (flight, files) in flights.items():
        command = "replay", flight, "--model", survey.model
        survey.report(f"replay {name}", *command, files=files)
        survey.report(f"replay {name}, five exports", *command, *exports)
        survey.report(
            f"suggest from {name}", "suggest", survey.model, flight, "-o", survey.folder(name + "!")
        )


def simulate(survey: Survey) -> None:
    """Live flights take real time, so only their CPU time tells anything."""
    demo = survey.folder("demo")
    survey.report("demo", "demo", demo, "--no-open")
    for area in ("100x100", "1000x1000")[: 1 if survey.quick else None]:
        flight = "simulate", "--model", demo / "model.ofm", "--area", area, "--speed", 60
        survey.report(f"simulate --write, {area} m", *flight, "--write", survey.folder(area))
        if area == "100x100":
            survey.report(f"simulate live, {area} m", *flight)


def link(survey: Survey) -> None:
    with reserved_port() as port:
        _link(survey, f"tcp://127.0.0.1:{port}")


def _link(survey: Survey, endpoint: str) -> None:
    name, longest = list(_recordings(survey).items())[-1]
    flying = shutil.copy(survey.model, survey.folder("aircraft"))

    def talk(_: subprocess.Popen) -> None:
        cost_of([*OVERFLY, "watch", endpoint, "--topic", "zones", "--count", 1, "--timeout", 60])
        survey.report("watch one message", "watch", endpoint, "--count", 1)
        survey.report("push", "push", survey.model, endpoint, note=lambda _: _size(survey.model))
        if largest := max(survey.models.values(), key=lambda model: model.stat().st_size, default=None):
            survey.report("push, the largest model", "push", largest, endpoint, note=lambda _: _size(largest))

    aircraft = "--model", flying, "--source", longest, "--publish", endpoint
    cost_of([*OVERFLY, "run", *aircraft, "--no-record", "--speed", 0.2], talk)

    fast = [*OVERFLY, "replay", longest, "--model", survey.model, "--publish", endpoint, "--speed", 1000]
    with subprocess.Popen(list(map(str, fast)), stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL):
        watch = "watch", endpoint, "--until-end", "--timeout", 60
        survey.report(f"watch a replay of {name}", *watch, note=lambda out: f"{len(out.splitlines())} lines")


def station(survey: Survey) -> None:
    for name, folder in _recordings(survey).items():
        _station(survey, name, folder)


def _station(survey: Survey, name: str, folder: Path) -> None:
    """A stand-in for the page waits for the thumbnails, then plays the recording at 20 times its speed."""
    started, notes = time.perf_counter(), []

    async def visit(url: str) -> None:
        async with (
            aiohttp.ClientSession() as session,
            session.ws_connect(url + "updates", origin=url.rstrip("/"), max_msg_size=0) as page,
        ):

            async def ask(moment: float) -> dict:
                await page.send_json({"time": moment})
                return await page.receive_json()

            duration = (await page.receive_json())["setting"]["duration"]
            await ask(0)
            notes.append(f"first picture after {time.perf_counter() - started:.2f} s")
            while any(problem.startswith("Reading") for problem in (await ask(0))["problems"]):
                await asyncio.sleep(0.1)
            notes.append(f"thumbnails after {time.perf_counter() - started:.1f} s")
            waits = []
            for second in range(0, round(duration), 2):
                asked = time.perf_counter()
                await ask(second)
                waits.append(time.perf_counter() - asked)
                await asyncio.sleep(0.1 - waits[-1])
            notes.append(f"longest wait in playing {max(waits) * 1000:.0f} ms")

    survey.report(
        f"station, {name}",
        *("station", folder, "--port", 0, "--no-open"),
        meanwhile=lambda process: asyncio.run(visit(process.stdout.readline().strip())),
        note=lambda _: ", ".join(notes),
    )


@cache
def _recordings(survey: Survey) -> dict[str, Path]:
    """At 1080p and the recorder's defaults."""
    picture = cv2.resize(cv2.imread(str(survey.data / "brighton/DJI_0025.JPG")), SIZES["1080p"])
    folders = {}
    for seconds in (10, 180)[: 1 if survey.quick else None]:
        name = f"a recording of {seconds} s"
        record(folder := survey.folder(name), Recognizer.load(survey.model), picture, seconds)
        folders[name] = folder
    return folders


def _size(model: Path) -> str:
    return f"{model.stat().st_size / 1000:.0f} kB"
