"""SIGKILL at random moments of one flight: while starting, flying and taking a pushed model."""

import threading
import time
from contextlib import suppress

import msgspec
from benchmarks.faults.rig import Rig
from tests.support.proxy import free_port
from tests.support.saved import saved_map, saved_records
from tests.support.scripted_autopilot import ScriptedAutopilot
from tests.support.waiting import until

from overfly.onboard.recorder import Recording, layout
from overfly.shared.errors import OverflyError
from overfly.shared.messages import Map, Zones
from overfly.shared.model import model_file
from overfly.station import Subscriber
from overfly.station.client.push import push

SPEED = 10.0
MAY_LOSE = 1.0  # seconds


def run(rig: Rig, count: int, timed: bool) -> dict:
    """What was published a second before a kill must survive it. Untimed, the kill waits for the card."""
    endpoint, failures = f"tcp://127.0.0.1:{free_port()}", []
    model = model_file.load(rig.model)
    models = [
        model_file.encode(model),
        model_file.encode(msgspec.structs.replace(model, image_size=(4000, 3000))),
    ]
    owed: set[tuple[str, int]] = set()  # zones messages published well before a kill
    revision = swaps = carried = in_flight = 0
    since, start_up = 0.0, None
    with ScriptedAutopilot(SPEED) as autopilot:
        rig.set_off = autopilot.started
        for number in range(count):
            early = start_up is not None and rig.random.random() < 0.2
            moment = rig.random.uniform(0, start_up if early else 4.0)
            pushing = not early and rig.random.random() < 0.4
            before, began = rig.model.read_bytes(), time.monotonic()
            with (
                Subscriber(endpoint) as subscriber,
                rig.daemon(
                    "card", {"publish": endpoint}, speed=SPEED, autopilot=autopilot.connection
                ) as daemon,
            ):
                heard = [] if early else _until_flying(subscriber, daemon)
                start_up = start_up if early else time.monotonic() - began
                pusher = threading.Thread(target=_push, args=(models[before == models[0]], endpoint))
                lead = min(moment, rig.random.uniform(0, 0.25))
                time.sleep(moment - lead)
                settled = []
                if not (timed or early):
                    heard += iter(lambda: subscriber.receive(0), None)
                    settled = list(heard)
                    _until_saved(rig, settled, since)
                if pushing:
                    pusher.start()
                time.sleep(lead)
                if daemon.poll() is not None:
                    failures.append(f"kill {number}: the daemon had exited with {daemon.returncode}")
                daemon.kill()
                killed = time.monotonic()
                heard += iter(lambda: subscriber.receive(0), None)
            if pushing:
                pusher.join()

            if timed:
                settled = [m for m in heard if isinstance(m, Zones | Map) and m.time < killed - MAY_LOSE]
            owed |= {(m.session, m.sequence) for m in settled if isinstance(m, Zones)}
            if not early:
                in_flight += 1
                reached = max((m.revision for m in heard if isinstance(m, Map)), default=0)
                if reached < revision:
                    failures.append(f"kill {number}: the map went back from revision {revision} to {reached}")
                carried += 0 < revision <= reached
            revision = max([revision, *(m.revision for m in settled if isinstance(m, Map))])
            if rig.model.read_bytes() not in models:
                failures.append(f"kill {number}: the model file is neither the old nor the new model")
            swaps += rig.model.read_bytes() != before
            try:
                since = _check_recording(rig, since)
            except (OverflyError, AssertionError, msgspec.DecodeError) as error:
                if owed or since:  # else no record has been due yet
                    failures.append(f"kill {number}: {error}")
    flights = layout.flights(rig.folder / "card")
    failures += [f"one flight was recorded as {len(flights)}"] * (len(flights) != 1)
    return {
        "kills": count,
        "in_flight": in_flight,
        "maps_carried_on": carried,
        "model_swaps": swaps,
        "flights": len(flights),
        "segments": sum(len(layout.segments(flight)) for flight in flights),
        "zones_messages_found": len(owed),
        "failures": failures + _check_all(rig, owed) + rig.tracebacks("card"),
    }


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


def _push(model: bytes, endpoint: str) -> None:
    with suppress(OverflyError):  # the daemon is about to die
        push(model, endpoint, timeout=0.7)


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
