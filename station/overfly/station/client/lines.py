"""A message as one line, for people or as JSON."""

import json
import math
from collections import Counter

import msgspec

from overfly.shared.messages import Map, Preview, Scene, Status, Thumbnails, Track, Zones, topic_of
from overfly.shared.text import printable
from overfly.station.client.subscriber import Event


def as_json_line(event: Event, age: float | None) -> str:
    """A message as one line of JSON, with its `age`. Bytes are base64, and map zones are spelled out."""
    fields = msgspec.json.decode(msgspec.json.encode(event))  # which also turns NaN into null
    if isinstance(event, Map):
        fields["zones"] = [zone.properties() for zone in event.zones]
    if age is not None and math.isfinite(age):
        fields["age"] = round(age, 3)
    return json.dumps(fields, separators=(",", ":"))  # all ASCII, so that no name can drive a terminal


def as_text(event: Event, age: float | None) -> str:
    """A message as one line for a terminal: its topic, its age in seconds and a summary."""
    return printable(f"{topic_of(event):<10} {'' if age is None else f'{age:.1f} s':>7}  {_summary(event)}")


def _summary(event: Event) -> str:
    match event:
        case Status():
            return _status(event)
        case Zones():
            counts = Counter(zone.name for zone in event.zones)
            found = ", ".join(f"{count} {name}" for name, count in sorted(counts.items())) or "no zones"
            where = f" (unlocated: {event.unlocated})" if event.unlocated else ""
            return f"{event.name or f'frame {event.frame}'}: {found}{where}"
        case Scene():
            where = " at {1:.6f}, {0:.6f}".format(*event.position) if event.position else ""
            return f"{event.name or f'frame {event.frame}'}: {event.label or 'no known scene'}{where}"
        case Map():
            largest = sorted(event.zones, key=lambda zone: -zone.area)[:3]
            named = (
                f"#{z.id} {z.name} {z.area:.0f} m² at {z.latitude:.6f}, {z.longitude:.6f}" for z in largest
            )
            counted = f"{len(event.zones)} zones {'' if event.after is None else 'changed, '}"
            counted += "to start with" if event.after is None else f"{len(event.withdrawn)} withdrawn"
            return "; ".join([counted + ("" if event.complete else ", catching up"), *named])
        case Track():
            return f"{sum(len(leg.points) for leg in event.legs)} points"
        case Preview():
            return f"frame {event.frame}, {len(event.jpeg) / 1000:.0f} kB"
        case Thumbnails():
            return f"{len(event.thumbnails)} zones"
    return event.text


def _status(status: Status) -> str:
    readings = (
        ("{:.1f} ms latency", status.latency_ms),
        ("{:.0%} unknown", status.unknown_share),
        ("pose {:.1f} s old", status.pose_age),
        ("{:.0f} MB free", status.disk_free_mb),
        ("{:.0f} °C", status.temperature),
    )
    facts = [status.state, f"{status.frames} frames at {status.frame_rate:g}/s", f"{status.dropped} dropped"]
    facts += [form.format(value) for form, value in readings if value is not None]
    return " ! ".join([", ".join(facts), *status.problems])
