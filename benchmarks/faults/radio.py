"""The real daemon, heard only across a modelled telemetry radio that loses packets and then goes out."""

import time
from concurrent.futures import ThreadPoolExecutor
from subprocess import Popen

import msgspec
from benchmarks.faults.aircraft import LAND
from benchmarks.faults.rig import Rig, check_aligned
from benchmarks.faults.teaching import runs
from tests.support.proxy import free_port
from tests.support.radio import telemetry_alone
from tests.support.radio_flight import delays, drawn, summary
from tests.support.waiting import until

from overfly.onboard.recorder import Recording
from overfly.shared.geo.zones import MapChanges
from overfly.shared.messages import TOPICS, Status
from overfly.shared.model import model_file
from overfly.station import Subscriber

OUTAGE = 30.0
LONGEST_DELAY, LEAST_SHARE = 15.0, 0.95


def run(rig: Rig, seconds: float, speed: float, timed: bool) -> dict:
    """Fly for `seconds`, with the outage midway. The daemon is stopped once the ground has caught up.

    During the outage the ground starts to push a model of the same classes, so all is mapped again after it.
    """
    model = model_file.encode(msgspec.structs.replace(model_file.load(rig.model), image_size=(4000, 3000)))
    link = {"publish": f"tcp://127.0.0.1:{free_port()}", "keys": str(rig.keys)}
    shown: dict[int, float] = {}
    with (
        ThreadPoolExecutor(1) as pool,
        rig.airframe(speed) as (_, line),
        Subscriber(radio=line.ground, keys=rig.keys, topics=TOPICS) as station,
    ):
        with rig.daemon("radio", link, rate=2, speed=speed, autopilot=line.aircraft) as daemon:
            until(lambda: "map" in station.latest, 300)
            began = time.monotonic()
            outage = began + (seconds - OUTAGE) / 2, began + (seconds + OUTAGE) / 2
            pushed = None
            while (now := time.monotonic()) < began + seconds:
                line.radio.out = outage[0] <= now < outage[1]
                if line.radio.out and not pushed:
                    pushed = pool.submit(station.push, model, 4 * OUTAGE)
                shown = dict.fromkeys(drawn(station.map), now) | shown
                time.sleep(0.1)
            heard, last = line.radio.telemetry_heard, now
            flying = station.latest["status"]
            pushed.result()
            land(daemon, station, shown)
            failures = check_aligned(flying)
            failures += ["the pushed model is not flying"] * (not runs(station.latest["status"], model))
            failures += rig.stop("radio", daemon)
        ground = station.map

    recording = Recording(rig.folder / "radio")
    aircraft, born = recording.map_at(), _births(recording)
    clear, held_up = delays(born, shown, [z for z in aircraft.zones if born[z] < last], [outage])
    outages = [tuple(moment - line.started for moment in outage)]
    share = heard / telemetry_alone(last - line.started, outages, seed=rig.seed)
    failures += ["the ground's map is not the aircraft's"] * (ground != aircraft)
    failures += [f"a zone took {clear[-1]:.1f} s to show"] * (timed and clear[-1] > LONGEST_DELAY)
    failures += [f"the pilot kept {share:.0%} of the telemetry"] * (share < LEAST_SHARE)
    return {
        "zones": len(aircraft.zones),
        "new_zones_a_second": round(len(born) / seconds, 1),
        "frames": flying.frames,
        "aligned": flying.aligned,
        "maps_equal": ground == aircraft,
        "drawn_s": summary(clear, held_up),
        "telemetry_share": round(share, 3),
        "failures": failures,
    }


def land(daemon: Popen, station: Subscriber, shown: dict[int, float]) -> None:
    """End the frames, and wait for the last of the map. Notes in `shown` when each zone was drawn."""
    daemon.send_signal(LAND)
    deadline = time.monotonic() + 600
    while (now := time.monotonic()) < deadline:
        shown |= {zone: now for zone in drawn(station.map) if zone not in shown}
        status, update = map(station.latest.get, ("status", "map"))
        landed = status and not status.frame_rate and status.remapping is None
        if landed and update and station.caught_up and station.age(update) > 5:
            return
        time.sleep(0.1)


def _births(recording: Recording) -> dict[int, float]:
    """When each zone entered the aircraft's map, on the monotonic clock that both processes share."""
    statuses = recording.records({"status"})
    offset = min(record.time - msgspec.json.decode(record.data, type=Status).time for record in statuses)
    born: dict[int, float] = {}
    for record in recording.records({"map"}):
        for zone in msgspec.json.decode(record.data, type=MapChanges).zones:
            born.setdefault(zone.id, record.time - offset)
    return born
