"""Reading a recorded flight, from any moment."""

import math
from collections.abc import Container, Iterator
from pathlib import Path

import msgspec

from overfly.onboard.recorder import layout
from overfly.onboard.recorder.channels import MAP
from overfly.onboard.recorder.scan import Record, RecordingError, SegmentReader
from overfly.shared.geo.zone_map import ZoneMap
from overfly.shared.geo.zones import MapChanges, MapError
from overfly.shared.messages import MALFORMED


class Recording:
    """A flight's folder, or one segment of it. `start` and `end` are on the clock of `Record.time`."""

    def __init__(self, path: Path) -> None:
        self.path = path = _one_flight(Path(path))
        readers = [SegmentReader(file) for file in (layout.segments(path) if path.is_dir() else [path])]
        self._spans = {reader.path: span for reader in readers if (span := reader.span())}
        self._damaged = {reader.path for reader in readers if reader.faults}
        self.last_segment = readers[-1] if readers else None
        self._absent = _absent(path, readers)
        if not self._spans:
            state = (
                "is damaged or is not a recording by Overfly" if self._damaged else "holds no whole record"
            )
            raise RecordingError(f"{path} {state}. Expected a folder flight-NNNN of segment-NNNN.mcap files.")
        spans = list(self._spans.values())
        self.start, self.end = spans[0][0], max(spans[0][0], spans[-1][1])

    @property
    def damaged(self) -> list[Path]:
        """The segments in which something had to be passed over so far."""
        return sorted(self._damaged)

    @property
    def gaps(self) -> list[str]:
        """A sentence for each way in which this is known, so far, to hold less than was flown."""
        damage = [f"{path.name} is damaged, and some of it was passed over." for path in self.damaged]
        return [*self._absent, *damage[:3], *(["So are more segments."] if damage[3:] else [])]

    def records(self, topics: Container[str] | None = None, since: float = 0.0) -> Iterator[Record]:
        """Whole records in order. Segments that end before `since` are not opened."""
        for path, (_, end) in self._spans.items():
            if end >= since:
                for record in self._read(path):
                    if record.time >= since and (topics is None or record.topic in topics):
                        yield record

    def map_at(self, time: float = math.inf) -> ZoneMap:
        """The aircraft's map at that moment, or the latest before it that can be read."""
        for path, (start, _) in reversed(self._spans.items()):
            zone_map = None
            for record in self._read(path) if start <= time else ():
                if record.topic != MAP or record.time > time:
                    continue
                try:
                    changes = msgspec.json.decode(record.data, type=MapChanges)
                    if changes.whole:
                        zone_map = ZoneMap.of(changes)
                    elif zone_map is not None:
                        zone_map.apply(changes)
                except (*MALFORMED, MapError):
                    self._damaged.add(path)
            if zone_map is not None:
                return zone_map
        return ZoneMap()

    def _read(self, path: Path) -> Iterator[Record]:
        reader = SegmentReader(path)
        yield from reader.records()
        if reader.faults:
            self._damaged.add(path)


def _absent(path: Path, readers: list[SegmentReader]) -> list[str]:
    """What the segments' names and endings show to be missing. A segment named alone has no others."""
    found = []
    if path.is_dir() and readers:
        if missing := layout.missing_segments(path):
            lost = "One segment" if missing == 1 else f"{missing} segments"
            found.append(f"{lost} before {readers[-1].path.name} {'is' if missing == 1 else 'are'} missing.")
        if readers[-1].ending and not readers[-1].ending.last:
            found.append(f"The flight went on after {readers[-1].path.name}, and the rest is missing.")
    if cut := [reader.path for reader in readers if not reader.finished]:
        found.append(f"The recording was cut short in {_names(cut)}, as by a power cut or a broken copy.")
    if frames := sum(reader.ending.lost_frames for reader in readers if reader.ending):
        found.append(f"The card was full, slow or failing, and {frames} of the frames were not recorded.")
    return found


def _names(segments: list[Path]) -> str:
    return ", ".join(path.name for path in segments[:3]) + (" and more" if len(segments) > 3 else "")


def _one_flight(path: Path) -> Path:
    if not path.exists():
        raise RecordingError(f"There is no {path}. Expected a recorded flight's folder or an .mcap file.")
    flights = [] if layout.segments(path) else [f for f in layout.flights(path) if layout.segments(f)]
    if len(flights) > 1:
        raise RecordingError(
            f"{path} holds {len(flights)} flights, which are never merged. "
            f"Name one, such as the latest: {flights[-1]}"
        )
    return flights[0] if flights else path
