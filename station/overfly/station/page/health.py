"""The aircraft's health in words."""

from typing import NamedTuple

from overfly.shared.messages import FINAL_STATES, Status
from overfly.shared.verdict import LARGE_SHARE
from overfly.station.page.moment import Moment

_STALE_POSE = 2.0  # seconds


class Reading(NamedTuple):
    """One line of the health panel, and whether its value is cause for concern."""

    label: str
    value: str
    poor: bool = False


def readings(moment: Moment) -> list[Reading]:
    """The lines of the health panel, for whatever the aircraft has reported."""
    if (status := moment.status) is None:
        return []
    pose = moment.zones.pose if moment.zones else status.pose
    unknown, recorder = status.unknown_share or 0, status.recorder
    disk = None if status.disk_free_mb is None else status.disk_free_mb / 1000
    flying = status.state not in FINAL_STATES  # afterwards, rates and ages mean nothing
    stated = (
        ("Scene", "{}", moment.scene and (moment.scene.label or "none known"), False),
        ("Frames", "{:.1f} /s", status.frame_rate if flying else None, status.state == "stalled"),
        ("Latency", "{:.0f} ms", status.latency_ms if flying else None, False),
        ("Unknown", "{:.0%}", status.unknown_share, unknown >= LARGE_SHARE),
        ("Height", "{:.0f} m", pose and pose.height, False),
        ("Aligned", "{:,}", status.aligned or None, False),
        ("Agree to", "{:.2f} m", status.gap_m, False),
        ("Remapped", "{:.0%}", status.remapping, False),
        ("Pose age", "{:.1f} s", status.pose_age if flying else None, (status.pose_age or 0) > _STALE_POSE),
        ("Dropped", "{:,}", status.dropped, False),
        ("Unreadable", "{:,}", status.failed or None, True),
        (
            "Recorder",
            "{}",
            "on" if recorder == "recording" else recorder,
            recorder not in ("recording", "off"),
        ),
        ("Card free", "{:.1f} GB", disk, recorder in ("shedding", "full")),
        ("Processor", "{:.0f} °C", status.temperature, bool(status.throttled)),
    )
    return [Reading(label, form.format(v), poor) for label, form, v, poor in stated if v is not None]


def problems(status: Status | None) -> list[str]:
    """What is wrong with the aircraft now, a sentence each."""
    if status is None:
        return []
    found = list(status.problems)
    if status.unlocated and not any("unlocated" in problem for problem in found):
        found.append(f"Frames are not reaching the map: {status.unlocated}.")
    if status.state == "failed":
        found.append("The daemon has failed. Its log says why.")
    return found
