"""Long runs at 1080p with the map, the recorder and three subscribers: is it on time, and does it grow?"""

import math
import statistics
import time
from collections.abc import Callable, Sequence
from pathlib import Path

import msgspec
import numpy as np
import zmq
from benchmarks.faults.rig import FULL_HD, Rig
from tests.support.proxy import free_port
from tests.support.scripted_autopilot import ScriptedAutopilot
from tests.support.waiting import until

from overfly.shared.messages import TOPICS
from overfly.station import Subscriber

RATE, SPEED = 30, 10.0
HEAP_LIMIT, MOST_GROWTH = 150, 8  # MiB


class _Stamp(msgspec.Struct):
    time: float


def paced(rig: Rig, minutes: float, timed: bool) -> dict:
    report = _fly(rig, RATE, lambda seconds, frames: seconds >= 60 * minutes)
    if timed and report["capture_to_publish_ms"]["p99"] >= 1000 / RATE:
        report["failures"].append("the 99th percentile of latency is over a frame period")
    return report


def flat_out(rig: Rig, count: int) -> dict:
    return _fly(rig, None, lambda seconds, frames: frames >= count)


def _fly(rig: Rig, rate: float | None, done: Callable[[float, int], bool]) -> dict:
    """Receipt is timed at a plain SUB socket in this process, whose own pauses count towards it."""
    endpoint, stamp = f"tcp://127.0.0.1:{free_port()}", msgspec.msgpack.Decoder(_Stamp).decode
    receipts, memory = [], []
    with (
        ScriptedAutopilot(SPEED) as autopilot,
        zmq.Context() as context,
        context.socket(zmq.SUB) as plain,
        Subscriber(endpoint, topics=TOPICS) as station,
        Subscriber(endpoint) as watcher,
    ):
        plain.linger, rig.set_off = 0, autopilot.started
        plain.subscribe(b"zones")
        options = {"size": FULL_HD, "rate": rate, "speed": SPEED, "autopilot": autopilot.connection}
        with rig.daemon("card", {"publish": endpoint}, **options) as daemon:
            until(lambda: "zones" in watcher.latest or daemon.poll() is not None, 300)
            plain.connect(endpoint)
            start, cpu, sampled = time.monotonic(), _cpu_seconds(daemon.pid), -math.inf
            while daemon.poll() is None and not done(
                time.monotonic() - start, watcher.latest["status"].frames
            ):
                if plain.poll(100) and (captured := stamp(plain.recv_multipart()[1]).time) > start + 0.5:
                    receipts.append(time.monotonic() - captured)
                if time.monotonic() > sampled + 0.5:
                    sampled = time.monotonic()
                    # Not the whole resident size: Linux may drop libraries' pages, which would hide growth.
                    memory.append(_mib(daemon.pid, "RssAnon"))
                while station.receive(0) or watcher.receive(0):
                    pass
            seconds, cpu = time.monotonic() - start, _cpu_seconds(daemon.pid) - cpu
            peak, status = _mib(daemon.pid, "VmHWM"), watcher.latest["status"]
            failures = rig.stop("card", daemon)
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
