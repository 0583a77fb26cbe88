"""The `--export` option of the verbs that make a map."""

import sys
from collections.abc import Callable, Mapping, Sequence
from functools import partial
from pathlib import Path

from overfly.shared.errors import OverflyError
from overfly.shared.text import printable
from overfly.station.export import ExportError, export
from overfly.station.finished.finished_map import FinishedMap


def export_all(finished: FinishedMap, paths: Sequence[Path]) -> None:
    """Write the map to each path, as `write_all` does."""
    write_all(dict.fromkeys(paths, partial(export, finished)))


def write_all(writers: Mapping[Path, Callable[[Path], None]]) -> None:
    """Write each file in turn. One that fails does not cost the others: ExportError comes at the end."""
    failures = []
    for path, write in writers.items():
        try:
            write(path)
            print(printable(f"Wrote {path}"), file=sys.stderr)
        except (OverflyError, OSError) as error:
            reason = str(getattr(error, "strerror", None) or error)
            failures.append(reason if str(path) in reason else f"Cannot write {path}. {reason}")
    if failures:
        raise ExportError("\n".join(failures))
