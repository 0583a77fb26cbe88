"""CSV: a row for each kind of ground in each field."""

from overfly.station.export.table import area_rows, written
from overfly.station.finished.finished_map import FinishedMap


def encode(finished: FinishedMap, seal: str) -> bytes:
    """A CSV file's bytes, with the areas of each field, or else of the whole map. It has no seal."""
    return written(["field", "class", "area_m2", "hectares", "share"], area_rows(finished))
