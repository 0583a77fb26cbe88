"""The one rule for every output: it replaces only an earlier result of its kind, and no fuller one."""

import mmap
import os
import tempfile
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

from overfly.shared.errors import OverflyError
from overfly.shared.files import write_atomically
from overfly.shared.seals import ResultKind, kind_of, seal_in_place, sealed, stated_kind, written_by_overfly

_MAPS = (ResultKind.NO_GROUND, ResultKind.NO_ZONES, ResultKind.MAP)  # the emptiest first


class OutputError(OverflyError):
    """A result that cannot be written where it was asked for."""


def check_outputs(outputs: Iterable[tuple[Path, ResultKind]], inputs: Sequence[Path | None] = ()) -> None:
    """Raises OutputError now, before the long work, for a result that could not be written after it.

    No two `outputs` may be one file, and none may be among the files `inputs`, by any link or spelling.
    """
    read = {_identity(path) for path in inputs if path and path.exists()}
    names: dict[str, ResultKind] = {}
    folders: set[Path] = set()
    for path, kind in outputs:
        target = _target(path)
        if (name := str(target).casefold()) in names:  # as on Windows, macOS and memory cards
            raise OutputError(f"{path} is to be the {names[name]}. Give each result a name of its own.")
        names[name] = kind
        if target.exists() and _identity(target) in read:
            raise OutputError(f"{path} would be overwritten, and it is an input. Choose another name.")
        _check_place(path, target, kind)
        if target.parent not in folders:
            folders.add(target.parent)
            try:
                tempfile.TemporaryFile(dir=target.parent).close()
            except OSError as error:
                raise OutputError(f"Cannot write {path}: {error.strerror}. Choose another folder.") from error


def write_result(path: Path, data: bytes, durable: bool = True) -> None:
    """Seals `data` and writes it whole, through any symbolic link, keeping an earlier file's permissions.

    Raises OutputError, and changes nothing, if that would break the rule. `durable` waits for the disk.
    """
    kind = stated_kind(data)
    assert kind, "a result must carry a seal, or it could never be replaced"
    _check_place(path, target := _target(path), kind)
    write_atomically(target, sealed(data), durable=durable)


@contextmanager
def result_file(path: Path, kind: ResultKind) -> Iterator[Path]:
    """As `write_result`, for a result too large for memory: write it, with its seal, to the path given."""
    _check_place(path, target := _target(path), kind)
    with tempfile.TemporaryDirectory(prefix=".", suffix=".part", dir=target.parent) as folder:
        yield (draft := Path(folder, "draft"))
        with draft.open("r+b") as file, mmap.mmap(file.fileno(), 0) as data:
            seal_in_place(data, kind)
            _check_place(path, target, kind)
            write_atomically(target, data)


def _check_place(path: Path, target: Path, kind: ResultKind) -> None:
    if target.is_dir() or not target.parent.is_dir():
        problem = "it is a folder" if target.is_dir() else f"there is no folder {target.parent}"
        raise OutputError(f"Cannot write {path}: {problem}. Give a file name in a folder that exists.")
    if not os.path.lexists(target):
        return
    if not target.is_file() or target.stat().st_size:  # an empty file has nothing to lose
        earlier = kind_of(target)
        if earlier in _MAPS and kind in _MAPS:
            if _MAPS.index(earlier) > _MAPS.index(kind):
                raise OutputError(f"{path} is kept: it holds more than this {kind}. Choose another name.")
        elif earlier != kind:
            edited = earlier is None and target.is_file() and written_by_overfly(target)
            wanted = ResultKind.MAP if kind in _MAPS else kind
            what = "has been edited since Overfly wrote it" if edited else f"is not an Overfly {wanted}"
            raise OutputError(f"{path} would be overwritten, and it {what}. Choose another name.")
    if not os.access(target, os.W_OK):
        raise OutputError(f"{path} is read-only. Choose another name.")


def _target(path: Path) -> Path:
    return Path(os.path.realpath(path))  # Path.resolve raises on a loop of links


def _identity(path: Path) -> tuple[int, int]:
    status = path.stat()
    return status.st_dev, status.st_ino
