"""SIGKILL or a power cut at random moments of one flight: starting, flying, taking a model and remapping.

Throughout, one station follows the flight by telemetry radio alone.
"""

import threading
import time
from collections import Counter
from contextlib import suppress
from pathlib import Path

import msgspec
from benchmarks.faults import power
from benchmarks.faults.radio import land
from benchmarks.faults.rig import Rig, check_aligned
from benchmarks.faults.teaching import check_remapped, runs, taught_models
from tests.support.proxy import free_port
from tests.support.saved import saved_map, saved_records
from tests.support.waiting import until

from overfly.onboard.recorder import Recording, layout
from overfly.shared.errors import OverflyError
from overfly.shared.messages import Map, Status, Zones
from overfly.station import Subscriber
from overfly.station.client.push import push

SPEED = 10.0
MAY_LOSE = 1.0  # seconds
# When the end comes. The first three are the same in every run, so that a short one tries a push.
MOMENTS = (
    "flying",
    "swapping",
    "remapped",
    "starting",
    "starting",
    "flying",
    "flying",
    "pushing",
    "remapping",
)
_LANDING = 8.0  # seconds of a last flight, enough to judge its alignment


def run(rig: Rig, count: int, timed: bool) -> dict:
    """What was published a second before a kill must survive it. Untimed, the kill waits for the card."""
    with (
        rig.airframe(SPEED) as (_, line),
        Subscriber(radio=line.ground, keys=rig.keys) as by_radio,
    ):
        flight = _Flight(rig, line.aircraft, timed)
        for number in range(count):
            moment = MOMENTS[number] if number < 3 else rig.random.choice(MOMENTS)
            found = flight.interrupt(moment, power_cut=number % 2 == 1)
            flight.failures += [f"kill {number}, {moment}: {failure}" for failure in found]
        with flight.subscriber() as subscriber, flight.daemon() as daemon:
            _until_flying(subscriber, daemon)
            time.sleep(_LANDING)
            failures, stale = check_remapped(rig, "card", subscriber, rig.model.read_bytes())
            failures += check_aligned(subscriber.latest["status"])
            landed = time.monotonic()
            land(daemon, by_radio, {})
            catching_up = time.monotonic() - landed
            failures += rig.stop("card", daemon)
        ground = by_radio.map
    flights = layout.flights(rig.folder / "card")
    failures += [f"one flight was recorded as {len(flights)}"] * (len(flights) != 1)
    failures += ["the map by radio is not the aircraft's"] * (ground != Recording(flights[-1]).map_at())
    return {
        "kills": count,
        **flight.counts,
        "flights": len(flights),
        "segments": sum(len(layout.segments(each)) for each in flights),
        "zones_messages_found": len(flight.owed),
        "zones_on_the_map": len(ground.zones),
        "m2_of_zones": round(sum(zone.area for zone in ground.zones.values())),
        "m2_not_remapped": round(stale),
        "radio_caught_up_s": round(catching_up),
        "failures": flight.failures + failures + _check_all(rig, flight.owed),
    }


class _Flight:
    """What must outlast each of the daemon's runs."""

    def __init__(self, rig: Rig, autopilot: str, timed: bool) -> None:
        self.failures: list[str] = []
        self.counts: Counter[str] = Counter()
        self.owed: set[tuple[str, int]] = set()  # zones messages published well before a kill
        self._rig, self._autopilot, self._timed = rig, autopilot, timed
        self._endpoint, self._models = f"tcp://127.0.0.1:{free_port()}", taught_models(rig.model)
        self._revision, self._since, self._start_up = 0, 0.0, 0.0
        rig.model.write_bytes(self._models[0])

    def subscriber(self) -> Subscriber:
        return Subscriber(self._endpoint, keys=self._rig.keys)

    def daemon(self):
        link = {"publish": self._endpoint, "keys": str(self._rig.keys), "budget": 10**7}
        return self._rig.daemon("card", link, speed=SPEED, autopilot=self._autopilot)

    def interrupt(self, moment: str, power_cut: bool) -> list[str]:
        """Start the daemon, and end it at one of the MOMENTS. Returns what went wrong."""
        rig, draw, failures = self._rig, self._rig.random, []
        before, began = rig.model.read_bytes(), time.monotonic()
        new, taken = self._models[(self._models.index(before) + 1) % len(self._models)], threading.Event()
        pusher = threading.Thread(target=self._push, args=(new, taken))
        power.switch_on(rig.folder / "card.synced", self._files())
        heard, settled = [], []
        with self.subscriber() as subscriber, self.daemon() as daemon:
            if moment == "starting":
                time.sleep(draw.uniform(0, self._start_up))
            else:
                heard = _until_flying(subscriber, daemon)
                self._start_up = time.monotonic() - began
                if moment == "remapped":
                    failures += check_remapped(rig, "card", subscriber, before)[0]
                time.sleep(draw.uniform(0, 4))
                heard += iter(lambda: subscriber.receive(0), None)
                if not all(runs(m, before) for m in heard if isinstance(m, Status)):
                    failures.append("the model that flies is not the one on the card")
                if not self._timed:
                    _until_saved(rig, settled := list(heard), self._since)
            if moment in ("pushing", "swapping", "remapping"):
                pusher.start()
                if moment != "pushing":
                    until(lambda: rig.model.read_bytes() != before)
                time.sleep(draw.uniform(0, {"pushing": 0.25, "swapping": 0, "remapping": 2}[moment]))
            failures += [f"the daemon had exited with {daemon.returncode}"] * (daemon.poll() is not None)
            daemon.kill()
            killed = time.monotonic()
            heard += iter(lambda: subscriber.receive(0), None)
        if pusher.ident:
            pusher.join()
        if power_cut:
            lost = power.cut(rig.folder / "card.synced", self._files(), draw)
            self.counts.update(power_cuts=1, bytes_lost=lost)
        if self._timed:
            settled = [m for m in heard if isinstance(m, Zones | Map) and m.time < killed - MAY_LOSE]
        after = rig.model.read_bytes()
        if after not in ((new,) if taken.is_set() else (before, new)):
            failures.append("the model file is not the one last pushed, nor the old one of a push cut short")
            rig.model.write_bytes(before)
        aligned = max((m.aligned for m in heard if isinstance(m, Status)), default=0)
        self.counts.update([moment], model_swaps=after != before, frames_aligned=aligned)
        return failures + self._check_card(heard, settled)

    def _check_card(self, heard: list, settled: list) -> list[str]:
        failures = []
        self.owed |= {(m.session, m.sequence) for m in settled if isinstance(m, Zones)}
        if any(isinstance(m, Map) and m.complete for m in heard):
            reached = max((m.revision for m in heard if isinstance(m, Map)), default=0)
            if reached < self._revision:
                failures.append(f"the map went back from revision {self._revision} to {reached}")
            self.counts["maps_carried_on"] += 0 < self._revision <= reached
        self._revision = max([self._revision, *(m.revision for m in settled if isinstance(m, Map))])
        try:
            self._since = _check_recording(self._rig, self._since)
        except (OverflyError, AssertionError, msgspec.DecodeError) as error:
            if self.owed or self._since:  # else no record has been due yet
                failures.append(str(error))
        return failures

    def _files(self) -> list[Path]:
        return [*self._rig.folder.glob("*.ofm"), *self._rig.folder.glob("card/*/*")]

    def _push(self, model: bytes, taken: threading.Event) -> None:
        with suppress(OverflyError):  # the daemon is about to die
            push(model, self._endpoint, keys=self._rig.keys, timeout=2)
            taken.set()


def _until_flying(subscriber: Subscriber, daemon) -> list:
    """Until it has sent zones and its map."""
    heard: list = []
    while daemon.poll() is None and not (subscriber.caught_up and any(isinstance(m, Zones) for m in heard)):
        heard += filter(None, [subscriber.receive(0.2)])
    return heard


def _until_saved(rig: Rig, heard: list, since: float) -> None:
    card = rig.folder / "card"
    zones = {(m.session, m.sequence) for m in heard if isinstance(m, Zones)}
    revision = max((m.revision for m in heard if isinstance(m, Map)), default=0)
    until(lambda: (saved := saved_map(card)) and saved.revision >= revision)
    until(lambda: zones <= {(r["session"], r["sequence"]) for r in saved_records(card, "zones", since)})


def _zones_in(recording: Recording, since: float) -> set[tuple[str, int]]:
    records = [(record.topic, msgspec.json.decode(record.data)) for record in recording.records(since=since)]
    return {(fields["session"], fields["sequence"]) for topic, fields in records if topic == "zones"}


def _check_recording(rig: Rig, since: float) -> float:
    """That it opens as the kill left it, and that what is new in it reads."""
    flights = layout.flights(rig.folder / "card")
    assert flights, "there is no recording"
    recording = Recording(flights[-1])
    _zones_in(recording, since)
    return recording.end


def _check_all(rig: Rig, owed: set) -> list[str]:
    failures, missing = [], set(owed)
    for flight in layout.flights(rig.folder / "card"):
        try:
            missing -= _zones_in(Recording(flight), 0.0)
        except OverflyError as error:
            failures.append(str(error))
    return failures + [f"{len(missing)} zones messages over a second old were lost"] * bool(missing)
