"""The editor behind the page: its pictures in order of worth, their labels, the guess and the training."""

import io
import threading
import time
from collections.abc import Iterable, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
from PIL import Image

from overfly.shared.closing import Closing
from overfly.shared.errors import DataError, OverflyError
from overfly.shared.imaging.overlay import Rgb, class_colours
from overfly.shared.model.grid import UNKNOWN, TileGrid
from overfly.shared.recognizer import Recognizer
from overfly.station.label.guesser import Guesser, grid_of
from overfly.station.label.pictures import Picture
from overfly.station.label.ranking import SUGGESTED, THUMBNAIL, Glance, glance, suggested
from overfly.station.label.sheet import Sheet
from overfly.station.label.store import LabelStore
from overfly.station.label.training import Destination, Lesson, TrainingRuns
from overfly.trainer.data.names import fold

_OVERLAY = 1200  # pixels along its longer side
_PAUSE = 0.8  # seconds after a stroke in which background work waits
_RANK_EVERY = 3.0  # seconds, while pictures are still being looked at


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
        self.store, self.notes = store, list(notes)
        self.training = TrainingRuns(destination, lesson or Lesson())
        self._guesser = Guesser(store)
        self._glances: dict[Sheet, Glance] = {}
        self._unreadable: dict[Sheet, str] = {}
        self._suggested: list[Sheet] = []
        self._ranked = -1, 0  # the guesser's revision and the number of glances
        self._asked = self._ranked_at = -_RANK_EVERY
        self._closing = threading.Event()
        self._coming = iter(pictures)
        if isinstance(pictures, list):
            for picture in self._coming:
                self.add(picture)
        self._all_came = False
        self._thread = threading.Thread(target=self._work, name="label", daemon=True)
        self._thread.start()

    def add(self, picture: Picture) -> str:
        """Offer one more picture, and return its key. The page opens it at the address `#KEY`."""
        return self.store.offer(picture).picture.key

    def close(self) -> None:
        self._closing.set()
        self.training.stop()
        self._thread.join()

    def listing(self) -> dict[str, Any]:
        """The classes, and the pictures: those suggested, those labelled, the rest, and the unusable."""
        sheets, classes = self.store.sheets(), self.store.classes()
        first = {sheet: k for k, sheet in enumerate(self._suggested) if not sheet.last.classes}
        faults = {sheet: each.fault for sheet, each in self._glances.copy().items()} | self._unreadable
        drawn = {sheet: set(map(fold, sheet.last.classes)) for sheet in sheets}
        sheets.sort(key=lambda s: (first.get(s, SUGGESTED), not drawn[s], bool(faults.get(s))))
        pictures = [
            {
                "key": sheet.picture.key,
                "name": sheet.picture.name,
                "suggested": sheet in first,
                "classes": [k for k, name in enumerate(classes) if fold(name) in drawn[sheet]]
                if drawn[sheet]
                else [],
                "fault": faults.get(sheet),
            }
            for sheet in sheets
        ]
        colours = ["#" + bytes(colour).hex() for colour in class_colours(classes)]
        return {"classes": list(zip(classes, colours, strict=True)), "pictures": pictures}

    def status(self) -> dict[str, Any]:
        """What changes often: the progress of ranking and of training."""
        outcome, total = self.training.outcome, len(self.store.sheets())
        looked = len(self._glances.keys() | self._unreadable.keys())
        ranked = self._ranked[1] == len(self._glances)
        return {
            "folder": str(self.store.folder),
            "action": self.training.destination.action,
            "notes": self.notes,
            "looking": None if ranked and self._all_came and looked == total else [looked, total],
            "revision": self._guesser.revision,
            "training": {
                **{name: getattr(outcome, name) for name in ("number", "step", "error", "lines")},
                **{name: getattr(outcome, name) is not None for name in ("model", "report", "map")},
                "scores": outcome.scores
                and outcome.scores | {"worst": self._mistakes(outcome.scores["worst"])},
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
        colours = dict(zip(map(fold, classes), class_colours(classes), strict=True))
        return [colours.get(fold(name), (128, 128, 128)) for name in names]

    def thumbnail(self, sheet: Sheet) -> bytes:
        """A small JPEG."""
        seen = self._glances.get(sheet)
        return seen.thumbnail if seen else sheet.picture.jpeg(THUMBNAIL)

    def guess(self, sheet: Sheet) -> bytes | None:
        """The quick guess as a PNG in the classes' colours, clear where unknown; None with no labels."""
        if not self._guesser.knows(sheet):
            self._asked = time.monotonic()
        found = self._guesser.guess(sheet)
        return found and self._overlay(*found)

    def answer(self, sheet: Sheet) -> bytes | None:
        """The same from the latest trained model, if there is one."""
        if not (model := self.training.outcome.model):
            return None
        recognizer, picture = Recognizer(model), sheet.picture
        grid = recognizer.classify(picture.pixels(), scale=recognizer.scale_for(picture.resolution))
        return self._overlay(grid, model.classes)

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

    def _overlay(self, grid: TileGrid, names: Sequence[str]) -> bytes:
        factor = min(1.0, _OVERLAY / max(grid.size))
        width, height = (max(round(side * factor), 1) for side in grid.size)
        picture = Image.fromarray(replace(grid, tile=grid.tile * factor, size=(width, height)).mask())
        palette = b"".join(map(bytes, self.colours(names)))
        picture.putpalette(palette.ljust(768, b"\0"))
        file = io.BytesIO()
        picture.save(file, "PNG", compress_level=1, transparency=UNKNOWN)
        return file.getvalue()

    def _mistakes(self, worst: list[dict[str, Any]]) -> list[dict[str, Any]]:
        """The worst images of some scores, each with its picture's key and name."""
        sheets = {s.path.with_name(s.image_path): s for s in self.store.sheets() if s.last.classes and s.path}
        sheets |= {Path(s.picture.origin): s for s in sheets.values()}
        found = ((each, sheets.get(Path(each["image"]))) for each in worst)
        return [each | {"key": s.picture.key, "image": s.picture.name} for each, s in found if s]

    def _work(self) -> None:
        """A small job at a time, and none while the user is waiting for a guess."""
        # This loads a kernel, for which the first stroke would otherwise wait.
        grid_of(np.zeros((2, 2, 2), np.float32), 16, (32, 32)).mask()
        worked = True
        while not self._closing.wait(0 if worked else 0.3):
            worked = time.monotonic() - self._asked > _PAUSE and self._next_job()

    def _next_job(self) -> bool:
        sheets = [sheet for sheet in self.store.sheets() if sheet not in self._unreadable]
        unlearned = next((sheet for sheet in sheets if not self._guesser.knows(sheet)), None)
        unseen = next((sheet for sheet in sheets if sheet not in self._glances), None)
        stale = self._ranked != (self._guesser.revision, len(self._glances))
        waited = time.monotonic() - self._ranked_at > _RANK_EVERY + len(self._glances) / 50
        if stale and not unlearned and (waited or (self._all_came and not unseen)):
            self._rank()
        elif sheet := unlearned or unseen:
            try:
                if unlearned:
                    self._guesser.learn(sheet)
                else:
                    self._glances[sheet] = glance(sheet.picture.pixels(self._guesser.scale(sheet.picture)))
            except (OverflyError, OSError) as error:
                self._unreadable[sheet] = str(error)
        elif not self._all_came:
            self._take_next()
        else:
            return False
        return True

    def _rank(self) -> None:
        ranked = self._guesser.revision, len(self._glances)
        self._suggested = suggested(list(self._glances.items()), self._guesser.current())
        self._ranked, self._ranked_at = ranked, time.monotonic()

    def _take_next(self) -> None:
        try:
            self.add(next(self._coming))
        except StopIteration:
            self._all_came = True
        except (OverflyError, OSError) as error:
            self.notes.append(str(error))
