"""Writes that a crash or a power cut cannot leave half done."""

import mmap
import os
import secrets
import shutil
from contextlib import suppress
from pathlib import Path


def write_atomically(
    path: Path, data: bytes | bytearray | mmap.mmap, mode: int | None = None, durable: bool = True
) -> None:
    """Afterwards `path` holds `data`; if this is interrupted, it holds what it held before.

    Without a `mode`, a file that is replaced keeps its permissions and owner. `durable` waits for the disk.
    """
    draft = path.with_name(f".{path.name[:40]}.{secrets.token_hex(4)}.part")
    inherits = mode is None and path.is_file()
    created = 0o600 if inherits else mode or 0o666
    try:
        with open(draft, "xb", opener=lambda name, flags: os.open(name, flags, created)) as file:
            if inherits:
                _copy_permissions(path, draft)
            file.write(data)
            file.flush()
            if durable:
                os.fsync(file.fileno())
        draft.replace(path)
    except OSError as error:
        raise OSError(error.errno, error.strerror, str(path)) from error
    finally:
        draft.unlink(missing_ok=True)
    if durable:
        sync_folder(path.parent)


def _copy_permissions(old: Path, new: Path) -> None:
    status = old.stat()
    if os.name == "posix":
        for owner in ((-1, status.st_gid), (status.st_uid, -1)):
            with suppress(OSError):  # only root may give a file away
                os.chown(new, *owner)
    with suppress(OSError):  # a memory card's FAT has no permissions
        shutil.copystat(old, new)  # with any access control list


def sync_folder(folder: Path) -> None:
    """Make the names in a folder survive a power cut."""
    if os.name != "posix":  # Windows cannot open a folder
        return
    descriptor = os.open(folder, os.O_RDONLY)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)
