"""A recorded flight's messages across a modelled 57,600 baud radio, in simulated time.

python -m benchmarks.radio RECORDING [--loss 0.1] [--outage 30] [--telemetry 2500] [--seeds 5]
"""

import argparse
import json
import tempfile
from collections.abc import Iterator
from pathlib import Path

import msgspec
from tests.support.radio import TELEMETRY
from tests.support.radio_flight import RadioFlight, summary

from overfly.onboard.recorder import Recording
from overfly.shared.geo.zone_map import ZoneMap
from overfly.shared.geo.zones import MapChanges
from overfly.shared.link import keys
from overfly.shared.link.packets import RADIO_BUDGET
from overfly.shared.messages import Status, Zones

KINDS = {"map": MapChanges, "status": Status, "zones": Zones}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("recording", type=Path)
    parser.add_argument("--loss", type=float, default=0.1)
    parser.add_argument("--outage", type=float, default=30, help="seconds, from a third of the way through")
    parser.add_argument("--telemetry", type=float, default=TELEMETRY, help="the pilot's bytes a second")
    parser.add_argument("--budget", type=float, default=RADIO_BUDGET)
    parser.add_argument("--px4", action="store_true", help="pass RADIO_STATUS on to the daemon")
    parser.add_argument("--seeds", type=int, default=5)
    options = parser.parse_args()
    events = list(_published(Recording(options.recording)))
    seconds = events[-1][0]
    outages = [(seconds / 3, seconds / 3 + options.outage)] * bool(options.outage)
    model = {name: getattr(options, name) for name in ("loss", "telemetry", "budget", "px4")}
    with tempfile.TemporaryDirectory() as folder:
        keys.pair(Path(folder))
        for seed in range(options.seeds):
            flight = RadioFlight(Path(folder), outages, seed=seed, **model)
            flight.fly(seconds, events)
            print(json.dumps({"seed": seed, "flight_s": round(seconds), **_score(flight)}), flush=True)


def _published(recording: Recording) -> Iterator[tuple[float, object]]:
    """The snapshot that starts each segment is turned back into the changes that the daemon sent."""
    held = ZoneMap()
    for record in recording.records(KINDS):
        event = msgspec.json.decode(record.data, type=KINDS[record.topic])
        if isinstance(event, MapChanges):
            if event.whole and held.grid and event.grid == held.grid:
                gone = tuple(held.zones.keys() - {zone.id for zone in event.zones})
                event = msgspec.structs.replace(event, whole=False, withdrawn=gone)
            held.apply(event)
        yield record.time - recording.start, event


def _score(flight: RadioFlight) -> dict:
    behind = flight.catch_up(limit=3600)
    sent = {way: sum(len(p) for _, p in packets) for way, packets in flight.radio.tunnelled.items()}
    return {
        "zones": len(flight.state.map.zones),
        "equal_after_s": behind and round(behind),
        "zones_ever": len(flight.born),
        "listed_s": summary(*flight.delays(flight.listed)),
        "drawn_s": summary(*flight.delays(flight.shown)),
        "telemetry_share": round(flight.telemetry_share(), 3),
        **{f"{way}_bytes_a_second": round(size / flight.now) for way, size in sent.items()},
    }


if __name__ == "__main__":
    main()
