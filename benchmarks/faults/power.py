"""An emulated power cut: after a SIGKILL, each file loses what was not synced. Names are never lost."""

import os
from collections.abc import Iterable
from pathlib import Path
from random import Random


def note_syncs(journal: Path) -> None:
    """In the daemon: at each fsync, write down how much of the file it has made safe."""
    notes, sync = os.open(journal, os.O_WRONLY | os.O_CREAT | os.O_APPEND), os.fsync

    def noted(descriptor: int) -> None:
        status = os.fstat(descriptor)
        sync(descriptor)
        os.write(notes, _line(status).encode())

    os.fsync = noted


def switch_on(journal: Path, files: Iterable[Path]) -> None:
    """Before the daemon starts: these files are safe as they are."""
    journal.write_text("".join(_line(file.stat()) for file in files))


def cut(journal: Path, files: Iterable[Path], draw: Random) -> int:
    """Tear each file somewhere after its last sync, or leave zeros there. Returns the bytes lost."""
    safe, lost = dict(map(int, line.split()) for line in journal.read_text().splitlines()), 0
    for file in files:
        status = file.stat()
        kept = draw.randint(min(safe.get(status.st_ino, 0), status.st_size), status.st_size)
        os.truncate(file, kept)
        os.truncate(file, draw.choice([kept, status.st_size]))
        lost += status.st_size - kept
    return lost


def _line(status: os.stat_result) -> str:
    return f"{status.st_ino} {status.st_size}\n"
