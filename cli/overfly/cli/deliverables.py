"""What `replay` hands over: the summary, the map's files, the mosaic and the report."""

import json
from collections.abc import Callable, Sequence
from functools import partial
from importlib import import_module
from pathlib import Path
from typing import TYPE_CHECKING, cast

from overfly.cli.exports import write_all
from overfly.cli.progress import progress_bar
from overfly.shared.errors import OverflyError
from overfly.shared.model.model import Model
from overfly.shared.results import check_outputs
from overfly.shared.seals import ResultKind
from overfly.shared.text import printable
from overfly.station import export
from overfly.station.finished.finished_map import FinishedMap

if TYPE_CHECKING:
    from overfly.onboard.replay.summary import Summary
    from overfly.station.orthomosaic.mapping import MappedOrthomosaic


class Deliverables:
    """The files that are asked for. Raises OverflyError now if one could not be written after the work."""

    def __init__(
        self,
        flight: Path,
        exports: Sequence[Path],
        mosaic: Path | None,
        resolution: float | None,
        inputs: Sequence[Path | None],
    ) -> None:
        if resolution is not None and not mosaic:
            raise OverflyError("--mosaic-resolution is that of a mosaic. Give --mosaic FILE.tif too.")
        if mosaic and mosaic.suffix.lower() not in (".tif", ".tiff"):
            raise OverflyError(f"The mosaic is a GeoTIFF. End {mosaic} in .tif.")
        self._flight, self._mosaic, self._resolution = flight, mosaic, resolution
        self._reports = [path for path in dict.fromkeys(exports) if path.suffix.lower() in (".html", ".htm")]
        self._maps = [path for path in dict.fromkeys(exports) if path not in self._reports]
        export.check(self._maps)
        if mosaic or self._reports:
            import_module("overfly.station.mosaic")  # a missing library is named before the work
        outputs = [(path, ResultKind.MAP) for path in self._maps]
        outputs += [(path, ResultKind.FLIGHT_REPORT) for path in self._reports]
        check_outputs([*outputs, (mosaic, ResultKind.MOSAIC)] if mosaic else outputs, [flight, *inputs])

    def deliver(
        self, source: "Summary | MappedOrthomosaic", finished: FinishedMap, model: Model, as_json: bool
    ) -> None:
        """Print the summary and write the files. One that fails does not cost the others."""
        facts = source.facts() | finished.facts()
        facts["notes"] = [*finished.notes(), *facts["notes"]]
        if not as_json:
            lines = source.lines(finished.areas.seen, [*finished.lines(), *finished.notes()])
            print("\n".join(map(printable, lines)), flush=True)

        def paint(path: Path) -> None:
            from overfly.station.mosaic import write_mosaic

            summary = cast("Summary", source)  # an orthomosaic takes no --mosaic
            with progress_bar() as bar:
                made = write_mosaic(self._flight, summary, path, self._resolution, finished.crs, progress=bar)
            facts["mosaic"] = made.facts()
            if not as_json:
                print(made.line())

        def report(path: Path) -> None:
            from overfly.station.flight_report import write_flight_report

            mosaic = self._mosaic if "mosaic" in facts else None
            write_flight_report(path, self._flight, source, finished, model, mosaic)

        writers: dict[Path, Callable[[Path], None]] = dict.fromkeys(
            self._maps, partial(export.export, finished)
        )
        writers |= {self._mosaic: paint} if self._mosaic else {}
        try:
            write_all(writers | dict.fromkeys(self._reports, report))
        finally:
            if as_json:
                print(json.dumps(facts))
