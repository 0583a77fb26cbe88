"""CSV: a row a zone, with a point inside it. Outlines would overflow a spreadsheet's cells."""

import csv
import io
from collections.abc import Sequence

from overfly.shared.geo.zone_map import ZoneMap
from overfly.shared.geo.zones import PROPERTIES, UnlocatedZones
from overfly.shared.text import printable
from overfly.station.export import ExportStyle


def encode(zone_map: ZoneMap, unlocated: Sequence[UnlocatedZones], style: ExportStyle) -> bytes:
    """A CSV file's bytes: a row for each zone, then the `unlocated` ones with no position. It has no seal."""
    rows = [zone_map.zones[zone].properties() for zone in sorted(zone_map.zones)]
    rows += [zones.properties() for zones in unlocated]
    text = io.StringIO()
    writer = csv.DictWriter(text, dict.fromkeys([*PROPERTIES, *(rows[-1] if rows else ())]))
    writer.writeheader()
    writer.writerows({key: _inert(v) if isinstance(v, str) else v for key, v in row.items()} for row in rows)
    # Excel needs the mark to read UTF-8, and other readers trip on it, so it is there only when it matters.
    return text.getvalue().encode("ascii" if text.getvalue().isascii() else "utf-8-sig")


def _inert(text: str) -> str:
    """A name that a spreadsheet will not run as a formula."""
    text = printable(text)
    return f"'{text}" if text.lstrip().startswith(("=", "+", "-", "@")) else text
