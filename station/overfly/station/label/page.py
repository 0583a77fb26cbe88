"""`overfly label`: the editor over a flight's files, whose models are saved and then map that flight."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import NamedTuple

from overfly.onboard.replay import ReplayOptions, replay
from overfly.onboard.replay.summary import Summary
from overfly.shared.errors import ModelError
from overfly.shared.model import model_file
from overfly.shared.model.model import Model
from overfly.shared.recognizer import Recognizer
from overfly.shared.results import check_outputs
from overfly.shared.seals import ResultKind
from overfly.station.apart import run_apart
from overfly.station.finished.cells import flight_cells
from overfly.station.finished.finish import finish
from overfly.station.label.editor import Editor
from overfly.station.label.existing import open_labels
from overfly.station.label.routes import EditorRoutes
from overfly.station.label.supply import supply_of
from overfly.station.label.training import Delivery, Lesson
from overfly.station.mosaic import write_mosaic
from overfly.station.mosaic.cog import CAVEAT
from overfly.station.orthomosaic.mapping import MappedOrthomosaic, map_orthomosaic
from overfly.station.web.guard import Guard
from overfly.station.web.server import WebServer
from overfly.trainer.fit import Progress, silent
from overfly.trainer.teacher.weights import find_weights

_MOSAIC_PIXELS = 2e6


class SaveAndMap:
    """Writes each model to `output`, and maps `flight` with it; with no `options`, as an orthophoto.

    A flight's mosaic is kept at `mosaic`, and shown under its map.
    """

    action = "Train"

    def __init__(
        self, output: Path, flight: Path, options: ReplayOptions | None, mosaic: Path | None = None
    ) -> None:
        self._mosaic = mosaic
        self.name, self._output, self._flight, self._options = output.name, output, flight, options

    def objection(self, classes: Sequence[str]) -> None:
        """Always None, since replacing an earlier model needs no confirmation."""

    def deliver(self, model: Model, progress: Progress) -> Iterator[Delivery]:
        """Yields once the model is saved, and again with the map."""
        model_file.save(model, self._output)
        yield Delivery([f"Wrote {self._output}."])
        yield from run_apart(
            _map, model_file.encode(model), self._flight, self._options, self._mosaic, progress=progress
        )


def _map(
    blob: bytes, flight: Path, options: ReplayOptions | None, mosaic: Path | None, progress: Progress
) -> Iterator[Delivery]:
    """What `overfly replay` gives."""
    recognizer = Recognizer(model_file.decode(blob))

    def mapping(_: str, done: int, total: int) -> None:
        progress("Mapping the flight", done, total)

    source: Summary | MappedOrthomosaic
    if options:
        source = replay(flight, recognizer, options, progress=mapping)
        finished = finish(flight_cells(source.map))
    else:
        source = map_orthomosaic(flight, recognizer, progress=mapping)
        finished = finish(source.cells)
    lines = source.lines(finished.areas.seen, [*finished.lines(), *finished.notes()])
    yield Delivery(lines, None if finished.coverage.is_empty else finished)
    if mosaic and isinstance(source, Summary) and source.views:
        if not mosaic.exists():  # the pictures lie where they did, whatever the model
            write_mosaic(flight, source, mosaic, most_pixels=_MOSAIC_PIXELS, progress=progress)
        yield Delivery(
            [f"The map is drawn over the flight's mosaic. {CAVEAT}"], replace(finished, backdrop=mosaic)
        )


def _colours_of(earlier: Path) -> dict[str, str]:
    try:
        return model_file.load(earlier).colours
    except ModelError:
        return {}


class LabelPage(NamedTuple):
    """Where the page is served, and the editor behind it."""

    url: str
    editor: Editor


@contextmanager
def label_page(
    flight: Path,
    output: Path,
    *,
    labels: Path | None = None,
    teacher: bool | Path = True,
    options: ReplayOptions | None = None,
    host: str = "127.0.0.1",
    port: int | None = None,
) -> Iterator[LabelPage]:
    """Serve the page that labels `flight` and trains the model `output`. Raises OverflyError.

    `labels` is the folder for the labels, `teacher` is as for `train`, and `options` are for the map.
    """
    guard = Guard(host)
    check_outputs([(output, ResultKind.MODEL)], [flight])
    if isinstance(teacher, Path):
        find_weights(teacher, silent)
    with TemporaryDirectory(prefix="overfly-") as spool:
        supply = supply_of(flight, Path(spool))
        store, notes = open_labels(supply, output, labels)
        options = None if supply.orthophoto else options or ReplayOptions()
        destination = SaveAndMap(output, supply.orthophoto or flight, options, Path(spool, ".mosaic.tif"))
        lesson = Lesson([supply.unlabelled], teacher, colours=_colours_of(output))
        with (
            Editor(store, destination, supply.pictures, lesson, [*supply.notes, *notes]) as editor,
            WebServer(guard, EditorRoutes(editor).under(guard.root), port) as server,
        ):
            yield LabelPage(server.url, editor)
