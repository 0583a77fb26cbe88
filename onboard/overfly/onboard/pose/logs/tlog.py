"""A ground station's telemetry log: MAVLink packets, each after the microsecond of its arrival."""

import mmap
from pathlib import Path

from overfly.onboard.pose.autopilot import wire
from overfly.onboard.pose.autopilot.vehicle import Vehicle, is_autopilot
from overfly.onboard.pose.logs.flight_log import FlightLog, JoinedTrack, LogError, lacking

_STAMP = 8


def read_tlog(path: Path, system: int | None = None) -> FlightLog:
    """The poses in a MAVLink .tlog file. `system` picks one aircraft of several."""
    boots: dict[int, list[Vehicle]] = {}
    with path.open("rb") as file, mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as data:
        for start, _, message in wire.scan(data):
            if message is None or start < _STAMP:
                continue
            if (sender := message.get_srcSystem()) not in boots and is_autopilot(message):
                boots[sender] = [Vehicle(message, gimbal=True)]
            if (lives := boots.get(sender)) and lives[-1].sent(message):
                arrived = int.from_bytes(data[start - _STAMP : start], "big") / 1e6
                if lives[-1].rebooted(message, arrived):
                    lives.append(Vehicle(lives[-1].heartbeat, gimbal=True))
                lives[-1].take(message, arrived)
    lives = [life for life in _ours(path, boots, system) if life.first is not None]
    if not lives:
        return FlightLog(path, JoinedTrack([]), lacking())
    # Each boot has its own clock. GPS time ties them together, or failing that the ground station's.
    dated = next((life for life in lives if life.booted_utc), None)
    correction = dated.booted_utc - dated.clock.offset if dated and dated.booted_utc else 0.0
    booted = [life.booted_utc or life.clock.offset + correction for life in lives]
    start_utc = booted[0] + (lives[0].first or 0.0)
    track = JoinedTrack([(life.track, zero - start_utc) for life, zero in zip(lives, booted, strict=True)])
    lacks = lacking(
        position=track.span,
        height=track.span,
        heading=any(life.has_attitude for life in lives),
        camera_angle=any(life.has_gimbal for life in lives),
    )
    notes = () if dated else (f"{path.name} has no GPS time; the ground station's clock is taken as UTC.",)
    return FlightLog(path, track, lacks, start_utc, notes=notes)


def _ours(path: Path, boots: dict[int, list[Vehicle]], system: int | None) -> list[Vehicle]:
    if not boots:
        raise LogError(f"{path} has no autopilot's heartbeat; expected a MAVLink telemetry log.")
    flown = [number for number, lives in boots.items() if any(len(life.track) for life in lives)] or [
        min(boots)
    ]
    if system in boots or (system is None and len(flown) == 1):
        return boots[system or flown[0]]
    raise LogError(
        f"{path} holds aircraft {', '.join(map(str, sorted(boots)))}. "
        "Say which carried the camera with --system."
    )
