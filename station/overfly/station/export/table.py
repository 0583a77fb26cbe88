"""CSV: a row a zone, with a point inside it. Outlines would overflow a spreadsheet's cells."""

import csv
import io
from collections.abc import Iterable
from typing import Any

import numpy as np

from overfly.shared.geo.zones import PROPERTIES
from overfly.shared.text import printable
from overfly.station.finished.finished_map import FinishedMap
from overfly.station.finished.grid import DEGREES, moved


def encode(finished: FinishedMap, seal: str) -> bytes:
    """A CSV file's bytes: the zones, any unlocated ones, and any fields' areas. It has no seal."""
    rows, columns = [zone.properties() for zone in finished.zones], list(PROPERTIES)
    if crs := finished.crs:
        places = np.reshape([(zone.longitude, zone.latitude) for zone in finished.zones], (-1, 2))
        for row, (x, y) in zip(
            rows, moved(places, DEGREES, crs).round(8 if crs.is_geographic else 2), strict=True
        ):
            row.update(x=float(x), y=float(y))
        columns += ["x", "y"]
    if finished.unlocated:
        rows += [zones.properties() for zones in finished.unlocated]
        columns += ["frame", "zones", "area_px"]
    if finished.fields:  # area_m2 stays the zones' own, so that its sum is right
        rows += [row | {"area_m2": None} for row in area_rows(finished)]
        columns += ["field", "hectares", "share"]
    return written(columns, rows)


def area_rows(finished: FinishedMap) -> list[dict[str, Any]]:
    """The map's `area_rows`, with figures of four decimals."""
    return [row | {key: f"{row[key]:.4f}" for key in ("hectares", "share")} for row in finished.area_rows()]


def written(columns: list[str], rows: Iterable[dict[str, Any]]) -> bytes:
    """A table as a CSV file's bytes."""
    text = io.StringIO()
    writer = csv.DictWriter(text, columns)
    writer.writeheader()
    writer.writerows({key: _inert(v) if isinstance(v, str) else v for key, v in row.items()} for row in rows)
    # Excel needs the mark to read UTF-8, and other readers trip on it, so it is there only when it matters.
    return text.getvalue().encode("ascii" if text.getvalue().isascii() else "utf-8-sig")


def _inert(text: str) -> str:
    """A name that a spreadsheet will not run as a formula."""
    text = printable(text)
    return f"'{text}" if text.lstrip().startswith(("=", "+", "-", "@")) else text
