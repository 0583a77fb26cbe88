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
