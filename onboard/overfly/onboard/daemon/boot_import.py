"""Takes a model, keys, terrain and a config from the card's boot partition, which any laptop can write to.

The daemon never runs from there: FAT does not survive power cuts, and keeps no file secret. Before each
start the service runs `python -m overfly.onboard.daemon.boot_import BOOT_FOLDER STATE_FOLDER` as root.
A file is taken once, so a model that was pushed later stays, and a bad one changes nothing.
"""

import contextlib
import hashlib
import os
import sys
import tempfile
from collections.abc import Callable, Iterator
from pathlib import Path

from overfly.shared.errors import OverflyError
from overfly.shared.files import write_atomically
from overfly.shared.text import printable

MODEL, SCENES, KEY, TERRAIN = "model.ofm", "scenes.ofm", "aircraft.key", "terrain.oft"
CONFIG, REPORT = "overfly.toml", "report.txt"
_CALIBRATIONS = (".yaml", ".yml", ".xml", ".json")
_MAX_BYTES = 1 << 24  # more than any file that is taken may hold


class BootImport:
    """Checks the new files in the folder `boot`, and copies the sound ones into `state`."""

    def __init__(self, boot: Path, state: Path) -> None:
        self.boot, self.state = boot, state
        self.refused = False
        self._digests = state / ".taken"  # digests of the files that are on the boot partition and were taken
        self._lines: list[str] = []
        self._taken: list[str] = []
        self._before: list[str] = []

    def run(self) -> list[str]:
        """What became of each file that is new."""
        with contextlib.suppress(OSError), _as_owner(self.state):
            self._before = self._digests.read_bytes().decode(errors="replace").split()
        files = sorted(path for path in self.boot.iterdir() if path.is_file() and path.name[0] != ".")
        for suffixes, install in (
            ((SCENES,), self._model),
            ((".ofm",), self._model),
            ((".key",), self._key),
            ((".oft",), self._terrain),
            ((".tif", ".tiff"), self._terrain),  # to say how to convert it
            (_CALIBRATIONS, self._calibration),
            ((".toml", ".toml.txt"), self._config),  # last, as it names the others; Notepad adds .txt
        ):
            found = [path for path in files if path.name.lower().endswith(suffixes)]
            files = [path for path in files if path not in found]
            self._take(found, install, only_one=suffixes is not _CALIBRATIONS)
        if self._lines and (self.state / TERRAIN).exists():
            self._advise_on_terrain()
        if self._taken != self._before:
            self._store(self._digests.name, "\n".join(self._taken).encode())
        return self._lines

    def _take(self, files: list[Path], install: Callable[[Path, bytes], None], only_one: bool) -> None:
        new = {}
        for path in files:
            with path.open("rb") as file:
                data = file.read(_MAX_BYTES)
            digest = hashlib.sha256(os.fsencode(path.name.lower()) + data).hexdigest()
            if digest in self._before:
                self._taken.append(digest)
            else:
                new[path] = data, digest
        if only_one and len(new) > 1:
            self._refuse(f"{' and '.join(path.name for path in new)} are all new. Keep one.")
            return
        for path, (data, digest) in new.items():
            try:
                install(path, data)
            except (OverflyError, OSError) as error:
                self._refuse(f"{path.name}: {error}")
                continue
            self._lines.append(f"Took {printable(path.name)}.")
            if path.exists():
                self._taken.append(digest)

    def _refuse(self, reason: str) -> None:
        self.refused = True
        self._lines.append(f"Refused {printable(reason)}")

    def _model(self, path: Path, data: bytes) -> None:
        from overfly.onboard.daemon.model_store import ModelStore
        from overfly.shared.model import model_file

        model = model_file.decode(data, "It")
        store = ModelStore(self.state / (SCENES if model.is_scene else MODEL))
        with _as_owner(self.state):
            try:
                store.replace(model_file.load(store.path), model)
            except OverflyError:  # there is none yet, or none worth keeping
                write_atomically(store.path, model_file.encode(model))

    def _key(self, path: Path, data: bytes) -> None:
        from overfly.shared.link import keys

        with tempfile.TemporaryDirectory() as folder:
            write_atomically(private := Path(folder, path.name), data, 0o600)
            try:
                keys.load(private, "aircraft")
            except OverflyError as error:
                raise OverflyError(str(error).replace(str(private), "It")) from None
        self._store(KEY, data, 0o600)
        with path.open("r+b") as file:  # every user of the aircraft can read this partition
            file.write(bytes(len(data)))
            file.flush()
            os.fsync(file.fileno())
        path.unlink()

    def _terrain(self, path: Path, data: bytes) -> None:
        from overfly.shared.geo import terrain_file

        terrain_file.decode(data, "It")
        self._store(TERRAIN, data)

    def _advise_on_terrain(self) -> None:
        from overfly.onboard.config import load

        with contextlib.suppress(OverflyError), _as_owner(self.state):
            if not load(self.state / CONFIG).map.terrain:
                self._lines.append(f'The terrain is not in use. Set terrain = "{TERRAIN}" under [map].')

    def _calibration(self, path: Path, data: bytes) -> None:
        from overfly.shared.geo.lens import Lens

        Lens.read(path)
        self._store(path.name, data)

    def _config(self, path: Path, data: bytes) -> None:
        from overfly.onboard.config import load

        config = load(path)
        config.required("source")
        # Under any other name it would be a mistake, and the aircraft would fly without the model it has.
        awaited = config.untaught and Path(config.required("model")) == self.boot / MODEL
        model = None if awaited else config.required("model")
        needed = (model, config.scenes.model, config.link.keys, config.view.calibration)
        for named in filter(None, (*needed, config.map.terrain)):
            file = Path(named)
            if not (self.state / file.relative_to(self.boot) if self.boot in file.parents else file).exists():
                raise OverflyError(
                    f"It names {file.name}, which the aircraft does not have. Copy that file here too. "
                    f"On board, models are always called {MODEL} and {SCENES}, the keys {KEY} and the "
                    f"terrain {TERRAIN}."
                )
        self._store(CONFIG, data)

    def _store(self, name: str, data: bytes, mode: int = 0o644) -> None:
        with _as_owner(self.state):
            write_atomically(self.state / name, data, mode)


@contextlib.contextmanager
def _as_owner(folder: Path) -> Iterator[None]:
    """Root works in the service's folder with no more rights than the service has."""
    owner, user, group = folder.stat(), os.geteuid(), os.getegid()
    if user == 0:
        os.setegid(owner.st_gid)
        os.seteuid(owner.st_uid)
    try:
        yield
    finally:
        os.seteuid(user)
        os.setegid(group)


def take_in(boot: Path, state: Path) -> bool:
    """Whether nothing was refused. The outcome is printed, and left on the card for the laptop to read."""
    if not boot.is_dir():
        return True
    importer = BootImport(boot.absolute(), state)
    if text := "".join(f"{line}\n" for line in importer.run()):
        print(text, end="", file=sys.stderr)
        report, data = boot / REPORT, text.encode()
        with contextlib.suppress(OSError):  # a read-only partition
            if not (report.exists() and report.read_bytes() == data):  # spare the FAT a write at each start
                write_atomically(report, data)
        os.sync()  # on FAT, syncing a folder does not make a rename in it last
    return not importer.refused


if __name__ == "__main__":
    sys.exit(0 if take_in(Path(sys.argv[1]), Path(sys.argv[2])) else 1)
