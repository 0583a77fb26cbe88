"""The state behind the labelling page: the ranked pictures, their labels, the guess and training."""

import io
from collections.abc import Iterable, Sequence
from dataclasses import replace
from functools import lru_cache
from pathlib import Path
from typing import Any

from PIL import Image
from threadpoolctl import threadpool_limits

from overfly.shared.closing import Closing
from overfly.shared.errors import DataError
from overfly.shared.imaging.overlay import Rgb, class_colours
from overfly.shared.model.grid import UNKNOWN, TileGrid
from overfly.shared.recognizer import Recognizer
from overfly.station.label.guess import Guess
from overfly.station.label.guesser import Guesser
from overfly.station.label.pictures import Picture
from overfly.station.label.ranking import THUMBNAIL, Ranker
from overfly.station.label.sheet import Sheet
from overfly.station.label.store import LabelStore
from overfly.station.label.training import Destination, Lesson, TrainingRuns
from overfly.trainer.data.names import fold

_OVERLAY = 1200  # pixels along its longer side


class Editor(Closing):
    """Labels pictures into `store`, and trains models for `destination`.

    `pictures` may be slow to come: they are read in the background, and `add` gives more at any time. The
    pictures that have labels in the store are always there. `notes` are shown to the user.
    """

    def __init__(
        self,
        store: LabelStore,
        destination: Destination,
        pictures: Iterable[Picture] = (),
        lesson: Lesson | None = None,
        notes: Sequence[str] = (),
    ) -> None:
        self.store, self.notes = store, notes
        self.training = TrainingRuns(destination, lesson or Lesson())
        self._guesser = Guesser(store)
        self._guessed = lru_cache(2)(self._guess_picture)  # a second tab asks for the same
        # The guess's matrices are small: on a busy computer, threads make them ten times slower.
        self._limits = threadpool_limits(1, "blas")
        coming = iter(pictures)
        for picture in coming if isinstance(pictures, list) else ():
            self.add(picture)
        self._ranker = Ranker(store, self._guesser, coming)

    def add(self, picture: Picture) -> str:
        """Offer one more picture, and return its key. The page opens it at the address `#KEY`."""
        return self.store.offer(picture).picture.key

    def close(self) -> None:
        self.training.stop()
        self._ranker.close()
        self._limits.restore_original_limits()

    def listing(self) -> dict[str, Any]:
        """The classes, and the pictures: those suggested, those labelled, the rest, and the unusable."""
        sheets, classes = self.store.sheets(), self.store.classes()
        numbers, ranker = {fold(name): k for k, name in enumerate(classes)}, self._ranker
        reasons = {sheet: why for sheet, why in ranker.suggested.items() if not sheet.last.classes}
        first = {sheet: k for k, sheet in enumerate(reasons)}
        faults = {sheet: each.fault for sheet, each in ranker.glances.copy().items()}
        faults |= dict.fromkeys(ranker.unreadable.copy(), "unreadable")
        sheets.sort(key=lambda s: (first.get(s, len(first)), not s.last.classes, bool(faults.get(s))))
        pictures = [
            {
                "key": sheet.picture.key,
                "name": sheet.picture.name,
                "reason": reasons.get(sheet),  # None unless it is suggested
                "classes": sorted({numbers[key] for key in map(fold, sheet.last.classes) if key in numbers}),
                "fault": faults.get(sheet),
            }
            for sheet in sheets
        ]
        colours = ["#" + bytes(colour).hex() for colour in self.colours(classes)]
        return {"classes": list(zip(classes, colours, strict=True)), "pictures": pictures}

    def status(self) -> dict[str, Any]:
        """What changes often: the progress of ranking and of training."""
        outcome = self.training.outcome
        scores = outcome.scores and outcome.scores | {"worst": self._mistakes(outcome.scores["worst"])}
        return {
            "folder": str(self.store.folder),
            "action": self.training.destination.action,
            "notes": [*self.notes, *self._ranker.problems],
            "looking": self._ranker.progress(),
            "revision": self._guesser.revision,
            "training": {
                **{name: getattr(outcome, name) for name in ("number", "step", "error", "lines")},
                **{name: getattr(outcome, name) is not None for name in ("model", "report", "map")},
                "scores": scores,
            },
        }

    def drawing(self, sheet: Sheet) -> dict[str, Any]:
        """A picture's size and shapes, each as its class's name (None erases) and its rings."""
        drawing = sheet.drawing()
        spelling = {fold(name): name for name in self.store.classes()}
        names = {label: spelling.get(fold(label)) for label in drawing.classes}
        shapes = [
            (area.label and names[area.label], [ring.round(1).ravel().tolist() for ring in area.rings])
            for area in drawing.areas
        ]
        return {"size": sheet.picture.header.size, "stamp": drawing.stamp, "shapes": shapes}

    def colours(self, names: Sequence[str]) -> list[Rgb]:
        """The colour in which each of these classes is painted; grey for one that has been renamed."""
        classes = self.store.classes()
        colours = dict(
            zip(map(fold, classes), class_colours(classes, self.training.lesson.colours), strict=True)
        )
        return [colours.get(fold(name), (128, 128, 128)) for name in names]

    def thumbnail(self, sheet: Sheet) -> bytes:
        """A small JPEG."""
        seen = self._ranker.glances.get(sheet)
        return seen.thumbnail if seen else sheet.picture.jpeg(THUMBNAIL)

    def guess(self, sheet: Sheet) -> bytes | None:
        """The quick guess as a PNG in the classes' colours, clear where unknown; None with no labels."""
        if not self._guesser.knows(sheet):
            self._ranker.give_way()
        guess = self._guesser.follow(sheet)
        return self._guessed(sheet, guess, tuple(self.colours(guess.classes))) if guess else None

    def answer(self, sheet: Sheet) -> bytes | None:
        """As `guess`, but from the latest trained model, if there is one."""
        outcome = self.training.outcome
        if not (model := outcome.model):
            return None
        recognizer, picture = Recognizer(model), sheet.picture
        resolution = outcome.resolutions.get(str(picture.path)) or picture.resolution
        grid = recognizer.classify(picture.pixels(), scale=recognizer.scale_for(resolution))
        return _overlay(grid, self.colours(model.classes))

    def train(self, accepted: str | None = None) -> str | None:
        """Start training; or return the destination's objection, unless that is what was `accepted`."""
        files = self.store.files()
        drawn = {fold(name) for sheet in self.store.sheets() for name in sheet.last.classes}
        if len(drawn) < 2:
            raise DataError(
                "Paint at least two classes first: the ground that you want, and what lies round it."
            )
        objection = self.training.destination.objection([c for c in self.store.classes() if fold(c) in drawn])
        if objection and objection != accepted:
            return objection
        self.training.start(files)
        return None

    def _guess_picture(self, sheet: Sheet, guess: Guess, colours: Sequence[Rgb]) -> bytes:
        return _overlay(self._guesser.grid(sheet, guess), colours)

    def _mistakes(self, worst: list[dict[str, Any]]) -> list[dict[str, Any]]:
        """The worst images of some scores, each with its picture's key and name."""
        sheets = {sheet.picture.path or sheet.path: sheet for sheet in self.store.sheets()}
        found = ((each, sheets.get(Path(each["image"]))) for each in worst)
        return [each | {"key": s.picture.key, "image": s.picture.name} for each, s in found if s]


def _overlay(grid: TileGrid, colours: Sequence[Rgb]) -> bytes:
    factor = min(1.0, _OVERLAY / max(grid.size))
    width, height = (max(round(side * factor), 1) for side in grid.size)
    picture = Image.fromarray(replace(grid, tile=grid.tile * factor, size=(width, height)).mask())
    picture.putpalette(b"".join(map(bytes, colours)).ljust(768, b"\0"))
    file = io.BytesIO()
    picture.save(file, "PNG", compress_level=1, transparency=UNKNOWN)
    return file.getvalue()
