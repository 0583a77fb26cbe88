"""Cuts, stalls and swallowed traffic on paired links, with the aircraft listening and dialling out."""

import random
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack

from benchmarks.faults.rig import Rig
from tests.support.proxy import Proxy, free_port
from tests.support.waiting import until

from overfly.shared.geo.zone_map import ZoneMap
from overfly.station import Subscriber

FAULTS = ("cut", "stall", "swallow", "throttle")
LINKS = ("dialling", "listening", "listening", "listening", "listening")  # side by side, to save time


def run(rig: Rig, count: int) -> dict:
    keys, endpoint = str(rig.keys), f"tcp://127.0.0.1:{free_port()}"
    with ExitStack() as stack, ThreadPoolExecutor(len(LINKS)) as pool:
        station = stack.enter_context(Subscriber("tcp://127.0.0.1:0", keys=keys, listen=True))
        links = [(stack.enter_context(Proxy(station.address)), station)]
        for _ in LINKS[1:]:
            proxy = stack.enter_context(Proxy(endpoint))
            links.append((proxy, stack.enter_context(Subscriber(proxy.endpoint, keys=keys))))
        daemons = {
            "dialling": stack.enter_context(
                rig.daemon("dialling", {"dial": links[0][0].endpoint, "keys": keys})
            ),
            "listening": stack.enter_context(rig.daemon("listening", {"publish": endpoint, "keys": keys})),
        }
        jobs = [
            pool.submit(_abuse, *link, range(index, count, len(LINKS)), random.Random(rig.random.random()))
            for index, link in enumerate(links)
        ]
        outcomes = [
            (name, *outcome) for name, job in zip(LINKS, jobs, strict=True) for outcome in job.result()
        ]
        failures = [failure for name, daemon in daemons.items() for failure in rig.stop(name, daemon)]

    unmatched = [outcome for outcome in outcomes if outcome[2] is not None]
    for name in daemons:
        for aircraft in rig.recorded_maps(name):
            unmatched = [outcome for outcome in unmatched if outcome[0] != name or outcome[2] != aircraft]
    failures += [f"{name}, {fault}: no recovery" for name, fault, ground, _ in outcomes if ground is None]
    failures += [f"{name}, {fault}: the aircraft never had this map" for name, fault, _, _ in unmatched]
    recoveries = sorted(seconds for *_, seconds in outcomes)
    return {
        "faults": len(outcomes),
        "maps_equal": sum(ground is not None for _, _, ground, _ in outcomes) - len(unmatched),
        "most_zones": max(len(ground.zones) if ground else 0 for _, _, ground, _ in outcomes),
        "median_recovery_s": round(recoveries[len(recoveries) // 2], 1),
        "worst_recovery_s": round(recoveries[-1], 1),
        "failures": failures,
    }


def _abuse(proxy: Proxy, subscriber: Subscriber, numbers: range, draw: random.Random) -> list:
    """For each fault: its name, the ground's map once it has caught up, and how long that took."""
    until(lambda: subscriber.map.zones, 300)
    outcomes = []
    for number in numbers:
        fault, seconds = FAULTS[number % len(FAULTS)], draw.uniform(0.3, 12)
        proxy.mode, proxy.rate = ("pass", 300) if fault == "throttle" else (fault, None)
        time.sleep(seconds)
        proxy.mode, proxy.rate, mended = "pass", None, time.monotonic()
        try:
            ground = until(lambda mended=mended: _map_since(subscriber, mended))
        except AssertionError:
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
