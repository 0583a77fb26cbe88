"""The real daemon, heard only across a modelled telemetry radio that loses packets and then goes out."""

import time

import msgspec
from benchmarks.faults.rig import Rig
from tests.support.proxy import free_port
from tests.support.radio import RadioLine, telemetry_alone
from tests.support.radio_flight import delays, drawn, summary
from tests.support.scripted_autopilot import ScriptedAutopilot
from tests.support.waiting import until

from overfly.onboard.recorder import Recording
from overfly.shared.geo.zones import MapChanges
from overfly.shared.messages import TOPICS, Status
from overfly.station import Subscriber

OUTAGE = 30.0
LONGEST_DELAY, LEAST_SHARE = 15.0, 0.95


def run(rig: Rig, seconds: float, speed: float, timed: bool) -> dict:
    """Fly for `seconds`, with the outage midway. The daemon is stopped once the ground has caught up."""
    link = {"publish": f"tcp://127.0.0.1:{free_port()}", "keys": str(rig.keys)}
    shown: dict[int, float] = {}
    with (
        ScriptedAutopilot(speed) as autopilot,
        RadioLine(autopilot.connection, seed=rig.seed) as line,
        Subscriber(radio=line.ground, keys=rig.keys, topics=TOPICS) as station,
    ):
        rig.set_off = autopilot.started
        with rig.daemon("radio", link, rate=2, speed=speed, autopilot=line.aircraft) as daemon:
            until(lambda: "map" in station.latest, 300)
            began = time.monotonic()
            outage = began + (seconds - OUTAGE) / 2, began + (seconds + OUTAGE) / 2
            while (now := time.monotonic()) < began + seconds:
                line.radio.out = outage[0] <= now < outage[1]
                shown = dict.fromkeys(drawn(station.map), now) | shown
                time.sleep(0.1)
            heard, last = line.radio.telemetry_heard, now
            autopilot.has_fix = False  # so the map stops growing, as after a landing
            _until_settled(station, shown)
            failures = rig.stop("radio", daemon)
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
        "maps_equal": ground == aircraft,
        "drawn_s": summary(clear, held_up),
        "telemetry_share": round(share, 3),
        "failures": failures,
    }


def _until_settled(station: Subscriber, shown: dict[int, float]) -> None:
    deadline = time.monotonic() + 300
    while (now := time.monotonic()) < deadline:
        shown |= {zone: now for zone in drawn(station.map) if zone not in shown}
        if (
            station.caught_up
            and station.latest["status"].unlocated
            and station.age(station.latest["map"]) > 5
        ):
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
