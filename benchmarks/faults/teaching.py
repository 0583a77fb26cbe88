"""Models to push in flight, and whether the map has followed them."""

import hashlib
import re
import time
from pathlib import Path

from benchmarks.faults.rig import Rig
from msgspec.structs import replace
from tests.support.waiting import until

from overfly.shared.messages import Status
from overfly.shared.model import model_file
from overfly.station import Subscriber

REMAPPING = 900  # seconds, at most
_NOTICE = re.compile(r"No recorded frame shows ([\d,]+) m²|is mapped again|remapping failed.*")


def taught_models(path: Path) -> list[bytes]:
    """The model, and four that rename all its classes. So a zone's name tells which one found it."""
    model = model_file.load(path)
    models = [model]
    for number in range(2, 6):
        classes, interest = (tuple(f"{c} {number}" for c in each) for each in (model.classes, model.interest))
        models.append(replace(model, classes=classes, interest=interest, colours={}))
    return list(map(model_file.encode, models))


def runs(status: Status, model: bytes) -> bool:
    return bool(status.model and status.model.sha256 == hashlib.sha256(model).hexdigest())


def check_remapped(rig: Rig, name: str, station: Subscriber, model: bytes) -> tuple[list[str], float]:
    """Wait until `model` flies and remapping is over. Returns failures, and the m² that are not that model's.

    Those must be no more than the daemon has said that it could not map again.
    """

    def since(topic: str, moment: float):
        return (latest := station.latest.get(topic)) and latest.time > moment and latest

    for _ in range(2):  # a status may have been gathered just before the swap
        now = time.monotonic()
        until(
            lambda now=now: (s := since("status", now)) and runs(s, model) and s.remapping is None, REMAPPING
        )
    until(lambda: (update := since("map", now)) and update.complete, REMAPPING)
    classes = model_file.decode(model).classes
    stale = sum(zone.area for zone in station.map.zones.values() if zone.name not in classes)
    notices = list(_NOTICE.finditer(rig.log(name)))
    stated = int((notices[-1][1] or "0").replace(",", "")) if notices else 0
    failures = [notice[0] for notice in notices if "failed" in notice[0]]
    if stale > stated + 1:
        failures.append(f"{stale:.0f} m² of zones are an earlier model's, and the daemon owned to {stated}")
    return failures, stale
