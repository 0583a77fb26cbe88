"""Long runs at 1080p with the map, the recorder and three subscribers: is it on time, and does it grow?

Meanwhile models are pushed, and one station's network fails from time to time and leaves it the radio.
"""

import math
import statistics
import time
import tomllib
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import msgspec
import numpy as np
import zmq
from benchmarks.faults.rig import FULL_HD, Rig, check_aligned
from benchmarks.faults.teaching import check_remapped, taught_models
from tests.support.proxy import Proxy, free_port
from tests.support.waiting import until

from overfly.shared.messages import TOPICS, Map
from overfly.station import Subscriber

RATE, SPEED = 30, 10.0
HEAP_LIMIT, MOST_GROWTH = 150, 8  # MiB
PUSHES = 0.1, 0.42, 0.62  # when, as shares of the run
OUTAGES, OUTAGE = (0.3, 0.63), 0.04  # and how long
_TO_RADIO = 30  # seconds of an outage by which the radio must have taken over


class _Stamp(msgspec.Struct):
    time: float


def paced(rig: Rig, minutes: float, pushes: int, timed: bool) -> dict:
    report = _fly(rig, RATE, pushes, lambda seconds, frames: seconds / (60 * minutes))
    if timed and report["capture_to_publish_ms"]["p99"] >= 1000 / RATE:
        report["failures"].append("the 99th percentile of latency is over a frame period")
    return report


def flat_out(rig: Rig, count: int, pushes: int) -> dict:
    return _fly(rig, None, pushes, lambda seconds, frames: frames / count)


def _fly(rig: Rig, rate: float | None, pushes: int, share_done: Callable[[float, int], float]) -> dict:
    """Receipt is timed at a plain SUB socket in this process, whose own pauses count towards it."""
    endpoint, stamp = f"tcp://127.0.0.1:{free_port()}", msgspec.msgpack.Decoder(_Stamp).decode
    receipts, memory, lessons, by_radio = [], [], [], 0
    models, link = taught_models(rig.model)[1:], {"publish": endpoint, "keys": str(rig.keys), "budget": 10**7}
    ground = tomllib.loads((rig.keys / "ground.key").read_text())
    with (
        ThreadPoolExecutor(1) as pool,
        rig.airframe(SPEED) as (_, line),
        Proxy(endpoint) as network,
        zmq.Context() as context,
        context.socket(zmq.SUB) as plain,
        Subscriber(network.endpoint, topics=TOPICS, keys=rig.keys, radio=line.ground) as station,
        Subscriber(endpoint, keys=rig.keys) as watcher,
    ):
        plain.linger, plain.curve_serverkey = 0, ground["trusted"]["aircraft"].encode()
        plain.curve_secretkey = ground["secret"].encode()
        plain.curve_publickey = zmq.curve_public(ground["secret"].encode())
        plain.subscribe(b"zones")

        def teach(model: bytes) -> tuple[list[str], dict]:
            began, before = time.monotonic(), watcher.latest["status"]
            watcher.push(model)
            failures, stale = check_remapped(rig, "card", watcher, model)
            seconds, dropped = time.monotonic() - began, watcher.latest["status"].dropped - before.dropped
            facts = {"at_s": began - start, "took_s": seconds, "dropped": dropped, "m2_left": stale}
            return failures, {name: round(value) for name, value in facts.items()}

        with rig.daemon(
            "card", link, size=FULL_HD, rate=rate, speed=SPEED, autopilot=line.aircraft
        ) as daemon:
            until(lambda: {"zones", "status"} <= watcher.latest.keys() or daemon.poll() is not None, 300)
            plain.connect(endpoint)
            start, cpu, sampled, share = time.monotonic(), _cpu_seconds(daemon.pid), -math.inf, 0.0
            while daemon.poll() is None and (share < 1 or not all(each.done() for each in lessons)):
                share = share_done(time.monotonic() - start, watcher.latest["status"].frames)
                if len(lessons) < sum(share >= due for due in PUSHES[:pushes]):
                    lessons.append(pool.submit(teach, models[len(lessons)]))
                network.mode = "cut" if any(0 <= share - due < OUTAGE for due in OUTAGES) else "pass"
                if plain.poll(100) and (captured := stamp(plain.recv_multipart()[1]).time) > start + 0.5:
                    receipts.append(time.monotonic() - captured)
                if time.monotonic() > sampled + 0.5:
                    sampled = time.monotonic()
                    # Not the whole resident size: Linux may drop libraries' pages, which would hide growth.
                    memory.append(_mib(daemon.pid, "RssAnon"))
                while message := station.receive(0):
                    by_radio += isinstance(message, Map) and station.by_radio
                while watcher.receive(0):
                    pass
            seconds, cpu = time.monotonic() - start, _cpu_seconds(daemon.pid) - cpu
            peak, status = _mib(daemon.pid, "VmHWM"), watcher.latest["status"]
            until(lambda: station.caught_up and not station.by_radio)
            failures = check_aligned(status) + rig.stop("card", daemon)
        failures += [failure for lesson in lessons for failure in lesson.result()[0]]
        failures += ["the radio carried none of the map"] * (OUTAGE * seconds > _TO_RADIO and not by_radio)
        *_, aircraft = rig.recorded_maps("card")
        until(lambda: station.ended and watcher.ended)
        failures += [
            "a subscriber's map is not the aircraft's" for s in (station, watcher) if s.map != aircraft
        ]

    fifth = max(1, len(memory) // 5)
    early, late = statistics.median(memory[fifth : 2 * fifth]), statistics.median(memory[-fifth:])
    failures += [f"the heap grew by {late - early:.1f} MiB"] * (late - early > MOST_GROWTH)
    failures += [f"the heap reached {max(memory)} MiB"] * (max(memory) > HEAP_LIMIT)
    failures += [f"the recorder was {status.recorder}"] * (status.recorder != "recording")
    return {
        "seconds": round(seconds),
        "frames": status.frames,
        "dropped": status.dropped,
        "aligned": status.aligned,
        "pushes": [lesson.result()[1] for lesson in lessons],
        "map_messages_by_radio": by_radio,
        "cpu_ms_a_frame": round(1000 * cpu / status.frames, 2),
        "capture_to_publish_ms": _percentiles(np.fromfile(rig.folder / "card.latencies", np.float32)),
        "capture_to_receipt_ms": _percentiles(receipts),
        "heap_mib": {"second_fifth": early, "last_fifth": late, "peak": max(memory)},
        "peak_resident_mib": peak,
        "zones_on_the_map": len(aircraft.zones),
        "failures": failures,
    }


def _percentiles(seconds: Sequence[float] | np.ndarray) -> dict[str, float]:
    values = 1000 * np.percentile(np.asarray(seconds, float), [50, 99, 100])
    return dict(zip(("p50", "p99", "worst"), values.round(2).tolist(), strict=True))


def _mib(process: int, name: str) -> float:
    fields = dict(line.split(":", 1) for line in Path(f"/proc/{process}/status").read_text().splitlines())
    return round(int(fields[name].split()[0]) / 1024, 1)


def _cpu_seconds(process: int) -> float:
    user, system = Path(f"/proc/{process}/stat").read_text().rpartition(")")[2].split()[11:13]
    return (int(user) + int(system)) / 100  # Linux reports hundredths
