"""One ZIP file for a fault report, with no keys or passwords in it (docs/flying/deployment.md)."""

import io
import json
import os
import platform
import subprocess
import sys
import time
import zipfile
from collections.abc import Callable
from importlib import metadata
from pathlib import Path
from typing import Any

import msgspec

from overfly.onboard.config import Config, load
from overfly.shared.errors import OverflyError
from overfly.shared.results import check_outputs, write_result
from overfly.shared.seals import ResultKind
from overfly.station.support.flights import sample_flights
from overfly.station.support.redaction import redacted, secrets_of

_JOURNAL = "journalctl", "--no-pager", "--all", "--output=short-iso-precise", "--lines=5000"
_PATIENCE = 300  # seconds for a command; the preflight may have to compile


def write_support_file(path: Path, config_file: Path | None, frames: int, wait: float) -> list[str]:
    """Write the file, and return a line on each part of it. A part that cannot be had is no error.

    It holds up to so many recorded `frames`. `wait` is the preflight's. Raises OutputError for a bad `path`.
    """
    check_outputs([(path, ResultKind.SUPPORT)])
    parts: dict[str, bytes] = {}
    lines: list[str] = []
    config, secrets = Config(), set[str]()

    def gather(name: str, read: Callable[[], str]) -> None:
        try:
            parts[name] = read().encode(errors="replace")
            lines.append(f"Took {name}.")
        except Exception as error:  # this is run when things are broken, in ways that nobody foresaw
            lines.append(redacted(f"No {name}: {error}", secrets))

    def settings() -> str:
        nonlocal config
        config = load(config_file)  # the values alone: a comment may hold anything
        secrets.update(secrets_of(config))
        return json.dumps(_redacted_values(msgspec.to_builtins(config), secrets), indent=2)

    def statuses() -> str:
        found, pictures = sample_flights(config.recorder.path, frames)
        parts.update({f"frames/{name}.jpg": jpeg for name, jpeg in pictures.items()})
        return "".join(f"{json.dumps(_redacted_values(status, secrets))}\n" for status in found)

    gather("config.json", settings)
    gather("versions.txt", _versions)
    gather("log.txt", lambda: redacted(_output_of([*_JOURNAL, "--unit=overfly"]), secrets))
    kernel = [*_JOURNAL, "--priority=warning", "_TRANSPORT=kernel"]  # of every boot, unlike --dmesg
    gather("kernel.txt", lambda: redacted(_output_of(kernel), secrets))
    gather("preflight.txt", lambda: redacted(_preflight(config_file, wait), secrets))
    gather("statuses.jsonl", statuses)
    lines.append(f"Frames: {sum(name.endswith('.jpg') for name in parts)}.")
    write_result(path, _archive("".join(f"{line}\n" for line in lines), parts))
    return lines


def _redacted_values(value: Any, secrets: set[str]) -> Any:
    if isinstance(value, dict):
        return {key: _redacted_values(inner, secrets) for key, inner in value.items()}
    if isinstance(value, list | tuple):
        return [_redacted_values(inner, secrets) for inner in value]
    return redacted(value, secrets) if isinstance(value, str) else value


def _versions() -> str:
    system = [platform.platform(), f"Python {platform.python_version()}"]
    if (board := Path("/proc/device-tree/model")).exists():
        system.append(board.read_text().rstrip("\0"))
    packages = {f"{package.name} {package.version}" for package in metadata.distributions()}
    return "".join(f"{line}\n" for line in (*system, *sorted(packages, key=str.casefold)))


def _output_of(command: list[str], **options: Any) -> str:
    """All that it prints, whatever its exit status: its complaints are wanted too."""
    options |= {"stdin": subprocess.DEVNULL, "stdout": subprocess.PIPE, "stderr": subprocess.STDOUT}
    try:
        output: bytes = subprocess.run(command, timeout=_PATIENCE, check=False, **options).stdout
    except subprocess.TimeoutExpired as error:
        output = (error.output or b"") + b"It hung here, and was stopped.\n"
    except FileNotFoundError:
        raise OverflyError(f"this system has no {command[0]}.") from None
    return output.decode(errors="replace")


def _preflight(config_file: Path | None, wait: float) -> str:
    """In a process of its own, which a driver may hang or crash."""
    command = [
        sys.executable,
        "-P",
        "-c",
        "from overfly.cli.main import main; main()",
        "check",
        f"--wait={wait}",
    ]
    if config_file is None:
        return _output_of(command)
    return _output_of([*command, f"--config={config_file.absolute()}"], **_as_owner(config_file))


def _as_owner(path: Path) -> dict[str, Any]:
    """Root would pass checks that the service fails, and leave folders that the service cannot write."""
    if sys.platform != "linux" or os.geteuid() != 0 or not path.stat().st_uid:
        return {}
    import pwd

    owner = pwd.getpwuid(path.stat().st_uid)
    groups, home = os.getgrouplist(owner.pw_name, owner.pw_gid), {"HOME": owner.pw_dir}
    return {
        "user": owner.pw_uid,
        "group": owner.pw_gid,
        "extra_groups": groups,
        "env": os.environ | home,
        "cwd": "/",
    }


def _archive(contents: str, parts: dict[str, bytes]) -> bytes:
    # The seal goes in the first entry's extra field, which no checksum of the ZIP format covers.
    first, seal = zipfile.ZipInfo("contents.txt"), ResultKind.SUPPORT.seal.encode()
    first.extra = b"OF" + len(seal).to_bytes(2, "little") + seal
    archive = io.BytesIO()
    with zipfile.ZipFile(archive, "w") as file:
        file.writestr(first, f"{time.strftime('%Y-%m-%d %H:%M:%S %z')} by this computer's clock\n{contents}")
        for name, data in parts.items():
            file.writestr(
                zipfile.ZipInfo(name), data, zipfile.ZIP_DEFLATED
            )  # undated: a Pi may think it 1970
    return archive.getvalue()
