"""Generated bad models, messages and recordings. Each kind is tried in a child, under a memory cap."""

import faulthandler
import hashlib
import json
import logging
import multiprocessing
import shutil
import traceback
from collections import Counter
from collections.abc import Callable, Iterator
from concurrent.futures import ProcessPoolExecutor
from concurrent.futures.process import BrokenProcessPool
from contextlib import contextmanager
from pathlib import Path
from random import Random

import cv2
import msgpack
import numpy as np
from benchmarks.faults.damage import spoil_bytes, spoil_value
from benchmarks.faults.impostors import messages_to_the_ground, requests_to_the_aircraft
from benchmarks.faults.rig import MEMORY_CAP, Rig, cap_memory
from tests.support.proxy import free_port
from tests.support.waiting import until

from overfly.onboard.recorder import Recording, layout
from overfly.onboard.recorder.segment import Segment
from overfly.onboard.replay import ReplayOptions, replay
from overfly.shared import Recognizer
from overfly.shared.errors import OverflyError
from overfly.shared.messages import TOPICS, encode
from overfly.shared.model import model_file
from overfly.station import Link, Subscriber

HANG = 120  # seconds for one input, which leaves time to compile a kernel


@contextmanager
def blobs(rig: Rig) -> Iterator[Callable[[Random], str]]:
    sound = rig.model.read_bytes()
    envelope = msgpack.unpackb(sound)
    frame = np.random.default_rng(0).integers(0, 256, (75, 131, 3), np.uint8)

    def attempt(draw: Random) -> str:
        roll = draw.random()
        if roll < 0.2:
            data = spoil_bytes(sound, draw)
        elif roll < 0.25:
            data = msgpack.packb(spoil_value(envelope, draw))
        else:  # with a true checksum, so that it reaches the checks behind that
            body = envelope["body"]
            body = (
                spoil_bytes(body, draw)
                if roll < 0.4
                else msgpack.packb(spoil_value(msgpack.unpackb(body), draw))
            )
            data = msgpack.packb(envelope | {"body": body, "sha256": hashlib.sha256(body).digest()})
        Recognizer(model_file.decode(data)).classify(frame)
        return "accepted"

    yield attempt


@contextmanager
def recordings(rig: Rig) -> Iterator[Callable[[Random], str]]:
    recognizer, sample = Recognizer.load(rig.model), Recording(rig.folder / "sample")
    frames = list(sample.records({"camera"}))[:2]
    records = [record for record in sample.records() if record.time <= frames[-1].time][-12:] + frames
    records.sort(key=lambda record: record.time)
    flight = rig.folder / "spoilt" / "flight-0001"

    def attempt(draw: Random) -> str:
        shutil.rmtree(flight, ignore_errors=True)
        flight.mkdir(parents=True)
        path = layout.next_segment(flight)
        segment, victim = Segment(path), draw.choice([None, None, *frames])
        for record in records:
            data = record.data
            if record == victim:  # inside a sound file, so that it reaches the decoders
                data = json.dumps(spoil_value(json.loads(data), draw), default=repr).encode()
            segment.add(record.topic, round(record.time * 1e9), data)
        segment.close()
        if victim is None:
            path.write_bytes(spoil_bytes(path.read_bytes(), draw))
        list(Recording(flight).records())
        replay(flight, recognizer, ReplayOptions())
        return "accepted"

    yield attempt


KINDS = {
    "blobs": (blobs, 0.35),
    "requests": (requests_to_the_aircraft, 0.2),
    "messages": (messages_to_the_ground, 0.2),
    "recordings": (recordings, 0.25),
}


def run(rig: Rig, count: int) -> dict:
    report: dict = {"inputs": 0, "memory_cap_mib": MEMORY_CAP >> 20}
    failures = _take_samples(rig)
    for kind, (_, share) in KINDS.items():
        with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
            try:
                outcomes, found = pool.submit(_try_all, rig, kind, round(count * share)).result()
            except BrokenProcessPool:
                outcomes, found = Counter(), [f"{(rig.folder / 'trying').read_text()} crashed or hung"]
        report[kind], failures = dict(outcomes), failures + found
        report["inputs"] += outcomes.total()
    return report | {"failures": failures}


def _take_samples(rig: Rig) -> list[str]:
    """A short real flight gives the recording and the messages that are to be spoilt."""
    endpoint = f"tcp://127.0.0.1:{free_port()}"
    with (
        Subscriber(endpoint, topics=TOPICS) as subscriber,
        rig.daemon("sample", {"publish": endpoint}, size=(256, 144), scenes=True) as daemon,
    ):
        until(lambda: subscriber.thumbnails, 300)
        with Subscriber(endpoint, topics=TOPICS) as late:
            until(lambda: len(late.latest) == len(TOPICS))
            first = {type(m): m for m in reversed(list(iter(lambda: late.receive(0), None)))}
        failures = rig.stop("sample", daemon)
    samples = [encode(message) for message in first.values() if not isinstance(message, Link)]
    (rig.folder / "messages").write_bytes(msgpack.packb(samples))
    return failures


def _try_all(rig: Rig, kind: str, count: int) -> tuple[Counter, list[str]]:
    cap_memory()
    cv2.setNumThreads(1)  # a stack for each of many cores would count towards the cap
    logging.disable()
    outcomes: Counter[str] = Counter()
    failures: dict[str, str] = {}  # the first of each
    with KINDS[kind][0](rig) as attempt:
        for number in range(count):
            name = f"{kind} {number} of seed {rig.seed}"
            Path(rig.folder, "trying").write_text(name)
            faulthandler.dump_traceback_later(HANG, exit=True)
            try:
                outcomes[attempt(Random(name))] += 1
            except OverflyError:
                outcomes["refused"] += 1
            except Exception as error:
                outcomes["crashed"] += 1
                place = traceback.format_tb(error.__traceback__)[-1].split("\n")[0].strip()
                failures.setdefault(place, f"{name}: {error!r:.200} in {place}")
    faulthandler.cancel_dump_traceback_later()
    return outcomes, list(failures.values())
