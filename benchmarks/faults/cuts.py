"""Cuts, stalls and swallowed traffic on paired links, with the aircraft listening and dialling out.

Two links push a model into each fault, and one has the telemetry radio to fall back on.
"""

import itertools
import random
import shutil
import time
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack

from benchmarks.faults.rig import Rig, check_aligned
from benchmarks.faults.teaching import check_remapped, taught_models
from tests.support.proxy import Proxy, free_port
from tests.support.waiting import until

from overfly.shared.errors import OverflyError
from overfly.shared.geo.zone_map import ZoneMap
from overfly.station import Subscriber

FAULTS = ("cut", "stall", "swallow", "throttle")
LINKS = ("dialling", "listening", "listening", "listening", "listening")  # side by side, to save time
RECOVERY, FROM_RADIO = (
    60,
    48,
)  # seconds; and how much longer a station may distrust a network that fails often


def run(rig: Rig, count: int) -> dict:
    keys, endpoint = str(rig.keys), f"tcp://127.0.0.1:{free_port()}"
    models = taught_models(rig.model)
    files = {"listening": rig.model, "dialling": shutil.copy(rig.model, rig.folder / "dialling.ofm")}
    with ExitStack() as stack, ThreadPoolExecutor(len(LINKS)) as pool:
        _, line = stack.enter_context(rig.airframe(10.0))
        station = stack.enter_context(Subscriber("tcp://127.0.0.1:0", keys=keys, listen=True))
        links = [(stack.enter_context(Proxy(station.address)), station)]
        for radio in (None, None, None, line.ground):
            proxy = stack.enter_context(Proxy(endpoint))
            links.append((proxy, stack.enter_context(Subscriber(proxy.endpoint, keys=keys, radio=radio))))
        daemons = {
            "dialling": stack.enter_context(
                rig.daemon("dialling", {"dial": links[0][0].endpoint, "keys": keys}, model=files["dialling"])
            ),
            "listening": stack.enter_context(
                rig.daemon("listening", {"publish": endpoint, "keys": keys}, autopilot=line.aircraft)
            ),
        }
        jobs = [
            pool.submit(
                _abuse,
                *link,
                range(index, count, len(LINKS)),
                random.Random(rig.random.random()),
                itertools.cycle(models[1:]) if index < len(daemons) else None,
            )
            for index, link in enumerate(links)
        ]
        outcomes = [
            (name, *outcome) for name, job in zip(LINKS, jobs, strict=True) for outcome in job.result()
        ]
        failures, stale, pushes = [], 0.0, 0
        for index, (name, daemon) in enumerate(daemons.items()):
            station, pushed = links[index][1], len(range(index, count, len(LINKS)))
            last = models[1:][(pushed - 1) % len(models[1:])] if pushed else models[0]
            failures += [f"{name} did not keep the last model pushed"] * (files[name].read_bytes() != last)
            found, area = check_remapped(rig, name, station, files[name].read_bytes())
            failures += found + check_aligned(station.latest["status"]) + rig.stop(name, daemon)
            stale, pushes = stale + area, pushes + pushed

    unmatched = [outcome for outcome in outcomes if outcome[2] is not None]
    for name in daemons:
        for aircraft in rig.recorded_maps(name):
            unmatched = [outcome for outcome in unmatched if outcome[0] != name or outcome[2] != aircraft]
    failures += [f"{name}, {fault}: no recovery" for name, fault, ground, _ in outcomes if ground is None]
    failures += [f"{name}, {fault}: the aircraft never had this map" for name, fault, _, _ in unmatched]
    *alone, with_radio = ([seconds for *_, seconds in job.result()] for job in jobs)
    recoveries = sorted(itertools.chain(*alone))
    return {
        "faults": len(outcomes),
        "maps_equal": sum(ground is not None for _, _, ground, _ in outcomes) - len(unmatched),
        "models_pushed": pushes,
        "m2_not_remapped": round(stale),
        "radio_packets": len(line.radio.tunnelled["down"]),
        "most_zones": max(len(ground.zones) if ground else 0 for _, _, ground, _ in outcomes),
        "median_recovery_s": round(recoveries[len(recoveries) // 2], 1),
        "worst_recovery_s": round(recoveries[-1], 1),
        "worst_recovery_from_radio_s": round(max(with_radio, default=0), 1),
        "failures": failures,
    }


def _abuse(
    proxy: Proxy, subscriber: Subscriber, numbers: range, draw: random.Random, models: Iterator[bytes] | None
) -> list:
    """For each fault: its name, the ground's map once it has caught up, and how long that took.

    The next of `models` is pushed as each fault starts, and must have been taken by then too.
    """
    until(lambda: subscriber.map.zones, 300)
    outcomes = []
    for number in numbers:
        fault, seconds = FAULTS[number % len(FAULTS)], draw.uniform(0.3, 12)
        with ThreadPoolExecutor(1) as pool:
            pushed = models and pool.submit(subscriber.push, next(models), RECOVERY)
            time.sleep(draw.uniform(0, 0.3))  # so the fault meets the upload, its receipt or the remapping
            proxy.mode, proxy.rate = ("pass", 300) if fault == "throttle" else (fault, None)
            time.sleep(seconds)
            proxy.mode, proxy.rate, mended = "pass", None, time.monotonic()
            try:
                if pushed:
                    pushed.result()
                patience = RECOVERY + FROM_RADIO * subscriber.by_radio
                ground = until(lambda mended=mended: _map_since(subscriber, mended), patience)
            except (AssertionError, OverflyError):
                ground = None
        outcomes.append((f"{fault} for {seconds:.1f} s", ground, time.monotonic() - mended))
    return outcomes


def _map_since(subscriber: Subscriber, moment: float) -> ZoneMap | None:
    """The ground's map, if the aircraft has said since then that it is complete. Both share one clock."""
    latest = subscriber.latest.get("map")
    if not (latest and latest.complete and latest.time > moment):
        return None
    ground = subscriber.map
    return ground if subscriber.latest.get("map") is latest else None
