"""Labelling tools export a zip file."""

import atexit
import shutil
import tempfile
import zipfile
import zlib
from pathlib import Path

from overfly.shared.errors import DataError


def unpack(path: Path) -> Path:
    """Unpack a zip file into a temporary folder of its name, and return that folder.

    It lasts until exit, since pixels are read only when they are needed.
    """
    scratch = Path(tempfile.mkdtemp(prefix="overfly-"))
    atexit.register(shutil.rmtree, scratch, ignore_errors=True)
    try:
        with zipfile.ZipFile(path) as archive:
            size = sum(member.file_size for member in archive.infolist())
            if size > shutil.disk_usage(scratch).free / 2:
                raise DataError(
                    f"{path} unpacks to {size / 1e9:.1f} GB, over half the free space in {scratch.parent}. "
                    "Unpack it where there is room, and pass the folder."
                )
            (scratch / path.name).mkdir()
            archive.extractall(scratch / path.name)
    except (zipfile.BadZipFile, zlib.error, EOFError, RuntimeError) as error:
        raise DataError(f"{path} cannot be unpacked: {error}. Download it again.") from error
    return scratch / path.name
