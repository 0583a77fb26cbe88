"""The folder that labelme opens: pictures, a JSON file for each labelled one, and a list of labels."""

import tempfile
from collections.abc import Sequence
from itertools import chain, count
from pathlib import Path

from overfly.shared.errors import OverflyError
from overfly.shared.files import write_atomically
from overfly.shared.imaging.images import is_image, list_files
from overfly.shared.seals import written_by_overfly
from overfly.trainer.data.names import fold
from overfly.trainer.readers.label_files import child, read_json, read_text

LABELS = "labels.txt"
_LABEL_SUFFIXES = (".json", ".geojson", ".yaml", ".yml")


def labelled_among(files: Sequence[Path]) -> set[Path]:
    """The pictures that have a labelme file with shapes beside them."""
    beside = {_stem(file): file for file in files if file.suffix.lower() == ".json"}
    pictures = (file for file in files if is_image(file.name) and _stem(file) in beside)
    return {picture for picture in pictures if _shapes(beside[_stem(picture)])}


def _stem(file: Path) -> tuple[Path, str]:
    return file.parent, fold(file.stem)


def _shapes(file: Path) -> list[object] | None:
    content = read_json(file)
    return content.get("shapes") if isinstance(content, dict) else None


def add_picture(folder: Path, picture: bytes, name: str) -> Path:
    """Write a picture under a stem of its own: cameras reuse names, and labelme pairs files by stem."""
    folder.mkdir(exist_ok=True)
    used = {fold(entry.stem) for entry in folder.iterdir()}
    stem, suffix = Path(name).stem, Path(name).suffix
    stems = chain([stem], (f"{stem}-{number}" for number in count(2)))
    target = folder / (next(each for each in stems if fold(each) not in used) + suffix)
    write_atomically(target, picture)
    return target


class LabelFolder:
    """The folder that the user named with `option`. It need not exist yet, and is only ever added to."""

    def __init__(self, path: Path, option: str = "-o") -> None:
        if not (path.is_dir() or (path.parent.is_dir() and not path.exists())):
            raise OverflyError(
                f"Cannot write to {path}: expected a folder, or a new name in one that exists."
            )
        self.path = path
        files = [file for file in list_files(path) if not written_by_overfly(file)] if path.exists() else []
        self.pictures = [file for file in files if is_image(file.name)]
        self.labelled = labelled_among(files)
        self.list = child(path, LABELS) or path / LABELS
        self._listed = read_text(self.list) if self.list.exists() else ""
        if not self.labelled:
            self._refuse_other_layouts(files, option)
        try:
            tempfile.TemporaryFile(dir=path if path.exists() else path.parent).close()
        except OSError as error:
            raise OverflyError(
                f"Cannot write to {path}: {error.strerror}. Give {option} another folder."
            ) from error

    def _refuse_other_layouts(self, files: Sequence[Path], option: str) -> None:
        """`train` would not read labelme files and labels of another kind from one folder."""
        for file in files:
            nested = is_image(file.name) and file.parent != self.path
            suffix = file.suffix.lower()
            if nested or (suffix in _LABEL_SUFFIXES and (suffix != ".json" or _shapes(file) is None)):
                raise OverflyError(
                    f"{self.path} holds {file.relative_to(self.path)}; expected only labelme's files. "
                    f"Give {option} a new folder, and give `overfly train` both."
                )

    def list_classes(self, classes: Sequence[str]) -> None:
        """One a line, as `labelme --labels` reads them. Lines that the user added stay."""
        lines = self._listed.splitlines()
        have = set(map(fold, lines))
        if new := [" ".join(name.split()) for name in classes if fold(name) not in have]:
            write_atomically(self.list.resolve(), "\n".join([*lines, *new, ""]).encode())
