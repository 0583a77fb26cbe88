"""The label folder: a labelme file for each labelled picture, and the list of classes."""

import base64
import glob
import os
import threading
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import replace
from pathlib import Path
from typing import Any

from overfly.shared.errors import DataError
from overfly.shared.files import write_atomically
from overfly.shared.imaging.images import list_files
from overfly.shared.model.model import MAX_CLASSES
from overfly.station.label.pictures import Picture
from overfly.station.label.sheet import Sheet
from overfly.station.label.strokes import ERASED, STROKE, Stroke, class_name, rings_of, shape_of
from overfly.station.suggest.folder import LABELS, add_picture
from overfly.trainer.data.names import fold
from overfly.trainer.readers.label_files import child, label_kind, read_as, read_json, read_text
from overfly.trainer.readers.labelme import LabelmeFile, photo_of
from overfly.trainer.readers.merge import NO_CLASS
from overfly.trainer.readers.photos import PhotoIndex


class LabelStore:
    """The labels in `folder`, which need not exist yet. Safe among threads, tabs and processes.

    A picture from elsewhere is copied into the folder at its first stroke. Raises DataError for a label
    file that `train` would refuse.
    """

    def __init__(self, folder: Path) -> None:
        self.folder = folder = folder.resolve()
        self._lock = threading.RLock()
        self._sheets: dict[str, Sheet] = {}  # by the picture's key; a picture and its copy share one
        self._claimed: set[str] = set()
        self._classes: list[str] = []
        files = list_files(folder) if folder.exists() else []
        photos = PhotoIndex(files)
        self._stems = Counter(fold(str(image.with_suffix(""))) for image in photos.images)
        for path in filter(is_labelme, files):
            self._open(path, photos)

    def sheets(self) -> list[Sheet]:
        """One for each picture that was found in the folder or has been offered since."""
        with self._lock:
            return list(dict.fromkeys(self._sheets.values()))

    def sheet(self, key: str) -> Sheet | None:
        """The sheet of the picture with this key."""
        return self._sheets.get(key)

    def offer(self, picture: Picture) -> Sheet:
        """The picture's sheet, or that of its copy. Nothing is written."""
        with self._lock:
            if picture.key not in self._sheets:
                sheet = Sheet(picture)
                if copy := self._copy_of(picture):
                    sheet = self._sheets.get(Picture.of_file(copy, "", None).key) or self._place(sheet, copy)
                elif picture.path and picture.path.is_relative_to(self.folder):
                    self._place(sheet, picture.path)
                self._sheets[picture.key] = sheet
            return self._sheets[picture.key]

    def classes(self) -> list[str]:
        """Every listed or drawn class, once. New ones come last, so that colours do not change."""
        with self._lock:
            drawn = sorted({name for sheet in self.sheets() for name in sheet.last.classes})
            found = [*self._listed(), *drawn]
            names = {fold(name): name for name in reversed(found)}
            order = dict.fromkeys(map(fold, [*self._classes, *found]))
            self._classes = [names[key] for key in order if key in names and key not in NO_CLASS]
            return self._classes

    def add_class(self, text: str) -> str:
        """List a class, and return its name as it is spelled here. Raises DataError for a bad one."""
        name = class_name(text)
        with self._changing():
            return self._list(name)

    def rename_class(self, old: str, text: str) -> str:
        """Rename a class in every file. Given another class's name, the two become one."""
        name = class_name(text)

        def rename(content: dict[str, Any]) -> None:
            for k, shape in enumerate(content["shapes"]):
                if fold(str(shape["label"])) == fold(old):
                    content["shapes"][k] = shape | {"label": name}

        with self._changing():
            if others := [each for each in self.classes() if fold(each) == fold(name) != fold(old)]:
                name = others[0]
            for sheet in self._showing(old):
                sheet.change(rename)
            self._classes = [name if fold(each) == fold(old) else each for each in self._classes]
            self._write_list([name if fold(line) == fold(old) else line for line in self._listed()])
        return name

    def remove_class(self, name: str) -> None:
        """Take a class off the list. Raises DataError if it labels anything."""
        with self._changing():
            if sheets := self._showing(name):
                raise DataError(
                    f"'{name}' is drawn on {sheets[0].picture.name}. Undo that, or merge it by renaming."
                )
            self._write_list([line for line in self._listed() if fold(line) != fold(name)])

    def draw(self, sheet: Sheet, stroke: Stroke) -> None:
        """Save a stroke. Saving it again changes nothing."""
        rings = rings_of(stroke, sheet.picture.header.size)
        if not rings or (stroke.label is None and not sheet.drawing().classes):
            return
        label = ERASED if stroke.label is None else self.add_class(stroke.label)

        def add(content: dict[str, Any]) -> None:
            if all(shape.get(STROKE) != stroke.id for shape in content["shapes"]):
                mark = {STROKE: stroke.id}
                content["shapes"] += [shape_of(label, sheet.as_stored(r, content), **mark) for r in rings]

        self.change(sheet, add)

    def undo(self, sheet: Sheet, stroke: str) -> None:
        """Take out the stroke with this id, and nothing else."""

        def remove(content: dict[str, Any]) -> None:
            content["shapes"] = [shape for shape in content["shapes"] if shape.get(STROKE) != stroke]

        if sheet.drawing().stamp:
            self.change(sheet, remove)

    def change(self, sheet: Sheet, edit: Callable[[dict[str, Any]], object]) -> None:
        """Let `edit` alter a sheet's file, after copying its picture into the folder if need be."""
        with self._changing():
            if not sheet.path:
                picture = sheet.picture
                copy = self._copy_of(picture) or add_picture(self.folder, picture.read(), picture.file_name)
                self._place(sheet, copy)
            sheet.change(edit)

    def files(self) -> list[Path]:
        """The label files that have something to learn from."""
        return [sheet.path for sheet in self.sheets() if sheet.path and sheet.drawing().classes]

    def _open(self, path: Path, photos: PhotoIndex) -> None:
        file = read_as(path, LabelmeFile, "labelme")
        try:
            photo = photo_of(path, file, photos)
        except DataError:
            if file.areas:
                raise
            return
        photo.check_size(
            (file.image_width or photo.header.size[0], file.image_height or photo.header.size[1]), path
        )
        if photo.name == str(path):  # the file holds its picture

            def read() -> bytes:
                return base64.b64decode(read_json(path)["imageData"])

            picture = Picture(str(path), path.name, path.name, read)
        else:
            name = os.path.relpath(photo.name, self.folder).replace(os.sep, "/")
            picture = Picture.of_file(Path(photo.name), name, photo.ground_resolution)
        if other := self._sheets.get(picture.key):
            raise DataError(
                f"{other.path} and {path} both label {photo.name}. Keep one set of labels for it."
            )
        self._sheets[picture.key] = sheet = Sheet(picture, path)
        self._claimed.add(fold(str(path)))
        sheet.drawing()

    def _copy_of(self, picture: Picture) -> Path | None:
        """A file with the same bytes that `add_picture`, here or for `suggest`, may have made."""
        if picture.path and picture.path.is_relative_to(self.folder):
            return None
        name = Path(picture.file_name)
        stem, suffix = glob.escape(name.stem), glob.escape(name.suffix)
        namesakes = [*self.folder.glob(stem + suffix), *self.folder.glob(f"{stem}-[0-9]*{suffix}")]
        return next((file for file in namesakes if file.read_bytes() == picture.read()), None)

    def _place(self, sheet: Sheet, image: Path) -> Sheet:
        """Beside the image under its stem, unless that name is another picture's or another program's."""
        path = image.with_suffix(".json")
        twins = self._stems[fold(str(image.with_suffix("")))] > 1
        if twins or fold(str(path)) in self._claimed or (path.exists() and not is_labelme(path)):
            path = image.with_name(f"{image.name}.json")
        self._claimed.add(fold(str(path)))
        if sheet.picture.path != image:  # so the card may be taken out
            sheet.picture = replace(sheet.picture, read=image.read_bytes, path=image)
        sheet.path = path
        return sheet

    def _showing(self, name: str) -> list[Sheet]:
        return [sheet for sheet in self.sheets() if fold(name) in map(fold, sheet.drawing().classes)]

    def _list(self, name: str) -> str:
        classes, listed = self.classes(), self._listed()
        name = next((each for each in classes if fold(each) == fold(name)), name)
        if name not in classes and len(classes) >= MAX_CLASSES:
            raise DataError(f"A model has at most {MAX_CLASSES} classes.")
        if fold(name) not in map(fold, listed):
            self._write_list([*listed, *classes, name])
        return name

    def _listed(self) -> list[str]:
        path = child(self.folder, LABELS)
        return [line.strip() for line in read_text(path).splitlines() if line.strip()] if path else []

    def _write_list(self, names: list[str]) -> None:
        text = "".join(f"{name}\n" for name in dict.fromkeys(names))
        write_atomically(child(self.folder, LABELS) or self.folder / LABELS, text.encode(errors="replace"))

    @contextmanager
    def _changing(self) -> Iterator[None]:
        """Shuts out other threads, and where the system has `flock` another `overfly` too."""
        with self._lock:
            self.folder.mkdir(exist_ok=True)
            if os.name != "posix":
                yield
                return
            import fcntl

            handle = os.open(self.folder, os.O_RDONLY)
            try:
                with suppress(OSError):  # some network drives have no locks
                    fcntl.flock(handle, fcntl.LOCK_EX)
                yield
            finally:
                os.close(handle)


def is_labelme(path: Path) -> bool:
    """Whether this is a labelme file. Raises DataError for damaged JSON, which might be one."""
    return label_kind(path) == "labelme"
